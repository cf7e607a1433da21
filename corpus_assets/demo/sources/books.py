"""Three short books: a wrapped text with a Gutenberg frame, a wrapped Chinese text in GB18030, and an EPUB."""

import textwrap
import zipfile
from pathlib import Path
from typing import Any

from corpus_assets.demo import texts

_CONTAINER = """<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
<rootfile full-path="book.opf" media-type="application/oebps-package+xml"/></rootfiles></container>"""
_PACKAGE = """<package version="2.0" xmlns="http://www.idpf.org/2007/opf">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{title}</dc:title></metadata>
<manifest><item id="text" href="text.xhtml" media-type="application/xhtml+xml"/></manifest>
<spine><itemref idref="text"/></spine></package>"""


def load_books() -> dict[str, Any]:
    return texts.load_texts("sources/books")


def write_files(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    books = load_books()
    (directory / "ferry.txt").write_bytes(_format_gutenberg_book(**books["ferry"]).replace("\n", "\r\n").encode())
    (directory / "dukou.txt").write_bytes(_format_chinese_book(**books["dukou"]).encode("gb18030"))
    _write_epub(directory / "orchard.epub", **books["orchard"])


def _format_gutenberg_book(title: str, paragraphs: list[str]) -> str:
    header = [f"The Project Gutenberg eBook of {title} (an imitation, for this demo)", f"Title: {title}"]
    start, end = (f"*** {side} OF THE PROJECT GUTENBERG EBOOK {title.upper()} ***" for side in ("START", "END"))
    wrapped = [textwrap.fill(paragraph, 70) for paragraph in paragraphs]
    return "\n\n".join([*header, start, title.upper(), *wrapped, end, "The licence would stand here.\n"])


def _format_chinese_book(title: str, paragraphs: list[str]) -> str:
    indented = ["　　" + paragraph for paragraph in paragraphs]
    return "\n".join(
        [title, "", *(text[offset : offset + 34] for text in indented for offset in range(0, len(text), 34)), ""]
    )


def _write_epub(file: Path, title: str, paragraphs: list[str]) -> None:
    body = f"<h1>{title}</h1>" + "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    members = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": _CONTAINER,
        "book.opf": _PACKAGE.format(title=title),
        "text.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body>{body}</body></html>',
    }
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # a bare ZipInfo has a fixed date
