"""Readers for the user's labeled pages."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import turbohtml

from corpus_assets.markup.html.page import decode_html
from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile, UnreadableFileError
from corpus_assets.sources.readers.warc import WARC, WarcOptions
from corpus_assets.stages.training_data import read_examples

SELECTORS = Path(__file__).with_name("page_selectors.toml")
_MAX_BYTES = 64 << 20


class LabeledPage(NamedTuple):
    url: str
    html: str
    text: str
    """The page's main text."""
    by_selector: bool = False

    @property
    def site(self) -> str:
        """The registrable domain. Pages of one site share a template, so they must be in the same split."""
        labels = (urlsplit(self.url).hostname or self.url).split(".")
        under_country = (
            len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in ("ac", "co", "com", "edu", "gov", "net", "org")
        )
        return ".".join(labels[-3 if under_country else -2 :])


def read_pages(path: Path) -> Iterator[LabeledPage]:
    """Read JSON Lines with `html` and `text`, or a directory of WARC files with a `gold.jsonl` of `url` and `text`."""
    if not path.is_dir():
        for location, row in read_examples([path], ["html", "text"]):
            yield LabeledPage(str(row.get("url") or location), row["html"], row["text"])
        return
    gold = {row["url"]: row["text"] for _, row in read_examples(sorted(path.glob("gold.jsonl*")), ["url", "text"])}
    selectors = tomllib.loads(SELECTORS.read_text(encoding="utf-8"))
    count = 0
    for url, html in read_responses(path):
        text = gold.get(url) if gold else _select_text(html, selectors.get(urlsplit(url).hostname or ""))
        if text is not None:
            count += 1
            yield LabeledPage(url, html, text, not gold)
    if not count:
        raise UsageError(
            f"{path} has no labeled page: it needs WARC files, and a gold.jsonl with their `url` and `text`."
        )


def read_responses(directory: Path) -> Iterator[tuple[str, str]]:
    for file in sorted(directory.glob("*.warc*")):
        try:
            for record in WARC.read(
                InputFile(StoragePath.from_local(file), file.name, _MAX_BYTES), WarcOptions(skip_other_languages=False)
            ):
                if record.html and record.url:
                    yield record.url, decode_html(record.html, record.content_type, record.url)
        except UnreadableFileError as error:
            raise CorpusError(f"{file}: {error}") from error


def _select_text(html: str, selectors: Mapping[str, str] | None) -> str | None:
    if not selectors:
        return None
    document = turbohtml.parse(html).remove(", ".join(filter(None, ("script, style", selectors.get("drop")))))
    return "\n".join(" ".join(element.strings) for element in document.select(selectors["keep"])) or None
