"""The rule table: each rule's setting, signal and drop reason."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, model_validator

from corpus_assets.settings import Off, Settings, Share

Count = Annotated[Annotated[int, Field(ge=0)] | None, Off]
Number = Annotated[Annotated[float, Field(ge=0)] | None, Off]
Fraction = Annotated[Share | None, Off]

REMOVED_SETTINGS = {"max_pornography": "max_adult_spam", "max_gambling": "max_junk", "max_keyword_stuffing": "max_junk"}
"""The keys of version 0.2.0 that no longer exist, each with the key of `quality` that replaces it."""


@dataclass(frozen=True)
class Rule:
    """Marks a setting `min_x` or `max_x` as a limit on the signal `x`."""

    reason: str


class Limits(Settings):
    """Every rule, in the order in which they are tried. The defaults suit prose of any kind and language."""

    min_chars: Annotated[Count, Rule("too_short")] = 50
    """Characters left after line removal. Base rule: 50."""
    max_special_chars: Annotated[Fraction, Rule("special_chars")] = 0.3
    """Share of punctuation and symbols in the prose. Base rule: 0.3."""
    max_duplicate_lines: Annotated[Fraction, Rule("duplicate_lines")] = 0.5
    """Share of lines that repeat an earlier one. Base rule: 0.5; Gopher: 0.3."""

    max_longest_line: Annotated[Count, Rule("long_line")] = None
    """Characters in the longest line. StarCoder: 1,000."""
    max_mean_line: Annotated[Number, Rule("long_lines")] = None
    """Mean characters in a line, where a table's rows count as empty. StarCoder: 100."""
    min_alphanumeric: Annotated[Fraction, Rule("few_alphanumerics")] = 0.25
    """Share of letters and digits in the whole text, indentation aside. StarCoder: 0.25."""

    min_words: Annotated[Count, Rule("few_words")] = None
    """Words left after line removal. Gopher: 50."""
    max_words: Annotated[Count, Rule("many_words")] = None
    """Words left after line removal. Gopher: 100,000."""
    min_word_length: Annotated[Number, Rule("short_words")] = None
    """Mean characters in a word, for scripts with spaces. Gopher: 3."""
    max_word_length: Annotated[Number, Rule("long_words")] = 20
    """Mean characters in a word, for scripts with spaces. Gopher: 10."""
    max_hash_marks: Annotated[Number, Rule("hash_marks")] = None
    """`#` signs for each word. Gopher: 0.1."""
    max_ellipses: Annotated[Number, Rule("ellipses")] = None
    """Ellipses for each word. Gopher: 0.1."""
    max_bullet_lines: Annotated[Fraction, Rule("bullet_lines")] = None
    """Share of the prose in list items that hold no sentence. Gopher: 0.9 of lines."""
    max_ellipsis_lines: Annotated[Fraction, Rule("ellipsis_lines")] = None
    """Share of lines that end in an ellipsis, if several do. Gopher: 0.3."""
    min_alphabetic_words: Annotated[Fraction, Rule("few_alphabetic_words")] = 0.3
    """Share of words that have a letter. Gopher: 0.8."""
    min_stop_words: Annotated[Annotated[int, Field(ge=0, le=8)] | None, Off, Rule("few_stop_words")] = None
    """Different English or Chinese stop words, counted up to 8. Gopher: 2."""

    max_duplicate_line_chars: Annotated[Fraction, Rule("duplicate_line_chars")] = 0.5
    """Share of characters in lines that repeat an earlier one. Gopher: 0.2; FineWeb: 0.01."""
    max_duplicate_paragraphs: Annotated[Fraction, Rule("duplicate_paragraphs")] = None
    """Share of paragraphs, between blank lines, that repeat an earlier one. Gopher: 0.3."""
    max_duplicate_paragraph_chars: Annotated[Fraction, Rule("duplicate_paragraph_chars")] = None
    """Share of characters in those paragraphs. Gopher: 0.2."""
    max_top_2gram: Annotated[Fraction, Rule("top_2gram")] = 0.5
    """Share of characters in the commonest pair of words. Gopher: 0.2."""
    max_top_3gram: Annotated[Fraction, Rule("top_3gram")] = None
    """The same for three words. Gopher: 0.18."""
    max_top_4gram: Annotated[Fraction, Rule("top_4gram")] = None
    """The same for four words. Gopher: 0.16."""
    max_duplicate_5grams: Annotated[Fraction, Rule("duplicate_5grams")] = None
    """Share of characters in runs of five words that have occurred before. Gopher: 0.15."""
    max_duplicate_6grams: Annotated[Fraction, Rule("duplicate_6grams")] = None
    """The same for six words. Gopher: 0.14."""
    max_duplicate_7grams: Annotated[Fraction, Rule("duplicate_7grams")] = None
    """The same for seven words. Gopher: 0.13."""
    max_duplicate_8grams: Annotated[Fraction, Rule("duplicate_8grams")] = None
    """The same for eight words. Gopher: 0.12."""
    max_duplicate_9grams: Annotated[Fraction, Rule("duplicate_9grams")] = None
    """The same for nine words. Gopher: 0.11."""
    max_duplicate_10grams: Annotated[Fraction, Rule("duplicate_10grams")] = 0.6
    """The same for ten words. Gopher: 0.1."""

    max_lorem_ipsum: Annotated[Count, Rule("lorem_ipsum")] = None
    """Passages of placeholder text. C4: 0."""
    max_curly_braces: Annotated[Number, Rule("curly_braces")] = None
    """Opening braces for each word, outside code and formulas. C4: 0, anywhere."""
    min_sentences: Annotated[Count, Rule("few_sentences")] = None
    """Sentences left after line removal. C4: 5."""

    min_punctuated_lines: Annotated[Fraction, Rule("few_punctuated_lines")] = None
    """Share of the prose in lines that hold the end of a sentence. FineWeb: 0.12 of lines."""
    max_short_lines: Annotated[Fraction, Rule("short_lines")] = None
    """Share of the prose in lines of up to 30 bytes that end no sentence. FineWeb: 0.67 of lines."""
    max_lines_per_word: Annotated[Number, Rule("list_like")] = None
    """Lines of prose for each word. FineWeb: 0.3."""
    min_running_text: Annotated[Fraction, Rule("listing")] = None
    """Share of the prose in lines that are part of a sentence. Of a long text, 3,000 bytes count as the whole."""
    max_headlines: Annotated[Fraction, Rule("headlines")] = None
    """Share of the prose outside running text, in a page of eight or more headings with no code and few paragraphs."""

    min_line_words: Count = None
    """Remove menus: three or more bare lines in a row, each with fewer words than this. C4: any line under 3."""
    remove_notices: bool = False
    """Remove lines that are notices about JavaScript, cookies or site policies. C4: any line that names them."""
    remove_labels: bool = False
    """Remove buttons, placeholders, credits, headings with nothing after them, and the margins of WET text."""
    rescue: bool = False
    """Judge a dropped text again without its repeated lines and teasers, and keep it so if an article is left."""

    @model_validator(mode="before")
    @classmethod
    def _reject_removed_settings(cls, values: Any) -> Any:
        for name, replacement in REMOVED_SETTINGS.items():
            if isinstance(values, dict) and name in values:
                raise ValueError(f"`{name}` was removed. Delete it, and use `{replacement}` of the `quality` stage")
        return values


@dataclass(frozen=True)
class Limit:
    setting: str
    signal: str
    reason: str
    is_minimum: bool


RULES = tuple(
    Limit(name, name.partition("_")[2], mark.reason, name.startswith("min_"))
    for name, field in Limits.model_fields.items()
    for mark in field.metadata
    if isinstance(mark, Rule)
)
