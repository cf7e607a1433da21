"""License notices in source headers, license files and package metadata."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from corpus_assets.sources.readers import licenses
from corpus_assets.sources.readers.code_files import LANGUAGES_BY_SUFFIX

MAX_BYTES = 1 << 18
"""How much of a license file or of package metadata is read."""

_LICENSE_FILE = re.compile(r"([\w.]+[-_.])?((un)?licen[sc]e|copying|copyright)([-_.\d].*)?", re.IGNORECASE)
_MAIN_LICENSE_FILE = re.compile(r"(licen[sc]e|copying)(\.(txt|md|markdown|rst|html))?", re.IGNORECASE)
_THIRD_PARTY_NAME = re.compile(r"(third|3rd)[-_.]?party", re.IGNORECASE)
_INCLUDES_ANOTHER = re.compile(r"(include\b|--8<--|\.\./).{0,80}(LICEN[SC]E|COPYING)")
_PROSE_SUFFIXES = ("md", "markdown", "rst", "html")
_FIELD = r"^(?:License(?:-Expression)? *[:=]|Classifier: License ::(?: OSI Approved ::)?) *(\S.*)"
_METADATA_PATTERNS = {
    "PKG-INFO": _FIELD,
    "setup.cfg": r"^(?:license *=|[ \t]+License ::(?: OSI Approved ::)?) *(\S.*)",
    "setup.py": r"""(?:\blicense *= *["']|["']License ::(?: OSI Approved ::)?)([^"'\n]+)""",
    "pom.xml": r"<license>\s*<name>([^<]+)",
}
_METADATA = (*_METADATA_PATTERNS, "pyproject.toml", "Cargo.toml", "package.json", "composer.json")
_TAG = re.compile(r"SPDX-License-Identifier:[ \t]*([\w.+() -]*[\w+)])")
_LEGAL = re.compile(r"licen[sc]|permission|redistribut|gpl|commercial|confidential|terms|商|学习")


class Notice(NamedTuple):
    license: str
    is_metadata: bool


def is_license_file(name: str) -> bool:
    """Return whether `name` is a license file, such as `LICENSE-MIT` or `COPYING.txt` but not `license.py`."""
    suffix = name.rpartition(".")[2].lower()
    is_code = suffix in LANGUAGES_BY_SUFFIX or suffix in ("json", "pyc", "png", "svg", "class")
    return bool(_LICENSE_FILE.fullmatch(name)) and (not is_code or suffix in _PROSE_SUFFIXES)


def is_notice(name: str) -> bool:
    return name in _METADATA or (is_license_file(name) and not _THIRD_PARTY_NAME.search(name))


def parse_notice(name: str, text: str) -> Notice | None:
    """Return the license that the notice file `name` declares in `text`, if any."""
    if name in _METADATA:
        declared = [
            licenses.normalize_license(item)
            for item in _extract_declared_licenses(name, text)
            if item.strip() not in ("", "UNKNOWN")
        ]
        recognized = [item for item in declared if item != licenses.UNKNOWN]
        return Notice(licenses.join_expressions(recognized) or licenses.UNKNOWN, True) if declared else None
    if expression := licenses.join_expressions(
        filter(None, (_parse_spdx_tags(text[:200]), _detect_license_cached(text)))
    ):
        return Notice(expression, False)
    has_terms = _MAIN_LICENSE_FILE.fullmatch(name) and not _INCLUDES_ANOTHER.search(text)
    return Notice(licenses.UNKNOWN, False) if has_terms else None


def _extract_declared_licenses(name: str, text: str) -> list[str]:
    import tomllib

    if name in _METADATA_PATTERNS:
        fields = text.replace("\r\n", "\n")
        return re.findall(_METADATA_PATTERNS[name], fields.partition("\n\n")[0] if name == "PKG-INFO" else fields, re.M)
    with suppress(ValueError, AttributeError, TypeError, RecursionError):  # broken metadata states nothing
        if name.endswith(".json"):
            package = orjson.loads(text)
            return _extract_license_names(package.get("license") or package.get("licenses"))
        tables = tomllib.loads(text)
        package = tables.get("project") or tables.get("package") or tables.get("tool", {}).get("poetry") or {}
        classifiers = [item.rpartition("::")[2] for item in package.get("classifiers", ()) if "License ::" in item]
        return _extract_license_names(package.get("license")) + classifiers
    return []


def _extract_license_names(value: Any) -> list[str]:
    if isinstance(value, list):
        return [name for item in value for name in _extract_license_names(item)]
    if isinstance(value, dict):
        return _extract_license_names(value.get("text") or value.get("type"))
    return [value] if isinstance(value, str) else []


def resolve_directory_license(notices: Iterable[Notice | None]) -> str | None:
    """Combine a directory's license files, or else its metadata. Unrecognized terms give `UNKNOWN`."""
    declared = [notice for notice in notices if notice]
    for is_metadata in (False, True):
        if recognized := [
            n.license for n in declared if n.is_metadata == is_metadata and n.license != licenses.UNKNOWN
        ]:
            return licenses.join_expressions(recognized)
    return licenses.UNKNOWN if declared else None


def detect_header_license(comments: str) -> str | None:
    if "SPDX-" in comments and (tagged := _parse_spdx_tags(comments)):
        return tagged
    lowered = comments.lower()
    # Search from the first legal term: a project's files share that part, so the cache hits.
    if not (first := _LEGAL.search(lowered)):
        return None
    return _detect_license_cached(lowered[max(0, first.start() - 60) :])


def _parse_spdx_tags(text: str) -> str | None:
    return licenses.join_expressions(map(licenses.normalize_license, _TAG.findall(text)))


_detect_license_cached = lru_cache(64)(licenses.detect_license)
