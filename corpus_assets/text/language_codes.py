"""Normalization of the language codes of users, lid.176 and GlotLID."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

NO_LANGUAGE = "zxx"
"""ISO 639's code for letters that are in no language, such as those of a hash."""

_THREE_LETTERS = """
aa:aar ab:abk af:afr ak:aka am:amh an:arg ar:ara,arb as:asm av:ava ay:aym,ayr az:aze,azj ba:bak be:bel bg:bul bi:bis
bm:bam bn:ben bo:bod br:bre bs:bos ca:cat ce:che ch:cha co:cos cs:ces,cze cu:chu cv:chv cy:cym da:dan de:deu,ger dv:div
dz:dzo ee:ewe el:ell,gre en:eng eo:epo es:spa et:est,ekk eu:eus fa:fas,pes,per ff:ful,fuv fi:fin fj:fij fo:fao
fr:fra,fre fy:fry ga:gle gd:gla gl:glg gn:grn,gug gu:guj gv:glv ha:hau he:heb,iw hi:hin hr:hrv ht:hat hu:hun hy:hye
ia:ina id:ind ie:ile ig:ibo io:ido is:isl it:ita ja:jpn jv:jav ka:kat kg:kon ki:kik kk:kaz kl:kal km:khm kn:kan ko:kor
ks:kas ku:kur,kmr kv:kom,kpv kw:cor ky:kir la:lat lb:ltz lg:lug li:lim ln:lin lo:lao lt:lit lv:lav,lvs mg:mlg,plt
mi:mri mk:mkd ml:mal mn:mon,khk mr:mar ms:msa,zsm mt:mlt my:mya nb:nob,no,nor nd:nde ne:nep,npi nl:nld,dut nn:nno
nr:nbl nv:nav ny:nya oc:oci om:orm,gaz or:ori,ory os:oss pa:pan pl:pol ps:pus,pbt pt:por qu:que,quy rm:roh rn:run
ro:ron ru:rus rw:kin sa:san sc:srd sd:snd se:sme sg:sag si:sin sk:slk sl:slv sm:smo sn:sna so:som sq:sqi sr:srp ss:ssw
st:sot su:sun sv:swe sw:swa,swh ta:tam te:tel tg:tgk th:tha ti:tir tk:tuk tl:tgl,fil tn:tsn to:ton tr:tur ts:tso tt:tat
tw:twi ty:tah ug:uig uk:ukr ur:urd uz:uzb,uzn ve:ven vi:vie vo:vol wa:wln wo:wol xh:xho yi:yid,ydd yo:yor
zh:zho,chi,cmn,lzh zu:zul
"""
_SHORT_CODES = {alias: entry[:2] for entry in _THREE_LETTERS.split() for alias in entry[3:].split(",")}
_SHORT_CODES["als_latn"] = "sq"  # GlotLID's Tosk Albanian; lid.176's bare `als` is Alemannic
_COUNTRY_CODES = {
    "cn": "zh",
    "tw": "zh",
    "jp": "ja",
    "kr": "ko",
    "us": "en",
    "gb": "en",
    "ua": "uk",
    "cz": "cs",
    "dk": "da",
}
"""Country codes that are commonly mistaken for language codes."""
_SIMILAR_LANGUAGES = {"ms": "id", "bs": "hr", "sr": "hr", "nn": "nb"}


@lru_cache(maxsize=4096)
def normalize_language_code(name: str) -> str:
    """Return the ISO 639-1 code of `name`, if any: `EN`, `en-GB` and `__label__eng_Latn` all give `en`."""
    name = name.removeprefix("__label__").strip().lower()
    language = re.split("[-_]", name)[0]
    return _SHORT_CODES.get(name) or _SHORT_CODES.get(language, language)


def suggest_language_codes(code: str, known: Sequence[str]) -> list[str]:
    """Return the codes in `known` that best match `code`: a country code, a language name or a typo."""
    candidates = [_COUNTRY_CODES.get(code), _SHORT_CODES.get(code[:3]), *get_close_matches(code, known, n=4, cutoff=0)]
    return [candidate for candidate in dict.fromkeys(filter(None, candidates)) if candidate in known]


def is_similar_language(code: str, other: str) -> bool:
    """Return whether `code` and `other` are equal or nearly identical languages, such as Indonesian and Malay."""
    return _SIMILAR_LANGUAGES.get(code, code) == _SIMILAR_LANGUAGES.get(other, other)
