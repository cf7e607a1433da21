"""The quality classifier: a linear model over n-grams, whose scores and text statistics feed gradient-boosted trees."""

import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.resources.errors import UsageError
from corpus_assets.stages.quality.labels import OUTPUTS, TOPICS

if TYPE_CHECKING:
    from corpus_assets.stages.quality.features import Lexicon
    from corpus_assets.text.forest import Forest

__all__ = ["TOPICS", "Classifier", "Scores", "is_classifier_file", "load_classifier", "score_texts"]

VERSION = 1
"""Increment when a token, a feature or a stored array changes its meaning."""
_SLICE_ROWS = 32
"""Texts are scored in slices, so that the working arrays stay in the CPU cache."""


class Scores(NamedTuple):
    """One value for each text. All but `topic` are from 0 to 1."""

    quality: np.ndarray
    junk: np.ndarray
    spam: np.ndarray
    adult: np.ndarray
    """The probability of pornographic spam."""
    topic: np.ndarray
    """An index into `TOPICS`."""


class Classifier(NamedTuple):
    languages: tuple[str, ...]
    simplified: np.ndarray
    """For each code point of the basic plane, its Simplified form or itself."""
    keys: np.ndarray
    """The hashes of the vocabulary's n-grams."""
    key_table: np.ndarray
    """The lookup table of `keys`. It is built on loading, and not stored."""
    lexicon: Lexicon
    forests: dict[str, Forest]
    """A forest for each of `OUTPUTS`."""

    def save(self, file: Path) -> None:
        arrays = self.lexicon._asdict() | {"values": self.lexicon.values.astype(np.float16)}
        for output, forest in self.forests.items():
            arrays |= {f"{output}_{name}": array for name, array in forest._asdict().items()}
        arrays |= {"languages": self.languages, "simplified": self.simplified, "keys": self.keys}
        with file.open("wb") as stream:
            np.savez(stream, allow_pickle=False, quality_version=VERSION, **arrays)


def is_classifier_file(file: Path) -> bool:
    """Return whether `file` is an archive, as a classifier is and a fastText model is not."""
    with file.open("rb") as stream:
        return stream.read(2) == b"PK"


def load_classifier(file: Path) -> Classifier:
    """Load the classifier in `file`. Raise `UsageError` if it is invalid or of another version."""
    from corpus_assets.stages.quality.features import COLUMN_COUNT, FEATURE_COUNT, Lexicon
    from corpus_assets.stages.quality.tokens import build_key_table
    from corpus_assets.text.forest import Forest

    try:
        with np.load(file) as stored:
            if (version := stored["quality_version"]) != VERSION:
                raise UsageError(f"{file} is in format {version}, not {VERSION}. Train it again.")
            lexicon = Lexicon(*(stored[name] for name in Lexicon._fields))
            forests = {output: Forest(*(stored[f"{output}_{name}"] for name in Forest._fields)) for output in OUTPUTS}
            keys, simplified, languages = stored["keys"], stored["simplified"], tuple(stored["languages"].tolist())
        # The kernels do not check bounds.
        if lexicon.weights.shape != (len(lexicon.values), COLUMN_COUNT) or len(lexicon.surprisals) != len(keys):
            raise ValueError("the arrays differ in size")
        if any(forest.features.max() >= FEATURE_COUNT for forest in forests.values()):
            raise ValueError("a tree reads an unknown feature")
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{file} is not a model from `corpus train quality`.") from error
    lexicon = lexicon._replace(values=lexicon.values.astype(np.float32))
    return Classifier(languages, simplified, keys, build_key_table(keys), lexicon, forests)


def score_texts(classifier: Classifier, texts: pa.Array | pa.ChunkedArray | list[str]) -> Scores:
    """Score each of `texts`. No score depends on the other texts."""
    from corpus_assets.stages.quality.features import FEATURE_COUNT, compute_features
    from corpus_assets.stages.quality.tokens import extract_ngrams, look_up_keys
    from corpus_assets.text.utf8 import Texts, view_texts

    data, offsets = view_texts(texts)
    features = np.empty((len(offsets) - 1, FEATURE_COUNT), np.float32)
    for first in range(0, len(features), _SLICE_ROWS):
        ngrams = extract_ngrams(Texts(data, offsets[first : first + _SLICE_ROWS + 1]), classifier.simplified)
        ids, rows = look_up_keys(ngrams.keys, classifier.key_table), np.arange(len(ngrams.offsets) - 1)
        features[first : first + _SLICE_ROWS] = compute_features(ngrams, ids, classifier.lexicon, rows)
    return predict_scores(classifier.forests, features)


def predict_scores(forests: dict[str, Forest], features: np.ndarray) -> Scores:
    """Return the scores of `forests` for each row of `features`."""
    from corpus_assets.stages.quality.features import TOPIC_FEATURES
    from corpus_assets.text.forest import predict_rows

    scores = {output: np.empty(len(features), np.float32) for output in OUTPUTS}
    for output, forest in forests.items():
        predict_rows(forest, features, np.arange(len(features)), scores[output])
    for subset, superset in (("spam", "junk"), ("adult", "spam")):
        scores[subset] = np.minimum(scores[subset], scores[superset])
    return Scores(**scores, topic=features[:, TOPIC_FEATURES].argmax(axis=1))
