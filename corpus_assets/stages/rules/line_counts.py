"""Kernels that count the punctuation, words and known phrases of each line."""

from typing import NamedTuple

import numpy as np

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.lines import Lines, is_character_start
from corpus_assets.text.utf8 import DIGIT, IDEOGRAPH, SPACE, Texts, classify_character, decode_character, view_texts
from corpus_assets.text.words import Words, extend_hash, split_words

_OTHER, _HASH, _BRACE, _DOT, _ELLIPSIS, _STOP, _COLON = range(7)
_MARKS = np.zeros(0x10000, np.uint8)
for _mark, _characters in (
    (_HASH, "#"),
    (_BRACE, "{"),
    (_DOT, "."),
    (_ELLIPSIS, "…"),
    (_STOP, "!?。！？．｡؟۔।॥։።။។།"),
    (_COLON, ":："),
):
    _MARKS[[ord(character) for character in _characters]] = _mark

_BLANK = ord(" ")
_FILTER_SLOTS = 1 << 14
_HIRAGANA, _KANA_END, _HAN_START = 0x3040, 0x3100, 0x3005


class Marks(NamedTuple):
    """Character counts for each line. All but `chars` count only its prose."""

    chars: np.ndarray
    visible: np.ndarray
    """Characters other than spaces."""
    special: np.ndarray
    """Punctuation and symbols."""
    hashes: np.ndarray
    braces: np.ndarray
    ellipses: np.ndarray
    sentences: np.ndarray
    ends_in_ellipsis: np.ndarray
    ends_in_colon: np.ndarray


@inline
def _classify_mark(code: int) -> int:
    return _MARKS[np.uint64(code)] if code < len(_MARKS) else _OTHER


@kernel
def count_marks(texts: Texts, prose: np.ndarray, lines: Lines) -> Marks:
    """Count the characters, punctuation and sentences of each line.

    A sentence ends at a terminator that follows a word. A dot is a terminator unless a word or another dot follows.
    """
    table = np.zeros((9, len(lines.starts)), np.int32)
    marks = Marks(table[0], table[1], table[2], table[3], table[4], table[5], table[6], table[7], table[8])
    for line in range(len(lines.starts)):
        position, end = lines.starts[line], lines.ends[line]
        chars = 0
        for byte in range(np.uint64(position), np.uint64(end)):
            chars += is_character_start(texts.data[byte])
        visible = special = letters_at_stop = dots = 0
        dots_end = ellipsis_end = -1
        while position < end:
            start = position
            code, position = decode_character(prose, position)
            kind = classify_character(code)
            visible += kind != SPACE
            if np.uint8(kind - 1) >= DIGIT - 1:  # a space, digit or letter, in one comparison that predicts well
                continue
            special += 1
            mark = _classify_mark(code)
            if mark in (_DOT, _ELLIPSIS):
                dots = dots if dots_end == start else 0
                dots, dots_end = dots + (1 if mark == _DOT else 3), position
                if dots >= 3:
                    marks.ellipses[line] += ellipsis_end != start
                    ellipsis_end = position
                elif dots == 1:
                    following = decode_character(prose, position)[0] if position < end else _BLANK
                    if following != code and (
                        classify_character(following) < DIGIT or classify_character(following) == IDEOGRAPH
                    ):
                        mark = _STOP
            if mark == _STOP and visible - special > letters_at_stop:
                marks.sentences[line] += 1
                letters_at_stop = visible - special
            marks.hashes[line] += mark == _HASH
            marks.braces[line] += mark == _BRACE
            marks.ends_in_colon[line] = mark == _COLON and position == end
        marks.chars[line], marks.visible[line], marks.special[line] = chars, visible, special
        marks.ends_in_ellipsis[line] = ellipsis_end == end
    return marks


class LineWords(NamedTuple):
    """Word counts for each line."""

    words: np.ndarray
    word_chars: np.ndarray
    keys: np.ndarray
    """A hash of its words."""
    prose_chars: np.ndarray
    """Like `numbers` and `ideographs`, of the words in prose."""
    numbers: np.ndarray
    ideographs: np.ndarray


class ProseWords(NamedTuple):
    """The words in prose, end to end. Those of line `i` are `offsets[i]` to `offsets[i + 1]`."""

    hashes: np.ndarray
    lengths: np.ndarray
    offsets: np.ndarray


@kernel
def count_words(texts: Texts, prose: np.ndarray, lines: Lines, words: Words) -> tuple[LineWords, ProseWords]:
    """Count the `words` of each line, and collect those that are in prose."""
    table = np.zeros((5, len(lines.starts)), np.int32)
    found = LineWords(table[0], table[1], np.empty(len(lines.starts), np.uint64), table[2], table[3], table[4])
    hashes, lengths = np.empty_like(words.hashes), np.empty_like(words.lengths)
    offsets = np.zeros(len(lines.starts) + 1, np.int64)
    one = np.uint64(1)
    word = count = np.uint64(0)
    for row in range(len(texts.offsets) - 1):
        base, last = texts.offsets[row], np.uint64(words.offsets[row + 1])
        for line in range(lines.offsets[row], lines.offsets[row + 1]):
            first, end, key = word, lines.ends[line] - base, np.uint64(0)
            word_chars = prose_chars = numbers = ideographs = 0
            while word < last and words.starts[word] < end:
                value, length, kind = words.hashes[word], words.lengths[word], words.kinds[word]
                key += extend_hash(word - first, value)
                word_chars += length
                if prose[np.uint64(base + words.starts[word])] != _BLANK:
                    hashes[count], lengths[count] = value, length
                    count += one
                    prose_chars += length
                    numbers += kind == DIGIT
                    ideographs += kind == IDEOGRAPH
                word += one
            found.words[line], found.word_chars[line], found.keys[line] = word - first, word_chars, key
            found.prose_chars[line], found.numbers[line], found.ideographs[line] = prose_chars, numbers, ideographs
            offsets[line + 1] = count
    return found, ProseWords(hashes[:count], lengths[:count], offsets)


class Phrases(NamedTuple):
    """Phrases to match regardless of case, spacing and punctuation."""

    hashes: np.ndarray
    offsets: np.ndarray
    prefilter: np.ndarray
    """Whether any phrase starts with the two words that hash to this slot."""


@inline
def _get_prefilter_slot(first: np.uint64, second: np.uint64) -> np.uint64:
    return (first + second + second) & np.uint64(_FILTER_SLOTS - 1)


def build_phrases(phrases: list[str]) -> Phrases:
    """Hash `phrases`, each of two or more words, for `count_phrases`."""
    words = split_words(view_texts(phrases))
    first, second = words.hashes[words.offsets[:-1]], words.hashes[words.offsets[:-1] + 1]
    prefilter = np.zeros(_FILTER_SLOTS, np.uint8)
    prefilter[(first + second + second) % _FILTER_SLOTS] = True
    return Phrases(words.hashes, words.offsets, prefilter)


@kernel
def count_phrases(words: ProseWords, phrases: Phrases) -> np.ndarray:
    """Count the occurrences of `phrases` in each line."""
    hashes, counts = words.hashes, np.zeros(len(words.offsets) - 1, np.int32)
    for line in range(len(counts)):
        end = words.offsets[line + 1]
        for position in range(words.offsets[line], end - 1):
            if not phrases.prefilter[_get_prefilter_slot(hashes[np.uint64(position)], hashes[np.uint64(position + 1)])]:
                continue
            for phrase in range(len(phrases.offsets) - 1):
                word, phrase_word, last = position, phrases.offsets[phrase], phrases.offsets[phrase + 1]
                while phrase_word < last and word < end and hashes[word] == phrases.hashes[phrase_word]:
                    word, phrase_word = word + 1, phrase_word + 1
                counts[line] += phrase_word == last
    return counts


@kernel
def count_known_words(hashes: np.ndarray, offsets: np.ndarray, known: np.ndarray, max_count: int) -> np.ndarray:
    """Count the distinct `known` words of each text, up to `max_count`."""
    slot_mask = np.uint64(_FILTER_SLOTS - 1)
    maybe_known = np.zeros(_FILTER_SLOTS, np.uint8)
    for value in known:
        maybe_known[value & slot_mask] = True
    counts, last_row = np.zeros(len(offsets) - 1, np.int32), np.zeros(len(known), np.int64)
    for row in range(len(counts)):
        for word in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            if not maybe_known[hashes[word] & slot_mask]:
                continue
            for index in range(len(known)):
                if known[index] == hashes[word]:
                    counts[row] += last_row[index] != row + 1
                    last_row[index] = row + 1
                    break
            if counts[row] == max_count:
                break
    return counts


@kernel
def count_scripts(texts: Texts, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count the Han, kana and other unspaced-script characters of the texts at `rows`."""
    counts = np.zeros((3, len(rows)), np.int64)
    for row in range(len(rows)):
        position, end = texts.offsets[rows[row]], texts.offsets[rows[row] + 1]
        han = kana = others = 0
        while position < end:
            code, position = decode_character(texts.data, position)
            if classify_character(code) == IDEOGRAPH:
                is_kana = _HIRAGANA <= code < _KANA_END
                han, kana = han + (code >= _HAN_START and not is_kana), kana + is_kana
                others += code < _HAN_START
        counts[0, row], counts[1, row], counts[2, row] = han, kana, others
    return counts[0], counts[1], counts[2]
