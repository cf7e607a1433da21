"""Second evaluation of dropped pages without their repeated lines, teasers and fences."""

import numpy as np

from corpus_assets.stages.rules.signals import BatchStats, Signals, count_prose_bytes, count_running_bytes
from corpus_assets.text.lines import BLOCK, HEADING, ROW
from corpus_assets.text.repeats import flag_duplicates

MIN_RUNNING_BYTES = 1500
"""The running text that must remain: about 250 words, or 500 Han characters."""
MOSTLY_RUNNING = 0.8
"""At this share of running text in the prose, half of `MIN_RUNNING_BYTES` is enough."""
MIN_REPEATED_SHARE = 0.1
"""Below this share of repeated characters, repetition is not the cause of the drop."""
MAX_REPEATED_LINE_SHARE, MAX_REPEATED_NGRAM_SHARE = 0.45, 0.55
"""Above these shares the whole text is duplicated and is not rescued. One copy in another layout stays below."""
_RUN_WORDS, _REPEATED_RUNS = 8, 0.8
"""A line repeats earlier text if this share of its `_RUN_WORDS`-grams have occurred before."""
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PREFORMATTED_SHARE = 0.9
_FENCE = ord("`")


def flag_candidates(stats: BatchStats, signals: Signals, removed: np.ndarray) -> np.ndarray:
    """Flag the texts that have enough original running text and some removable lines."""
    repeated = np.fmax(signals["duplicate_line_chars"], signals["duplicate_10grams"])
    has_defect = (repeated > MIN_REPEATED_SHARE) | (signals["ellipsis_lines"] > 0)
    is_original = ~removed & ~flag_duplicates(stats.counts.keys, stats.lines.offsets)
    is_pasted = signals["duplicate_line_chars"] > MAX_REPEATED_LINE_SHARE
    is_pasted |= signals["duplicate_10grams"] > MAX_REPEATED_NGRAM_SHARE
    return ((has_defect & is_article(stats, is_original)) | _is_preformatted(stats)) & ~is_pasted


def is_article(stats: BatchStats, kept: np.ndarray) -> np.ndarray:
    """Return, for each text, whether its `kept` lines have enough running text."""
    running = count_running_bytes(stats, kept)
    is_mostly_running = running >= MOSTLY_RUNNING * count_prose_bytes(stats, kept)
    return running * (1 + is_mostly_running) >= MIN_RUNNING_BYTES


def _is_preformatted(stats: BatchStats) -> np.ndarray:
    """Return, for each text, whether nearly all of it is fenced, as in manual pages and archived mail."""
    return stats.compute_share(stats.lines.kinds == BLOCK, stats.counts.words) > _PREFORMATTED_SHARE


def flag_defective_lines(stats: BatchStats, selected: np.ndarray, has_teasers: np.ndarray) -> np.ndarray:
    """Flag repeated lines, truncated teasers and the fences of preformatted pages in the `selected` texts."""
    lines, marks = stats.lines, stats.marks
    is_prose = (lines.kinds < ROW) & (lines.kinds != HEADING) & (stats.counts.words > 0)
    is_repeat = flag_duplicates(stats.counts.keys, lines.offsets) & (marks.ends_in_colon == 0)
    is_repeat |= _flag_quotations(stats, selected)
    is_teaser = (marks.ends_in_ellipsis > 0) & stats.broadcast_to_lines(has_teasers)
    is_fence = (lines.kinds == BLOCK) & (stats.texts.data[lines.starts] == _FENCE) & (stats.counts.words == 0)
    return (is_prose & (is_repeat | is_teaser)) | (is_fence & stats.broadcast_to_lines(_is_preformatted(stats)))


def _flag_quotations(stats: BatchStats, selected: np.ndarray) -> np.ndarray:
    """Flag the lines that consist of earlier text, such as a post quoted in a reply."""
    words = stats.prose.hashes[np.repeat(selected, stats.prose_words)]
    offsets = np.append(0, np.cumsum(np.diff(stats.prose.offsets) * stats.broadcast_to_lines(selected)))
    runs = np.zeros_like(words)  # the hash of the n-gram that ends at each word
    for distance in range(min(_RUN_WORDS, len(words))):
        runs[distance:] = runs[distance:] * _MULTIPLIER + words[: len(words) - distance]
    repeats = np.append(0, np.cumsum(flag_duplicates(runs, offsets[stats.lines.offsets])))
    firsts, ends = np.minimum(offsets[:-1] + _RUN_WORDS - 1, offsets[1:]), offsets[1:]
    return repeats[ends] - repeats[firsts] > _REPEATED_RUNS * (ends - firsts)
