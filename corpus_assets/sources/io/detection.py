"""Encoding detection for whole files that declare none: books and LaTeX sources."""

from pydantic import field_validator

from corpus_assets.sources.contract import FormatOptions, RecordDroppedError
from corpus_assets.sources.io.decoding import EncodingOptions, is_binary, transcode_to_utf8

_MAX_INVALID_SHARE = 0.25
"""Of the characters beyond ASCII. Text in another encoding, read as UTF-8, has over half."""


class DetectionOptions(FormatOptions):
    encoding: str | None = None
    """The files' encoding, such as `gb18030`. By default each file's is detected. A byte order mark overrides it."""

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str | None) -> str | None:
        return name if name is None else EncodingOptions(encoding=name).encoding


def decode_text(content: bytes, encoding: str | None) -> str:
    """Decode `content`, detecting the encoding if `encoding` is None, and normalize line endings to LF."""
    from turbohtml.detect import detect

    if not encoding and is_binary(content):
        raise RecordDroppedError("binary", "if it is UTF-16 with no byte order mark, set `encoding`")
    utf8 = b"".join(transcode_to_utf8(iter([content]), encoding or "utf-8"))
    try:
        text = utf8.decode(errors="strict" if encoding else "replace")
    except UnicodeDecodeError:
        raise RecordDroppedError("bad_encoding", f"not valid {encoding}; set `encoding` to the file's own") from None
    # The detector rules UTF-8 out at its first stray byte, which would garble the whole file.
    if text.count("\ufffd") > _MAX_INVALID_SHARE * (len(text) - len(text.encode("ascii", "ignore"))) and not encoding:
        text = content.decode(detect(content).codec or "utf-8", "replace")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
