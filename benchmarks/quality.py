"""Error rates of `corpus run` with default settings on real crawl text, beside FineWeb's rules, and on clean text.

usage: python -m benchmarks.quality DATA [--verdicts FILE]
       python -m benchmarks.quality DATA --bias
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import orjson
import pyarrow.parquet as pq
import yaml

from benchmarks.quality_bias import report_bias, report_cost
from benchmarks.quality_metrics import (
    GRADE_CLASSES,
    LANGUAGES,
    SCRIPTS,
    format_auc,
    format_share,
    load_held_out_rows,
    print_table,
    select_rows,
)
from benchmarks.quality_references import Row, load_references
from benchmarks.rules import run_datatrove

SOURCE_STAGES = {"crawl": {}, "references": {"dedup": {"enabled": False}}}
"""`dedup` is disabled for the references, which include both articles and their own paragraphs."""


def write_rows(file: Path, rows: Iterable[Row]) -> None:
    file.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))


def run_corpus(project_directory: Path, *arguments: str) -> None:
    command = [Path(sys.executable).with_name("corpus"), *arguments]
    subprocess.run(command, cwd=project_directory, check=True, stdout=sys.stderr)


def add_verdicts(rows_by_source: dict[str, list[Row]], project_directory: Path) -> None:
    """Run the rows through the pipeline as web text, and set each row's `verdict` to its exported columns."""
    sources = {}
    for name, rows in rows_by_source.items():
        records = ({"id": str(index), "url": row.get("url"), "text": row["text"]} for index, row in enumerate(rows))
        write_rows(project_directory / f"{name}.jsonl", records)
        sources[name] = {"format": "jsonl", "domain": "web", "path": f"{name}.jsonl", "stages": SOURCE_STAGES[name]}
    (project_directory / "corpus.yaml").write_text(yaml.safe_dump({"sources": sources}))
    run_corpus(project_directory, "run", "--workers", "1")
    for name, rows in rows_by_source.items():
        run_corpus(project_directory, "export", name, "--all", "--to", f"{name}.parquet")
        for verdict in pq.read_table(project_directory / f"{name}.parquet").to_pylist():
            rows[int(verdict["source_id"])] |= {"verdict": verdict, "is_kept": verdict["kept"]}


def add_fineweb_verdicts(rows: list[Row]) -> None:
    for codes in LANGUAGES.values():
        language_rows = select_rows(rows, "lang", codes)
        reasons, _ = run_datatrove([row["text"] for row in language_rows], codes[0][:2])
        for row, reason in zip(language_rows, reasons, strict=True):
            row["is_kept_by_fineweb"] = reason is None


def measure_filter(rows: list[Row], kept_field: str) -> dict[str, str]:
    """Return the error rates of the filter whose verdicts are in `kept_field`, by name."""
    kept_rows = [row for row in rows if row[kept_field]]
    return {
        f"{name} among kept": format_share(row["grade"] in GRADE_CLASSES[name] for row in kept_rows)
        for name in ("Junk", "Spam")
    } | {
        f"{name} kept": format_share(row[kept_field] for row in select_rows(rows, "grade", GRADE_CLASSES[name]))
        for name in ("Good", "Ordinary")
    }


def measure_signals(rows: list[Row]) -> dict[str, str]:
    """Return the accuracy of `quality` and `topic`, over the `rows` that reached the stage."""
    rows = [row for row in rows if row["verdict"]["quality"] is not None]
    good_scores, other_scores = (
        [row["verdict"]["quality"] for row in select_rows(rows, "grade", grades)] for grades in ((3, 4), (0, 1, 2))
    )
    return {
        "AUC of `quality`": format_auc(good_scores, other_scores),
        "Topic accuracy": format_share(row["verdict"]["topic"] == row["topic"] for row in rows),
    }


def format_drop_reasons(rows: list[Row]) -> str:
    reasons = Counter(row["verdict"]["reason"] for row in rows if not row["is_kept"])
    return ", ".join(f"{count} `{reason}`" for reason, count in reasons.most_common())


def report_crawl(rows: list[Row]) -> None:
    subsets = {name: select_rows(rows, "lang", codes) for name, codes in (LANGUAGES | SCRIPTS).items()}
    for title, measure in {
        "Input": lambda subset: measure_filter([row | {"is_kept": True} for row in subset], "is_kept"),
        "Default pipeline": lambda subset: measure_filter(subset, "is_kept") | measure_signals(subset),
        "FineWeb's and FineWeb-2's rules": lambda subset: measure_filter(subset, "is_kept_by_fineweb"),
    }.items():
        columns = [measure(subset) for subset in subsets.values()]
        print_table(title, ["", *subsets], ([name, *(column[name] for column in columns)] for name in columns[0]))
    print_table(
        "Drop reasons",
        ["", *LANGUAGES],
        (
            [name, *(format_drop_reasons(select_rows(subsets[language], "grade", grades)) for language in LANGUAGES)]
            for name, grades in GRADE_CLASSES.items()
        ),
    )


def report_references(rows: list[Row]) -> None:
    subsets = defaultdict(list)
    for row in rows:
        subsets[row["genre"], row["lang"]].append(row)
    print_table(
        "Held-out references, as web text",
        ["Genre", "Language", "Kept", "Edited by `toxicity`", "Drop reasons"],
        (
            [
                *key,
                format_share(row["is_kept"] for row in subset),
                sum(bool(row["verdict"]["toxic_passages_removed"]) for row in subset),
                format_drop_reasons(subset),
            ]
            for key, subset in sorted(subsets.items())
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--verdicts", type=Path, help="write each document with its labels and verdict, as JSON Lines")
    parser.add_argument("--bias", action="store_true", help="measure the model's biases and its CPU time instead")
    options = parser.parse_args()
    crawl_rows = load_held_out_rows(options.data)
    if options.bias:
        report_bias(crawl_rows)
        report_cost(options.data)
        return
    references = [row for row in load_references(options.data) if row["is_held_out"] and row["genre"] != "web"]
    with tempfile.TemporaryDirectory() as project_directory:
        add_verdicts({"crawl": crawl_rows, "references": references}, Path(project_directory))
    add_fineweb_verdicts(crawl_rows)
    if options.verdicts:
        write_rows(options.verdicts, crawl_rows + references)
    report_crawl(crawl_rows)
    report_references(references)


if __name__ == "__main__":
    main()
