"""A small WARC writer, for the demo and for tests. The same records always give the same bytes."""

import gzip
import hashlib
import uuid
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from pathlib import Path

DATE = "2026-01-01T00:00:00Z"


def build_record(
    record_type: str, block: bytes, content_type: str, url: str | None = None, date: str = DATE, **fields: str
) -> bytes:
    """Serialize a record of `record_type`. A keyword such as `Truncated="length"` becomes a `WARC-` header."""
    name = f"{record_type} {url} {date} {hashlib.sha256(block).hexdigest()}"
    headers = {
        "WARC-Type": record_type,
        "WARC-Record-ID": f"<{uuid.uuid5(uuid.NAMESPACE_URL, name).urn}>",
        "WARC-Date": date,
    }
    if url is not None:
        headers["WARC-Target-URI"] = url
    headers |= {f"WARC-{field}": value for field, value in fields.items()}
    headers |= {"Content-Type": content_type, "Content-Length": str(len(block))}
    return _serialize_message("WARC/1.1", headers, block) + b"\r\n\r\n"


def build_response(
    url: str,
    body: str | bytes,
    *,
    status: int = 200,
    content_type: str = "text/html; charset=utf-8",
    headers: Mapping[str, str] | None = None,
    date: str = DATE,
) -> bytes:
    """Serialize an HTTP response record. A `str` `body` is encoded as UTF-8."""
    payload = body.encode() if isinstance(body, str) else body
    fields = {"Content-Type": content_type, "Content-Length": str(len(payload)), **(headers or {})}
    block = _serialize_message(f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", fields, payload)
    return build_record("response", block, "application/http; msgtype=response", url, date)


def build_conversion(url: str, text: str, *, date: str = DATE) -> bytes:
    """Serialize a page's plain `text` as a WET conversion record."""
    return build_record("conversion", text.encode(), "text/plain", url, date)


def write_warc(path: Path, records: Iterable[bytes]) -> None:
    """Write `records` to `path`, as one gzip member each if its suffix is `.gz`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for content in records:
            file.write(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def _serialize_message(first_line: str, headers: Mapping[str, str], body: bytes) -> bytes:
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body
