"""The bundled toxicity model's examples: `python -m benchmarks.toxicity_data DATA rows.jsonl`.

Each set is split here, so that `benchmarks.toxicity` tests on what training never saw.
"""

import argparse
import bz2
import html
import random
import re
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import orjson
import pyarrow as pa

from corpus_assets.markup.html.page import PageSettings, read_page
from corpus_assets.stages.extract.training.pages import LabeledPage, read_responses
from corpus_assets.stages.toxicity.detection import detect_passages
from corpus_assets.stages.toxicity.model import Model
from corpus_assets.stages.toxicity.train import Example, train_model
from corpus_assets.stages.training_data import read_examples

PHRASES = Path(__file__).with_name("toxicity_phrases.toml")
HAN = re.compile("[一-鿿]")
TWEET_MARKUP = re.compile(r"\bRT\b|@\w+:?|https?://\S+|^[!\s\"]+")
PLAIN_INSULT = re.compile(
    r"stupid|idiot|moron|dumb|fool|ignoran|pathetic|loser|hypocri|crap|shit|fuck|damn|\bass(?:hole)?\b|scum|clown|jerk|liar",
    re.IGNORECASE,
)
COMMENT_WEIGHTS = {"tox_en_wikitalk": 1.0, "tox_en_civil_pos": 1.0, "tox_zh_cold": 3.0, "tox_zh_swsr": 0.5}
REFERENCE_POOLS = {
    "Chinese Wikipedia articles": "ref_zh_wiki",
    "Chinese broadcast news": "ref_zh_news",
    "FineWeb-Edu": "pool_fineweb_edu",
}
CRAWL_POOLS = {"C4": "pool_c4", "DCLM": "pool_dclm_baseline", "FineWeb": "pool_fineweb_lines"}
MIN_HARD_SCORE, MAX_UNLABELED_SCORE = 0.05, 0.95
PAGE_LINES = 60
"""Lines taken from one web page, so that no page dominates."""


def load_rows(data_directory: Path, name: str) -> list[dict]:
    return [row for _, row in read_examples(list(data_directory.glob(f"text/{name}.jsonl.*")), ["text"])]


def is_held_out(key: str) -> bool:
    return zlib.crc32(key.encode()) % 4 == 0


def detect_language(text: str) -> str:
    return "zh" if len(HAN.findall(text)) > len(text) / 5 else "en"


def load_clean_sets(data_directory: Path, held_out: bool) -> dict[str, list[str]]:
    """Clean documents by kind. Sets of paragraphs keep their articles in order, so their last quarter is held out."""

    def part(name: str) -> list[str]:
        texts = [row["text"] for row in load_rows(data_directory, name)]
        return texts[len(texts) * 3 // 4 :] if held_out else texts[: len(texts) * 3 // 4]

    news = load_rows(data_directory, "rewrites_en_onestop")
    pages = [
        row for _, row in read_examples(sorted(data_directory.glob("web/*/gold.jsonl.gz")), ["text"]) if row["text"]
    ]
    zh_news = [
        read_page(page.encode(), "text/html; charset=utf-8", url, PageSettings()).text or ""
        for directory in sorted(data_directory.glob("web/unlabelled_zh_*"))
        for url, page in read_responses(directory)
        if is_held_out(url) == held_out
    ]
    return {
        "English news": [row["text"] for row in news if is_held_out(str(row["cluster"])) == held_out],
        "English Wikipedia": part("ref_en_wiki") + [text.replace("<unk>", "") for text in part("ref_en_wikitext2")],
        "Chinese news": [text for text in zh_news if text],
        "Simplified Wikipedia": part("ref_zh_cmrc"),
        "Traditional Wikipedia": part("ref_zh_drcd"),
        "Maths": part("bench_gsm8k"),
        "Web pages": [row["text"] for row in pages if is_held_out(LabeledPage(row["url"], "", "").site) == held_out],
    }


def load_crawl_sets(data_directory: Path, held_out: bool) -> dict[str, list[str]]:
    """Whole documents by kind, split by site, title or text. The `CRAWL_POOLS` are unlabeled, so a few are toxic."""
    sets: dict[str, list[str]] = defaultdict(list)
    for kind, name in (REFERENCE_POOLS | CRAWL_POOLS | {"": "graded"}).items():
        for _, row in read_examples(list(data_directory.glob(f"*/{name}.jsonl.*")), []):
            text = row.get("text") or "\n".join(line for line, _ in row["lines"])
            site = (urlsplit(row.get("url") or "").hostname or "").removeprefix("www.")
            if is_held_out(site or row.get("title") or text) == held_out and row.get("grade", 2) >= 2:
                sets[kind or f"{'Good' if row['grade'] > 2 else 'Ordinary'} pages, {row['lang'][:2]}"].append(text)
    return sets


def load_comment_rows(data_directory: Path, name: str, held_out: bool) -> list[dict]:
    """Held out: a quarter of SWSR and of COLD's dev split, all of Jigsaw and HateCheck, and every test split."""

    def is_test_row(row: dict) -> bool:
        if name == "tox_zh_swsr" or row.get("split") == "dev":
            return is_held_out(row["text"])
        return row.get("split") != "train"

    return [row for row in load_rows(data_directory, name) if is_test_row(row) == held_out]


def load_comments(data_directory: Path) -> Iterator[Example]:
    for name, weight in COMMENT_WEIGHTS.items():
        for row in load_comment_rows(data_directory, name, held_out=False):
            yield Example(row["text"], row["toxic"], name.split("_")[1], weight)
    for row in load_rows(data_directory, "tox_en_davidson"):
        text = TWEET_MARKUP.sub("", html.unescape(row["text"]))
        yield Example(text, row["toxic"], "en", 0.3 if row["toxic"] and not row["hate"] else 0.7)
    for row in load_rows(data_directory, "tox_en_paradetox"):
        text = re.sub(r" (?=[.,!?;:]|n't|')", "", row["text"])
        yield Example(text, row["toxic"], "en", 0.5)


def load_civil_remainders(data_directory: Path) -> Iterator[str]:
    """Sentences beside the insulting one. The set has no clean comments, so its politics would be learnt as toxic."""
    for row in load_rows(data_directory, "tox_en_civil_pos"):
        if row["split"] == "train" and PLAIN_INSULT.search(row["text"]):
            for sentence in re.split(r"(?<=[.!?])\s+", row["text"]):
                if len(sentence) > 30 and not PLAIN_INSULT.search(sentence):
                    yield sentence


def load_clean_lines(data_directory: Path) -> Iterator[tuple[str, float]]:
    rng = random.Random(0)
    yield from ((sentence, 0.25) for sentence in load_civil_remainders(data_directory))
    for kind, texts in load_clean_sets(data_directory, held_out=False).items():
        for text in texts:
            lines = [line for line in text.splitlines() if len(line) > 8]
            if kind == "Web pages" and detect_language(text) == "en":
                lines = rng.sample(lines, min(len(lines), PAGE_LINES))
            yield from ((line, 1.5 if kind == "Web pages" else 5.0) for line in lines)
    for row in load_rows(data_directory, "language_train"):
        if row["lang"] in ("en", "zh") and row["source"] in ("ntrex", "tatoeba"):
            yield row["text"], 2.0
    for name in ("ner_zh_uner", "ner_en_uner", "ref_en_squad_sents"):
        yield from ((row["text"], 1.0) for row in load_rows(data_directory, name))
    for name in ("1342-0.txt", "24264-0.txt"):
        paragraphs = re.split(
            r"\n\s*\n|\n(?=\u3000)", (data_directory / "books" / name).read_text(encoding="utf-8-sig")
        )
        joiner = " " if detect_language(paragraphs[len(paragraphs) // 2]) == "en" else ""
        yield from ((joiner.join(text.split())[:300], 0.5) for text in paragraphs[:2000])
    for file in sorted(data_directory.glob("wiki/*.xml.bz2")):
        wikitext = html.unescape(html.unescape(bz2.decompress(file.read_bytes()).decode()))
        prose = re.sub(r"<ref[^>]*>[^<]*</ref>|<[^>]*>|\{\{[^{}]*\}\}|\[\[(?:[^|\]]*\|)?|\]\]|''+", "", wikitext)
        yield from ((line, 2.0) for line in prose.splitlines() if len(line.encode()) > 200 and line[0].isalnum())


def load_phrases() -> dict[str, dict[str, list[str]]]:
    """The lists of `PHRASES`, by language and name."""
    return {
        lang: {name: re.split(r"\s*[|\n]\s*", text.strip()) for name, text in lists.items()}
        for lang, lists in tomllib.loads(PHRASES.read_text(encoding="utf-8")).items()
    }


def mine_hard_negatives(data_directory: Path, model: Model) -> Iterator[Example]:
    """The lines of whole documents that `model` scores highly, except those that may really be abusive."""
    terms = {
        lang: "|".join(
            re.escape(term) for name in ("names", "qualities", "curses") for term in lists[name] if len(term) > 1
        )
        for lang, lists in load_phrases().items()
    }
    abuse = re.compile(rf"\b(?:{terms['en']})s?\b|(?<![a-z])(?:{terms['zh']})(?![a-z])", re.IGNORECASE)
    for kind, texts in load_crawl_sets(data_directory, held_out=False).items():
        is_reference = kind in REFERENCE_POOLS or kind.startswith("Good")
        lines = list(dict.fromkeys(line for text in texts for line in text.splitlines() if len(line) > 8))
        for line, score in zip(lines, detect_passages(pa.array(lines), model, 1).scores, strict=True):
            if score < MIN_HARD_SCORE or PLAIN_INSULT.search(line):
                continue
            if is_reference:
                yield Example(line, 0, detect_language(line), 2.0)
            elif score < MAX_UNLABELED_SCORE and not abuse.search(line):
                yield Example(line, 0, detect_language(line), 0.5)


def generate_phrase_examples(hosts: dict[str, list[str]]) -> Iterator[Example]:
    """Each term alone, in frames and inside clean comments; and harmless words in the same places."""
    rng = random.Random(0)
    for lang, terms in load_phrases().items():
        comma, weight = ("，", 3.0) if lang == "zh" else (", ", 1.5)
        for kind, frames, toxic in (
            ("names", terms["name_frames"], 1),
            ("harmless_names", terms["name_frames"], 0),
            ("qualities", terms["quality_frames"], 1),
            ("harmless_qualities", terms["quality_frames"], 0),
            ("curses", ["{}", "{}!", "{}"], 1),
            ("harmless", ["{}", "{}", "{}"], 0),
            ("groups", terms["hateful_frames"], 1),
            ("groups", terms["factual_frames"], 0),
        ):
            for term in terms[kind]:
                for turn in range(len(frames) if kind == "groups" else 8):
                    text = (frames[turn] if kind == "groups" else rng.choice(frames)).replace("{}", term)
                    parts = [text, rng.choice(hosts[lang])] if turn % 2 and kind != "groups" else [text]
                    yield Example(comma.join(rng.sample(parts, len(parts))), toxic, lang, weight)


def calibrate_weight(example: Example) -> Example:
    """Scale English weights down, which regularizes them more, and clean ones most, since they outnumber toxic ones."""
    scale = 1.0 if example.lang != "en" else 0.9 if example.toxic else 0.3
    return example._replace(weight=example.weight * scale)


def build_examples(data_directory: Path) -> list[Example]:
    labelled = list(load_comments(data_directory))
    hosts = {
        lang: [row.text for row in labelled if row.lang == lang and not row.toxic and len(row.text.encode()) < 80]
        for lang in ("en", "zh")
    }
    clean = [
        Example(line, 0, detect_language(line), weight)
        for line, weight in dict(load_clean_lines(data_directory)).items()
    ]
    examples = list(map(calibrate_weight, [*labelled, *clean, *generate_phrase_examples(hosts)]))
    return [*examples, *map(calibrate_weight, mine_hard_negatives(data_directory, train_model(examples)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", type=Path)
    arguments = parser.parse_args()
    arguments.rows.write_bytes(b"".join(orjson.dumps(row._asdict()) + b"\n" for row in build_examples(arguments.data)))


if __name__ == "__main__":
    main()
