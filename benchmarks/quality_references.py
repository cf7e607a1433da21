"""Clean reference text by genre, for training the quality model and for measuring its false positives.

usage: python -m benchmarks.quality_references DATA > references.jsonl

`grade` is assigned per source, except for the pages in `quality_pages.tsv`, which are model-labelled individually.
"""

import ast
import csv
import gzip
import hashlib
import re
import sys
import sysconfig
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson

from benchmarks.perplexity_data import load_rows
from corpus_assets.markup.html.page import PageSettings, read_page
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile
from corpus_assets.sources.extract_settings import ExtractSettings
from corpus_assets.sources.registry import FORMATS
from corpus_assets.stages.extract.training.pages import read_responses

type Row = dict[str, Any]

HELD_OUT_PERCENT = 30
HELD_OUT_SOURCES = {"xquad", "ntrex", "unlabelled_zh_tw", "pg11.epub", "25328-0.txt", "epub_purvis_poetry.epub"}
"""Sources that are held out entirely, so that each genre's test includes a style that training lacks."""
MAX_SOURCE_ROWS = 600
"""The limit for each source, genre and language."""
MIN_LENGTHS = {"en": 300, "zh": 150}
MIN_VERSE_LENGTHS = {"en": 200, "zh": 60}
PASSAGE_LENGTHS = (300, 600, 1200, 2400, 5000)
BOOK_LANGUAGES = {
    "1342-0.txt": "en",
    "pg11.epub": "en",
    "24264-0.txt": "zh",
    "25328-0.txt": "zh",
    "sanguo-gbk.txt": "zh",
}
"""`xiyouji-utf8.txt` is omitted because it has lost its commas."""
PAGE_LABELS = Path(__file__).with_name("quality_pages.tsv")
_SENTENCE_END = re.compile(r"""[.!?。！？…]["'”’」』)）]*$""")
_EXTRACTION_DEFECT = re.compile(r"formula_\d|-\{|\}-|\{\{|\[\[|<[a-z/]|（[，；、 ]*）|\(\)|「」|《》")


def compute_hash(value: str) -> int:
    return zlib.crc32(value.encode())


def get_host(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("www.")


def get_page_key(url: str) -> str:
    """Return the key of `url` in `PAGE_LABELS`."""
    return hashlib.sha256(url.encode()).hexdigest()[:16]


def build_row(source: str, lang: str, genre: str, grade: int, group: str, text: str, topic: str | None = None) -> Row:
    return {
        "text": text.strip(),
        "lang": lang,
        "genre": genre,
        "grade": grade,
        "kind": "-",
        "topic": topic,
        "source": source,
        "group": group,
        "is_held_out": source in HELD_OUT_SOURCES or compute_hash(group) % 100 < HELD_OUT_PERCENT,
    }


def read_documents(format_name: str, path: Path) -> Iterator[Any]:
    """Yield the records of `path` that have text, as the reader of `format_name` converts them."""
    reader, settings = FORMATS[format_name], ExtractSettings()
    for record in reader.read(InputFile(StoragePath.from_local(path), path.name, settings.max_bytes), reader.options()):
        if record.convert and not record.reason:
            record.convert(record, settings)
        if record.text and not record.reason:
            yield record


def split_passages(text: str) -> Iterator[str]:
    """Split `text` at line breaks into passages whose minimum lengths cycle through `PASSAGE_LENGTHS`."""
    passage, passage_count = "", 0
    for line in text.splitlines(keepends=True):
        passage += line
        if len(passage) >= PASSAGE_LENGTHS[passage_count % len(PASSAGE_LENGTHS)] and _SENTENCE_END.search(line.strip()):
            yield passage
            passage, passage_count = "", passage_count + 1


def is_prose(text: str) -> bool:
    """Return whether 80% of the characters of `text` are in lines that end a sentence."""
    return sum(len(line) + 1 for line in text.splitlines() if _SENTENCE_END.search(line.strip())) >= 0.8 * len(text)


def load_encyclopedia(data_directory: Path) -> Iterator[Row]:
    def load_articles() -> Iterator[tuple[str, str, str, str]]:
        for name in ("en_wiki", "zh_cmrc", "zh_drcd", "zh_wiki"):
            for row in load_rows(next(data_directory.glob(f"text/ref_{name}.jsonl.*"))):
                yield name, name[:2], row["title"], row["text"]
        for record in read_documents("wikipedia", data_directory / "wiki/enwiki-shortened.xml.bz2"):
            yield "enwiki", "en", record.title, record.text
            for passage in split_passages(record.text):
                yield "enwiki_passages", "en", record.title, passage
        for row in load_rows(data_directory / "text/lid_xquad.jsonl.gz"):
            if row["lang"] in MIN_LENGTHS:
                yield "xquad", row["lang"], "xquad", row["text"]

    for source, lang, title, text in load_articles():
        if (source == "enwiki" or is_prose(text)) and len(_EXTRACTION_DEFECT.findall(text)) <= len(text) // 1000:
            yield build_row(source, lang, "encyclopedia", 4, title, text)


def join_ntrex_articles(sentences: Iterable[str]) -> Iterator[str]:
    """Group `sentences` into articles. NTREX has no boundaries here, so a line without a full stop starts one."""
    lines: list[str] = []
    for sentence in sentences:
        if len(lines) >= 5 and not _SENTENCE_END.search(sentence):
            yield "\n".join(lines)
            lines = []
        lines.append(sentence)


def load_news(data_directory: Path) -> Iterator[Row]:
    for row in load_rows(data_directory / "text/rewrites_en_onestop.jsonl.gz"):
        yield build_row("onestop", "en", "news", 3, f"onestop {row['cluster']}", row["text"])
    for row in load_rows(data_directory / "web/aeb/gold.jsonl.gz"):
        if row.get("lang") == "en" and is_prose(row["text"]):
            yield build_row("aeb", "en", "news", 3, get_host(row["url"]), row["text"])
    sentences = [row for row in load_rows(data_directory / "text/language_train.jsonl.xz") if row["source"] == "ntrex"]
    for lang in MIN_LENGTHS:
        for text in join_ntrex_articles(row["text"] for row in sentences if row["lang"] == lang):
            yield build_row("ntrex", lang, "news", 3, "ntrex", text)
    for index, row in enumerate(load_rows(data_directory / "text/ref_zh_news.jsonl.xz")):
        group = f"cctv {index // 20}"  # Consecutive reports often cover the same event.
        if is_prose(row["text"]):
            yield build_row("cctv", "zh", "news", 3 if len(row["text"]) >= 400 else 2, group, row["text"])
        if len(paragraphs := row["text"].splitlines()) > 3 and is_prose(paragraph := max(paragraphs, key=len)):
            yield build_row("cctv_paragraphs", "zh", "news", 2, group, paragraph)


def load_educational(data_directory: Path) -> Iterator[Row]:
    for row in load_rows(data_directory / "quality/pool_fineweb_edu.jsonl.xz"):
        if is_prose(row["text"]) and len(row["text"]) >= 1000:
            yield build_row("fineweb_edu", "en", "educational", 3, get_host(row["url"]), row["text"])
    for index, questions in enumerate(batched(load_rows(data_directory / "text/bench_arc.jsonl.xz"), 10, strict=False)):
        text = "\n\n".join(f"{row['text']}\nAnswer: {row['choices'][row['answer']]}" for row in questions)
        yield build_row("arc", "en", "educational", 3, f"arc {index}", text, "science")


def load_documentation(data_directory: Path) -> Iterator[Row]:
    for row in load_rows(data_directory / "web/wcxb/gold.jsonl.gz"):
        if row.get("lang") == "en" and row["type"] == "documentation":
            yield build_row("wcxb", "en", "documentation", 4, get_host(row["url"]), row["text"], "software")
    for file in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py")):
        for node in (module := ast.parse(file.read_bytes()), *module.body):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and (text := ast.get_docstring(node)):
                yield build_row("docstrings", "en", "documentation", 3, file.name, text, "software")


def load_questions(data_directory: Path) -> Iterator[Row]:
    for record in read_documents("stackexchange", data_directory / "dialogue/beer.stackexchange/Posts.xml"):
        yield build_row("stackexchange", "en", "qa", 3, record.text[:100], record.text)
    for name in ("wcxb", "magic_forum"):
        for row in load_rows(data_directory / f"web/{name}/gold.jsonl.gz"):
            if row.get("lang") == "en" and row["type"] == "forum" and len(row["text"]) >= 1000:
                yield build_row(name, "en", "qa", 2, get_host(row["url"]), row["text"])
    with gzip.open(data_directory / "dialogue/glaive_toolcall_zh_demo.json.gz") as file:
        for row in orjson.loads(file.read()):
            if row["tools"] == "[]":
                text = "\n\n".join(turn["value"] for turn in row["conversations"])
                yield build_row("glaive", "zh", "qa", 3, text[:20], text)
    for record in read_documents("dialogue", data_directory / "dialogue/oasst_tree.jsonl.gz"):
        if record.text.isascii():
            yield build_row("oasst", "en", "qa", 3, record.text[:40], record.text)


def load_mathematics(data_directory: Path) -> Iterator[Row]:
    for row in load_rows(data_directory / "text/bench_gsm8k.jsonl.gz"):
        solution = re.sub(r"<<.*?>>", "", row["answer"]).replace("####", "Answer:")
        yield build_row("gsm8k", "en", "mathematics", 4, row["text"][:40], f"{row['text']}\n{solution}", "science")
    for file in sorted(data_directory.glob("latex/*.tar.gz")):
        for record in read_documents("latex", file):
            for passage in split_passages(record.text):
                yield build_row("latex", "en", "mathematics", 4, passage[:40], passage, "science")


def load_literature(data_directory: Path) -> Iterator[Row]:
    for name, lang in BOOK_LANGUAGES.items():
        [book] = read_documents("books", data_directory / "books" / name)
        for index, passage in enumerate(list(split_passages(book.text))[2:-1]):
            if len(passage) <= 6000:
                yield build_row(name, lang, "fiction", 3, f"{name} {index // 10}", passage, "fiction")
    [book] = read_documents("books", data_directory / "books/epub_purvis_poetry.epub")
    for poem in re.split(r"(?m)^#+ ", book.text)[1:]:
        yield build_row("epub_purvis_poetry.epub", "en", "poetry", 3, "purvis", poem)
    # The verse of these books is identified by its indentation.
    for name, lang, pattern in (
        ("972.txt", "en", r"(?m)(?:^  [A-Z\"' ].{15,56}\n){6,}"),
        ("24264-0.txt", "zh", r"(?m)(?:^　+\w{4,7}[，,？．]\w{4,7}[．。！？，]\n){4,}"),
    ):
        for poem in re.findall(pattern, (data_directory / "books" / name).read_text("utf-8")):
            yield build_row(name, lang, "poetry", 3, poem[:20], "\n".join(map(str.strip, poem.splitlines())))


def load_pages(data_directory: Path) -> Iterator[tuple[str, str, str]]:
    """Yield the source, URL and text of the web pages that `PAGE_LABELS` may cover."""
    for file in (*data_directory.glob("pages/*.jsonl.xz"), *sorted(data_directory.glob("web/magic_*/gold.jsonl.gz"))):
        for row in load_rows(file):
            yield file.parent.name, row["url"], row["text"]
    for directory in sorted(data_directory.glob("web/unlabelled_zh_*")):
        for url, html in read_responses(directory):
            yield (
                directory.name,
                url,
                read_page(html.encode(), "text/html; charset=utf-8", url, PageSettings()).text or "",
            )


def load_labeled_pages(data_directory: Path) -> Iterator[Row]:
    """Yield the pages in `PAGE_LABELS`. Those of no reference genre, including all junk, have the genre `web`."""
    with PAGE_LABELS.open(encoding="utf-8") as file:
        labels = {label["key"]: label for label in csv.DictReader(file, delimiter="\t")}
    for source, url, text in load_pages(data_directory):
        if label := labels.pop(get_page_key(url), None):
            group = url if source == "unlabelled_zh_163" else get_host(url)  # That source is a single site.
            row = build_row(source, label["lang"], label["genre"], int(label["grade"]), group, text, label["topic"])
            yield row | {"kind": label["kind"]}


def load_references(data_directory: Path) -> list[Row]:
    """Return the reference rows of all genres, without duplicates."""
    loaders = (
        *(load_encyclopedia, load_news, load_educational, load_documentation),
        *(load_questions, load_mathematics, load_literature, load_labeled_pages),
    )
    rows_by_source: dict[tuple[str, str, str], dict[str, Row]] = defaultdict(dict)
    for row in chain.from_iterable(load(data_directory) for load in loaders):
        min_length = (MIN_VERSE_LENGTHS if row["genre"] == "poetry" else MIN_LENGTHS)[row["lang"]]
        if len(row["text"]) >= min_length or row["genre"] == "web":
            rows_by_source[row["genre"], row["lang"], row["source"]][row["text"]] = row
    return [rows[text] for rows in rows_by_source.values() for text in sorted(rows, key=compute_hash)[:MAX_SOURCE_ROWS]]


if __name__ == "__main__":
    sys.stdout.buffer.writelines(orjson.dumps(row) + b"\n" for row in load_references(Path(sys.argv[1])))
