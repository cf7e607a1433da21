"""A failed PDF engine is reported with its cause, and the next run retries the file."""

import pytest

from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.errors import CorpusError
from tests.pdfs import build_pdf, lay_out_column
from tests.support import ONLY_DEDUP, InProcessExecutor, make_test_project, read_snapshot_rows


def test_mineru_failure_blocks_release_until_retry_succeeds(tmp_path, monkeypatch):
    def install_mineru(script):
        (tmp_path / "mineru-kit").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "mineru-kit").chmod(0o755)

    def run_pending_stages():
        for stage in status.get_pending_stages(source, "default", None, False):
            materialize_stage(source, "default", stage, RunContext(source.store, InProcessExecutor(1)))
        return {row["file"]: row["reason"] for row in read_snapshot_rows(source)}

    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/good.pdf").write_bytes(build_pdf(lay_out_column("The lock opens at seven.")))
    (tmp_path / "in/large.pdf").write_bytes(build_pdf(lay_out_column("The ferry waits.")) + b"%large-input\n")
    stages = ONLY_DEDUP | {"extract": {"pdf": {"engine": "mineru"}}}
    source = make_test_project(tmp_path, {"format": "pdf"}, stages=stages).get_source("notes")

    install_mineru('grep -q large-input "$2" && { echo "CUDA out of memory" >&2; exit 1; }; cksum < "$2" > "$4"')
    assert run_pending_stages() == {"good.pdf": None, "large.pdf": "engine_failed"}
    with pytest.raises(CorpusError, match=r"large\.pdf: .*exited with status 1: CUDA out of memory"):
        status.load_finished_manifests(source, "default")

    install_mineru('cksum < "$2" > "$4"')
    assert run_pending_stages() == {"good.pdf": None, "large.pdf": None}
    assert status.load_finished_manifests(source, "default")[-1].stats.kept_count == 2
    assert status.get_pending_stages(source, "default", None, False) == []
