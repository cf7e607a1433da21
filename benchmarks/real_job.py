"""Builds one bilingual release from all the real documents. Its data card compares the mixture with its targets.

usage: python -m benchmarks.real_job DATA WORK CODE_ARCHIVE...
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import yaml

from benchmarks.quality import run_corpus
from benchmarks.quality_references import Row

XQUAD_LANGUAGES = ["en", "zh", "de", "es", "ru", "ar", "el", "hi", "th", "tr", "vi", "ro"]
SOURCES = {
    "pages": ("warc", "web", "web/*/*.warc.gz"),
    "crawl": ("warc", "web", "crawl/*"),
    "c4": ("jsonl", "web", "tables/c4_demo.jsonl.gz"),
    "dolma": ("jsonl", "web", "tables/dolma-000.json.gz"),
    "ccnet": ("jsonl", "web", "tables/cc_en_head-0091.jsonl.gz"),
    "table": ("parquet", "web", "tables/*.parquet"),
    "wiki": ("wikipedia", "encyclopedia", "wiki/*.xml.bz2"),
    "wiki_zh": ("jsonl", "encyclopedia", "text/ref_zh_*"),
    "books": ("books", "books", "books/*"),
    "pdf": ("pdf", "academic", "pdf/*.pdf"),
    "latex": ("latex", "academic", "latex/*"),
    "arxiv": ("jsonl", "academic", "tables/redpajama-arxiv.jsonl.gz"),
    "questions": ("stackexchange", "dialogue", "dialogue/*/Posts.xml"),
    "chats": ("dialogue", "dialogue", "dialogue/*.gz"),
    "xquad": ("jsonl", "multilingual", "text/lid_xquad.jsonl.gz"),
}
"""Format, domain and path in the data directory, by name."""
GENERAL = {"web": 42, "code": 15, "books": 15, "encyclopedia": 12, "academic": 2, "dialogue": 9, "multilingual": 5}
ANNEAL = {"web": 20, "code": 20, "books": 15, "encyclopedia": 25, "academic": 5, "dialogue": 10, "multilingual": 5}
RELEASE = {
    "tokens": "4M",
    "languages": {"en": 0.7, "zh": 0.3},
    "curriculum": {
        "phases": [
            {"name": "general", "share": 0.8, "weights": GENERAL},
            {"name": "anneal", "share": 0.2, "weights": ANNEAL},
        ],
        "order": "easy_to_hard",
    },
}


def write_config(data_directory: Path, work: Path, archives: Iterable[Path]) -> None:
    """Write `corpus.yaml` in `work`, with default stage settings."""
    sources: dict[str, Row] = {
        name: {"format": kind, "domain": domain, "path": str(data_directory / path)}
        for name, (kind, domain, path) in SOURCES.items()
    }
    sources["xquad"]["languages"] = XQUAD_LANGUAGES
    sources["code"] = {"format": "code", "path": "code/*"}
    (work / "code").mkdir(parents=True, exist_ok=True)
    for archive in archives:
        (work / "code" / archive.name).write_bytes(archive.read_bytes())
    release = RELEASE | {"decontaminate": [str(data_directory / "text/bench_gsm8k.jsonl.gz")]}
    (work / "corpus.yaml").write_text(yaml.safe_dump({"sources": sources, "releases": {"v1": release}}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("archives", type=Path, nargs="+", help="source archives, for the code domain")
    options = parser.parse_args()
    write_config(options.data.resolve(), options.work, options.archives)
    run_corpus(options.work, "release", "v1", "--rebuild", "--workers", "1")


if __name__ == "__main__":
    main()
