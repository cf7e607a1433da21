"""Identifies a text's language by applying a fastText model to samples of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa

from corpus_assets.stages.language.settings import LanguageSettings
from corpus_assets.text.language_codes import (
    NO_LANGUAGE,
    is_similar_language,
    normalize_language_code,
)

_FIRST_PASS_SAMPLES, _SECOND_PASS_SAMPLES = 5, 24
_TOP_K, _MIN_PROBABILITY = 3, 0.02
_CONFIDENT_PROBABILITY = 0.8
"""The probability from which a sample counts as evidence of another language."""

Predict = Callable[[str], tuple[str, float]]


class Prediction(NamedTuple):
    """The model's prediction for one sample of a text."""

    language: str
    score: float
    weight: float
    text: str


class Label(NamedTuple):
    language: str | None
    score: float
    mixing: float


def identify_languages(texts: pa.Array | pa.ChunkedArray, settings: LanguageSettings) -> list[Label]:
    """Label each of `texts` from a few samples, or from many if those disagree."""
    predict = cache(partial(_predict_language, settings.model_ref.load()))
    labels, ambiguous_rows = [], []
    for row, predictions in enumerate(_predict_samples(predict, texts, _FIRST_PASS_SAMPLES)):
        if len({prediction.language for prediction in predictions}) > 1:
            ambiguous_rows.append(row)
        labels.append(_label_unanimous(predictions))
    if ambiguous_rows:
        second_pass = _predict_samples(predict, texts.take(ambiguous_rows), _SECOND_PASS_SAMPLES)
        for row, predictions in zip(ambiguous_rows, second_pass, strict=True):
            labels[row] = _label_by_vote(predict, predictions, settings.languages)
    return labels


def _predict_language(model: Any, text: str) -> tuple[str, float]:
    """Return the most probable language of `text`, and its probability summed with similar languages'."""
    # Call the binding directly, since `model.predict` builds a numpy array for every sample.
    candidates = model.f.predict(text + "\n", _TOP_K, _MIN_PROBABILITY, "replace")
    if not candidates:
        return NO_LANGUAGE, 0.0
    score, language = candidates[0][0], normalize_language_code(candidates[0][1])
    for probability, label in candidates[1:]:
        if is_similar_language(normalize_language_code(label), language):
            score += probability
    return language, min(score, 1.0)


def _predict_samples(
    predict: Predict, texts: pa.Array | pa.ChunkedArray, max_samples: int
) -> Iterator[list[Prediction]]:
    from corpus_assets.text.samples import take_samples

    samples = take_samples(texts, max_samples)
    weighted = list(zip(samples.texts, samples.weights.tolist(), strict=True))
    for start, end in pairwise(samples.offsets.tolist()):
        yield [Prediction(*predict(text), weight, text) for text, weight in weighted[start:end]]


def _label_unanimous(predictions: list[Prediction]) -> Label:
    if not predictions:
        return Label(None, 0.0, 0.0)
    score = sum(prediction.score * prediction.weight for prediction in predictions)
    return Label(predictions[0].language, min(score, 1.0), 0.0)


def _label_by_vote(predict: Predict, predictions: list[Prediction], allowed_languages: tuple[str, ...]) -> Label:
    """Pick a language by vote, exclude samples confidently in other languages, and score the rest as one text."""
    votes: dict[str, float] = defaultdict(float)
    for prediction in predictions:
        votes[prediction.language] += prediction.weight * prediction.score
    winner = max(votes, key=votes.__getitem__)
    shares: dict[str, float] = defaultdict(float)
    remaining = []
    for prediction in predictions:
        if not is_similar_language(prediction.language, winner) and prediction.score >= _CONFIDENT_PROBABILITY:
            shares[prediction.language] += prediction.weight
        else:
            remaining.append(prediction)
    min_weight = max(prediction.weight for prediction in remaining) / 10
    language, score = predict(" ".join(prediction.text for prediction in remaining if prediction.weight > min_weight))
    shares.pop(language, None)
    mixing = sum(shares.values())
    if language in allowed_languages:  # a second allowed language does not count as mixing
        mixing -= max(shares.get(code, 0.0) for code in allowed_languages)
    return Label(language, score, round(float(mixing), 4))
