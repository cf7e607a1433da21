"""The PDF reader beside PyMuPDF's plain `get_text`: cost, and the sentences of a two-column paper that stay whole.

    python -m benchmarks.pdf DATA [--layout]

DATA/pdf holds the PDFs, and truth/NAME.tei.xml GROBID's text of some of them.
"""

import argparse
import html
import io
import re
import time
import unicodedata
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pymupdf

from corpus_assets.markup.pdf.document import read_pdf
from corpus_assets.markup.pdf.lines import NoTextError
from corpus_assets.markup.pdf.settings import PdfSettings

Reader = Callable[[bytes], str]


def extract_with_pymupdf(content: bytes) -> str:
    return "".join(page.get_text() for page in pymupdf.open(stream=content).pages())


def extract_with_pipeline(content: bytes, engine: str = "text") -> str:
    return read_pdf(content, PdfSettings.model_validate({"engine": engine, "ocr": False}), 60, 1 << 30).text


def measure_seconds(reader: Reader, content: bytes) -> float:
    start = time.process_time()
    reader(content)
    return time.process_time() - start


def keep_alphanumeric(text: str) -> str:
    """Keep letters, digits and line breaks, since GROBID changes spaces and hyphens."""
    return re.sub(r"[^a-z0-9\n]", "", unicodedata.normalize("NFKC", text).lower())


def build_two_column_pdf(paragraphs: list[str]) -> bytes:
    """Build a PDF of `paragraphs`, with a running header and page numbers."""
    story = pymupdf.Story(
        "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs),
        user_css="p {font-size: 10px; margin: 0; text-indent: 1em; text-align: justify}",
    )
    writer, more = pymupdf.DocumentWriter(buffer := io.BytesIO()), True
    while more:
        device = writer.begin_page(pymupdf.paper_rect("a4"))
        for left in (60, 310):
            if more:
                more, _ = story.place((left, 70, left + 230, 770))
                story.draw(device)
        writer.end_page()
    writer.close()
    document = pymupdf.open(stream=buffer.getvalue())
    for number, page in enumerate(document.pages(), 1):
        page.insert_text((60, 50), "Transactions on Typesetting")
        page.insert_text((295, 800), str(number))
    return document.tobytes()


def report_sentences(label: str, content: bytes, paragraphs: list[str], readers: dict[str, Reader]) -> None:
    sentences = [keep_alphanumeric(part) for text in paragraphs for part in re.split(r"(?<=[.?!])\s+(?=[A-Z])", text)]
    sentences = [sentence for sentence in sentences if len(sentence) >= 30]
    print(f"  {len(sentences)} sentences, {label}")
    for name, reader in readers.items():
        text = keep_alphanumeric(reader(content))
        whole, in_order = (
            sum(s in form for s in sentences) / len(sentences) for form in (text, text.replace("\n", ""))
        )
        cost = measure_seconds(reader, content) / len(pymupdf.open(stream=content)) * 1000
        print(f"    {name}: {in_order:.1%} uninterrupted, {whole:.1%} also on one line; {cost:.0f} ms a page")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--layout", action="store_true", help="also run the slow layout engine")
    arguments = parser.parse_args()
    readers: dict[str, Reader] = {"get_text": extract_with_pymupdf, "text": extract_with_pipeline}
    if arguments.layout:
        readers["layout"] = partial(extract_with_pipeline, engine="layout")
    for file in sorted((arguments.data / "pdf").glob("*.pdf")):
        content = file.read_bytes()
        try:
            rounds = [
                (measure_seconds(extract_with_pipeline, content), measure_seconds(extract_with_pymupdf, content))
                for _ in range(7)
            ]
        except NoTextError as fault:
            print(f"{file.name}: {fault.args[0]}")
            continue
        cost, base = map(min, zip(*rounds, strict=True))
        pages = len(pymupdf.open(stream=content))
        print(f"{file.name}: {pages} pages, {cost / pages * 1000:.1f} ms a page, {cost / base:.2f} times get_text")
        if (truth := file.parent / "truth" / f"{file.stem}.tei.xml").exists():
            paragraphs = ["".join(p.itertext()) for p in ElementTree.parse(truth).iterfind(".//{*}body/{*}div/{*}p")]
            report_sentences("as published", content, paragraphs, readers)
            report_sentences("typeset anew", build_two_column_pdf(paragraphs), paragraphs, readers)


if __name__ == "__main__":
    main()
