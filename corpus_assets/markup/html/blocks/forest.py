"""The model: two forests, and their file format."""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpus_assets.markup.html.blocks.features import WIDTH
from corpus_assets.resources.errors import UsageError
from corpus_assets.text.forest import LEAVES, Forest

VERSION = 1
"""Increment when a feature changes its index or meaning."""
SECOND_PASS_THRESHOLD = 0.04
"""A block whose first-pass score is lower skips the second forest."""


class Model(NamedTuple):
    first: Forest
    second: Forest

    def save(self, file: Path) -> None:
        arrays = {name: np.concatenate(pair) for name, *pair in zip(Forest._fields, *self, strict=True)}
        with file.open("wb") as stream:
            np.savez_compressed(stream, allow_pickle=False, header=[VERSION, WIDTH, len(self.first.leaves)], **arrays)


def load_model(file: Path) -> Model:
    """Load the model in `file`, and raise `UsageError` if it is invalid or has other features."""
    try:
        with np.load(file) as stored:
            (version, width, first), arrays = stored["header"], [stored[name] for name in Forest._fields]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{file} is not a model from `corpus train extractor`.") from error
    shapes = {array.shape for array in arrays}
    if (version, width, shapes) != (VERSION, WIDTH, {(len(arrays[0]), LEAVES)}) or arrays[0].max() >= WIDTH:
        raise UsageError(f"{file} was trained for other features. Train it again with `corpus train extractor`.")
    return Model(Forest(*(array[:first] for array in arrays)), Forest(*(array[first:] for array in arrays)))
