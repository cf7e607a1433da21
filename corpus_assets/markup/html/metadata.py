"""A page's metadata, from its title, meta and link elements."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from corpus_assets.markup.html.dates import parse_date

if TYPE_CHECKING:
    from turbohtml import Document

_DATES = ("article:published_time", "datepublished", "og:published_time", "pubdate", "publishdate", "dc.date", "date")
_OPEN_GRAPH = ("og:title", "og:url", "og:type", "og:description")
_META_NAMES = {*_DATES, *_OPEN_GRAPH, "description", "robots", "x-robots-tag", "tdm-reservation"}


@dataclass(slots=True)
class Page:
    text: str | None = None
    reason: str | None = None
    """The drop reason, if there is no text."""
    title: str | None = None
    url: str | None = None
    """The page's canonical URL."""
    date: datetime | None = None
    robots: str | None = None
    """The content of its robots meta tags, joined by commas."""
    tdm_reservation: str | None = None
    description: str = ""
    is_article: bool = False
    confidence: float | None = None


def read_metadata(document: Document, url: str | None) -> Page:
    """Return a `Page` with the metadata of `document` and no text. Selections by tag are indexed and cheap."""
    tags: dict[str, list[str]] = {
        "<title>": [title.text for title in document.select("title") if not title.closest("svg")]
    }
    if not url:
        tags["<link>"] = [link.attr("href") or "" for link in document.select("link[rel~=canonical i]")]
    for meta in document.select("meta[content]"):
        name = meta.attr("name") or meta.attr("property") or meta.attr("itemprop") or meta.attr("http-equiv") or ""
        if (name := name.strip().lower()) in _META_NAMES:
            tags.setdefault(name, []).append(meta.attr("content") or "")

    def get_values(*names: str) -> Iterable[str]:
        return filter(None, (" ".join(value.split()) for name in names if name in tags for value in tags[name]))

    return Page(
        title=next(iter(get_values("<title>", "og:title")), None),
        url=None if url else next(filter(None, map(_resolve_url, get_values("<link>", "og:url"))), None),
        date=next(filter(None, map(parse_date, get_values(*_DATES))), None),
        robots=", ".join(get_values("robots", "x-robots-tag")) or None,
        tdm_reservation=next(iter(get_values("tdm-reservation")), None),
        description=next(iter(get_values("og:description", "description")), ""),
        is_article="article" in get_values("og:type"),
    )


def _resolve_url(link: str) -> str | None:
    try:
        url = urljoin("https:", link)
    except ValueError:
        return None
    return url if url.startswith(("http://", "https://")) and not url.startswith("https:///") else None
