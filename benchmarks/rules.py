"""The `rules` stage beside datatrove's filters: speed and verdicts on the same text.

usage: python -m benchmarks.rules DATA_FOLDER
"""

import gzip
import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import trafilatura
from fastwarc.warc import ArchiveIterator, WarcRecordType
from w3lib.encoding import html_to_unicode

from benchmarks import peers
from corpus_assets.stages.rules.stage import RulesSettings, apply_rules


def load_rows(path: Path) -> list[dict]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def extract_texts(directory: Path) -> list[str]:
    texts = []
    for path in sorted(directory.rglob("*.warc.gz")):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, record_types=WarcRecordType.response):
                _, html = html_to_unicode(record.http_headers.get("Content-Type"), record.reader.read())
                texts.append(trafilatura.extract(html, include_comments=False))
    return [text for text in texts if text]


def load_samples(data_directory: Path) -> list[tuple[str, str, list[str]]]:
    pages = [
        row for row in load_rows(data_directory / "web/wcxb/gold.jsonl.gz") if row.get("lang") == "en" and row["text"]
    ]
    paragraphs = [
        row["text"] for name in ("cmrc", "drcd") for row in load_rows(data_directory / f"text/ref_zh_{name}.jsonl.gz")
    ]
    return [
        ("English articles", "en", [row["text"] for row in pages if row["type"] == "article"][::3]),
        ("Other English pages", "en", [row["text"] for row in pages if row["type"] != "article"][::3]),
        (
            "Chinese news",
            "zh",
            extract_texts(data_directory / "web/unlabelled_zh_163")
            + extract_texts(data_directory / "web/unlabelled_zh_tw"),
        ),
        ("Chinese Wikipedia paragraphs", "zh", paragraphs[::3]),
    ]


def run_stage(texts: list[str], language: str, repeats: int = 5) -> tuple[list[str | None], float]:
    """Return the drop reasons and the median CPU time."""
    batch, settings = pa.table({"text": texts, "language": [language] * len(texts)}), RulesSettings(preset="web")
    apply_rules(batch[:1], settings)
    times = []
    for _ in range(repeats):
        start = time.process_time()
        verdicts = apply_rules(batch, settings)
        times.append(time.process_time() - start)
    return pa.chunked_array(verdicts.reason).to_pylist(), sorted(times)[repeats // 2]


def run_datatrove(texts: list[str], language: str) -> tuple[list[str | None], float]:
    command = [peers.get_interpreter("datatrove"), Path(__file__).with_name("rules_datatrove.py"), language]
    result = json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))
    return result["reasons"], result["seconds"]


def count_megabytes(texts: list[str]) -> float:
    return sum(len(text.encode()) for text in texts) / 1e6


def compare_verdicts(name: str, language: str, texts: list[str]) -> None:
    (mine, my_time), (peer, peer_time) = run_stage(texts, language), run_datatrove(texts, language)
    pairs, size, count = list(zip(mine, peer, strict=True)), count_megabytes(texts), len(texts)
    print(f"{name}: {count} texts, {size:.1f} MB")
    print(f"  {size / my_time:.0f} MB/s against {size / peer_time:.2f}: {peer_time / my_time:.0f} times as fast")
    print(f"  kept {mine.count(None) / count:.1%} against {peer.count(None) / count:.1%}")
    print(f"  same verdict for {sum(bool(a) == bool(b) for a, b in pairs) / count:.1%}")
    print(f"  only datatrove drops {dict(Counter(b for a, b in pairs if b and not a).most_common())}")
    print(f"  only this stage drops {dict(Counter(a for a, b in pairs if a and not b).most_common())}")


def report_document_sizes(prose: str) -> None:
    short = [prose[start : start + 300] for start in range(0, 300_000, 300)]
    long = prose * (20_000_000 // len(prose) + 1)
    for name, texts in (
        ("100,000 texts of 300 bytes", short * 100),
        ("1,000,000 texts of 300 bytes", short * 1000),
        ("One text of 2 MB", [long[:2_000_000]]),
        ("One text of 20 MB", [long[:20_000_000]]),
    ):
        print(f"{name}: {count_megabytes(texts) / run_stage(texts, 'en', repeats=1)[1]:.0f} MB/s")


def main(data_directory: Path) -> None:
    sets = load_samples(data_directory)
    for sample in sets:
        compare_verdicts(*sample)
    report_document_sizes("\n".join(sets[0][2]).encode("ascii", "ignore").decode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
