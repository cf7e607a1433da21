"""Personal data and secrets in URLs and file names, found by splitting them into fields for the text detectors."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from corpus_assets.stages.pii import emails, fields
from corpus_assets.stages.pii.names.tagger import NameTagger
from corpus_assets.stages.pii.secrets import SecretFinder
from corpus_assets.stages.pii.spans import (
    CARD,
    IBAN,
    ID_NUMBER,
    PHONE,
    SSN,
    TOKEN,
    Span,
    fold_to_ascii,
    merge_spans,
    replace_spans,
)
from corpus_assets.text.placeholders import PLACEHOLDER

_PARAMETERS = {
    PHONE: r"(?:tele|cell|mobile)?phone|tel|mobile?|cell|fax|msisdn|whatsapp|sms|callto|shouji|dianhua|sjh",
    ID_NUMBER: r"id[_-]?card|sfzh?",
    CARD: r"(?:credit|bank)[_-]?card|card[_-]?n(?:o|umber)|ccn",
    SSN: "ssn",
    IBAN: "iban",
}
_PASSWORD_NAMES = r"pass(?:w(?:or)?d|phrase|code)|pwd|(?:client|app|api)[_-]?secret"
_TOKEN_NAMES = (
    r"token|jwt|secret|pass|auth(?:orization)?|credentials?|signature|sig"
    r"|(?:api|app|access|private|secret|auth|license)[_.-]?key|(?:php|j|asp)?sess(?:ion)?[_-]?id"
)
MAY_HOLD_DATA = "|".join(
    (
        r"(?i:[@＠]|at[\])}]|%[0-9a-f]{2}|wa\.me)",
        rf"(?i:(?:{'|'.join(_PARAMETERS.values())})[_-]?(?:number|num|no|[0-9])?[=:])",
        rf"(?i:(?:{_PASSWORD_NAMES}|{_TOKEN_NAMES})\]?=)",
        fields.MAY_HOLD_NUMBER,
        PLACEHOLDER.pattern,
        SecretFinder(frozenset()).prefilter,
    )
)
"""An RE2 pattern that every URL or file name with something to redact matches."""

_AUTHORITY = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*:)?//(?P<credentials>[^/?#]*@)?[^/?#]*")
_ESCAPES = re.compile(r"%(?:25)*+([0-7][0-9A-Fa-f])|%[C-Dc-d][0-9A-Fa-f]%[89ABab]\w|%[Ee][0-9A-Fa-f](?:%[89ABab]\w){2}")
_NUMBER = r"[ +(]{0,3}[0-9](?:[-. +()]{0,3}[0-9]){6,}+[Xx]?"
_WORD_START = r"(?:(?<![A-Za-z])|(?=[A-Z]))"
_VALUES = {
    kind: re.compile(
        rf"(?:{_WORD_START}(?i:(?:{names})[_-]?(?:number|num|no|[0-9])?)[=:]"
        + (r"|wa\.me/" if kind == PHONE else "")
        + rf")(?P<value>{'[A-Za-z]{2}[0-9]{2}[A-Za-z0-9 +]{11,40}' if kind == IBAN else _NUMBER})"
    )
    for kind, names in _PARAMETERS.items()
}
_SECRET_PARAMETER = re.compile(
    rf"{_WORD_START}(?i:(?P<password>{_PASSWORD_NAMES})|{_TOKEN_NAMES})\]?=(?P<value>(?(password)[^&#]|[^&#;?])++)"
)
_WORDS = re.compile(r"[a-z]{1,12}(?:[_-][a-z]{1,12})*")
_MIN_TOKEN_LENGTH = 8
_FIELD = re.compile(r"(?:(?P<key>[^/?#&;=]*+)=)?(?P<value>[^/?#&;=]++)")
_EXTENSIONS = re.compile(r"(?:\.(?:[A-Za-z][A-Za-z0-9]{1,6}|7z))(?:\.(?:gz|zst|xz|bz2))?\Z")
_PLUS_AS_SPACE = re.compile(r"(?<=[^ +(])\+")
_WORD_SEPARATOR = re.compile(r"_|(?<=[^\W\d])[-.]|[-.](?=[^\W\d])")
_CONTENT_DIRECTORY = re.compile(
    r"(?i)(?<![a-z])(?:a|p|t|v|articles?|posts?|photos?|pictures?|images?|img|videos?|items?|itm|products?|listings?"
    r"|status(?:es)?|news|story|stories|threads?|topics?|questions?|answers?|comments?|reviews?|events?|pins?|blogs?"
    r"|entry|entries|archives?|books?|docs?|doi|abs|pii|details?|content|view|releases?|downloads?|versions?)/"
)
"""Path segments after which an unformatted number is the id of a page."""
_NAME_SEPARATOR = re.compile(f"(?P<placeholder>{PLACEHOLDER.pattern})|[_+&=?/.-]")
_FORMATTED_NUMBER = re.compile(r"[+(]|[0-9]{3}[-. ][0-9]{3,4}[-. ][0-9]{4}")
_MAX_DIRECTORY_LENGTH = 200
_MAX_ROUNDS = 8


def redact_url(url: str, kinds: frozenset[str], tagger: NameTagger | None = None) -> str:
    """Return `url` without userinfo, and with placeholders for `kinds`. The host and page ids are kept."""
    authority = _AUTHORITY.match(url)
    head, rest = (authority[0], url[authority.end() :]) if authority else ("", url)
    if authority and authority["credentials"]:
        head = url[: authority.start("credentials")] + head[authority.end("credentials") :]
    return head + _redact_path(rest, kinds, tagger, host=head)


def redact_name(name: str, kinds: frozenset[str], tagger: NameTagger | None = None) -> str:
    """Return a file name or record id with placeholders for `kinds`. A name that is a URL is redacted as one."""
    return redact_url(name, kinds, tagger) if _AUTHORITY.match(name) else _redact_path(name, kinds, tagger, host=None)


def _redact_path(path: str, kinds: frozenset[str], tagger: NameTagger | None, host: str | None) -> str:
    """Redact `path` to a fixed point, since a replacement can expose a match. `host` is None for a file name."""
    if TOKEN in kinds:  # before decoding, so that a password with `%26` in it is replaced whole
        path = replace_spans(path, list(_find_secret_parameters(path)))
    for _ in range(_MAX_ROUNDS):
        text, positions = _decode_escapes(path)
        spans = merge_spans([span for span in _find_spans(fold_to_ascii(text), kinds, host) if span.kind in kinds])
        if not spans and tagger and PLACEHOLDER.search(text):
            spans = find_names(text, tagger)
        if not spans:
            break
        path = replace_spans(path, [Span(positions[span.start], positions[span.end], span.kind) for span in spans])
    return path


def find_names(text: str, tagger: NameTagger) -> list[Span]:
    """Return the names beside the placeholders in `text`, whose words may be joined as in `Maria_Keller`."""
    return tagger.find_names(_NAME_SEPARATOR.sub(lambda match: match["placeholder"] or " ", text))


def _find_spans(text: str, kinds: frozenset[str], host: str | None) -> Iterator[Span]:
    yield from _find_tokens(text, kinds, host or "")
    yield from _find_secret_parameters(text)
    for kind, pattern in _VALUES.items():
        yield from (Span(*match.span("value"), kind) for match in pattern.finditer(text))
    if host and host.endswith("//wa.me") and (number := re.match(rf"/({_NUMBER})", text)):
        yield Span(*number.span(1), PHONE)
    directory, path_end = "", len(re.split("[?#]", text, maxsplit=1)[0])
    for field in _FIELD.finditer(text):
        start, key, value = field.start("value"), field["key"] or "", field["value"]
        in_path = not key and start < path_end
        stem = _EXTENSIONS.sub("", value) if in_path else value
        label = key or ("" if directory.lower() == "contact" else directory)  # `/contact/1843235` is a page
        words = _WORD_SEPARATOR.sub(" ", _PLUS_AS_SPACE.sub(" ", stem))
        spans = fields.find_numbers(label, words)
        if host is not None:
            page_ids = [span for span in spans if _is_page_id(field, span.shift(start), in_path)]
            spans = [span for span in spans if span not in page_ids or fields.is_labeled(label, words, span)]
        # The last part is an extension in `a@b.org.txt`, and a domain in `a@b.org`.
        spans += [*emails.find_emails(stem, code=False)] or emails.find_emails(value, code=False)
        yield from (span.shift(start) for span in spans)
        key_spans = *emails.find_emails(key, code=False), *fields.find_numbers("", key)
        yield from (span.shift(field.start()) for span in key_spans)
        directory = value if in_path else ""


def _is_page_id(segment: re.Match[str], span: Span, in_path: bool) -> bool:
    """Return whether the number at `span`, in a `segment` of a URL's path or query, more likely identifies a page."""
    number = segment.string[span.start : span.end]
    if span.kind not in (PHONE, CARD, SSN) or _FORMATTED_NUMBER.search(number):
        return False
    if not in_path:
        return number.isdigit() and segment.string.endswith(("-", "_"), 0, span.start)
    directories = segment.string[max(segment.start() - _MAX_DIRECTORY_LENGTH, 0) : segment.start()]
    return number != segment[0] or directories == "/" or bool(_CONTENT_DIRECTORY.search(directories))


def _find_tokens(text: str, kinds: frozenset[str], host: str) -> Iterator[Span]:
    """Yield the access tokens in `text`. A webhook token starts in `host`, which is kept with its slash."""
    for span in SecretFinder(kinds).find_spans(host + text):
        start, end = span.start - len(host), span.end - len(host)
        if end > 1 and not text.startswith("-sk-", start - 1):  # a slug, as in `regina-sk-5fbca7f2...`
            yield Span(start if start >= 0 else 1, end, span.kind)


def _find_secret_parameters(text: str) -> Iterator[Span]:
    """Yield password parameters, and token parameters unless they are short or words, as in `auth=login`."""
    for match in _SECRET_PARAMETER.finditer(text):
        value = match["value"]
        is_secret = match["password"] or (len(value) >= _MIN_TOKEN_LENGTH and not _WORDS.fullmatch(value))
        if is_secret and not PLACEHOLDER.fullmatch(value):
            yield Span(*match.span("value"), TOKEN)


def _decode_escapes(encoded: str) -> tuple[str, list[int]]:
    """Percent-decode `encoded`, and return the text with the original offset of each character and of its end."""
    pieces: list[str] = []
    positions: list[int] = []
    cursor = 0
    for escape in _ESCAPES.finditer(encoded):
        pieces += encoded[cursor : escape.start()], chr(int(escape[1], 16)) if escape[1] else unquote(escape[0])[0]
        positions += range(cursor, escape.start() + 1)
        cursor = escape.end()
    return "".join([*pieces, encoded[cursor:]]), [*positions, *range(cursor, len(encoded) + 1)]
