"""Two small MediaWiki dumps, one English and one Chinese."""

from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from corpus_assets.demo import texts

_HEAD = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="{language}">
  <siteinfo>
    <base>https://{language}.encyclopedia.example/wiki/Main_Page</base>
  </siteinfo>
"""
_PAGE = """  <page>
    <title>{title}</title>
    <ns>{namespace}</ns>
    <id>{number}</id>
    <revision>
      <timestamp>2026-11-01T12:00:00Z</timestamp>
      <text xml:space="preserve">{text}</text>
    </revision>
  </page>
"""


def write_files(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for language, pages in texts.load_texts("sources/wikipedia").items():
        dump = [
            _HEAD.format(language=language),
            *map(_render_page, range(1, len(pages) + 1), pages, strict=False),
            "</mediawiki>\n",
        ]
        (directory / f"{language}wiki.xml").write_bytes("".join(dump).encode())


def _render_page(number: int, page: dict[str, Any]) -> str:
    title, text = escape(page["title"]), escape(page["text"])
    return _PAGE.format(title=title, namespace=page.get("namespace", 0), number=number, text=text)
