import gzip
import os
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.demo.warc import build_conversion, build_response, write_warc
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile
from corpus_assets.sources.registry import FORMATS
from tests.support import ONLY_DEDUP, generate_random_words, make_test_project, read_snapshot_rows, write_rows

TEXTS = ["".join(generate_random_words(seed, 40 + seed % 50, "zh")) for seed in range(3000)]


def write_warc_file(file):
    records = [build_conversion(f"https://example.org/{number}", text) for number, text in enumerate(TEXTS)]
    inner = b"".join(
        gzip.compress(build_conversion("https://inner.example/", os.urandom(900).hex())) for _ in range(400)
    )
    write_warc(
        file,
        [*records[:1500], build_response("https://example.org/a.warc.gz", inner, content_type="a/b"), *records[1500:]],
    )


WRITERS = {
    "a.jsonl": lambda file: write_rows(file, TEXTS),
    "a.parquet": lambda file: pq.write_table(pa.table({"text": TEXTS}), file, row_group_size=70),
    "a.warc": write_warc_file,
    "a.warc.gz": write_warc_file,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("part_bytes", [30_000, 111_111])
def test_splits_yield_same_records_as_whole_file(tmp_path, name, part_bytes):
    WRITERS[name](tmp_path / name)
    input_format, file = FORMATS[name.split(".")[1]], InputFile(StoragePath.from_local(tmp_path / name), name, 1 << 20)
    splits = input_format.split(file, input_format.options(), part_bytes)

    def read(file):
        return [(r.url or r.position, r.text, r.reason) for r in input_format.read(file, input_format.options())]

    assert len(splits) > 3
    assert [record for part in splits for record in read(replace(file, split=part))] == read(file)


def test_large_file_splits_into_tasks_with_correct_line_numbers(tmp_path, executor):
    write_rows(tmp_path / "in/rows.jsonl", [f"{number} " + "filler " * 150 for number in range(10_000)])
    source = make_test_project(tmp_path, stages=ONLY_DEDUP).sources["notes"]
    manifest = [
        materialize_stage(source, "default", stage, RunContext(source.store, executor))
        for stage in ("collect", "extract")
    ][-1]
    assert len({shard.name.partition("-")[0] for shard in manifest.shards}) == 2
    rows = read_snapshot_rows(source)
    assert [(row["position"], row["text"].split()[0]) for row in rows] == [
        (f"line {n + 1}", str(n)) for n in range(10_000)
    ]
    assert len({row["id"] for row in rows}) == 10_000
