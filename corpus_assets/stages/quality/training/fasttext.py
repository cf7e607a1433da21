"""Trains the `quality` stage's fastText model from examples of good and bad text."""

import random
from collections.abc import Sequence
from pathlib import Path

from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.fasttext_training import fit_fasttext
from corpus_assets.stages.quality.model import MARKER_TOKEN, tokenize_text
from corpus_assets.stages.training_files import read_training_texts, stage_model_file

HYPERPARAMETERS = {"dim": 16, "wordNgrams": 2, "bucket": 200_000, "minCount": 2, "lr": 0.5}
_EPOCHS, _MIN_UPDATES = 5, 20_000


def train_model(good: Sequence[Path], bad: Sequence[Path], target: Path) -> dict[str, int]:
    """Write a model to `target` and return the example count by label. Training is deterministic."""
    examples = {"good": _read_tokenized_texts(good, "--good"), "bad": _read_tokenized_texts(bad, "--bad")}
    max_count = max(map(len, examples.values()))
    # The rarer label is repeated, so that a score of 0.5 favors neither.
    lines = [(label, texts[row % len(texts)]) for label, texts in examples.items() for row in range(max_count)]
    lines += [(label, MARKER_TOKEN) for label in examples]
    random.Random(0).shuffle(lines)
    with stage_model_file(target) as file:
        file.write_bytes(fit_fasttext(lines, HYPERPARAMETERS, _EPOCHS, _MIN_UPDATES))
    return {label: len(texts) for label, texts in examples.items()}


def _read_tokenized_texts(files: Sequence[Path], option: str) -> list[str]:
    texts = [words for text in read_training_texts(files) if (words := tokenize_text(text))]
    if not texts:
        raise CorpusError(f"The files of {option} hold no text.")
    return texts
