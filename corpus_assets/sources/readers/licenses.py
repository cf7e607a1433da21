"""License detection by wording, and evaluation of SPDX expressions."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

UNKNOWN, RESTRICTED = "LicenseRef-Unknown", "LicenseRef-Restricted"
PERMISSIVE = """
    0BSD AFL-2.1 AFL-3.0 Apache Apache-1.1 Apache-2.0 Artistic-2.0 BlueOak-1.0.0 BSD BSD-1-Clause BSD-2-Clause
    BSD-2-Clause-FreeBSD BSD-2-Clause-Patent BSD-2-Clause-Views BSD-3-Clause BSD-3-Clause-Clear BSD-4-Clause BSL-1.0
    CC-BY-3.0 CC-BY-4.0 CC0-1.0 CNRI-Python curl ECL-2.0 HPND ICU ISC Libpng LicenseRef-Public-Domain MIT MIT-0 MIT-CMU
    MulanPSL-1.0 MulanPSL-2.0 NCSA OpenSSL PHP-3.01 PostgreSQL PSF-2.0 Python-2.0 Python-2.0.1 TCL Unicode-3.0
    Unicode-DFS-2016 Unlicense UPL-1.0 W3C WTFPL X11 Zlib ZPL-2.0 ZPL-2.1
""".split()  # noqa: SIM905

_GRANT = (
    r"(?:(?:(?:licen[sc]|releas|distribut|publish|provid|cover|us|modifi)ed|available|it|is) (?:\w+ ){0,3}?under"
    r"|under(?= the terms)|subject to|governed by) (?:the terms (?:and conditions )?of )?(?:either )?(?:the |an? )?"
)

# Matched against normalized words. A license often mentions others, so each pattern is a title or a grant.
_PERMISSIVE_WORDING = {
    "Apache-2.0": r"apache (?:software )?licen[sc]e (?:version |v ?)?2|apache org licenses license 2 0",
    "PSF-2.0": r"python software foundation license|licensed to psf under|between the python software foundation",
    "BSL-1.0": r"boost software license",
    "NCSA": r"to deal with the software without restriction",
    "MIT": r"permission is hereby granted free of charge to any person obtaining a copy",
    "BSD": r"redistribution and use (?:\w+ ){0,6}?in source and binary forms",
    "ISC": r"permission to use copy modify and (?:or )?distribute this software (?=for any purpose with or without)",
    "HPND": r"permission to use copy modify (?:and )?distribute (?:and sell )?this (?:\w+ ){2,6}for any purpose",
    "Zlib": r"permission is granted to anyone to use this software for any purpose including commercial",
    "Unlicense": r"free and unencumbered software released into the public domain",
    "CC0-1.0": r"cc0 1 0 universal|publicdomain zero 1 0",
    "CC-BY-4.0": r"attribution 4 0 international",
    "WTFPL": r"do what the fuck you want to public license",
    "Artistic-2.0": r"the artistic license 2 0",
    "BlueOak-1.0.0": r"blue oak model license",
    "UPL-1.0": r"universal permissive license",
    "ZPL-2.1": r"zope public license",
    "MulanPSL-2.0": r"mulan psl v2|mulan permissive software license",
}
_OTHER_WORDING = {
    "AGPL": r"gnu affero general public license (?:as published|v ?3|version 3 (?:19|or|only|as))",
    "LGPL": r"gnu (?:lesser|library) general public license (?:as published|v ?\d|version \d)",
    "GPL": r"gnu general public license (?:as published|v ?\d|version \d)",
    "MPL-2.0": r"mozilla public license (?:version |v ?)2",
    "MPL-1.1": r"mozilla public license (?:version |v ?)1",
    "EPL-2.0": r"eclipse public license (?:version |v ?)?2",
    "EPL-1.0": r"eclipse public license (?:version |v ?)?1",
    "CDDL-1.0": r"common development and distribution license",
    "EUPL-1.2": r"european union public licence|under the eupl",
    "SSPL-1.0": r"server side public license",
    "BUSL-1.1": r"business source license",
    "Elastic-2.0": r"elastic license",
    "CC-BY-SA-4.0": r"attribution share ?alike",
    "GFDL": r"gnu free documentation license",
    "Artistic-1.0-Perl": r"under the same terms as perl",
}
_RESTRICTIONS = (
    r"commons clause|good not evil|attribution non ?commercial|attribution no ?deriv|anti 996 license|polyform"
    r"|functional source license|(?:for|to) non ?commercial (?:\w+ ){0,3}?(?:use|purposes?) only"
    r"|(?:not|never) (?:be used )?for (?:any )?commercial (?:use|purpose)|commercial use is (?:\w+ )?prohibited"
    r"|proprietary and confidential|confidential and proprietary|unauthori[sz]ed copying of this"
    r"|modified version of the apache license|仅供学习|禁止商[用业]|不得用于商业"
)
_SHORT_NAMES = {
    "AGPL": r"(?:gnu )?(?:agpl|affero)",
    "LGPL": r"(?:gnu )?(?:lgpl|(?:lesser|library)(?: or lesser)? (?:gnu )?(?:general|gpl|public))",
    "GPL": r"(?:gnu )?(?:gpl|general public licen)|gnu public licen",
    "MPL-2.0": r"mpl|mozilla public",
    "EPL-2.0": r"epl\b|eclipse public",
    "Apache-2.0": r"apache",
    "MIT": r"(?:mit|expat)\b",
    "BSD": r"(?:(?:new|modified|revised|simplified|[23] clause|two clause|three clause) )?bsd",
    "ISC": r"isc\b",
    "PSF-2.0": r"psf|python software foundation",
    "Zlib": r"zlib",
    "Unlicense": r"(?:the )?unlicense\b",
    "CC0-1.0": r"cc0",
    "LicenseRef-Public-Domain": r"public domain",
    RESTRICTED: r"unlicensed|(?:other )?proprietary|commercial|all rights reserved",
}
_GNU = ("AGPL", "LGPL", "GPL")
_TERM = r"\(*[\w.+-]+\)*"
_EXPRESSION = re.compile(rf"{_TERM}(?: (?:AND|OR|WITH) {_TERM})*", re.IGNORECASE)
_PERMISSIVE_EXCEPTION = re.compile(r" WITH (?!commons)[\w.+-]+", re.IGNORECASE)
"""An exception only grants more rights, unlike the Commons Clause."""
_MAX_NAME_CHARS = 200
_NOT_A_WORD = re.compile(r"[\W_]+")


def _normalize_words(text: str) -> str:
    """Lowercase `text` and remove punctuation and comment markers."""
    return _NOT_A_WORD.sub(" ", text.lower()).strip()


def detect_license(text: str) -> str | None:
    """Return the first license that `text` grants, combined with any stricter one that follows."""
    words = _normalize_words(text)
    if re.search(_RESTRICTIONS, words):
        return RESTRICTED
    permissive, other = _find_first_license(words, _PERMISSIVE_WORDING), _find_first_license(words, _OTHER_WORDING)
    if not other:
        short = _find_first_license(
            words, _SHORT_NAMES, rf"(?:{_GRANT}|\blicen[sc]ed? (?=\w*gpl)|^(?:the )?(?=\w+ licen[sc]e))"
        )
        if short and short[1] not in PERMISSIVE and not (permissive and permissive[1] == "PSF-2.0"):
            other = short
        permissive = permissive or (short if short and short[1] in PERMISSIVE else None)
    if permissive and other and permissive < other:
        return f"{permissive[1]} AND {other[1]}"
    found = other or permissive
    return found[1] if found else None


def _find_first_license(words: str, patterns: dict[str, str], prefix: str = "") -> tuple[int, str] | None:
    """Return the offset and id of the earliest match of `patterns` in `words`, each preceded by `prefix`."""
    if prefix and not re.search(prefix, words):
        return None
    found = [
        (match.start(), name) for name, body in patterns.items() if (match := re.search(f"{prefix}(?:{body})", words))
    ]
    if not found:
        return None
    offset, name = min(found)
    return offset, _resolve_variant(name, words[offset : offset + 2000])


def _resolve_variant(name: str, words: str) -> str:
    """Add the version or variant to the license `name`, if `words` state it."""
    if name in _GNU:
        version = re.search(r"(?:version |gpl ?v? ?| v ?)([123])( 1\b)?", words[:200])
        return f"{name}-{version[1]}.{1 if version[2] else 0}" if version else name
    if name == "BSD" and words.startswith("redistribution"):
        endorsement = "endorse or promote" in words
        return f"BSD-{4 if 'all advertising materials' in words else 3 if endorsement else 2}-Clause"
    return name


def normalize_license(name: str) -> str:
    """Convert `name`, from a tag or package metadata, to an SPDX expression. It may be `Apache 2` or a full text."""
    name = " ".join(name.split())
    if len(name) > _MAX_NAME_CHARS:
        return detect_license(name) or UNKNOWN
    if name.lower() in _CANONICAL_IDS:
        return _CANONICAL_IDS[name.lower()]
    if name.count("/") == 1 and all(
        half.strip().lower() in _CANONICAL_IDS for half in name.split("/")
    ):  # Cargo's old way
        return " OR ".join(map(normalize_license, name.split("/")))
    if _EXPRESSION.fullmatch(name) and re.search(r"-\d| (AND|OR) |LicenseRef", name, re.IGNORECASE):
        return name
    words = _normalize_words(name)
    stricter = {key: body for key, body in _SHORT_NAMES.items() if key not in PERMISSIVE}
    found = _find_first_license(words, stricter, r"\b") or _find_first_license(words, _SHORT_NAMES, r"\b")
    return RESTRICTED if re.search(f"{_RESTRICTIONS}|non ?commercial", words) else found[1] if found else UNKNOWN


_CANONICAL_IDS = {name.lower(): name for name in PERMISSIVE}


def join_expressions(expressions: Iterable[str]) -> str | None:
    """Combine the distinct `expressions` with `AND`. Return None if there are none."""
    distinct = sorted(set(expressions))
    return " AND ".join(f"({item})" if " OR " in item and len(distinct) > 1 else item for item in distinct) or None


@lru_cache(1024)
def is_allowed(expression: str, allowed: tuple[str, ...]) -> bool:
    """Return whether the `allowed` licenses satisfy the SPDX `expression`. A malformed expression is not allowed."""
    from license_expression import ExpressionError, Licensing

    ids = (name for item in allowed for name in (PERMISSIVE if item == "permissive" else [item]))
    names = set(map(_strip_version_suffix, ids))
    licensing = Licensing()
    try:
        tree = licensing.parse(_PERMISSIVE_EXCEPTION.sub("", expression), simple=True)
    except ExpressionError, IndexError, AssertionError:  # the last two for a missing operand after `(`
        return False
    values = {symbol: licensing.TRUE if _is_listed(str(symbol), names) else licensing.FALSE for symbol in tree.symbols}
    return tree.subs(values, simplify=True) == licensing.TRUE


def _is_listed(term: str, names: Collection[str]) -> bool:
    """Return whether `names` contains `term`. A name without a version, such as `gpl`, matches all versions."""
    return _strip_version_suffix(term) in names or re.sub(r"-\d[\d.]*$", "", _strip_version_suffix(term)) in names


def _strip_version_suffix(name: str) -> str:
    return re.sub(r"(-only|-or-later|\+)$", "", name.strip().lower())
