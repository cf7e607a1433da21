"""The linear classifier and its file format."""

import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from corpus_assets.resources.errors import UsageError

VERSION = 1
BUCKET_COUNT = 1 << 19
BMP_SIZE = 0x10000
PADDING = 400.0
"""Added to a passage's squared length, as a few neutral words would be, so that one word is weak evidence."""
LINE_WEIGHT = 0.5
"""The weight of the whole line's log-odds in the score of a passage that scores higher."""
MAX_LINE_DISCOUNT = 2.0
"""The most by which a line lowers a passage's log-odds, so that a long line cannot hide an insult."""

ENTRY_DTYPE = np.dtype([("weight", np.float32), ("square", np.float32)])


class Model(NamedTuple):
    """The log-odds of a passage or a line are `sum(weight) / sqrt(PADDING + sum(square)) + bias`, over its features."""

    table: np.ndarray
    """An `ENTRY_DTYPE` per bucket. `square` is the squared feature value, larger for rare, predictive features."""
    biases: np.ndarray
    """For passages of spaced words, and for those that are mostly ideographs."""
    simplified: np.ndarray
    """For each character of the basic plane, its Simplified form or itself."""
    languages: tuple[str, ...]

    def save(self, file: Path) -> None:
        """Write the model to `file`, with columns in half precision. `build_table` has already rounded them."""
        with file.open("wb") as stream:
            np.savez(
                stream,
                allow_pickle=False,
                version=VERSION,
                weight=self.table["weight"].astype(np.float16),
                square=self.table["square"].astype(np.float16),
                biases=self.biases,
                simplified=self.simplified,
                languages=self.languages,
            )


def build_table(weight: np.ndarray, square: np.ndarray) -> np.ndarray:
    table = np.empty(BUCKET_COUNT, ENTRY_DTYPE)
    table["weight"], table["square"] = weight.astype(np.float16), square.astype(np.float16)
    return table


def load_model(file: Path) -> Model:
    try:
        with np.load(file) as stored:
            if stored["version"] != VERSION:
                raise UsageError(f"{file} is in format {stored['version']}, not {VERSION}. Train it again.")
            return Model(
                build_table(stored["weight"], stored["square"]),
                stored["biases"].astype(np.float64).reshape(2),
                stored["simplified"].astype(np.uint16).reshape(BMP_SIZE),
                tuple(stored["languages"].tolist()),
            )
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{file} is not a model from `corpus train toxicity`.") from error
