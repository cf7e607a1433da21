"""URL canonicalization, and matching against lists of domains and paths."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

MAX_LEVELS = 64
"""An entry with more labels or path segments matches only itself, which keeps matching linear in URL length."""

_PLAIN = r"[a-z0-9_.-]*[a-z0-9](?:/[\w~-][\w.~-]*)*"
"""A host and path that are already canonical. Most are, and parsing them would cost five times as much."""
_WWW = r"^(?:www\.)+([^./?]+\.)"
_PARTS = (
    r"(?s)^(?:[a-zA-Z][a-zA-Z0-9+.-]*://|(?i:https?):/|//)?(?:[^/?#]*@)?"
    r"(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<query>[^#]*)"
)
_NOT_PLAIN = r"""[^!#$&-;=?-\[\]_a-z~]"""
"""A percent sign, or a character that is written with one."""
_RESERVED = "!$&'()*+,/:;=?@[]"
_ESCAPE = re.compile(r"%([0-9a-fA-F]{2})")
_MAX_LABEL_LENGTH = 63


def canonicalize_urls(urls: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Canonicalize URLs or list entries as `host/path?query`, keeping nulls.

    Removes the scheme, credentials, port, `www.`, fragment and a trailing dot or slash. The host becomes lower-case
    IDNA. The path and query keep their case; percent escapes, dot segments and doubled slashes are normalized.
    """
    urls = urls.combine_chunks() if isinstance(urls, pa.ChunkedArray) else urls
    urls = transform_matching(urls.cast(pa.string()), rf"^https?://{_PLAIN}/?$", _strip_scheme)
    urls = transform_matching(urls, rf"^{_PLAIN}$", _canonicalize_parts, matches=False)
    return transform_matching(urls, _WWW, _strip_www)


def build_entry_index(entries: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return the sorted hashes of `entries`, for `match_urls`. Null and blank entries match nothing."""
    names = canonicalize_urls(entries)
    return np.sort(hash_entries(names.filter(pc.not_equal(names, "")).to_numpy(zero_copy_only=False)))


def match_urls(urls: pa.Array | pa.ChunkedArray, hashes: np.ndarray) -> np.ndarray:
    """Return, for each URL, whether an entry in `hashes` matches it.

    A domain matches its subdomains. A path matches itself and its descendants on that host, with any query. An entry
    with a query matches only that query.
    """
    return find_matching_entries(canonicalize_urls(urls), hashes) >= 0


def find_matching_entries(names: pa.Array, hashes: np.ndarray) -> np.ndarray:
    """Return, for each canonical URL, the index in `hashes` of the most specific matching entry, or -1."""
    found = np.full(len(names), -1, np.int64)
    if not len(hashes):
        return found
    scopes = [_list_scopes(name) if name else [] for name in names.to_pylist()]
    rows = np.repeat(np.arange(len(names)), [len(url_scopes) for url_scopes in scopes])
    scope_hashes = hash_entries(scope for url_scopes in scopes for scope in url_scopes)
    indices = np.minimum(np.searchsorted(hashes, scope_hashes), len(hashes) - 1)
    listed = hashes[indices] == scope_hashes
    hit, first = np.unique(rows[listed], return_index=True)
    found[hit] = indices[listed][first]
    return found


def hash_entries(names: Iterable[str]) -> np.ndarray:
    """Hash each canonical entry in `names`, in order."""
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, names)), np.uint64)


def _list_scopes(name: str) -> list[str]:
    """List the entries that would match the canonical URL `name`, most specific first."""
    page = name.partition("?")[0]
    host, *segments = page.split("/", MAX_LEVELS)
    scopes = [host]
    for segment in segments:
        scopes.append(f"{scopes[-1]}/{segment}")
    if page != name:
        scopes.append(name)
    scopes.reverse()
    if not host.rpartition(".")[2].isdigit():  # an IP address has no parent domains
        labels = host.rsplit(".", MAX_LEVELS)
        scopes += [".".join(labels[start:]) for start in range(1, len(labels))]
    return scopes


def transform_matching(
    strings: pa.Array, pattern: str, transform: Callable[[pa.Array], pa.Array], matches: bool = True
) -> pa.Array:
    """Apply `transform` only to the strings whose match with `pattern` equals `matches`.

    A pattern without groups selects them many times faster than transforming all.
    """
    mask = pc.equal(pc.match_substring_regex(strings, pattern), matches).fill_null(False)
    return pc.replace_with_mask(strings, mask, transform(strings.filter(mask))) if mask.true_count else strings


def _vectorize_function(transform: Callable[[str], str]) -> Callable[[pa.Array], pa.Array]:
    return lambda strings: pa.array(map(transform, strings.to_pylist()), pa.string())


def _strip_scheme(urls: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.list_element(pc.split_pattern(urls, "://"), 1), "/")


def _strip_www(names: pa.Array) -> pa.Array:
    names = pc.utf8_slice_codeunits(names, len("www."))
    return transform_matching(names, _WWW, lambda selected: pc.replace_substring_regex(selected, _WWW, r"\1"))


def _canonicalize_parts(urls: pa.Array) -> pa.Array:
    parts = pc.extract_regex(pc.replace_substring(pc.utf8_trim_whitespace(urls), "\\", "/"), _PARTS)
    host, path, query = parts.flatten()
    host = transform_matching(host, ":", lambda selected: pc.replace_substring_regex(selected, r":\d*$", ""))
    host = pc.ascii_rtrim(transform_matching(pc.ascii_lower(host), r"[^ -~]", _vectorize_function(_encode_host)), ".")
    path = transform_matching(
        transform_matching(path, _NOT_PLAIN, _vectorize_function(_normalize_escapes)),
        r"//|/\.",
        _vectorize_function(_normalize_path),
    )
    query = pc.ascii_rtrim(transform_matching(query, _NOT_PLAIN, _vectorize_function(_normalize_escapes)), "?&")
    return pc.binary_join_element_wise(host, pc.ascii_rtrim(path, "/"), query, "")


def _encode_host(host: str) -> str:
    """Encode `host` as a browser does. Python's `idna` codec would turn `ß` into `ss`, which is another domain."""
    labels = unicodedata.normalize("NFKC", host).lower().replace("。", ".").split(".")
    return ".".join(
        label if label.isascii() or len(label) > _MAX_LABEL_LENGTH else "xn--" + label.encode("punycode").decode()
        for label in labels
    )


def _normalize_escapes(part: str) -> str:
    """Upper-case the percent escapes of `part`, keeping only required ones and those of reserved characters."""
    return _ESCAPE.sub(lambda escape: quote(bytes.fromhex(escape[1]), safe=""), quote(part, safe=_RESERVED + "%"))


def _normalize_path(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
