"""Training and calibrating the models of the `perplexity` stage, one for each language."""

import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.perplexity import letters
from corpus_assets.stages.perplexity.kneser_ney import build_arpa
from corpus_assets.stages.perplexity.letters import Sample
from corpus_assets.stages.perplexity.model import BUCKET_PERCENTILES, Calibration, load_kenlm_model, prepend_calibration
from corpus_assets.stages.training_data import read_examples
from corpus_assets.text.language_codes import normalize_language_code

DEFAULT_MAX_NGRAMS = 100_000
"""A model of this size loads in a few hundredths of a second."""
MAX_CHARACTERS, MIN_CHARACTERS = 8_000_000, 20_000
_ORDER, _WIDE_ORDER = 5, 2
_LEXICON_SIZE = 20_000
_PASSAGE_SAMPLES, _HOLDOUT_INTERVAL = 4, 10
"""The samples per passage, and the interval at which passages are held out."""
_LOW_ENTROPY_RATIO = 0.7
"""The lower cut-off is at most this share of clean text's cross-entropy."""
_NOISE_RATIO, _WIDE_NOISE_RATIO = 0.45, 1.5
"""Where the upper cut-off lies between clean text (0) and the same text shuffled (1), on a logarithmic scale."""


def read_texts(files: Sequence[Path], language: str) -> Iterator[tuple[str, str]]:
    """Yield the texts of `files` whose `lang` or `language` is `language` or missing."""
    for _, row in read_examples(files, ["text"]):
        if normalize_language_code(str(row.get("lang") or row.get("language") or language)) == language:
            yield language, row["text"]


def train_models(
    texts: Iterable[tuple[str, str]], max_ngrams: int = DEFAULT_MAX_NGRAMS, typical: Sequence[str] = ()
) -> dict[str, bytes]:
    """Return model file bytes for each language with enough `texts`, reading up to `MAX_CHARACTERS` each.

    Bucket boundaries are percentiles of the `typical` texts, or else of held-out training text.
    """
    samples: dict[str, list[Sample]] = defaultdict(list)
    sizes: dict[str, int] = defaultdict(int)
    for language, text in texts:
        if remaining := max(MAX_CHARACTERS - sizes[language], 0):
            text_samples = next(letters.sample_texts([text[:remaining]], len(text)))
            samples[language] += [Sample(units, len(units)) for units, _ in text_samples]
            sizes[language] += sum(len(units) for units, _ in text_samples)
    typical_passages = list(filter(None, letters.sample_texts(list(typical))))
    languages = [code for code in sorted(sizes) if sizes[code] >= MIN_CHARACTERS]
    models = {code: _train_model(samples[code], max_ngrams, typical_passages) for code in languages}
    if not models:
        max_size = max(sizes.values(), default=0)
        raise CorpusError(
            f"A perplexity model needs {MIN_CHARACTERS:,} letters in its language; there are {max_size:,}."
        )
    return models


def _train_model(samples: list[Sample], max_ngrams: int, typical: list[list[Sample]]) -> bytes:
    passages = [samples[start : start + _PASSAGE_SAMPLES] for start in range(0, len(samples), _PASSAGE_SAMPLES)]
    held_out = passages[::_HOLDOUT_INTERVAL]
    del passages[::_HOLDOUT_INTERVAL]
    separator = letters.WORD_SEPARATOR
    text = "".join(units.removesuffix(separator) + separator for passage in passages for units, _ in passage)
    wide = letters.is_wide(text)
    arpa = build_arpa(text, _WIDE_ORDER if wide else _ORDER, max_ngrams)
    calibration = _calibrate_model(arpa, held_out, typical or held_out, _WIDE_NOISE_RATIO if wide else _NOISE_RATIO)
    return prepend_calibration(arpa, calibration if wide else calibration._replace(words=_find_common_words(text)))


def _find_common_words(text: str) -> str:
    counts = Counter(word for word in text.split(letters.WORD_SEPARATOR) if len(word) >= letters.MIN_WORD_LENGTH)
    return " ".join(word for word, _ in counts.most_common(_LEXICON_SIZE))


def _calibrate_model(
    arpa: bytes, passages: list[list[Sample]], typical: list[list[Sample]], noise_ratio: float
) -> Calibration:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "model.arpa")
        file.write_bytes(arpa)
        model = load_kenlm_model(file)
    rng = random.Random(0)
    clean, noise = [], []
    for passage in passages:
        shuffled = [Sample("".join(rng.sample(units, len(units))), size) for units, size in passage]
        clean.append(letters.compute_perplexity(model, passage))
        noise.append(letters.compute_perplexity(model, shuffled))
    lowest, median, highest = np.percentile(clean, [0.5, 50, 99])
    head, middle = np.percentile([letters.compute_perplexity(model, text) for text in typical], BUCKET_PERCENTILES)
    high = max(median * (np.median(noise) / median) ** noise_ratio, highest)
    doubtful = min(np.percentile(clean, 80), high)
    low = min(lowest, median**_LOW_ENTROPY_RATIO)
    return Calibration._make([*np.round([low, head, middle, doubtful, high], 2).tolist(), ""])
