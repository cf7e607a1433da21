"""Training of the name lexicon from word and character frequencies."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.pii.names.lexicon import HAN_RUN, MAX_HAN_WORD, Lexicon, fold_word
from corpus_assets.stages.training_data import read_examples
from corpus_assets.stages.training_files import stage_model_file

_KINDS = ("person", "given", "rare_given", "family", "other", "word", "variant")
_WORD = re.compile(r"(?P<inside>(?<=[a-z,] ))?(?<![\w@/.])(?P<word>[A-Za-z]{2,})(?![\w@])")
_NAME_PART = re.compile(r"[A-Z][a-z]+")
_MIN_WORD_COUNT, _MIN_LOWER_SHARE = 3, 0.3


class _Counts:
    def __init__(self) -> None:
        self.lists: dict[str, list[str]] = defaultdict(list)
        self.lower: Counter[str] = Counter()
        self.capitalized: Counter[str] = Counter()
        self.han_words: Counter[str] = Counter()

    def add_row(self, row: dict[str, Any]) -> None:
        text, kind = row["text"], row.get("kind")
        if kind == "word":
            self.han_words[text] += max(int(row.get("count", 1)), 1)
        elif kind in _KINDS:
            self.lists[kind].append(text)
        else:
            for span in row.get("spans") or ():
                kind = "person" if span["type"].upper() in ("PER", "PERSON") else "other"
                self.lists[kind].append(text[span["start"] : span["end"]])
            for match in _WORD.finditer(text):
                if match["word"].islower():
                    self.lower[match["word"]] += 1
                elif match["inside"] is not None and match["word"].istitle():
                    self.capitalized[match["word"].lower()] += 1


def train_lexicon(files: Sequence[Path], target: Path) -> Lexicon:
    """Train a lexicon on `files` and write it to `target`. The output is deterministic."""
    with stage_model_file(target) as file:
        lexicon = _build_lexicon(files)
        file.write_bytes(lexicon.to_bytes())
    return lexicon


def _build_lexicon(files: Sequence[Path]) -> Lexicon:
    counts = _Counts()
    for row_location, row in read_examples(files, ("text",)):
        try:
            counts.add_row(row)
        except (TypeError, KeyError, ValueError, AttributeError) as error:
            raise CorpusError(
                f"{row_location} needs a `text`, and `spans` with `start`, `end` and `type`: {error}"
            ) from error
    lexicon = Lexicon(**_build_latin_lists(counts), **_build_chinese_tables(counts))
    if not (lexicon.given or lexicon.family or lexicon.han_surnames):
        raise CorpusError("Training needs names: rows with `spans` of type PERSON, or with the `kind` person.")
    return lexicon


def _build_latin_lists(counts: _Counts) -> dict[str, Any]:
    def split_names(names: Iterable[str]) -> set[str]:
        return {word for name in names for word in re.findall("[a-z]{2,}", fold_word(name))}

    common = {
        word
        for word, count in counts.lower.items()
        if count >= _MIN_WORD_COUNT and count >= _MIN_LOWER_SHARE * (count + counts.capitalized[word])
    }
    people = [name.split() for name in counts.lists["person"]]
    people = [words for words in people if len(words) > 1 and all(map(_NAME_PART.fullmatch, words))]
    given = split_names(name for name in counts.lists["given"] if " " not in name)
    family = split_names(name for name in counts.lists["family"] if " " not in name)
    given |= split_names([*counts.lists["rare_given"], *(words[0] for words in people)]) - common
    family |= split_names(words[-1] for words in people) - common
    other = {fold_word(name) for name in counts.lists["other"] if fold_word(name).isascii() and name.count(" ") < 3}
    other |= {word for word, count in counts.capitalized.items() if count >= _MIN_WORD_COUNT} - given - family - common
    return {
        "given": frozenset(given),
        "family": frozenset(family),
        "common": frozenset(common),
        "other": frozenset(other),
    }


def _build_chinese_tables(counts: _Counts) -> dict[str, Any]:
    simplified = {pair[0]: pair[1] for pair in counts.lists["variant"] if len(pair) == 2}
    table = str.maketrans(simplified)

    def select_han_texts(kind: str) -> list[str]:
        return [text.translate(table) for text in counts.lists[kind] if HAN_RUN.fullmatch(text)]

    listed = {surname for surname in select_han_texts("family") if len(surname) <= 2}
    people = [name for name in set(select_han_texts("person")) if 2 <= len(name) <= 3]
    heads = Counter(name[:2] if name[:2] in listed else name[0] for name in people)
    surnames = {head: heads[head] + 1 for head in listed or heads}
    given = Counter(character for name in people if name[0] in surnames for character in name[1:])
    given.update("".join(select_han_texts("given")) * 5)
    words = counts.han_words + Counter(dict.fromkeys(select_han_texts("other"), 20))
    words = Counter({word: n for word, n in words.items() if HAN_RUN.fullmatch(word) and len(word) <= MAX_HAN_WORD})
    return {
        "simplified": simplified,
        "han_surnames": _compute_costs(surnames),
        "han_given": _compute_costs(given),
        "han_words": _compute_costs(words),
    }


def _compute_costs(counts: dict[str, int]) -> dict[str, int]:
    """Convert `counts` to rounded negative log probabilities."""
    total = sum(counts.values())
    return {key: round(math.log(total / count)) for key, count in counts.items()}
