"""Removal of Project Gutenberg's header, credits and license from a book."""

import re

_FLAGS = re.IGNORECASE | re.MULTILINE
_MARKS = r"^[ \t*#|]{0,40}+"
_HEADER_CHARS = 25_000
"""The oldest headers, which contain the whole license, have about 15,000 characters."""

_START = re.compile(
    _MARKS + r"START OF (?:THE|THIS) (?:COPYRIGHTED )?PROJECT GUTENBERG(?:[^\n*]{0,200}\n[^\n*]{1,200}\*\*)?.*", _FLAGS
)
_SMALL_PRINT_END = re.compile(_MARKS + r"END[ *]+THE SMALL PRINT.*", _FLAGS)
_END = re.compile(
    _MARKS + r"(?:(?:THE )?END OF (?:TH(?:E|IS) )?(?:COPYRIGHTED )?PROJECT GUTENBERG|START:? FULL LICENSE"
    r"|THE FULL PROJECT GUTENBERG\S* LICENSE|START\*+THE SMALL PRINT"
    r"|Updated editions will replace the previous one|This file should be named .{1,80}\s+This and all associated)",
    _FLAGS,
)
_SIGNATURE = re.compile(r"Project\sGutenberg(?:['’]s|\se-?(?:book|text))|e-?book is for the use of anyone", _FLAGS)
_NOTICE = re.compile(
    r"Project\sGutenberg|gutenberg\.(?:org|net)|e-?book is for the use of anyone|pgdp\.net|Distributed\sProofread"
    r"|Copyright laws are changing|Plain Vanilla Electronic|Readable By Both Humans|Prepared By \w+ of Volunteers"
    r"|This file should be named|Corrected EDITIONS|VERSIONS based on separate",
    _FLAGS,
)
_FIELD = re.compile(
    _MARKS + r"(?:Title|Authors?|Editors?|Translators?|Illustrators?|Commentator|Contributors?|Annotator|Compiler"
    r"|(?:Release|Posting) date|\[?(?:Last|Most recently) updated|First posted|Edition|Language|Credits"
    r"|Original publication|Character set encoding) ?:",
    _FLAGS,
)
_CREDIT = re.compile(
    _MARKS + r"(?:(?:This )?e-?(?:text|book) (?:was )?|This file was )?"
    r"(?:produced|prepared|transcribed|scanned|digiti[sz]ed)(?: and proofed)? (?:by|from)\b",
    _FLAGS,
)
_TITLE = re.compile(r"^Title ?: *(\S.*(?:\n {2,}\S.*){0,3})", re.MULTILINE)
_PARAGRAPH = re.compile(r"\n*+((?:.+\n?)+)")
_MAX_NOTICE_CHARS = 700
_ILLUSTRATION = re.compile(r"^ *\[Illustration\]$", re.MULTILINE)


def find_title(text: str) -> str | None:
    """Return the value of the header's `Title:` field, or None."""
    match = _TITLE.search(text, 0, _HEADER_CHARS) if _SIGNATURE.search(text, 0, _HEADER_CHARS) else None
    return " ".join(match[1].split()) if match else None


def strip_boilerplate(text: str) -> str:
    """Remove the header, credits and license from `text`. Concatenated books are all kept.

    Lines must end in LF, with no trailing spaces.
    """
    if "gutenberg" not in text.lower():
        return text
    before, *books = _START.split(text)
    if not books and not _SIGNATURE.search(text, 0, _HEADER_CHARS):
        return _strip_license(text) if _END.search(text) else text
    if not books or len(before) > _HEADER_CHARS:
        books.insert(0, _strip_unmarked_header(before))
    return "\n\n".join(_ILLUSTRATION.sub("", _strip_license(_strip_leading_notices(book, _CREDIT))) for book in books)


def _strip_unmarked_header(text: str) -> str:
    small_print = _SMALL_PRINT_END.search(text, 0, _HEADER_CHARS)
    footer = _END.search(text, 0, small_print.start()) if small_print else None  # the license may follow a short book
    if small_print and not (footer and "END OF" in footer[0].upper()):
        return text[small_print.end() :]
    return _strip_leading_notices(text, _FIELD) if _SIGNATURE.search(text, 0, _MAX_NOTICE_CHARS) else text


def _strip_leading_notices(text: str, opening: re.Pattern[str]) -> str:
    """Remove leading paragraphs that mention Project Gutenberg or match `opening`."""
    position = 0
    while (paragraph := _PARAGRAPH.match(text, position, position + _HEADER_CHARS)) and len(
        paragraph[1]
    ) <= _MAX_NOTICE_CHARS:
        paragraph_text = paragraph[1]
        if _END.match(paragraph_text) or not (
            _NOTICE.search(paragraph_text) or opening.match(paragraph_text) or paragraph_text.strip() == "```"
        ):
            break
        position = paragraph.end()
    return text[position:]


def _strip_license(text: str) -> str:
    """Remove the trailing license, and the code fence that opens it in some EPUBs."""
    end = _END.search(text)
    return text[: end.start() if end else None].strip("\n").removesuffix("\n\n```")
