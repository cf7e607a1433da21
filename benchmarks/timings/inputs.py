"""The inputs that are timed. Each writer fills a directory with about so many bytes, before compression."""

import csv
import gzip
import random
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import batched, count, cycle
from pathlib import Path
from typing import NamedTuple

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.race import read_responses
from benchmarks.scale import load_sentences

TINY = 20_000
SHORT, USUAL, LONG = 1, 32, 20_000
"""Sentences in a document: about 120 bytes, 4 kB and 2.5 MB."""
_PARAGRAPH = 4

Writer = Callable[[Path, Path, int], None]
"""Takes the data directory, the directory to fill, and the bytes."""


class Case(NamedTuple):
    format: str
    write: Writer
    megabytes: float
    """The large input at a scale of 1."""
    path: str = "*"


def take_up_to[T](size: int, items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[T]:
    for item in items:
        yield item
        if (size := size - size_of(item)) <= 0:
            return


@cache
def _load_sentences(data_directory: Path) -> list[list[str]]:
    english = load_sentences(data_directory, "rewrites_en_onestop")
    return [english, english, load_sentences(data_directory, "ref_zh_drcd")]


def generate_rows(data_directory: Path, size: int, length: int = USUAL, seed: int = 0) -> Iterator[dict[str, str]]:
    """Generate documents of `length` random real sentences, a third of them Chinese."""
    rng = random.Random(seed)

    def row(number: int, stock: list[str]) -> dict[str, str]:
        lines = ("".join(rng.sample(stock, min(length, _PARAGRAPH))) for _ in range(0, length, _PARAGRAPH))
        return {"id": f"row-{number}", "url": f"https://site{number % 997}.example/{number}", "text": "\n".join(lines)}

    return take_up_to(
        size, map(row, count(), cycle(_load_sentences(data_directory))), lambda row: len(row["text"].encode())
    )


def write_lines(file: Path, results: Iterable[object]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(file, "wb", compresslevel=1) if file.suffix == ".gz" else file.open("wb") as lines:
        lines.writelines(orjson.dumps(row) + b"\n" for row in results)


def _write_jsonl(
    data_directory: Path, directory: Path, size: int, length: int = USUAL, name: str = "all.jsonl"
) -> None:
    write_lines(directory / name, generate_rows(data_directory, size, length))


def _write_parquet(data_directory: Path, directory: Path, size: int) -> None:
    pq.write_table(
        pa.Table.from_pylist(list(generate_rows(data_directory, size))), directory / "all.parquet", row_group_size=1000
    )


def _write_csv(data_directory: Path, directory: Path, size: int) -> None:
    with (directory / "all.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "url", "text"])
        writer.writeheader()
        writer.writerows(generate_rows(data_directory, size))


def _write_text(data_directory: Path, directory: Path, size: int, length: int = USUAL) -> None:
    for row in generate_rows(data_directory, size, length):
        (directory / f"{row['id']}.txt").write_text(row["text"], encoding="utf-8")


def _write_dialogue(data_directory: Path, directory: Path, size: int) -> None:
    turns = (zip(cycle(("user", "assistant")), row["text"].split("\n")) for row in generate_rows(data_directory, size))
    chats = ({"messages": [{"role": role, "content": text} for role, text in chat]} for chat in turns)
    write_lines(directory / "all.jsonl", chats)


def _write_snapshots(data_directory: Path, directory: Path, size: int) -> None:
    for number in range(max(size // TINY, 1)):
        write_lines(directory / f"{number}/all.jsonl", generate_rows(data_directory, TINY, _PARAGRAPH, seed=number))


def write_empty_files(_: Path, directory: Path, files: int) -> None:
    """Here the size counts files, a thousand in each directory."""
    for batch in batched(range(files), 1000, strict=False):
        (directory / str(batch[0])).mkdir()
        for number in batch:
            (directory / f"{batch[0]}/{number}.txt").touch()


def _load_pages(data_directory: Path, size: int) -> Iterator[bytes]:
    members = (
        page for warc in cycle(sorted(data_directory.glob("web/wcxb/*.warc.gz"))) for _, page in read_responses(warc)
    )
    return take_up_to(size, members, lambda member: int.from_bytes(member[-4:], "little"))


def _write_warc(data_directory: Path, directory: Path, size: int) -> None:
    with (directory / "all.warc.gz").open("wb") as file:
        file.writelines(_load_pages(data_directory, size))


def _write_html(data_directory: Path, directory: Path, size: int) -> None:
    for number, member in enumerate(_load_pages(data_directory, size)):
        (directory / f"{number}.html").write_bytes(gzip.decompress(member).split(b"\r\n\r\n", 2)[2])


def _copy_files(patterns: list[str], data_directory: Path, directory: Path, size: int) -> None:
    """Copy real files, smallest first and repeatedly, until they total `size` bytes on disk."""
    files = sorted(
        (file for item in patterns for file in data_directory.glob(item)), key=lambda file: file.stat().st_size
    )
    for number, file in enumerate(take_up_to(size, cycle(files), lambda file: file.stat().st_size)):
        file.copy(directory / f"{number}-{file.name}")


def _write_code(_: Path, directory: Path, size: int) -> None:
    _copy_files(["*.py", "[a-e]*/*.py"], Path(sysconfig.get_path("stdlib")), directory, size)
    (directory / "LICENSE").write_text("SPDX-License-Identifier: Python-2.0\n")


def _write_stackexchange(data_directory: Path, directory: Path, size: int) -> None:
    lines = (data_directory / "dialogue/beer.stackexchange/Posts.xml").read_bytes().splitlines(keepends=True)[:-1]
    whole = sum(map(len, lines))
    for number, start in enumerate(range(0, size, whole)):
        (directory / f"{number}-Posts.xml").write_bytes(b"".join([*take_up_to(size - start, lines, len), b"</posts>"]))


FORMATS = {
    "warc": Case("warc", _write_warc, 200),
    "html": Case("html", _write_html, 200),
    "jsonl": Case("jsonl", _write_jsonl, 20),
    "parquet": Case("parquet", _write_parquet, 20),
    "csv": Case("csv", _write_csv, 20),
    "text": Case("text", _write_text, 20),
    "dialogue": Case("dialogue", _write_dialogue, 20),
    "wikipedia": Case("wikipedia", partial(_copy_files, ["wiki/*.bz2"]), 4),
    "books": Case("books", partial(_copy_files, ["books/*"]), 20),
    "pdf": Case("pdf", partial(_copy_files, ["pdf/[1GNmz]*.pdf"]), 6),
    "latex": Case("latex", partial(_copy_files, ["latex/*"]), 1.5),
    "code": Case("code", _write_code, 15),
    "stackexchange": Case("stackexchange", _write_stackexchange, 10),
}
SHAPES = {
    "one gzip file": Case("jsonl", partial(_write_jsonl, name="all.jsonl.gz"), 20),
    "short documents": Case("jsonl", partial(_write_jsonl, length=SHORT), 10),
    "long documents": Case("jsonl", partial(_write_jsonl, length=LONG), 20),
    "small files": Case("text", partial(_write_text, length=_PARAGRAPH), 10),
    "small snapshots": Case("jsonl", _write_snapshots, 0.4, "{snapshot}/*"),
}
