"""Presets by domain and language, as overrides of the defaults in `limits`."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Preset(NamedTuple):
    limits: Mapping[str, Any]
    by_language: Mapping[str, Mapping[str, Any]] = {}


def _build_ngram_limits(top: tuple[float, ...], duplicate: tuple[float, ...]) -> dict[str, float]:
    return {f"max_top_{n}gram": limit for n, limit in enumerate(top, 2)} | {
        f"max_duplicate_{n}grams": limit for n, limit in enumerate(duplicate, 5)
    }


_WEB = {
    "min_words": 30,
    "min_word_length": 2,
    "max_hash_marks": 0.1,
    "max_ellipses": 0.1,
    "max_bullet_lines": 0.9,
    "max_ellipsis_lines": 0.3,
    "min_alphabetic_words": 0.6,
    "max_duplicate_line_chars": 0.3,
    "max_duplicate_paragraphs": 0.5,
    "max_duplicate_paragraph_chars": 0.3,
    **_build_ngram_limits((0.25, 0.25, 0.25), (0.35, 0.33, 0.31, 0.29, 0.27, 0.25)),
    "max_lorem_ipsum": 0,
    "max_curly_braces": 0.05,
    "min_sentences": 1,
    "min_punctuated_lines": 0.12,
    "max_short_lines": 0.67,
    "max_lines_per_word": 0.3,
    "min_running_text": 0.3,
    "max_headlines": 0.6,
    "remove_notices": True,
    "remove_labels": True,
    "rescue": True,
}
_WEB_ENGLISH = {"min_words": 50, "min_word_length": 3, "max_word_length": 10, "min_stop_words": 2, "min_line_words": 3}

# Where each character is a word, n-grams carry less information than in English and repeat more often.
_WEB_UNSPACED = {
    "min_words": 40,
    **_build_ngram_limits((0.3, 0.3, 0.3), (0.5, 0.46, 0.42, 0.38, 0.35, 0.32)),
}
_WEB_CHINESE = _WEB_UNSPACED | {"min_stop_words": 1, "max_lines_per_word": 0.18, "min_line_words": 5}
# In these scripts a character is one letter, so that ten of them are about two words.
_WEB_ALPHABETIC_UNSPACED = dict.fromkeys(_build_ngram_limits((1,) * 3, (1,) * 5)) | {
    "min_words": 100,
    "max_duplicate_10grams": 0.6,
}
_NO_SENTENCE_MARKS = dict.fromkeys(("min_sentences", "min_punctuated_lines", "min_running_text", "max_headlines"))

_WEB_BY_LANGUAGE: dict[str, Mapping[str, Any]] = {
    "en": _WEB_ENGLISH,
    "zh": _WEB_CHINESE,
    **dict.fromkeys(("ja", "yue", "wuu", "lzh"), _WEB_UNSPACED),
    **dict.fromkeys(("km", "my"), _WEB_ALPHABETIC_UNSPACED),
    **dict.fromkeys(("th", "lo"), _WEB_ALPHABETIC_UNSPACED | _NO_SENTENCE_MARKS),
}

_PROSE_RULES = ("max_special_chars", "max_word_length", "min_alphabetic_words")
_REPETITION_RULES = ("max_duplicate_lines", "max_duplicate_line_chars", "max_top_2gram", "max_duplicate_10grams")

PRESETS = {
    "general": Preset({}),
    "web": Preset(_WEB, _WEB_BY_LANGUAGE),
    "multilingual": Preset({}),
    "encyclopedia": Preset({}),
    # Plays repeat their speakers' names and verse its refrains, so only the repeated characters count.
    "books": Preset({"max_duplicate_lines": 0.8}),
    # Formulas and tables taken from PDF files have no markup that would exclude them from the prose.
    "academic": Preset(
        {"max_special_chars": 0.5, "max_duplicate_lines": 0.8, "min_alphabetic_words": 0.2, "min_sentences": 1},
        dict.fromkeys(("th", "lo"), _NO_SENTENCE_MARKS),
    ),
    # Turns quote and revise one another, and hold sums and code without fences.
    "dialogue": Preset(
        {
            "max_special_chars": 0.5,
            "max_duplicate_lines": 0.8,
            "max_duplicate_10grams": 0.8,
            "min_alphabetic_words": 0.2,
        }
    ),
    "code": Preset(
        dict.fromkeys(_PROSE_RULES + _REPETITION_RULES)
        | {"max_longest_line": 1000, "max_mean_line": 100, "keep_quality": None}
    ),
}
