"""Parse takedown patterns into a tombstone."""

import re
from collections.abc import Sequence

import pyarrow as pa

from corpus_assets.config.project import Project
from corpus_assets.operations.lookup import is_redacted
from corpus_assets.operations.takedown import resolve
from corpus_assets.resources.errors import UsageError
from corpus_assets.store.tombstones import Tombstone
from corpus_assets.text.urls import canonicalize_urls

_ID = re.compile(r"[0-9a-f]{32}")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_HOST = re.compile(r"[\w-]+(\.[\w-]+)+|\[[0-9a-f:]+\]")
_REGISTRY = re.compile(r"(ac|co|com|edu|go|gob|gov|idv|mil|ne|net|or|org)\.[a-z]{2}")
_ENCODED_PLACEHOLDER = re.compile(r"%5[Bb]([A-Z_]+)%5[Dd]")


def build_tombstone(project: Project, patterns: Sequence[str]) -> Tombstone:
    """Build the tombstone for `patterns`.

    A URL names one page. A domain or path without a scheme, or a URL that ends in `/*`, is a prefix.
    """
    parts = [_parse_pattern(project, pattern.strip()) for pattern in patterns]
    ids = [key for part in parts for key in part.ids]
    resolve.require_traceable(project, [f"https://{page}" for part in parts for page in part.pages], ids)
    return Tombstone(
        patterns=list(patterns),
        ids=ids,
        pages=[page for part in parts for page in part.pages],
        sites=[site for part in parts for site in part.sites],
    )


def _parse_pattern(project: Project, pattern: str) -> Tombstone:
    if is_redacted(decoded := _ENCODED_PLACEHOLDER.sub(r"[\1]", pattern)):
        pattern = decoded
    is_page = bool(_SCHEME.match(pattern)) and not pattern.endswith("/*") and "://*." not in pattern
    bare = _SCHEME.sub("", pattern, count=1).removeprefix("*").removeprefix(".").removesuffix("*")
    address = canonicalize_urls(pa.array([bare]))[0].as_py() or ""
    host = re.split(r"[/?]", address)[0]
    is_address = _HOST.fullmatch(host) and not _REGISTRY.fullmatch(address) and (is_page or "*" not in address)
    by_address = Tombstone(pages=[address]) if is_page else Tombstone(sites=[address])
    # The id that a document had in its file can look like anything, a domain included.
    if pattern and not is_page and (ids := resolve.resolve_source_id(project, pattern)):
        if is_address and set(resolve.list_matching_ids(project, by_address)) - set(ids):
            raise UsageError(
                f"`{pattern}` is ambiguous: it is a document's id in its file, and the address of other documents. "
                f"Give `https://{address}/*` for the address, or `{ids[0]}` for the document."
            )
        return Tombstone(ids=ids)
    if _ID.fullmatch(pattern.lower()):
        return Tombstone(ids=[pattern.lower()])
    if is_redacted(pattern):
        return resolve.resolve_redacted_url(project, pattern, address, is_page)
    if not _SCHEME.match(pattern) and "@" in pattern.partition("/")[0]:  # `address` would be its whole domain
        raise UsageError(
            f"`{pattern}` is refused: it is an e-mail address, and no stored document's id. A pruned snapshot stores "
            "such ids redacted; give the document's URL or `id`."
        )
    if not is_address:
        raise UsageError(
            f"`{pattern}` is refused: it is no document's id, and as an address it could match everything. "
            "Give a URL, a domain such as example.com, a path such as example.com/user, or an id."
        )
    return by_address
