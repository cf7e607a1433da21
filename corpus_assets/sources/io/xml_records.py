"""Streaming of XML dumps that are one long list of sibling elements.

The stream is split at each start tag, and expat parses each element alone. So a malformed or oversized element affects
no other, a file split can be read independently, and no DTD reaches the parser.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from corpus_assets.sources.contract import InputFile, Record, UnreadableFileError
from corpus_assets.sources.io.compression import iter_chunks
from corpus_assets.sources.io.decoding import build_bad_encoding_record, transcode_to_utf8

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_ENCODING_DECLARATION = re.compile(rb"\s*<\?xml[^>]*?encoding=[\"'](?!(?i:utf))([\w-]+)")
_ENCODINGS_WITHOUT_BOM = {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}
_ROOT = re.compile(rb"<([A-Za-z_][\w:.-]{0,60})")
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_FORBIDDEN = re.compile(
    rb"[\0-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*(?:[0-8bcef]|1[0-9a-f]|fff[ef])|0*(?:[0-8]|1[124-9]|2[0-9]|3[01]));", re.I
)
"""Characters that XML forbids, but dumps hold."""
_OPAQUE_DELIMITERS = {b"<!--": b"-->", b"<![CDATA[": b"]]>"}
_MAX_MARKER_BYTES = 32
_OVERSIZED_PREFIX_BYTES = 1 << 16


class Layout(NamedTuple):
    root: str
    element: str


class Segment(NamedTuple):
    """The bytes from one element's start tag to the next."""

    data: bytes
    """Only its first bytes, if it is too large."""
    is_too_large: bool
    marker: bytes
    """The start of the tag that opens it; empty for the top of the file."""
    is_last: bool


def detect_encoding(head: bytes, encoding: str) -> str:
    """Return the encoding that `head` declares, unless the configured `encoding` is other than UTF-8."""
    if encoding != "utf-8":
        return encoding
    if not (declared := _ENCODING_DECLARATION.match(head)):
        return _ENCODINGS_WITHOUT_BOM.get(head[:2], encoding)
    try:
        "a".encode(declared[1].decode())
    except LookupError:
        raise UnreadableFileError(f"it declares the unknown encoding {declared[1].decode()}") from None
    return codecs.lookup(declared[1].decode()).name


def open_elements(file: InputFile, layout: Layout, encoding: str) -> tuple[bytes, Iterator[Segment]]:
    """Return the file's prolog, and an iterator over the elements of `file` or of its split.

    If the file is truncated, the iterator raises `UnreadableFileError` after the last complete element.
    """
    segments = _iter_segments(file, layout, encoding)
    first = next(segments)
    head = (
        next(_iter_segments(replace(file, split=None), layout, encoding)) if file.split and file.split.start else first
    )
    return _validate_prolog(head.data, layout), _iter_elements(chain([first], segments), file, layout, encoding)


def _validate_prolog(head: bytes, layout: Layout) -> bytes:
    head = _COMMENT.sub(b"", head)
    if b"<!ENTITY" in head:
        raise UnreadableFileError("it declares XML entities, which are never expanded")
    root = _ROOT.search(head)
    if head.startswith(b"7z\xbc\xaf"):
        raise UnreadableFileError("this is a 7z archive; unpack it with `7z x`")
    if not root or not head.lstrip().startswith(b"<"):
        raise UnreadableFileError(f"this is not XML that starts with <{layout.root}>")
    if root[1].decode() != layout.root:
        raise UnreadableFileError(f"its root element is <{root[1].decode()}>, not <{layout.root}>")
    return head


def _iter_elements(segments: Iterator[Segment], file: InputFile, layout: Layout, encoding: str) -> Iterator[Segment]:
    start, end = f"<{layout.element}".encode(), f"</{layout.root}".encode()
    for segment in segments:
        marker = segment.marker
        is_truncated = segment.is_last and not marker.startswith(end) and _is_last_split(file)
        if marker.startswith(start) and not (is_truncated and isinstance(parse_element(segment, "", encoding), Record)):
            yield segment
        if is_truncated and (marker or not segment.data.rstrip().endswith(b"/>")):
            raise UnreadableFileError(f"the file is cut short: it ends before </{layout.root}>")


def _is_last_split(file: InputFile) -> bool:
    if not file.split:
        return True
    with file.location.open() as stream:
        return file.split.end >= stream.size()


def parse_element(segment: Segment, position: str, encoding: str) -> Element | Record:
    """Parse `segment`, or return a dropped `Record` if it is oversized or malformed."""
    from xml.etree.ElementTree import ParseError, fromstring
    from xml.parsers.expat import ErrorString

    if segment.is_too_large:
        return Record(position, reason="too_large", detail="over `max_bytes`")
    try:
        return fromstring(segment.data)
    except ParseError:
        pass
    try:
        return fromstring(_FORBIDDEN.sub(b"", segment.data).decode())
    except UnicodeDecodeError:
        return build_bad_encoding_record(position, encoding)
    except ParseError as error:
        return Record(position, reason="bad_xml", detail=ErrorString(error.code))


class _SegmentBuffer:
    """Buffers the current segment, up to `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._size = max_bytes, 0
        self._parts: list[bytes] = []

    def append(self, data: bytes) -> None:
        if self._size <= self._max_bytes:
            self._parts.append(data)
        self._size += len(data)

    def pop_segment(self, marker: bytes, is_last: bool) -> Segment:
        data, is_too_large = b"".join(self._parts), self._size > self._max_bytes
        self._parts, self._size = [], 0
        return Segment(data[:_OVERSIZED_PREFIX_BYTES] if is_too_large else data, is_too_large, marker, is_last)


def _iter_segments(file: InputFile, layout: Layout, encoding: str) -> Iterator[Segment]:
    """Split `file` at each start tag and at the root's end tag, except inside comments and CDATA."""
    marker_pattern = re.compile(rf"<(?:(?:{layout.element}|/{layout.root})[\s/>]|!--|!\[CDATA\[)".encode())
    buffer, marker, data, closing_delimiter = _SegmentBuffer(file.max_bytes), b"", b"", b""
    for chunk in _iter_utf8_chunks(file, encoding):
        data, start, offset = data + chunk, 0, 0
        while True:
            if closing_delimiter:
                if (end := data.find(closing_delimiter, offset)) < 0:
                    break
                offset, closing_delimiter = end + len(closing_delimiter), b""
            if not (match := marker_pattern.search(data, offset)):
                break
            offset, closing_delimiter = match.end(), _OPAQUE_DELIMITERS.get(match[0], b"")
            if not closing_delimiter:
                buffer.append(data[start : match.start()])
                yield buffer.pop_segment(marker, is_last=False)
                marker, start = match[0], match.start()
        flushed_offset = max(offset, len(data) - _MAX_MARKER_BYTES)  # a marker may span two chunks
        buffer.append(data[start:flushed_offset])
        data = data[flushed_offset:]
    buffer.append(data)
    yield buffer.pop_segment(marker, is_last=True)


def _iter_utf8_chunks(file: InputFile, encoding: str) -> Iterator[bytes]:
    chunks = iter_chunks(file)
    first = next(chunks, b"")
    return transcode_to_utf8(chain([first], chunks), detect_encoding(first, encoding))
