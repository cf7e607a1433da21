"""HTTP response decoding. Crawlers truncate bodies and store them decoded under the original headers, so the content
overrides the headers.
"""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from corpus_assets.sources.contract import UnreadableFileError
from corpus_assets.sources.io.compression import decompress_stream, join_chunks
from corpus_assets.sources.io.decoding import is_binary

MAX_HEAD_BYTES = 1 << 20

_INTERIM_RESPONSE = re.compile(rb"HTTP/\S+ 1\d\d.*\n(?:\S.*\n)*+\r?\n(?=HTTP/)")
_STATUS = re.compile(rb"\s*HTTP/\S+ +(\d{3})\b")
_HEAD_END = re.compile(rb"\n\r?\n")
_CHUNK_HEAD = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\r\n]*)?\r?\n")
_MAX_TRUNCATED_CHUNK_HEAD_BYTES = 20
_MAX_LAYERS = 2
_BROTLI_READ_SIZE = 1 << 12


def parse_head(response: bytes) -> tuple[int | None, dict[str, str], int]:
    """Return the status, the headers (lowercase names, repeated values comma-joined) and the body offset."""
    head_offset = interim.end() if (interim := _INTERIM_RESPONSE.match(response)) else 0
    end = _HEAD_END.search(response, head_offset)
    start = end.end() if end else len(response)
    if start > MAX_HEAD_BYTES or not (status := _STATUS.match(response, head_offset)):
        return None, {}, start
    values: dict[str, list[str]] = {}
    for line in response[head_offset:start].decode(errors="replace").split("\n"):
        name, _, value = line.partition(":")
        values.setdefault(name.strip().lower(), []).append(value.strip())
    return int(status[1]), {name: ", ".join(header_values) for name, header_values in values.items()}, start


def decode_body(body: bytes, transfer_encoding: str, content_encoding: str, max_bytes: int) -> bytes | None:
    """Undo chunking and compression of a possibly truncated `body`. Return None if it exceeds `max_bytes`."""
    if "chunked" in transfer_encoding.lower():
        body = _decode_chunked(body)
    for _ in range(_MAX_LAYERS):
        if not is_binary(body):
            break
        content = join_chunks(_decompress_body(body, content_encoding.lower(), max_bytes), max_bytes)
        if content is None:
            return None
        body = content or body
    return body


def _decode_chunked(body: bytes) -> bytes:
    chunks, offset = [], 0
    while head := _CHUNK_HEAD.match(body, offset):
        size = int(head[1], 16)
        chunks.append(body[head.end() : head.end() + size])
        offset = head.end() + size
        if size == 0 or offset >= len(body):
            return b"".join(chunks)
    is_truncated_in_head = chunks and body[offset] in b"\r\n" and len(body) - offset <= _MAX_TRUNCATED_CHUNK_HEAD_BYTES
    return b"".join(chunks) if is_truncated_in_head else body


def _decompress_body(body: bytes, content_encoding: str, max_bytes: int) -> Iterator[bytes]:
    """Yield `body` decompressed up to any corruption. gzip and zstd are detected by magic bytes, others by header."""
    from fastwarc.stream_io import BrotliReader

    with suppress(UnreadableFileError, OSError, zlib.error):
        if body.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
            yield from decompress_stream(io.BytesIO(body).read)
        elif "br" in content_encoding:
            reader = BrotliReader(io.BytesIO(body))
            yield from iter(lambda: reader.read(_BROTLI_READ_SIZE), b"")
        elif "deflate" in content_encoding:
            has_zlib_header = body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
            yield zlib.decompressobj(zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS).decompress(
                body, max_bytes + 1
            )
