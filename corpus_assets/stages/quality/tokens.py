"""Kernels that turn texts into the classifier's tokens and n-grams.

Tokens are the shared tokenizer's words, plus punctuation. Line breaks are no part of any n-gram. Traditional
characters and full-width punctuation are folded, so that the classifier cannot learn the script.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.utf8 import DIGIT, IDEOGRAPH, SPACE, Texts, classify_character, decode_character, fold_character
from corpus_assets.text.words import Words, extend_hash, mix_hash, split_words

HAN, WORD, CAPITALIZED, NUMBER, SENTENCE_END, COMMA, ELLIPSIS, OTHER_MARK, HAN_SPACE = range(TOKEN_KIND_COUNT := 9)
"""Kinds of token. `HAN_SPACE` is white space between two ideographs."""
SAMPLE_PART_BYTES = 3000
"""A text of more than three such parts is represented by its start, middle and end."""
NGRAM_LENGTHS = (1, 2, 3, 6)
UNIGRAM, BIGRAM, TRIGRAM, LONG_NGRAM = range(len(NGRAM_LENGTHS))
VOCABULARY_ORDERS = 2
"""The first entries of `NGRAM_LENGTHS`, whose n-grams are looked up in the vocabulary."""
UNKNOWN_ID = -1

_MAX_NUMBER_LENGTH, _MAX_OCCURRENCE = 12, 255
_COUNTER_SLOTS = 1 << 15
"""Over twice the tokens of a sample."""
_FIRST_THREE_BYTE_CODE = 0x800
_KEY_SHIFT = np.uint64(32)
_ELLIPSIS = ord("…")


def _build_mark_tables() -> tuple[np.ndarray, np.ndarray]:
    forms = np.arange(1 << 16, dtype=np.uint16)
    for variants in (".。｡", ",、､", '"“”「」『』', "'‘’", "-–—―", "·‧•・"):
        forms[list(map(ord, variants))] = ord(variants[0])
    kinds = np.full(len(forms), OTHER_MARK, np.uint8)
    kinds[list(b".!?")], kinds[list(b",;")], kinds[_ELLIPSIS] = SENTENCE_END, COMMA, ELLIPSIS
    return forms, kinds


_MARK_FORMS, _MARK_KINDS = _build_mark_tables()


class Ngrams(NamedTuple):
    """The n-grams that end at each token of a batch. Those of text `i` are `offsets[i]` to `offsets[i + 1]`."""

    kinds: np.ndarray
    line_ends: np.ndarray
    """Whether each token is the last of its line."""
    keys: np.ndarray
    """A 32-bit hash for each token and vocabulary order."""
    occurrences: np.ndarray
    """For each token and entry of `NGRAM_LENGTHS`: 1 at the n-gram's first occurrence in the text, 2 at its second."""
    distances: np.ndarray
    """For each token and vocabulary order: the number of tokens since the previous occurrence, or 0."""
    offsets: np.ndarray


def extract_ngrams(texts: Texts, simplified: np.ndarray) -> Ngrams:
    """Return the n-grams of a sample of each text. `simplified` maps code points to their Simplified form."""
    samples = _sample_texts(texts, simplified)
    for array in samples:
        array.flags.writeable = False  # the signature for which `split_words` is already compiled
    return _count_ngrams(*_split_tokens(samples, split_words(samples)))


@inline
def _align_to_character(data: np.ndarray, position: int, end: int) -> int:
    while position < end and data[position] & 0xC0 == 0x80:
        position += 1
    return position


@kernel
def _sample_texts(texts: Texts, simplified: np.ndarray) -> Texts:
    """Copy each text, or its start, middle and end, in Simplified characters."""
    data, bounds = texts
    max_sample_bytes = 3 * (SAMPLE_PART_BYTES + 4)
    output = np.empty(np.minimum(np.diff(bounds), max_sample_bytes).sum() + 3 * len(bounds), np.uint8)
    offsets, size = np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        first, end = bounds[row], bounds[row + 1]
        part_count = 3 if end - first > max_sample_bytes else 1
        part_bytes = SAMPLE_PART_BYTES if part_count > 1 else end - first
        for part in range(part_count):
            start = first + part * (end - first - part_bytes) // 2
            position, stop = _align_to_character(data, start, end), _align_to_character(data, start + part_bytes, end)
            while position < stop:
                code, after = decode_character(data, position)
                if _FIRST_THREE_BYTE_CODE <= code < len(simplified):
                    code = simplified[code]
                    output[size], output[size + 1] = 0xE0 | code >> 12, 0x80 | code >> 6 & 0x3F
                    output[size + 2] = 0x80 | code & 0x3F
                else:
                    for index in range(after - position):
                        output[size + index] = data[position + index]
                size, position = size + after - position, after
            output[size] = ord(" ")
            size += 1
        offsets[row + 1] = size
    return Texts(output[:size], offsets)


@kernel
def _split_tokens(texts: Texts, words: Words) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the hashes, kinds, line ends and offsets of the words and marks.

    A number is hashed by its length alone, and a run of one mark is one token.
    """
    data, bounds = texts
    hashes, kinds = np.empty(len(data), np.uint64), np.empty(len(data), np.uint8)
    line_ends, offsets, count = np.zeros(len(data), np.bool_), np.zeros(len(bounds), np.int64), 0
    for row in range(len(bounds) - 1):
        position = bounds[row]
        for word in range(words.offsets[row], words.offsets[row + 1] + 1):
            is_word = word < words.offsets[row + 1]
            start = bounds[row] + words.starts[word] if is_word else bounds[row + 1]
            has_gap, previous_mark = position < start, 0
            while position < start:
                code, position = decode_character(data, position)
                mark = _MARK_FORMS[min(fold_character(code), len(_MARK_FORMS) - 1)]
                if code == ord("\n") and count > offsets[row]:
                    line_ends[count - 1], previous_mark = True, 0
                elif mark == previous_mark == ord("."):
                    hashes[count - 1], kinds[count - 1] = mix_hash(np.uint64(_ELLIPSIS)), ELLIPSIS
                elif classify_character(code) != SPACE and mark != previous_mark:
                    hashes[count], kinds[count], previous_mark = mix_hash(np.uint64(mark)), _MARK_KINDS[mark], mark
                    count += 1
            if not is_word:
                break
            hash_value, kind = words.hashes[word], CAPITALIZED if ord("A") <= data[start] <= ord("Z") else WORD
            if words.kinds[word] == IDEOGRAPH:
                kind = HAN
                if has_gap and count > offsets[row] and kinds[count - 1] == HAN:
                    hashes[count], kinds[count] = mix_hash(np.uint64(ord(" "))), HAN_SPACE
                    count += 1
            elif words.kinds[word] == DIGIT:
                hash_value, kind = mix_hash(np.uint64(min(words.lengths[word], _MAX_NUMBER_LENGTH))), NUMBER
            hashes[count], kinds[count] = hash_value, kind
            count += 1
            for _ in range(words.lengths[word]):
                position = decode_character(data, position)[1]
        offsets[row + 1] = count
    return hashes[:count], kinds[:count], line_ends[:count], offsets


@kernel
def _count_ngrams(hashes: np.ndarray, kinds: np.ndarray, line_ends: np.ndarray, offsets: np.ndarray) -> Ngrams:
    """Hash the n-grams of each text, and link each to its previous occurrence through an open-addressing table."""
    keys = np.empty((len(hashes), VOCABULARY_ORDERS), np.uint32)
    distances = np.zeros((len(hashes), VOCABULARY_ORDERS), np.uint16)
    occurrences = np.ones((len(hashes), len(NGRAM_LENGTHS)), np.uint8)
    latest, ngram_hashes = np.empty(_COUNTER_SLOTS, np.int16), np.empty(_COUNTER_SLOTS, np.uint64)
    for row in range(len(offsets) - 1):
        first, token_count = offsets[row], offsets[row + 1] - offsets[row]
        slot_count = 64
        while slot_count < min(4 * token_count, _COUNTER_SLOTS):
            slot_count *= 2
        ngram_hashes[:token_count] = hashes[first : first + token_count]
        length = 1
        for order, next_length in enumerate(NGRAM_LENGTHS):
            if next_length > length:  # join two overlapping or adjacent shorter n-grams
                step, length = next_length - length, next_length
                for index in range(token_count - 1, -1, -1):
                    prefix = ngram_hashes[index - step] if index >= step else np.uint64(length)
                    ngram_hashes[index] = extend_hash(prefix, ngram_hashes[index])
            latest[:slot_count] = -1
            for index in range(token_count):
                slot = ngram_hashes[index] & np.uint64(slot_count - 1)
                while latest[slot] >= 0 and ngram_hashes[latest[slot]] != ngram_hashes[index]:
                    slot = (slot + np.uint64(1)) & np.uint64(slot_count - 1)
                previous, latest[slot] = latest[slot], index
                if previous >= 0:
                    occurrences[first + index, order] = min(occurrences[first + previous, order] + 1, _MAX_OCCURRENCE)
                if order < VOCABULARY_ORDERS:
                    keys[first + index, order] = ngram_hashes[index] >> _KEY_SHIFT
                    distances[first + index, order] = index - previous if previous >= 0 else 0
    return Ngrams(kinds, line_ends, keys, occurrences, distances, offsets)


@kernel
def build_key_table(keys: np.ndarray) -> np.ndarray:
    """Return an open-addressing table whose rows hold each of `keys` and its index."""
    slot_count = 2
    while slot_count < 2 * len(keys):
        slot_count *= 2
    table = np.full((slot_count, 2), UNKNOWN_ID, np.int32)
    for index, key in enumerate(keys):
        slot = key & (slot_count - 1)
        while table[slot, 1] != UNKNOWN_ID:
            slot = (slot + 1) & (slot_count - 1)
        table[slot, 0], table[slot, 1] = np.int32(key), index
    return table


@kernel
def look_up_keys(keys: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return the index of each of `keys` in the vocabulary of `table`, or `UNKNOWN_ID`."""
    ids, mask = np.empty(keys.shape, np.int32), len(table) - 1
    for token in range(len(keys)):
        for order in range(VOCABULARY_ORDERS):
            key = keys[token, order]
            slot = key & mask
            while table[slot, 1] != UNKNOWN_ID and table[slot, 0] != np.int32(key):
                slot = (slot + 1) & mask
            ids[token, order] = table[slot, 1]
    return ids
