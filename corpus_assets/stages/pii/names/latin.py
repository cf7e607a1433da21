"""Detection of Latin-script names: runs of capitalized words, classified by the lexicon and their context."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from corpus_assets.stages.pii.names.lexicon import Lexicon, fold_word
from corpus_assets.stages.pii.spans import NAME, Span


def _build_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MAX_WORDS, _CUE_REACH = 5, 32

_UPPER, _LETTER = "A-ZÀ-ÖØ-ÞĀ-Ž", "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
_TITLES = "Mr|Mrs|Ms|Miss|Mx|Dr|Prof|Professor|Rev|Sir|Dame|Herr|Frau|Mme|Sgt|Capt"
_WORD = rf"[{_UPPER}](?:\.|(?:['’](?=[A-Z]))?[{_LETTER}]*+(?:-(?!mail)[{_LETTER}]++){{0,2}}+)"
_PARTICLES = r"(?:(?:van|von|de[rnl]?|della|d[aiu]|dos|la|le|bin|ter|ten) |[ae]l-){0,2}"
_WORDS = re.compile(_WORD)
_RUN = re.compile(
    rf"(?=[{_UPPER}])(?<![{_LETTER}0-9_@#/\\.-]){_WORD}(?:(?:[ \u00a0]|(?<=\.)){_PARTICLES}{_WORD}){{0,11}}(?![0-9_])"
)
_TITLE = re.compile(rf"\b(?:{_TITLES})\.? \Z")
_CUE = re.compile(
    r"(?i)(?:\b(?:contact(?: person)?|call|e-?mail|text|ring|reach|ask for|(?:write|speak|talk|out) (?:to|with)|attn"
    r"|attention|(?<!company )(?<!business )name(?: is)?|i am|i['’]m|this is|dear|hi|hello|author|from|to|cc|by)"
    r"|\b(?:regards|thanks|thank you|sincerely|cheers|best|wishes|yours))[\s:,*!-]{1,6}\Z|(?:联系人|聯絡人)[:： ]*\Z"
)
_BEFORE_DETAIL = re.compile(r"\"?(?:[\s,:<(|–-]{1,4}| (?:at|on) )\[(?:EMAIL|PHONE)\]")
_PLACE_BEFORE = re.compile(
    r"(?:\b(?:in|near|St\.?|Saint|San|Santa|L[ao]s|New|Fort|Lake|Mount|Port|Rue|Via|Calle|[Tt]he)|&) \Z"
)
_PLACE_HEADS = frozenset(("san", "santa", "saint", "los", "las", "fort", "lake", "mount", "port", "new", "kuala"))
_ENTITY_SUFFIX = re.compile(
    r",? (?:(?:Inc|LL[CP]|Ltd|PLC|plc|GmbH|AG)\b|& |and (?:Sons|Co|Associates|Partners)\b)|,? (?!MD)[A-Z]{2},? [0-9]{5}"
    r"|\.(?:com|org|net)\b|['’]s [A-Z](?!mail)"
)
_LIKE_A_WORD = re.compile(
    r".{3,}(?:[st]ions?|olog[yi]\w*|therapy|[tnm]ics?|ments?|ities|[ae]nces?|ware|tech|soft|ives?)"
)
_ENTITY_WORDS = _build_word_set(
    """academy agency airlines airport apartments associates association auto ave avenue bakery bank bar blvd boulevard
    bros brothers building cafe campus capital center centre church city clinic club co college communications company
    construction consulting corp corporation council county court dental department design dr drive electric energy
    engineering enterprises estate farm financial firm foundation fund gallery gardens gmbh group health heights
    highway holdings home homes hospital hotel house inc industries inn institute insurance international island
    laboratory labs law library limited llc llp logistics ltd market media medical memorial motors museum office
    parkway partners partnership pharmacy photography plaza plc plumbing press productions properties rd realty resort
    restaurant road salon school services shop society software solutions square st stadium station store street studio
    studios systems team technologies technology theater theatre tower travel trust university valley village
    way works journal magazine news post times tribune motorsports offices unit"""
)
_ROLES = _build_word_set(
    """administrator advisor agent analyst assistant attorney broker ceo cfo chair chief consultant coordinator counsel
    cto designer developer director editor engineer executive founder head lead manager officer owner partner president
    professor representative secretary specialist supervisor vp"""
)
_STOP_WORDS = _build_word_set(
    f"""{_TITLES.lower().replace("|", " ")} address attn best call cell contact dear direct e-mail email fax hello hi
    jr mail mba md mob mobile name ph phd phone please regards sincerely sr tel telephone text thanks wechat whatsapp
    monday tuesday wednesday thursday friday saturday sunday mon fri sat january february september october november
    december"""
)


class _Word(NamedTuple):
    start: int
    end: int
    key: str
    given: bool
    family: bool
    common: bool
    other: bool
    initial: bool
    upper: bool

    @property
    def is_listed(self) -> bool:
        return self.given or self.family

    @property
    def may_be_name(self) -> bool:
        return not self.is_keyword and (self.initial or self.is_listed or not (self.common or self.upper))

    @property
    def is_keyword(self) -> bool:
        return self.key in _STOP_WORDS or self.key in _ENTITY_WORDS or self.key in _ROLES


def find_latin_names(text: str, lexicon: Lexicon) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        if run[0].isupper() and text.startswith("]", run.end()):  # a placeholder
            continue
        words = [_look_up_word(match, lexicon) for match in _WORDS.finditer(text, *run.span())]
        for may_be_name, group in groupby(words, lambda word: word.may_be_name):
            name = _trim_candidate(text, list(group)) if may_be_name else []
            if not name or _is_phrase_tail(name, words):
                continue
            rest = words[words.index(name[-1]) + 1 :]
            if len(rest) == 1 and _is_common_word_surname(text, name, rest[0]):
                name, rest = [*name, *rest], []
            if _is_person(text, name, rest, lexicon):
                yield Span(name[0].start, name[-1].end, NAME)


def _look_up_word(match: re.Match[str], lexicon: Lexicon) -> _Word:
    key = fold_word(match[0])
    parts = key.split("-")
    given, family = parts[0] in lexicon.given, parts[0] in lexicon.family or parts[-1] in lexicon.family
    derived = not (given or family) and (key.removesuffix("s") in lexicon.common or _LIKE_A_WORD.fullmatch(key))
    return _Word(
        *match.span(),
        key=key,
        given=given,
        family=family,
        common=bool(derived) or all(part in lexicon.common for part in parts),
        other=key in lexicon.other,
        initial=len(key.rstrip(".")) == 1,
        upper=match[0].isupper(),
    )


def _get_preceding_text(text: str, word: _Word) -> str:
    return text[max(word.start - _CUE_REACH, 0) : word.start]


def _trim_candidate(text: str, words: list[_Word]) -> list[_Word]:
    """Drop leading common words that are not given names, and bare capital letters at either end."""
    while words and not _TITLE.search(_get_preceding_text(text, words[0])):
        if not (words[0].key in ("a", "i") or (words[0].common and not words[0].given)):
            break
        if len(words) == 2 and words[0].family and words[1].given and not words[1].common:  # Sun Wei
            break
        words = words[1:]
    while words and words[-1].initial and (len(words) != 2 or "." not in words[-1].key):
        words = words[:-1]
    return words


def _is_phrase_tail(name: list[_Word], words: list[_Word]) -> bool:
    """Return whether `name` is one word after other capitalized words, like the last of "Golden Gate Park"."""
    index = words.index(name[0])
    return len(name) == 1 and index > 1 and not words[index - 1].is_keyword


def _is_common_word_surname(text: str, name: list[_Word], word: _Word) -> bool:
    """Return whether the common `word` is a surname after the given `name`, as in "Contact Greg Couch at"."""
    first = name[0]
    if len(name) > 1 or not first.given or first.common or first.other or word.is_keyword or word.upper:
        return False
    return bool(_CUE.search(_get_preceding_text(text, first)) or _BEFORE_DETAIL.match(text, word.end))


def _is_person(text: str, name: list[_Word], rest: list[_Word], lexicon: Lexicon) -> bool:
    """Return whether `name` is a person's name, given the `rest` of its run of capitalized words."""
    before, first, last = _get_preceding_text(text, name[0]), name[0], name[-1]
    if len(name) > _MAX_WORDS or (len(name) > 1 and _is_entity_suffix(rest)):
        return False
    if _TITLE.search(before):
        return True
    if _is_entity_suffix(rest) or _PLACE_BEFORE.search(before) or _ENTITY_SUFFIX.match(text, last.end):
        return False
    cued, leads_to_detail = bool(_CUE.search(before)), bool(_BEFORE_DETAIL.match(text, last.end))
    if len(name) == 1:
        if not first.given or first.upper or (rest and rest[0].key not in _STOP_WORDS):
            return False
        return (cued and leads_to_detail) if first.common or first.other else (cued or leads_to_detail)
    if first.key in _PLACE_HEADS or " ".join(word.key for word in name) in lexicon.other:
        return False
    if first.given and not first.common:
        return not (first.other and last.other and not last.family)
    if first.given or first.initial:
        return last.family or not (last.common or last.other)
    if any(word.other and not word.is_listed for word in name):
        return False
    return cued or leads_to_detail or (not last.common and (first.family or last.is_listed or not rest))


def _is_entity_suffix(rest: list[_Word]) -> bool:
    """Return whether the words in `rest` mark an organization or a location rather than a job title."""
    keys = [word.key for word in rest]
    keys = keys[: next((index for index, key in enumerate(keys) if key in _STOP_WORDS - _ENTITY_WORDS), len(keys))]
    return not _ENTITY_WORDS.isdisjoint(keys) and _ROLES.isdisjoint(keys)
