"""Trains the toxicity classifier: multiple-instance logistic regression over passages.

A text scores as its most toxic passage, so one label per text suffices and clean texts give hard negatives.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.toxicity.kernels import Clauses, split_clauses
from corpus_assets.stages.toxicity.model import (
    BUCKET_COUNT,
    LINE_WEIGHT,
    MAX_LINE_DISCOUNT,
    PADDING,
    Model,
    build_table,
)
from corpus_assets.stages.training_data import read_examples
from corpus_assets.text.language_codes import normalize_language_code
from corpus_assets.text.simplified import build_simplified_table
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

L2_PENALTY = 0.1
"""The weight of the L2 term, relative to the summed loss of the examples."""
TEMPERATURE = 0.5
"""The softmax temperature, in log-odds. Passages this close to a text's maximum share its gradient."""
MAX_ITERATIONS = 40
_COMMON_FEATURE_SHARE = 0.02
"""A feature with at least this share of all occurrences has the minimum inverse frequency."""
_BASE_SCALE, _LOG_RATIO_SCALE = 0.7, 0.2
_BIAS_SCALE = 0.05
"""Every example contributes to a bias's gradient. Scaling it down keeps the problem well conditioned."""


class Example(NamedTuple):
    text: str
    toxic: float
    lang: str
    weight: float = 1.0


class Passages(NamedTuple):
    """Every passage of the examples that have words, in order."""

    first: np.ndarray
    """Its first clause."""
    after: np.ndarray
    """The clause after its last."""
    example: np.ndarray
    offsets: np.ndarray
    """Each example's first passage."""

    def sum_clauses(self, by_clause: np.ndarray) -> np.ndarray:
        running = np.concatenate([[0], np.cumsum(by_clause, dtype=np.float64)])
        return running[self.after] - running[self.first]

    def scatter_to_clauses(self, by_passage: np.ndarray) -> np.ndarray:
        """Return, for each clause, the sum of `by_passage` over the passages that contain it."""
        size = self.after[-1] + 1
        return np.cumsum(np.bincount(self.first, by_passage, size) - np.bincount(self.after, by_passage, size))[:-1]


def read_labeled_examples(files: Sequence[Path]) -> list[Example]:
    examples = []
    for location, row in read_examples(files, ["text", "toxic", "lang"]):
        text, toxic, lang, weight = row["text"], row["toxic"], row["lang"], row.get("weight", 1)
        if not isinstance(toxic, int | float) or not 0 <= toxic <= 1:
            raise CorpusError(f"{location}: `toxic` must be true, false or a number from 0 to 1, not {toxic!r}.")
        if not isinstance(weight, int | float) or weight <= 0:
            raise CorpusError(f"{location}: `weight` must be a positive number, not {weight!r}.")
        examples.append(Example(text, float(toxic), normalize_language_code(lang), weight))
    return examples


def train_model(examples: Sequence[Example]) -> Model:
    simplified = build_simplified_table()
    texts = view_texts([example.text for example in examples])
    clauses = split_clauses(texts, split_words(texts), simplified)
    examples = [example for example, size in zip(examples, np.diff(clauses.offsets), strict=True) if size]
    languages = _collect_languages(examples)
    scales = _compute_scales(clauses, examples)
    weights, biases = _fit_weights(clauses, scales, examples)
    return Model(build_table(weights * scales, scales**2), biases, simplified, languages)


def _compute_scales(clauses: Clauses, examples: Sequence[Example]) -> np.ndarray:
    """Return each feature's value: its inverse frequency, scaled up by its naive Bayes log ratio."""
    sizes = np.diff(clauses.feature_offsets[np.unique(clauses.offsets)])
    counts = np.bincount(clauses.buckets, minlength=BUCKET_COUNT)
    toxic = np.bincount(clauses.buckets, np.repeat([example.toxic for example in examples], sizes), BUCKET_COUNT) + 1
    clean = counts - toxic + 2
    log_ratio = np.abs(np.log(toxic / toxic.sum() * clean.sum() / clean))
    inverse_frequency = 1 + np.log((1 + len(clauses.buckets) * _COMMON_FEATURE_SHARE) / (1 + counts)).clip(0)
    return inverse_frequency * (_BASE_SCALE + _LOG_RATIO_SCALE * log_ratio)


def _collect_languages(examples: Sequence[Example]) -> tuple[str, ...]:
    seen = {(example.lang, example.toxic >= 0.5) for example in examples}
    if not seen:
        raise CorpusError("There is no example with any words.")
    for language, toxic in sorted(seen):
        if (language, not toxic) not in seen:
            raise CorpusError(f"There is no {'clean' if toxic else 'toxic'} example in `{language}`. Both are needed.")
    return tuple(sorted({language for language, _ in seen}))


def _enumerate_passages(clauses: Clauses) -> Passages:
    indices = np.arange(len(clauses.earliest_starts))
    counts = indices - clauses.earliest_starts + 1
    offsets = np.cumsum(counts) - counts
    last = np.repeat(indices, counts)
    first = last - (np.arange(len(last)) - offsets[last])
    first_clauses = np.unique(clauses.offsets)[:-1]
    return Passages(first, last + 1, np.searchsorted(first_clauses, last, "right") - 1, offsets[first_clauses])


def _fit_weights(clauses: Clauses, scales: np.ndarray, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    values = scales.astype(np.float32)[clauses.buckets]
    matrix = sparse.csr_array(
        (values, clauses.buckets, clauses.feature_offsets), (len(clauses.earliest_starts), BUCKET_COUNT)
    )
    passages = _enumerate_passages(clauses)
    opens_line = clauses.earliest_starts == np.arange(len(clauses.earliest_starts))
    line_starts, clause_lines = np.flatnonzero(opens_line), np.cumsum(opens_line) - 1
    passage_lines, squares = clause_lines[passages.first], matrix @ scales
    lengths = np.sqrt(PADDING + passages.sum_clauses(squares))
    line_lengths = np.sqrt(PADDING + np.add.reduceat(squares, line_starts))
    script = (passages.sum_clauses(clauses.ideograph_excess) > 0).astype(np.intp)
    line_script = (np.add.reduceat(clauses.ideograph_excess, line_starts) > 0).astype(np.intp)
    labels, example_weights = np.array([(example.toxic, example.weight) for example in examples]).T

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = parameters[:BUCKET_COUNT], parameters[BUCKET_COUNT:] * _BIAS_SCALE
        sums = matrix @ weights.astype(np.float32)
        odds = passages.sum_clauses(sums) / lengths + biases[script]
        line_odds = np.add.reduceat(sums, line_starts) / line_lengths + biases[line_script]
        discounts = np.clip(LINE_WEIGHT * (odds - line_odds[passage_lines]), 0, MAX_LINE_DISCOUNT)
        max_odds, shares = _compute_soft_maximum(odds - discounts, passages)
        loss = example_weights @ (np.logaddexp(0, max_odds) - labels * max_odds) + L2_PENALTY / 2 * weights @ weights
        by_score = shares * (example_weights * (special.expit(max_odds) - labels))[passages.example]
        through_line = by_score * LINE_WEIGHT * ((discounts > 0) & (discounts < MAX_LINE_DISCOUNT))
        by_passage, by_line = by_score - through_line, np.bincount(passage_lines, through_line)
        by_clause = passages.scatter_to_clauses(by_passage / lengths) + (by_line / line_lengths)[clause_lines]
        by_bias = np.bincount(script, by_passage, 2) + np.bincount(line_script, by_line, 2)
        by_weight = by_clause.astype(np.float32) @ matrix + L2_PENALTY * weights
        return loss, np.concatenate([by_weight, by_bias * _BIAS_SCALE])

    options = {"maxiter": MAX_ITERATIONS, "maxcor": 5}
    parameters = optimize.minimize(
        loss_and_gradient, np.zeros(BUCKET_COUNT + 2), jac=True, method="L-BFGS-B", options=options
    ).x
    return parameters[:BUCKET_COUNT], parameters[BUCKET_COUNT:] * _BIAS_SCALE


def _compute_soft_maximum(odds: np.ndarray, passages: Passages) -> tuple[np.ndarray, np.ndarray]:
    """Return each example's softmax-weighted mean of `odds`, and its derivative for each passage."""
    shares = np.exp((odds - np.maximum.reduceat(odds, passages.offsets)[passages.example]) / TEMPERATURE)
    shares /= np.add.reduceat(shares, passages.offsets)[passages.example]
    max_odds = np.add.reduceat(shares * odds, passages.offsets)
    return max_odds, shares * (1 + (odds - max_odds[passages.example]) / TEMPERATURE)
