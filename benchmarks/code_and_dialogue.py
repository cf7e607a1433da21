"""Times the `code` reader beside ScanCode, and the `dialogue` reader beside datatrove's JSON Lines reader.

python -m benchmarks.code_and_dialogue DATA SOURCE_ARCHIVE...
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import peers
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile, Record
from corpus_assets.sources.registry import FORMATS

COPIES = 100
SCANNED_FILES = 100

DATATROVE = """
import sys, time
from datatrove.pipeline.readers import JsonlReader
def adapter(self, row, path, number):
    return {"id": str(number), "text": "\\n\\n".join(f"{m['role']}: {m['content']}" for m in row["messages"])}
start = time.process_time()
rows = sum(1 for _ in JsonlReader(sys.argv[1], glob_pattern="*.jsonl", adapter=adapter).run())
print(rows / (time.process_time() - start))
"""
SCANCODE = """
import sys, time
from scancode.api import get_licenses
get_licenses(sys.argv[1])
start = time.process_time()
for file in sys.argv[1:]:
    get_licenses(file)
print(len(sys.argv[1:]) / (time.process_time() - start))
"""


def time_pipeline(name: str, files: list[Path]) -> tuple[list[Record], float]:
    """Return the records, and the number read per CPU second."""
    form = FORMATS[name]
    options, start = form.options(), time.process_time()
    records = [
        r for file in files for r in form.read(InputFile(StoragePath.from_local(file), file.name, 32 << 20), options)
    ]
    return records, len(records) / (time.process_time() - start)


def time_peer(peer: str, script: str, *arguments: Path) -> float:
    done = subprocess.run(
        [peers.get_interpreter(peer), "-c", script, *arguments], check=True, capture_output=True, text=True
    )
    return float(done.stdout.split()[-1])


def report_dialogue(data_directory: Path, scratch: Path) -> None:
    rows = json.loads(gzip.decompress((data_directory / "dialogue/kto_en_demo.json.gz").read_bytes())) * COPIES
    (scratch / "chats.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (scratch / "chats.json").write_text(json.dumps(rows, indent=2))
    peer = time_peer("datatrove", DATATROVE, scratch)
    for name in ("chats.jsonl", "chats.json"):
        rate = time_pipeline("dialogue", [scratch / name])[1]
        print(f"{name}: {rate:,.0f} conversations/s, {rate / peer:.2f} times datatrove on JSON Lines ({peer:,.0f}/s)")


def report_code(archives: list[Path], scratch: Path) -> None:
    records, rate = time_pipeline("code", archives)
    print(f"archives: {len(records)} files, {rate:,.0f} files/s")
    sources = [record for record in records if record.text and record.carried["programming_language"]]
    files = []
    for number, record in enumerate(sources[:: max(1, len(sources) // SCANNED_FILES)]):
        files.append(scratch / f"{number}-{Path(record.position).name}")
        files[-1].write_bytes((record.text or "").encode())
    rate, peer = time_pipeline("code", files)[1], time_peer("scancode", SCANCODE, *files)
    print(f"{len(files)} loose files: {rate:,.0f} files/s, {rate / peer:.0f} times ScanCode ({peer:,.1f}/s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        report_dialogue(Path(sys.argv[1]), Path(directory))
        report_code([Path(name) for name in sys.argv[2:]], Path(directory))
