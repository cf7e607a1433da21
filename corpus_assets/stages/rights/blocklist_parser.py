"""Parses blocklist files: plain domains, URLs, hosts files and ad blocker rules."""

from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.resources.errors import UsageError
from corpus_assets.sources.contract import InputFile, UnreadableFileError
from corpus_assets.sources.io.compression import iter_chunks
from corpus_assets.sources.io.decoding import LongLine, iter_lines, transcode_to_utf8
from corpus_assets.text.urls import canonicalize_urls, transform_matching

_BATCH_LINES, _MAX_LINE_BYTES = 100_000, 1 << 16
_DOMAIN = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)+"
_PLAIN_DOMAIN = r"^(?:[a-z0-9_-]{1,2}|[a-z0-9_-]{4,}|[a-z0-9_-]{2}[a-vx-z0-9])(?:\.[a-z0-9_-]+)*\.[a-z]{2,10}$"
"""Most lines of a long list are their own entry: a domain, whose first label is not `www`."""
_COMMENT = r"^(?:[#!;]|//(?:\s|$)|\[(?i:adblock)).*|\s+(?:#|//|;).*"
_BROWSER_RULE = r"^@@|^[^/\s]*#[@?$%]?#|^\|\|.*\$.*(?:domain=|badfilter)"
"""An ad blocker's exceptions, and its rules for parts of pages or for requests from certain sites."""
_HOSTS_ADDRESS = r"^(?:\d+\.\d+\.\d+\.\d+|[0-9a-fA-F]*:[0-9a-fA-F:]+(?:%\w+)?)\s+"
_LOCALHOST = r"^(?:local|localhost[46]?(?:\.localdomain[46]?)?|broadcasthost|ip6-\w+|0\.0\.0\.0)$"
_TOP_LEVEL = r"^(?:\*?\.[\pL\d-]+|\|\|[\pL\d-]+\^)$"
_DECORATION = (r"""^["']|["']$""", r"\^\|?(?:\$.*)?$|\$(?:all|doc|document|important)$", r"^(?:\|\|?|\*?\.)", r"/\*$")
_ENTRY = rf"^(?:{_DOMAIN}|\[[0-9a-f:.]+\])(?:[/?].*)?$"
_INVALID_ENTRY = r"[\s\x{fffd}]|^[^/]*@|\*$|^[^?]*/\*/"
"""Spaces, undecodable bytes, an email address, or a wildcard that would be taken for a plain character."""


class Entries(NamedTuple):
    names: pa.Array
    """The entries, as canonical URLs."""
    skipped_count: int
    """The number of lines that are neither entries nor comments."""


def read_entries(file: InputFile, strict: bool) -> Iterator[Entries]:
    """Yield the entries of `file` in batches. If `strict`, raise `UsageError` for an invalid line."""
    lines = iter_lines(transcode_to_utf8(iter_chunks(file), "utf-8"), _MAX_LINE_BYTES)
    try:
        for first_line in count(1, _BATCH_LINES):
            batch = [
                "\ufffd" if isinstance(line, LongLine) else line.decode(errors="replace")
                for line in islice(lines, _BATCH_LINES)
            ]
            if not batch:
                return
            entries, invalid = _parse_lines(pa.array(batch, pa.string()))
            if strict and len(invalid):
                raise UsageError(
                    f"{file.location}, line {first_line + invalid[0]}: {batch[invalid[0]].strip()[:80]!r} is not a "
                    "domain or a URL. Write one entry per line, in UTF-8, and start comments with `#`."
                )
            yield entries
    except UnreadableFileError as error:
        raise UsageError(f"{file.location} cannot be read: {error}") from error


def _parse_lines(lines: pa.Array) -> tuple[Entries, np.ndarray]:
    """Return the entries of `lines`, and the indices of the invalid lines."""
    lines = pc.utf8_trim(lines, " \t\r\n\ufeff\u00a0\u200b\u3000\x1a")
    plain = _match_pattern(lines, _PLAIN_DOMAIN)
    entries, invalid = _parse_notations(lines.filter(~plain))
    names = pa.concat_arrays([lines.filter(plain), entries.names])
    return Entries(names, entries.skipped_count), np.flatnonzero(~plain)[invalid]


def _parse_notations(lines: pa.Array) -> tuple[Entries, np.ndarray]:
    lines = _remove_pattern(lines, _COMMENT)
    browser_rule = _match_pattern(lines, _BROWSER_RULE)
    words, line_indices = _split_candidates(lines, ~browser_rule & (pc.binary_length(lines).to_numpy() > 0))
    bare = transform_matching(words, r"""^[.*|"']|[$^*"']""", _strip_decorations)
    names = canonicalize_urls(bare)
    top_level = _match_pattern(words, _TOP_LEVEL)
    is_localhost = _match_pattern(words, _LOCALHOST)
    valid = (_match_pattern(names, _ENTRY) | top_level) & ~_match_pattern(bare, _INVALID_ENTRY) & ~is_localhost
    skipped = int(browser_rule.sum()) + len(np.unique(line_indices[~valid]))
    return Entries(names.filter(valid), skipped), np.sort(line_indices[~valid & ~is_localhost])


def _split_candidates(lines: pa.Array, mask: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Return the candidate entries of the `lines` in `mask`, and their line indices. Hosts lines have several."""
    in_hosts = _match_pattern(lines, _HOSTS_ADDRESS) & mask
    fields = pc.list_slice(pc.ascii_split_whitespace(lines.filter(in_hosts)), 1)
    single_entry_lines = np.flatnonzero(mask & ~in_hosts)
    line_indices = np.flatnonzero(in_hosts)[pc.list_parent_indices(fields).to_numpy()]
    return pa.concat_arrays([lines.take(single_entry_lines), fields.flatten()]), np.concatenate(
        [single_entry_lines, line_indices]
    )


def _strip_decorations(words: pa.Array) -> pa.Array:
    for pattern in _DECORATION:
        words = _remove_pattern(words, pattern)
    return transform_matching(words, r"://\*\.", lambda subset: pc.replace_substring(subset, "://*.", "://"))


def _remove_pattern(strings: pa.Array, pattern: str) -> pa.Array:
    return transform_matching(strings, pattern, lambda subset: pc.replace_substring_regex(subset, pattern, ""))


def _match_pattern(strings: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)
