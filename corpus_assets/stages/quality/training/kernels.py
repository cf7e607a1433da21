"""Stochastic gradient descent for the classifier's linear heads."""

import math
from typing import NamedTuple

import numpy as np

from corpus_assets.stages.quality.features import (
    CHUNK_TOKENS,
    COLUMN_COUNT,
    FIRST_TOPIC,
    FIRST_WINDOW_HEAD,
    HEAD_COUNT,
    NORM_PADDING,
    WINDOW_HEAD_COUNT,
    apply_softmax,
    get_value,
)
from corpus_assets.stages.quality.tokens import VOCABULARY_ORDERS, Ngrams
from corpus_assets.text.jit import inline, kernel

_BIAS_RATE, _WINDOW_BIAS_RATE = 0.01, 0.2


class Schedule(NamedTuple):
    rows: np.ndarray
    """The example of each step."""
    rates: np.ndarray
    """For each step and column, the learning rate; 0 where the example has no such label."""


@inline
def _compute_sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-max(value, -30.0)))


@inline
def _sum_weights(
    ids: np.ndarray,
    occurrences: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    chunks: np.ndarray,
) -> float:
    """Add one text's weights to `sums` by column, and those of the window heads to `chunks`. Return its norm."""
    squares = NORM_PADDING
    for token in range(len(ids)):
        for order in range(VOCABULARY_ORDERS):
            value = get_value(values, ids[token, order], occurrences[token, order])
            if value > 0:
                squares, ngram = squares + float(value * value), np.uint64(ids[token, order])
                for head in range(WINDOW_HEAD_COUNT):
                    chunks[head, token // CHUNK_TOKENS] += value * weights[ngram, FIRST_WINDOW_HEAD + head]
                for column in range(COLUMN_COUNT):
                    sums[column] += value * weights[ngram, column]
    return math.sqrt(squares)


@inline
def _update_weights(
    ids: np.ndarray,
    occurrences: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    chunks: np.ndarray,
) -> None:
    """Move one text's weights by `steps`, and those of the window heads by the step of their chunk in `chunks`."""
    for token in range(len(ids)):
        for head in range(WINDOW_HEAD_COUNT):
            steps[FIRST_WINDOW_HEAD + head] = chunks[head, token // CHUNK_TOKENS]
        for order in range(VOCABULARY_ORDERS):
            value = get_value(values, ids[token, order], occurrences[token, order])
            if value > 0:
                ngram = np.uint64(ids[token, order])
                for column in range(COLUMN_COUNT):
                    weights[ngram, column] += value * steps[column]


@kernel
def fit_linear_heads(
    ngrams: Ngrams, ids: np.ndarray, values: np.ndarray, targets: np.ndarray, schedule: Schedule
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and biases of the logistic heads, the topic softmax and the window heads.

    A window head uses multiple-instance learning: a text scores the soft maximum of its windows.
    """
    weights, biases = np.zeros((len(values), COLUMN_COUNT), np.float32), np.zeros(COLUMN_COUNT, np.float32)
    for step, row in enumerate(schedule.rows):
        tokens, rates = slice(ngrams.offsets[row], ngrams.offsets[row + 1]), schedule.rates[step]
        text_ids, occurrences = ids[tokens], ngrams.occurrences[tokens]
        chunk_count = max((len(text_ids) + CHUNK_TOKENS - 1) // CHUNK_TOKENS, 2)
        chunks = np.zeros((WINDOW_HEAD_COUNT, chunk_count), np.float32)
        predictions, steps = np.zeros(COLUMN_COUNT, np.float32), np.empty(COLUMN_COUNT, np.float32)
        norm = _sum_weights(text_ids, occurrences, values, weights, predictions, chunks)
        for column in range(FIRST_WINDOW_HEAD):
            logit = predictions[column] / norm + biases[column]
            predictions[column] = _compute_sigmoid(logit) if column < HEAD_COUNT else logit
        apply_softmax(predictions[FIRST_TOPIC:FIRST_WINDOW_HEAD])
        for column in range(FIRST_WINDOW_HEAD):
            error = rates[column] * (targets[row, column] - predictions[column])
            steps[column], biases[column] = error / norm, biases[column] + error * _BIAS_RATE
        for head in range(WINDOW_HEAD_COUNT):
            column, windows = FIRST_WINDOW_HEAD + head, chunks[head, :-1] + chunks[head, 1:]
            error = rates[column] * (targets[row, column] - _compute_sigmoid(apply_softmax(windows) + biases[column]))
            biases[column] += error * _WINDOW_BIAS_RATE
            for chunk in range(chunk_count):
                chunks[head, chunk] = error * windows[max(chunk - 1, 0) : chunk + 1].sum()
        _update_weights(text_ids, occurrences, values, weights, steps, chunks)
    return weights, biases
