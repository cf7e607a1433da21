"""Trains the `language` stage's fastText model on text sampled as the stage samples it."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.fasttext_training import fit_fasttext
from corpus_assets.stages.training_data import read_examples
from corpus_assets.stages.training_files import stage_model_file
from corpus_assets.text.language_codes import NO_LANGUAGE, normalize_language_code
from corpus_assets.text.samples import take_samples

HYPERPARAMETERS = {"dim": 16, "minn": 1, "maxn": 4, "bucket": 52_000, "minCount": 150, "lr": 0.4}
_EPOCHS, _MIN_UPDATES = 6, 200_000
_SAMPLES_PER_TEXT = 1000
_REPEAT_COUNTS = {"ja": 3, "ko": 3, "zh": 2, "en": 3}
"""Chinese, Japanese and Korean have thousands of characters to learn, and English has the widest vocabulary."""
_FRAGMENT_RATE, _LOANWORD_RATE, _NOISE_RATE = 0.6, 0.1, 0.01
_UNSPACED_WORD_LENGTH = 12
_HIRAGANA = re.compile("[ぁ-ゟ]+")


def read_texts(files: Sequence[Path]) -> dict[str, list[str]]:
    """Return the `text` of every row of `files`, grouped by `lang`."""
    texts = defaultdict(list)
    for location, row in read_examples(files, ("text", "lang")):
        if not normalize_language_code(row["lang"]).isalnum():
            raise CorpusError(f"{location}: `lang` must be a language code such as `en`, not {row['lang']!r}.")
        texts[normalize_language_code(row["lang"])].append(row["text"])
    return texts


def train_model(texts: Mapping[str, list[str]], target: Path) -> dict[str, int]:
    """Write a model to `target` and return the sample count by language. Training is deterministic."""
    samples = {code: take_samples(texts[code], _SAMPLES_PER_TEXT).texts for code in sorted(texts)}
    samples = {code: language_samples for code, language_samples in samples.items() if language_samples}
    if len(samples) < 2:
        raise CorpusError(f"Training needs text in two languages or more. Found: {', '.join(samples) or 'none'}.")
    rng = random.Random(0)
    examples = list(_augment_samples(samples, rng))
    rng.shuffle(examples)
    with stage_model_file(target) as file:
        file.write_bytes(fit_fasttext(examples, HYPERPARAMETERS, _EPOCHS, _MIN_UPDATES))
    return {code: len(language_samples) for code, language_samples in samples.items()}


def _augment_samples(samples: Mapping[str, list[str]], rng: random.Random) -> Iterator[tuple[str, str]]:
    """Yield `samples` and web-like variants: headings, English loanwords, Japanese with few kana, and noise."""
    english = " ".join(samples.get("en", ())).split()
    for code, texts in samples.items():
        for text in texts * _REPEAT_COUNTS.get(code, 1):
            words = text.split()
            if english and code != "en" and rng.random() < _LOANWORD_RATE:
                words.insert(rng.randrange(len(words) + 1), rng.choice(english))
            yield code, " ".join(words)
            if rng.random() < _FRAGMENT_RATE:
                yield code, _sample_fragment(text, rng)
            if code == "ja" and rng.random() < _FRAGMENT_RATE:
                yield code, _HIRAGANA.sub(lambda kana: kana[0][0] if rng.random() < 0.4 else "", text)
            if code == "zh":  # scrambled, so that pairs of characters that training never saw do not mislead
                yield code, _sample_fragment("".join(rng.sample(text, len(text))), rng)
            if rng.random() < _NOISE_RATE:
                yield NO_LANGUAGE, _generate_noise(rng)


def _sample_fragment(text: str, rng: random.Random) -> str:
    words = text.split()
    if len(text) > _UNSPACED_WORD_LENGTH * len(words) or len(words) < 3:
        start = rng.randrange(max(1, len(text) - 4))
        return text[start : start + rng.randint(5, 15)]
    start = rng.randrange(len(words) - 2)
    return " ".join(words[start : start + rng.randint(2, 5)])


def _generate_noise(rng: random.Random) -> str:
    """Generate text that resembles hashes, keys and numeric tables with their digits removed."""
    alphabet, max_length = rng.choice(("abcdef", string.ascii_lowercase)), rng.choice((1, 3, 12))
    return " ".join("".join(rng.choices(alphabet, k=rng.randint(1, max_length))) for _ in range(rng.randint(1, 12)))
