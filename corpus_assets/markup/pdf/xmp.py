"""The TDMRep property `tdm:reservation` in a PDF's XMP metadata."""

import re

_PREFIX = re.compile(r"""xmlns:([\w.-]{1,64})\s*=\s*["']https?://www\.w3\.org/ns/tdmrep[/#]?["']""")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_PROPERTY = re.compile(
    r"""<([\w.-]{1,64}):reservation(?:\s[^<>]*)?>\s*(?:<!\[CDATA\[\s*|<rdf:value>\s*)?([01])\s*[<\]]"""
    r"""|\s([\w.-]{1,64}):reservation\s*=\s*["']\s*([01])\s*["']"""
)


def find_tdm_reservation(xmp: str) -> str | None:
    """Return `"1"` or `"0"` if `xmp` has the property, as an element or an attribute. `"1"` wins a conflict.

    The packet is scanned, not parsed, so that malformed XML elsewhere in it does not hide a reservation.
    """
    if ":reservation" not in xmp:
        return None
    xmp = _COMMENT.sub("", xmp)
    prefixes = {"tdm", *_PREFIX.findall(xmp)}
    values = (match[2] or match[4] for match in _PROPERTY.finditer(xmp) if (match[1] or match[3]) in prefixes)
    return max(values, default=None)
