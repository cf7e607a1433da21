"""The bundled perplexity models' training text: `python -m benchmarks.perplexity_data DATA DIRECTORY`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import orjson
import pyarrow as pa

from corpus_assets.stages.language.stage import LanguageSettings, identify_languages
from corpus_assets.stages.training_data import read_examples

REFERENCES = {"ref_en_wiki": "en", "ref_en_wikitext2": "en", "ref_zh_cmrc": "zh", "ref_zh_drcd": "zh"}
SENTENCES = ("ntrex", "tatoeba", "ud_classical_chinese-kyoto")
BOOKS = {"1342-0.txt": "en", "24264-0.txt": "zh", "xiyouji-utf8.txt": "zh"}
BOOK_CHARACTERS = 400_000


def load_rows(file: Path) -> list[dict]:
    return [row for _, row in read_examples([file], ["text"])]


def load_book(file: Path, language: str, encoding: str = "utf-8-sig") -> str:
    """Return the text between Project Gutenberg's notices, with wrapped lines joined."""
    text = re.split(r"\*\*\* ?START.*", re.split(r"\*\*\* ?END", file.read_text(encoding))[0])[-1]
    return "\n".join(part.replace("\n", " " if language == "en" else "") for part in text.split("\n\n"))


def load_training_texts(data_directory: Path) -> Iterator[tuple[str, str]]:
    for name, language in REFERENCES.items():
        yield from (
            (language, row["text"].replace("<unk>", "")) for row in load_rows(data_directory / f"text/{name}.jsonl.gz")
        )
    for row in load_rows(data_directory / "text/language_train.jsonl.xz"):
        if row["lang"] in ("en", "zh") and row["source"] in SENTENCES:
            yield row["lang"], row["text"]
    for name, language in BOOKS.items():
        yield language, load_book(data_directory / "books" / name, language)[:BOOK_CHARACTERS]


def load_typical_texts(data_directory: Path) -> Iterator[tuple[str, str]]:
    texts = [row["text"] for file in sorted(data_directory.glob("web/*/gold.jsonl.gz")) for row in load_rows(file)]
    for label, text in zip(identify_languages(pa.array(texts), LanguageSettings()), texts, strict=True):
        if label.language:
            yield label.language, text


if __name__ == "__main__":
    for name, texts in (("clean", load_training_texts), ("typical", load_typical_texts)):
        lines = (orjson.dumps({"lang": code, "text": text}) + b"\n" for code, text in texts(Path(sys.argv[1])))
        Path(sys.argv[2], f"{name}.jsonl").write_bytes(b"".join(lines))
