"""Generation of the demo's inputs: two snapshots of a small crawl, and a source for each other domain."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import orjson

from corpus_assets.demo import texts
from corpus_assets.demo.sources import books, code, dialogue, latex, wikipedia
from corpus_assets.demo.warc import build_record, build_response, write_warc

_DATES = {"2026-46": "2026-11-10T08:00:00Z", "2026-50": "2026-12-08T08:00:00Z"}
_FILES_PER_SNAPSHOT = 2
_SOURCES = {"encyclopedia": wikipedia, "books": books, "papers": latex, "repos": code, "chats": dialogue}
_ONE_PIXEL_GIF = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")


@dataclass(frozen=True)
class Article:
    url: str
    title: str
    text: str
    """A paragraph on each line."""
    lang: str = "en"
    snapshot: str | None = None


def generate_inputs() -> dict[Path, bytes]:
    """Return the content of each input file, by its path relative to the demo's directory."""
    with TemporaryDirectory(prefix="corpus-") as directory:
        write_inputs(Path(directory))
        files = (file for file in sorted(Path(directory).rglob("*")) if file.is_file())
        return {file.relative_to(directory): file.read_bytes() for file in files}


def write_inputs(directory: Path) -> None:
    """Write deterministic input files for each demo source under `directory`/in."""
    pages = [*_load_articles("english"), *_load_articles("chinese"), *_load_articles("junk")]
    pages += _build_duplicates([*pages, *_load_articles("encyclopedia")])
    for snapshot, date in _DATES.items():
        records = [
            build_response(page.url, _render_html(page), date=date) for page in pages if page.snapshot == snapshot
        ] + list(_build_non_page_records(date))
        info = build_record("warcinfo", f"isPartOf: {snapshot}\r\n".encode(), "application/warc-fields", date=date)
        for index in range(_FILES_PER_SNAPSHOT):
            file = directory / "in/crawl" / snapshot / f"{index:05}.warc.gz"
            write_warc(file, [info, *records[index::_FILES_PER_SNAPSHOT]])
    for name, module in _SOURCES.items():
        (directory / "in" / name).mkdir(parents=True, exist_ok=True)
        module.write_files(directory / "in" / name)
    file = directory / "in/abroad/articles.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = ({"url": entry.url, "title": entry.title, "text": entry.text} for entry in _load_articles("multilingual"))
    file.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))


def _load_articles(name: str) -> list[Article]:
    return [Article(**fields) for fields in texts.load_texts(f"prose/{name}")["article"]]


def _build_duplicates(originals: list[Article]) -> list[Article]:
    by_url = {article.url: article for article in originals}
    return [
        replace(original, url=copy["url"], snapshot=copy["snapshot"], text=original.text + copy.get("adds", ""))
        for copy in texts.load_texts("prose/copies")["copy"]
        for original in [by_url[copy["of"]]]
    ]


def _build_non_page_records(date: str) -> Iterator[bytes]:
    site = "https://harbour-post.example"
    yield build_response(f"{site}/latest", "", status=301, headers={"Location": f"{site}/"}, date=date)
    yield build_response(f"{site}/archive/1998", "<html><body><h1>Not found</h1></body></html>", status=404, date=date)
    yield build_response(f"{site}/logo.gif", _ONE_PIXEL_GIF, content_type="image/gif", date=date)


def _render_html(page: Article) -> str:
    layouts = texts.load_texts("prose/frames")
    layout, host = layouts.get(page.lang, layouts["en"]), urlsplit(page.url).hostname
    menu = "".join(f'<li><a href="/section/{index}">{name}</a></li>' for index, name in enumerate(layout["menu"]))
    paragraphs = "\n".join(f"<p>{escape(line)}</p>" for line in page.text.splitlines() if line)
    return f"""<!DOCTYPE html>
<html lang="{page.lang}">
<head><meta charset="utf-8"><title>{escape(page.title)}</title><script>window.visits = 1;</script></head>
<body>
<header><a class="logo" href="/">{host}</a><nav><ul>{menu}</ul></nav></header>
<main><article>
<h1>{escape(page.title)}</h1>
{paragraphs}
</article></main>
<footer><p>© 2026 {host}. {layout["footer"]}</p><a href="/privacy">{layout["privacy"]}</a></footer>
</body>
</html>
"""
