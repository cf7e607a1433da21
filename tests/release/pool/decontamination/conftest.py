import json

import pyarrow as pa
import pytest

from corpus_assets.release.pool.decontamination.index import NgramIndex, build_index
from corpus_assets.release.settings.benchmarks import Benchmark
from corpus_assets.resources.storage.path import StoragePath


@pytest.fixture
def make_matcher(tmp_path):
    """Makes, from a path or from rows, a function that says whether a page with a given text in it is dropped."""

    def build_matcher(source, **options):
        if isinstance(source, list):
            (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, source)))
            source = tmp_path / "rows.jsonl"
        file = StoragePath.from_local(tmp_path / "index")
        file.write(build_index([Benchmark(path=source, **options)]))
        index = NgramIndex.load(file)
        return lambda text: bool(index.match_texts(pa.array([f"Notes from Tuesday. {text} Filed under misc."]))[0, 0])

    return build_matcher
