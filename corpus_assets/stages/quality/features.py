"""Kernels that compute each text's features for the forests: linear scores, fluency, cohesion and shape."""

import math
from typing import NamedTuple

import numpy as np

from corpus_assets.stages.quality.labels import HEADS, TOPICS, WINDOW_HEADS
from corpus_assets.stages.quality.tokens import (
    BIGRAM,
    COMMA,
    ELLIPSIS,
    HAN,
    LONG_NGRAM,
    NGRAM_LENGTHS,
    NUMBER,
    SENTENCE_END,
    TOKEN_KIND_COUNT,
    UNIGRAM,
    UNKNOWN_ID,
    VOCABULARY_ORDERS,
    Ngrams,
)
from corpus_assets.text.jit import inline, kernel

HEAD_COUNT = FIRST_TOPIC = len(HEADS)
FIRST_WINDOW_HEAD = FIRST_TOPIC + len(TOPICS)
WINDOW_HEAD_COUNT = len(WINDOW_HEADS)
COLUMN_COUNT = FIRST_WINDOW_HEAD + WINDOW_HEAD_COUNT
"""The columns of `Lexicon.weights`: document heads, topics and window heads."""
CHUNK_TOKENS = 12
"""Weights are summed by chunk. A window is two adjacent chunks, and a segment is `_SEGMENT_CHUNKS`."""
NORM_PADDING = 40.0
"""Added to a text's squared norm, which shrinks the scores of very short texts toward the bias."""
SURPRISAL_SCALE = 12.0
MAX_SURPRISAL = 255
"""`Lexicon.surprisals` counts in steps of 1 / `SURPRISAL_SCALE` nats. The maximum marks an unseen n-gram."""

_SEGMENT_CHUNKS = 3
_UNSEEN_TOKEN_NATS, _UNSEEN_PAIR_NATS, _COMMON_TOKEN_NATS, _CONTENT_NATS = 16.0, 1.5, 8.0, 9.5
_LONG_CLAUSE_TOKENS, _SHORT_CLAUSE_TOKENS, _SHORT_LINE_TOKENS = 40, 3, 8
_DISTANCE_LIMITS = (16, 64, 256)
_LINK_REACH_TOKENS = 128
_SUMMARY_SIZE = 4

_SHAPE = 0
_LINES = _SHAPE + TOKEN_KIND_COUNT + 2 * _SUMMARY_SIZE + 2
_REPETITION = _LINES + 7 + _SUMMARY_SIZE
_FLUENCY = _REPETITION + 3 * len(NGRAM_LENGTHS) + 1
_COHESION = _FLUENCY + 5 + _SUMMARY_SIZE
_LINEAR = _COHESION + len(_DISTANCE_LIMITS) + 4 + _SUMMARY_SIZE
_WINDOWS = _LINEAR + COLUMN_COUNT
_TOPICALITY = _WINDOWS + _SUMMARY_SIZE * (HEAD_COUNT + WINDOW_HEAD_COUNT) + 3 * WINDOW_HEAD_COUNT
FEATURE_COUNT = _TOPICALITY + 3 * _SUMMARY_SIZE
TOPIC_FEATURES = slice(_LINEAR + FIRST_TOPIC, _LINEAR + FIRST_WINDOW_HEAD)


class Lexicon(NamedTuple):
    """What the model knows of each n-gram, by vocabulary index. Only the first n-grams have weights."""

    surprisals: np.ndarray
    """The negative log frequency in clean text."""
    values: np.ndarray
    """The inverse document frequency."""
    weights: np.ndarray
    scales: np.ndarray
    """The value of one unit in each column of `weights`."""
    biases: np.ndarray


@inline
def get_value(values: np.ndarray, ngram_id: int, occurrence: int) -> np.float32:
    """Return an n-gram's input value. Dividing by `occurrence` makes the sum logarithmic in the term frequency."""
    if ngram_id == UNKNOWN_ID or ngram_id >= len(values):
        return np.float32(0)
    return values[ngram_id] / np.float32(occurrence)


@inline
def apply_softmax(logits: np.ndarray) -> float:
    """Replace `logits` with their softmax, and return the logarithm of the mean of their exponentials."""
    maximum, total = logits.max(), 0.0
    for index in range(len(logits)):
        logits[index] = math.exp(logits[index] - maximum)
        total += logits[index]
    for index in range(len(logits)):
        logits[index] /= total
    return maximum + math.log(total / len(logits))


@inline
def _write_summary(values: np.ndarray, output: np.ndarray) -> None:
    """Write the mean, standard deviation, minimum and maximum of `values`, if there are any."""
    if len(values):
        total = squares = 0.0
        minimum = maximum = values[0]
        for value in values:
            total, squares = total + value, squares + float(value * value)
            minimum, maximum = min(minimum, value), max(maximum, value)
        mean = total / len(values)
        output[0], output[1] = mean, math.sqrt(max(squares / len(values) - mean * mean, 0))
        output[2], output[3] = minimum, maximum


@inline
def _measure_shape(kinds: np.ndarray, output: np.ndarray) -> None:
    """Write each token kind's share, and the lengths of the clauses and sentences."""
    clauses, sentences = np.zeros(len(kinds) + 1, np.float32), np.zeros(len(kinds) + 1, np.float32)
    clause_count = sentence_count = 0
    for kind in kinds:
        output[kind] += 1 / len(kinds)
        if kind <= NUMBER:
            clauses[clause_count] += 1
            sentences[sentence_count] += 1
        elif kind in (COMMA, SENTENCE_END):
            clause_count += clauses[clause_count] > 0
            sentence_count += kind == SENTENCE_END and sentences[sentence_count] > 0
    clauses = clauses[: clause_count + (clauses[clause_count] > 0)]
    _write_summary(clauses, output[TOKEN_KIND_COUNT:])
    _write_summary(
        sentences[: sentence_count + (sentences[sentence_count] > 0)], output[TOKEN_KIND_COUNT + _SUMMARY_SIZE :]
    )
    for length in clauses:
        output[-2] += length * (length > _LONG_CLAUSE_TOKENS) / len(kinds)
        output[-1] += (length <= _SHORT_CLAUSE_TOKENS) / len(clauses)


@inline
def _measure_lines(kinds: np.ndarray, line_ends: np.ndarray, output: np.ndarray) -> None:
    """Write how the lines start and end, and their lengths."""
    lengths, line_count, first = np.empty(len(kinds), np.float32), 0, 0
    for token in range(len(kinds)):
        if line_ends[token] or token == len(kinds) - 1:
            length = lengths[line_count] = token + 1 - first
            is_sentence = kinds[token] == SENTENCE_END or kinds[max(token - 1, first)] == SENTENCE_END
            output[0] += is_sentence
            output[1] += kinds[token] == ELLIPSIS or kinds[max(token - 1, first)] == ELLIPSIS
            output[2] += kinds[first] > NUMBER
            output[3] += length <= _SHORT_LINE_TOKENS
            output[4] += length * is_sentence / len(kinds)
            output[5] += length * (length > _LONG_CLAUSE_TOKENS) / len(kinds)
            line_count, first = line_count + 1, token + 1
    for index in range(4):
        output[index] /= line_count
    output[6] = len(kinds)
    _write_summary(lengths[:line_count], output[7:])


@inline
def _measure_repetition(occurrences: np.ndarray, output: np.ndarray) -> None:
    """Write, for each n-gram length, the shares of second and later occurrences, and the largest count's share."""
    for order in range(len(NGRAM_LENGTHS)):
        second_count = later_count = largest = 0
        for token in range(len(occurrences)):
            occurrence = occurrences[token, order]
            second_count, later_count = second_count + (occurrence == 2), later_count + (occurrence > 2)
            largest = max(largest, occurrence)
        for index, count in enumerate((second_count, later_count, largest - 1)):
            output[3 * order + index] = count / len(occurrences)
        if order == LONG_NGRAM:
            output[-1] = largest


@inline
def _get_surprisal(surprisals: np.ndarray, ngram_id: int) -> float:
    """Return the surprisal in nats, or infinity for an unseen n-gram."""
    level = MAX_SURPRISAL if ngram_id == UNKNOWN_ID else surprisals[ngram_id]
    return math.inf if level == MAX_SURPRISAL else level / SURPRISAL_SCALE


@inline
def _measure_fluency(ids: np.ndarray, surprisals: np.ndarray, output: np.ndarray) -> None:
    """Write the rarity of the tokens, and the pointwise mutual information of adjacent ones, overall and by segment."""
    segments = np.zeros(max(len(ids) // (_SEGMENT_CHUNKS * CHUNK_TOKENS), 1), np.float32)
    previous, total, unseen_count, unseen_pair_count, common_count, unseen_common_count = 0.0, 0.0, 0, 0, 0, 0
    for token in range(len(ids)):
        single, pair = _get_surprisal(surprisals, ids[token, UNIGRAM]), _get_surprisal(surprisals, ids[token, BIGRAM])
        is_unseen, is_common = pair == math.inf, max(single, previous) < _COMMON_TOKEN_NATS
        unseen_count, unseen_pair_count = unseen_count + (single == math.inf), unseen_pair_count + is_unseen
        common_count, unseen_common_count = common_count + is_common, unseen_common_count + (is_common and is_unseen)
        single = min(single, _UNSEEN_TOKEN_NATS)
        information = (
            min(previous + single - _UNSEEN_TOKEN_NATS, 0) - _UNSEEN_PAIR_NATS
            if is_unseen
            else previous + single - pair
        )
        segments[token * len(segments) // len(ids)] += information * len(segments) / len(ids)
        previous, total = single, total + single
    output[0], output[1], output[2] = total / len(ids), unseen_count / len(ids), unseen_pair_count / len(ids)
    output[3], output[4] = common_count / len(ids), unseen_common_count / (common_count + 1)
    _write_summary(segments, output[5:])


@inline
def _measure_cohesion(
    kinds: np.ndarray, ids: np.ndarray, distances: np.ndarray, surprisals: np.ndarray, output: np.ndarray
) -> None:
    """Write how rare words and Han pairs recur: by distance, by segment, and across each segment boundary.

    A text that is spliced from unrelated sentences has few such links.
    """
    segment_count = max(len(ids) // (_SEGMENT_CHUNKS * CHUNK_TOKENS), 1)
    links, crossings = np.zeros(segment_count, np.float32), np.zeros(segment_count, np.float32)
    content_count = 0
    for token in range(1, len(ids)):
        order = BIGRAM if kinds[token] == HAN else UNIGRAM
        if kinds[token] >= NUMBER or (order == BIGRAM and kinds[token - 1] != HAN):
            continue
        if _get_surprisal(surprisals, ids[token, order]) < _CONTENT_NATS:
            continue
        content_count += 1
        distance = distances[token, order]
        if distance > 0:
            bucket = 0
            for limit in _DISTANCE_LIMITS:
                bucket += distance >= limit
            output[bucket] += 1
            source, target = (token - distance) * segment_count // len(ids), token * segment_count // len(ids)
            if source != target:
                links[source], links[target] = links[source] + 1, links[target] + 1
            if distance < _LINK_REACH_TOKENS:
                for boundary in range(source, target):
                    crossings[boundary] += 1
    bucket_count = len(_DISTANCE_LIMITS) + 1
    for bucket in range(bucket_count):
        output[bucket] /= content_count + 1
    for segment in range(segment_count):
        output[bucket_count] += (links[segment] == 0) / segment_count
        output[bucket_count + 1] += (segment < segment_count - 1 and crossings[segment] < 2) / segment_count
    output[bucket_count + 2] = content_count / len(ids)
    _write_summary(crossings[:-1], output[bucket_count + 3 :])


@inline
def _sum_chunks(ids: np.ndarray, occurrences: np.ndarray, lexicon: Lexicon) -> tuple[np.ndarray, float]:
    """Return the weighted sum of each chunk's n-grams, and the norm of the text's values."""
    chunks = np.zeros(((len(ids) + CHUNK_TOKENS - 1) // CHUNK_TOKENS, COLUMN_COUNT), np.float32)
    squares, weights, values = NORM_PADDING, lexicon.weights, lexicon.values
    for token in range(len(ids)):
        chunk = np.uint64(token // CHUNK_TOKENS)
        for order in range(VOCABULARY_ORDERS):
            value = get_value(values, ids[token, order], occurrences[token, order])
            if value > 0:
                squares, row = squares + float(value * value), np.uint64(ids[token, order])
                for column in range(COLUMN_COUNT):
                    chunks[chunk, column] += value * np.float32(weights[row, column])
    for chunk_index in range(len(chunks)):
        for column in range(COLUMN_COUNT):
            chunks[chunk_index, column] *= lexicon.scales[column]
    return chunks, math.sqrt(squares)


@inline
def _measure_windows(chunks: np.ndarray, output: np.ndarray) -> None:
    """Summarize each head over the windows, which finds a few words of spam in a sound article."""
    windows = np.empty(max(len(chunks) - 1, 1), np.float32)
    for index in range(HEAD_COUNT + WINDOW_HEAD_COUNT):
        column = index if index < HEAD_COUNT else FIRST_WINDOW_HEAD + index - HEAD_COUNT
        for window in range(len(windows)):
            windows[window] = chunks[window, column] + (chunks[window + 1, column] if len(chunks) > 1 else 0)
        _write_summary(windows, output[index * _SUMMARY_SIZE :])
        if index >= HEAD_COUNT:
            edges = output[(HEAD_COUNT + WINDOW_HEAD_COUNT) * _SUMMARY_SIZE + 3 * (index - HEAD_COUNT) :]
            edges[0], edges[1], edges[2] = windows[0], windows[-1], apply_softmax(windows)


@inline
def _compute_cosine(vectors: np.ndarray, first: int, second: int) -> np.float32:
    product = first_square = second_square = np.float32(1e-9)
    for column in range(FIRST_WINDOW_HEAD - FIRST_TOPIC):
        product += vectors[first, column] * vectors[second, column]
        first_square += vectors[first, column] * vectors[first, column]
        second_square += vectors[second, column] * vectors[second, column]
    return product / math.sqrt(first_square * second_square)


@inline
def _measure_topicality(chunks: np.ndarray, output: np.ndarray) -> None:
    """Summarize the topic similarity of each segment to the next one, to a distant one, and to the whole text."""
    count = max(len(chunks) // _SEGMENT_CHUNKS, 1)
    vectors = np.zeros((count + 1, FIRST_WINDOW_HEAD - FIRST_TOPIC), np.float32)  # the last row is the whole text
    for chunk in range(len(chunks)):
        segment = chunk * count // len(chunks)
        for column in range(FIRST_WINDOW_HEAD - FIRST_TOPIC):
            vectors[segment, column] += chunks[chunk, FIRST_TOPIC + column]
            vectors[count, column] += chunks[chunk, FIRST_TOPIC + column]
    similarities = np.empty((3, count), np.float32)
    for segment in range(count):
        for index, other in enumerate(((segment + 1) % count, (segment + count // 2) % count, count)):
            similarities[index, segment] = _compute_cosine(vectors, segment, other)
    for index in range(len(similarities)):
        _write_summary(similarities[index], output[index * _SUMMARY_SIZE :])


@kernel
def compute_features(ngrams: Ngrams, ids: np.ndarray, lexicon: Lexicon, rows: np.ndarray) -> np.ndarray:
    """Return the features of the texts `rows`. `ids` holds the vocabulary indices of `ngrams.keys`."""
    features = np.zeros((len(rows), FEATURE_COUNT), np.float32)
    for index, row in enumerate(rows):
        tokens, output = slice(ngrams.offsets[row], ngrams.offsets[row + 1]), features[index]
        if tokens.start == tokens.stop:
            continue
        kinds, text_ids, occurrences = ngrams.kinds[tokens], ids[tokens], ngrams.occurrences[tokens]
        _measure_shape(kinds, output[_SHAPE:_LINES])
        _measure_lines(kinds, ngrams.line_ends[tokens], output[_LINES:_REPETITION])
        _measure_repetition(occurrences, output[_REPETITION:_FLUENCY])
        _measure_fluency(text_ids, lexicon.surprisals, output[_FLUENCY:_COHESION])
        _measure_cohesion(kinds, text_ids, ngrams.distances[tokens], lexicon.surprisals, output[_COHESION:_LINEAR])
        chunks, norm = _sum_chunks(text_ids, occurrences, lexicon)
        for column in range(COLUMN_COUNT):
            output[_LINEAR + column] = lexicon.biases[column]
        for chunk in range(len(chunks)):
            for column in range(COLUMN_COUNT):
                output[_LINEAR + column] += chunks[chunk, column] / norm
        _measure_windows(chunks, output[_WINDOWS:_TOPICALITY])
        _measure_topicality(chunks, output[_TOPICALITY:])
    return features
