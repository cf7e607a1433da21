"""The bundled quality model's training rows.

usage: python -m benchmarks.quality_data DATA rows.jsonl

They are the graded documents outside the held-out sites, clean reference text, model-written examples, synthetic spam
made from those, and ungraded text for the n-gram frequencies.
"""

import csv
import lzma
import random
import re
import string
import sys
import tomllib
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import opencc
import orjson
import xxhash

from benchmarks.perplexity_data import load_rows
from benchmarks.quality_references import get_host, load_references
from corpus_assets.stages.quality.training.classifier import FOLD_COUNT, get_fold

type Row = dict[str, Any]

EXAMPLES = Path(__file__).with_name("quality_examples")
WRITTEN_FILES = {"en": "english.toml", "zh": "chinese.toml"}
POOLS = ("pool_c4", "pool_dclm_baseline", "pool_fineweb_lines")
REFERENCE_WEIGHT, WRITTEN_WEIGHT, SYNTHETIC_WEIGHT, TEACHER_WEIGHT = 0.2, 0.4, 0.3, 0.4
CRAWL_WEIGHT = 1.4
"""Of the graded rows that are whole, unfiltered documents."""
INJECTION_COUNTS, KEYWORD_PAGE_COUNT, SPUN_COUNT = {"en": 200, "zh": 1500}, 300, 900
MAX_WIKI_ARTICLES, CROP_COUNT, TOPIC_TEXT_LENGTH = 4000, 600, 1600
_CLAUSE = re.compile(r".+?(?:[。！？!?，,；;]|\.(?!\d)|\n|$)\s*")
_PREFIX_LENGTH = 30


def is_held_out(row: Row) -> bool:
    """Return whether the graded `row` is from one of the sites that no model is trained or tuned on."""
    return row["source"] == "hplt3" and zlib.crc32(get_host(row["url"]).encode()) % 4 == 0


def hash_text(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


def load_graded(data_directory: Path) -> list[Row]:
    rows = load_rows(data_directory / "quality/graded.jsonl.gz")
    return [row | {"lang": row["lang"][:2], "group": get_host(row["url"]) or row["text"]} for row in rows]


def load_pool_rows(data_directory: Path) -> Iterator[Row]:
    for name in POOLS:
        with lzma.open(data_directory / f"quality/{name}.jsonl.xz") as lines:
            for row in map(orjson.loads, lines):
                text = row.get("text") or "\n".join(line for line, _ in row["lines"])
                yield {"text": text, "lang": "en", "group": get_host(row["url"]), "source": name}


def load_labels(name: str) -> dict[str, Row]:
    with (EXAMPLES / name).open(encoding="utf-8") as lines:
        return {row.pop("text_hash"): row for row in csv.DictReader(lines, delimiter="\t")}


def label_pool_rows(data_directory: Path, graded: list[Row]) -> Iterator[Row]:
    """Yield the pools' other documents, with their grades or with a topic alone."""
    excluded_texts = {row["text"] for row in graded}
    excluded_hosts = {row["group"] for row in graded if is_held_out(row)}
    labels = load_labels("pool_labels.tsv")
    topics = load_labels("teacher_topics.tsv") | load_labels("pool_topics.tsv")
    for row in load_pool_rows(data_directory):
        key = hash_text(row["text"])
        if row["text"] in excluded_texts or row["group"] in excluded_hosts:
            continue
        if label := labels.get(key):
            yield row | label | {"grade": int(label["grade"])}
        elif label := topics.get(key[:10]):
            yield (
                row
                | label
                | {
                    "text": row["text"][:TOPIC_TEXT_LENGTH],
                    "grade": None,
                    "weight": TEACHER_WEIGHT,
                    "source": "teacher",
                }
            )


def load_chinese_background(data_directory: Path, references: list[Row]) -> Iterator[Row]:
    """Yield the articles and broadcasts that share no paragraph with any of `references`."""
    prefixes = {line[:_PREFIX_LENGTH] for row in references for line in row["text"].split("\n") if len(line) > 50}
    for name in ("ref_zh_wiki", "ref_zh_news"):
        texts = (row["text"] for row in load_rows(data_directory / f"text/{name}.jsonl.xz") if len(row["text"]) > 500)
        unused = (text for text in texts if prefixes.isdisjoint(line[:_PREFIX_LENGTH] for line in text.split("\n")))
        for text in islice(unused, MAX_WIKI_ARTICLES):
            yield {"text": text, "lang": "zh", "grade": None, "source": "background", "group": hash_text(text)}


def build_spam_row(host: Row, source: str, kind: str, text: str) -> Row:
    """Return a synthetic row in the fold of `host`, so that cross-validation never sees its sentences on both sides."""
    return {"text": text, "lang": host["lang"], "grade": 0, "kind": kind, "group": host["group"], "source": source}


def spin_text(text: str, synonyms: dict[str, list[str]], rng: random.Random) -> str:
    """Replace most words that have `synonyms`, as article spinners do."""
    share = rng.uniform(0.5, 1)
    pattern = "|".join(sorted(synonyms, key=len, reverse=True))
    return re.sub(pattern, lambda match: rng.choice(synonyms[match[0]]) if rng.random() < share else match[0], text)


def inject_phrases(host: Row, phrases: list[str], count: int, rng: random.Random) -> str:
    """Insert one of `phrases` `count` times, or that many different ones, between the clauses of `host`."""
    is_english = host["lang"] == "en"
    clauses = _CLAUSE.findall(host["text"][: 4000 if is_english else 1800])
    chosen = [rng.choice(phrases)] * count if rng.random() < 0.6 else rng.sample(phrases, count)
    for number, phrase in enumerate(chosen):
        index = 0 if number == 0 and rng.random() < 0.5 else rng.randrange(len(clauses))
        clauses[index] = phrase + rng.choice(["", "", "，"] if not is_english else [" ", ", "]) + clauses[index]
    return "".join(clauses)


def build_keyword_page(donors: list[Row], phrases: list[str], rng: random.Random) -> str:
    """Mix `phrases` with fragments of ordinary text, as title lists and spun pages do."""
    is_english, parts = donors[0]["lang"] == "en", []
    for _ in range(rng.randint(4, 30)):
        text = rng.choice(donors)["text"]
        start, length = rng.randrange(len(text)), rng.choice([0, 10, 25, 50]) * (3 if is_english else 1)
        fragment = " ".join(text[start : start + length].split()[1:-1]) if is_english else text[start : start + length]
        parts += [*rng.sample(phrases, rng.randint(1, 2)), fragment + rng.choice([".", ",", "", ""])]
    return rng.choice([" "] if is_english else [" ", "", ","]).join(parts)


def randomize_contacts(text: str, rng: random.Random) -> str:
    """Replace the written examples' dummy ids and hosts, which would otherwise reveal their label."""
    text = re.sub("example|x{3,}", lambda _: "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 6))), text)
    return re.sub("0{3,}", lambda match: "".join(rng.choices(string.digits, k=len(match[0]))), text)


def crop_documents(documents: list[Row], rng: random.Random) -> Iterator[Row]:
    """Yield a few consecutive clauses of some `documents`, so that shortness is no sign of an advertisement."""
    for row in rng.sample(documents, CROP_COUNT):
        clauses = _CLAUSE.findall(row["text"][:2000])
        start = rng.randrange(max(len(clauses) - 10, 1))
        text = "".join(clauses[start : start + rng.randint(5, 16)])
        yield row | {"text": text, "source": "crop", "topic": None, "weight": REFERENCE_WEIGHT}


def generate_spam(language: str, clean: list[Row], phrases: dict[str, list[str]]) -> Iterator[Row]:
    rng, simplify = random.Random(language), opencc.OpenCC("t2s").convert
    entries = (entry.split("=") for entry in (EXAMPLES / "chinese_synonyms.txt").read_text("utf-8").split())
    synonyms = {word: replacements.split("/") for word, replacements in entries}
    hosts = [row for row in clean if row["lang"] == language and len(row["text"]) > 400]
    folds = [[row for row in hosts if get_fold(row["group"]) == fold] for fold in range(FOLD_COUNT)]
    for host in rng.sample(hosts, SPUN_COUNT) if language == "zh" else ():
        yield build_spam_row(host, "spun", "seo", spin_text(simplify(host["text"][:2000]), synonyms, rng))
    for kind in ("gambling", "adult", "fraud"):
        for phrase in phrases[kind] if language == "zh" else ():
            yield build_spam_row({"lang": language, "group": phrase}, "phrase", kind, phrase)
    for _ in range(INJECTION_COUNTS[language]):
        host, kind = rng.choice(hosts), rng.choice(["gambling"] * 4 + ["adult", "adult", "fraud"])
        count = rng.randint(3, 8) if language == "en" else rng.randint(1, 5)
        yield build_spam_row(host, "injection", kind, inject_phrases(host, phrases[kind], count, rng))
        control = inject_phrases(host, phrases["neutral"], min(count, 2), rng)
        yield host | {"text": control, "source": "control", "topic": None}
    for _ in range(KEYWORD_PAGE_COUNT):
        donors, kind = rng.choice(folds), rng.choice(["adult", "adult", "gambling", "fraud"])
        yield build_spam_row(donors[0], "keywords", kind, build_keyword_page(donors, phrases[kind], rng))


def build_rows(data_directory: Path, references: list[Row]) -> list[Row]:
    graded = load_graded(data_directory)
    rows = [row | {"weight": CRAWL_WEIGHT if row["source"] == "hplt3" else 1} for row in graded if not is_held_out(row)]
    rows += label_pool_rows(data_directory, graded)
    weights = {"poetry": 1.0, "documentation": 0.6, "mathematics": 0.4, "web": 1.0}  # scarce, or graded one by one
    rows += [
        row | {"weight": weights.get(row["genre"], REFERENCE_WEIGHT)} for row in references if not row["is_held_out"]
    ]
    clean = [row for row in rows if (row["grade"] or 0) >= 2 and row.get("genre", "news") == "news"]
    for language, name in WRITTEN_FILES.items():
        written = tomllib.loads((EXAMPLES / name).read_text("utf-8"))
        rng = random.Random(language)
        for row in written["examples"]:
            text = randomize_contacts(row["text"], rng)
            rows.append(row | {"text": text, "lang": language, "source": "written", "weight": WRITTEN_WEIGHT})
        rows += crop_documents([row for row in clean if row["lang"] == language and "genre" not in row], rng)
        synthetic = generate_spam(language, clean, written["phrases"])
        rows += [row | {"weight": SYNTHETIC_WEIGHT, "synthetic": row["source"] != "keywords"} for row in synthetic]
    return rows + list(load_chinese_background(data_directory, references))


if __name__ == "__main__":
    data_directory = Path(sys.argv[1])
    rows = build_rows(data_directory, load_references(data_directory))
    Path(sys.argv[2]).write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
