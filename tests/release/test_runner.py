import hashlib
import re
from collections import Counter

import pytest
from tokenizers import Tokenizer

from corpus_assets.pipeline.reading import load_stored_snapshot, read_redacted_batches
from corpus_assets.release import runner
from corpus_assets.release.shards import layout
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.errors import CorpusError
from corpus_assets.store.shuffle import compute_partition_starts


def read_ids_by_text(workspace, source_name, snapshot):
    source = workspace.project.get_source(source_name)
    shards = load_stored_snapshot(source, snapshot)[1]
    batches = [batch for shard in shards for batch in read_redacted_batches(source, snapshot, shard, ["id", "text"])]
    return {row["text"]: row["id"] for batch in batches for row in batch.to_pylist()}


def test_default_release_shuffles_each_document_once(mixed_workspace):
    manifest = mixed_workspace.build_release()
    rows = mixed_workspace.read_rows()
    assert sorted(row["text"] for row in rows) == sorted(
        mixed_workspace.generate_texts(1, 200)
        + mixed_workspace.generate_texts(2, 200)
        + mixed_workspace.generate_texts(3, 40)
    )
    assert {row["snapshot"] for row in rows[:60]} == {"2026-9", "2026-10", "a"}
    tokenizer = Tokenizer.from_file(str(mixed_workspace.output / "tokenizer.json")).compile()
    assert [row["tokens"] for row in rows] == [len(tokenizer.encode(row["text"])) + 1 for row in rows]
    assert manifest.tokens == sum(row["tokens"] for row in rows)
    assert manifest.epochs == {"code": 1, "web": 1}
    content = mixed_workspace.read_files()
    assert str(mixed_workspace.directory).encode() not in content.pop("manifest.json")
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in content.items()}
    assert {name: entry.sha256 for name, entry in manifest.files.items()} == checksums
    for name, step in runner.build_release_steps([mixed_workspace.spec]).items():
        result = mixed_workspace.results[name]
        assert [(check.name, check.passed) for check in result.checks] == [(check.name, True) for check in step.checks]
        assert step.load_result("v1") == result
        assert step.compute_fingerprint(step.load_inputs(mixed_workspace.spec)) == result.fingerprint


def test_small_domain_repeats_to_meet_weights_and_budget(mixed_workspace):
    manifest = mixed_workspace.build_release(tokens="40k", weights={"web": 7, "code": 3})
    rows = mixed_workspace.read_rows()
    assert manifest.weights == {"code": 0.3, "web": 0.7}
    assert sum(row["tokens"] for row in rows) == pytest.approx(40_000, rel=0.001)
    assert sum(row["tokens"] for row in rows if row["domain"] == "code") == pytest.approx(12_000, rel=0.002)
    use_counts = Counter(row["id"] for row in rows)
    passes = int(manifest.epochs["code"])
    assert passes >= 1
    assert {use_counts[key] for key in read_ids_by_text(mixed_workspace, "repos", "a").values()} == {passes, passes + 1}
    sentences = {0: "not sampled", 1: "in the release once"}
    for source, snapshot in (("repos", "a"), ("crawl", "2026-9")):
        for key in list(read_ids_by_text(mixed_workspace, source, snapshot).values())[:20]:
            expected = sentences.get(use_counts[key], f"in the release {use_counts[key]} times")
            assert runner.explain_release_status(mixed_workspace.spec, source, snapshot, key) == expected
    assert runner.explain_release_status(mixed_workspace.spec, "crawl", "2020-1", "x") is None


def test_suggested_budget_is_feasible(mixed_workspace):
    with pytest.raises(CorpusError, match="`code` has") as error:
        mixed_workspace.build_release(tokens="1M", weights={"web": 0.1, "code": 0.9})
    assert mixed_workspace.spec.load_manifest() is None
    fitting = re.search(r"`tokens: (\d+)`", str(error.value))[1]
    assert 3.99 < mixed_workspace.build_release(tokens=fitting, weights={"web": 0.1, "code": 0.9}).epochs["code"] <= 4


def test_dedup_prefers_curated_then_newer_documents(workspace):
    book, page, *others = workspace.generate_texts(1, 6, words=400)
    workspace.add_snapshot("crawl", "web", "2026-9", [page, others[0]])
    workspace.add_snapshot("crawl", "web", "2026-10", [book + " copied", page, others[1]])
    workspace.add_snapshot("shelf", "books", "2020", [book])
    workspace.run_stages()
    assert workspace.build_release().duplicates == 2
    found = {row["text"]: row["snapshot"] for row in workspace.read_rows()}
    assert found == {book: "2020", page: "2026-10", others[0]: "2026-9", others[1]: "2026-10"}
    copy, original = (
        read_ids_by_text(workspace, "crawl", "2026-10")[book + " copied"],
        read_ids_by_text(workspace, "shelf", "2020")[book],
    )
    assert runner.explain_release_status(workspace.spec, "crawl", "2026-10", copy) == f"duplicate of {original}"
    assert workspace.build_release(dedup=False).documents == 6
    assert workspace.build_release(weights={"web": 1}).documents == 4  # the book is left out, so its copy stays
    assert workspace.build_release(snapshots={"crawl": "2026-9"}).documents == 2


def test_output_is_independent_of_workers_order_and_path(mixed_workspace, monkeypatch):
    settings = {"tokens": "50k", "weights": {"web": 0.7, "code": 0.3}}
    mixed_workspace.build_release(**settings)
    rows = mixed_workspace.read_rows()
    with LocalExecutor(1) as executor:
        other = type(mixed_workspace)(mixed_workspace.directory / "elsewhere", executor)
        other.add_snapshot("repos", "code", "a", other.generate_texts(3, 40))
        other.add_snapshot("crawl", "web", "2026-10", other.generate_texts(2, 200))
        other.add_snapshot("crawl", "web", "2026-9", other.generate_texts(1, 200))
        other.run_stages(order=reversed)
        other.build_release(**settings, output="out/set")
    assert other.output == other.directory / "out/set"
    assert other.read_files() == mixed_workspace.read_files()
    monkeypatch.setattr(
        layout, "compute_partition_starts", lambda size, span, fewest: compute_partition_starts(12 << 26, span)
    )
    monkeypatch.setattr(layout, "MIN_STEM_TOKENS", 1)
    assert len(mixed_workspace.build_release(**settings, output="split").files) == 13 * 3 + 3
    assert mixed_workspace.read_rows() == rows
    mixed_workspace.build_release(**settings, seed=1)
    assert mixed_workspace.read_rows() != rows


def test_built_release_is_immutable_until_rebuild(mixed_workspace):
    first = mixed_workspace.build_release()
    content, results = mixed_workspace.read_files(), mixed_workspace.results
    assert not runner.is_release_stale(mixed_workspace.spec)
    assert runner.is_release_stale(mixed_workspace.write_config(seed=1).get_release_spec("v1"))
    mixed_workspace.add_snapshot("repos", "code", "b", mixed_workspace.generate_texts(4, 5))
    assert mixed_workspace.build_release(rebuild=False) == first
    assert runner.is_release_stale(mixed_workspace.spec)
    with pytest.raises(CorpusError, match="repos/b"):
        mixed_workspace.build_release()
    mixed_workspace.run_stages()
    with pytest.raises(CorpusError, match="max_epochs"):
        mixed_workspace.build_release(tokens="1B")
    assert (mixed_workspace.read_files(), mixed_workspace.results) == (content, results)
    assert runner.explain_release_status(
        mixed_workspace.spec, "repos", "a", min(read_ids_by_text(mixed_workspace, "repos", "a").values())
    ).endswith("once")
    assert mixed_workspace.build_release().documents == first.documents + 5
    assert not runner.is_release_stale(mixed_workspace.spec)
    assert [path.name for path in mixed_workspace.output.parent.iterdir()] == ["v1"]
    assert len(list((mixed_workspace.directory / "store/work/releases/v1").glob("*-*"))) == 2


def test_rebuild_rewrites_only_corrupt_release(mixed_workspace):
    mixed_workspace.build_release()
    content, (file,) = mixed_workspace.read_files(), mixed_workspace.output.glob("documents/*")
    written = file.stat().st_mtime_ns
    mixed_workspace.build_release()
    assert file.stat().st_mtime_ns == written
    file.write_bytes(b"damaged")
    mixed_workspace.build_release()
    assert mixed_workspace.read_files() == content


def test_interrupted_swap_restores_previous_release(mixed_workspace):
    manifest = mixed_workspace.build_release()
    content = mixed_workspace.read_files()
    mixed_workspace.output.rename(mixed_workspace.output.with_name(".v1.corpus-replaced"))
    (mixed_workspace.output.with_name(".v1.corpus-draft") / "documents").mkdir(parents=True)
    assert mixed_workspace.spec.load_manifest() == manifest
    assert mixed_workspace.read_files() == content
    assert [path.name for path in mixed_workspace.output.parent.iterdir()] == ["v1"]


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_build_preserves_foreign_files(mixed_workspace, name):
    (mixed_workspace.directory / "mine").mkdir()
    (mixed_workspace.directory / "mine" / name).write_text('{"format_version": 1}')
    for output in ("mine", f"mine/{name}"):
        with pytest.raises(CorpusError, match=f"would delete {name}"):
            mixed_workspace.build_release(output=output)
    assert [path.name for path in (mixed_workspace.directory / "mine").iterdir()] == [name]
    mixed_workspace.build_release()
    (mixed_workspace.output / "checkpoint.pt").touch()
    with pytest.raises(CorpusError, match=r"would delete checkpoint\.pt"):
        mixed_workspace.build_release(seed=1)


def test_step_requires_upstream_steps(mixed_workspace):
    runner.materialize_step(mixed_workspace.spec, "pool", mixed_workspace.context)
    with pytest.raises(CorpusError, match="`weights` step"):
        runner.materialize_step(mixed_workspace.spec, "shards", mixed_workspace.context)
    with pytest.raises(CorpusError, match="`pool` step"):
        runner.materialize_step(
            mixed_workspace.write_config(seed=1).get_release_spec("v1"), "weights", mixed_workspace.context
        )
    with pytest.raises(CorpusError, match="crawl/2026-11"):
        mixed_workspace.build_release(snapshots={"crawl": ["2026-11"]})


def test_empty_release_raises_error(workspace):
    workspace.add_snapshot("crawl", "web", "a", [""])
    workspace.add_snapshot("crawl", "web", "b", [])
    workspace.run_stages()
    with pytest.raises(CorpusError, match="no documents"):
        workspace.build_release()
    workspace.add_snapshot("crawl", "web", "c", workspace.generate_texts(1, 3))
    workspace.run_stages()
    with pytest.raises(CorpusError, match="no documents"):
        workspace.build_release(tokens=2)
    assert workspace.build_release().documents == 3


def test_release_is_redacted_and_reports_read_errors(workspace):
    address = "ann.lee@example.org"
    row = {"text": f"Write to {address} about the harvest.", "url": f"https://example.org/?to={address}"}
    file = workspace.add_snapshot("crawl", "web", "a", [row], tolerance=0.5)
    file.with_name("broken.jsonl.gz").write_bytes(b"\x1f\x8b\x08" + bytes(9))
    workspace.run_stages()
    (loss,) = workspace.build_release().inputs[0].losses
    assert "broken.jsonl.gz" in loss
    assert str(workspace.directory) not in loss
    assert "ann.lee" not in str(workspace.read_rows())


def test_custom_tokenizer_file_is_copied_unchanged(mixed_workspace):
    trained = mixed_workspace.build_release()
    (mixed_workspace.output / "tokenizer.json").rename(mixed_workspace.directory / "mine.json")
    assert mixed_workspace.build_release(tokenizer="mine.json", vocab_size=300).tokens == trained.tokens
    assert mixed_workspace.read_files()["tokenizer.json"] == (mixed_workspace.directory / "mine.json").read_bytes()
    assert str(mixed_workspace.directory).encode() not in mixed_workspace.read_files()["manifest.json"]
    (mixed_workspace.directory / "bad.json").write_text("{}")
    with pytest.raises(CorpusError, match="not a usable tokenizer"):
        mixed_workspace.build_release(tokenizer="bad.json")
