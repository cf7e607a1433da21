import html

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from markdown_it import MarkdownIt

from corpus_assets.release.datacard.card import render_card
from corpus_assets.release.manifest import (
    FileEntry,
    Phase,
    ReleaseManifest,
    Size,
    SnapshotRef,
    StageSummary,
    TokenFormat,
)

TRAIN = [
    "documents/phase-01-0000000.parquet",
    "documents/phase-01-0000001.parquet",
    "documents/phase-02-0000000.parquet",
]
VALIDATION = ["validation/code.parquet", "validation/web.parquet"]


def make_snapshot_ref(source="crawl", snapshot="2026-50", settings=None, **overrides):
    stages = {
        "rules": StageSummary(settings={"min_words": 50}, seen=200, dropped={"too_short": 40, "spam": 10}),
        "pii": StageSummary(settings=settings or {"enabled": False}, seen=150, dropped={}),
    }
    fields = {"domain": "web", "fingerprint": "f", "kept": 150, "losses": [], "format": "warc", "stages": stages}
    return SnapshotRef(source=source, snapshot=snapshot, **fields | overrides)


def make_manifest(names=(*TRAIN, *VALIDATION), **overrides):
    web, code = Size(documents=6, tokens=600), Size(documents=3, tokens=200)
    fields = {
        "name": "v1",
        "fingerprint": "abc",
        "settings": {"tokenizer": "train", "weights": {"web": 3, "code": 1}, "tokens": None},
        "inputs": [make_snapshot_ref(), make_snapshot_ref("repos", license="Various", domain="code", format="code")],
        "documents": 9,
        "tokens": 800,
        "duplicates": 2,
        "weights": {"web": 0.75, "code": 0.25},
        "shares": {"web": 0.75, "code": 0.25},
        "epochs": {"web": 1, "code": 2},
        "available": {"web": web, "code": Size(tokens=100)},
        "realised": {"web": web, "code": code},
        "languages": {"no": web},
        "sources": {"crawl": web, "repos": code},
        "licenses": {"MIT": 3},
        "validation": {"web": Size(documents=3, tokens=30)},
        "contaminated": {"quiz": 4},
        "phases": [
            Phase(name="broad", prefix="phase-01-", weights={}, realised={"web": web}),
            Phase(name="late", prefix="phase-02-", weights={}, realised={"code": code}),
        ],
        "token_format": TokenFormat(end_of_document=0, dtype="uint16", vocab_size=1000),
        "files": {name: FileEntry(bytes=1, sha256="0", documents=3) for name in names},
        "steps": {},
    }
    return ReleaseManifest(**fields | overrides)


def test_card_shows_manifest_statistics():
    lines = render_card(make_manifest()).splitlines()
    for row in [
        "| crawl | web | warc | 2026-50 | 150 | not stated |",
        "| repos | code | code | 2026-50 | 150 | Various |",
        "| MIT | 3 |",
        "| code | 3 | 200 | 25.0% | 25.0% | 100 | 2.00 |",
        "| no | 6 | 600 | 100.0% |",
        r"| late | phase-02-\* | 200 | 0.0% | 100.0% |",
        "| crawl | rules | 200 | 25.0% | too_short (40), spam (10) |",
        "| crawl | pii | 150 | off |  |",
        "| quiz | 4 |",
        "| 1,000 | uint16 | 0 |",
        "| weights.web | 3 |",
        "| rules | crawl, repos | min_words: 50 |",
    ]:
        assert row in lines


def test_card_ignores_own_entry_and_survives_serialization():
    listed = make_manifest()
    listed.files["README.md"] = FileEntry(bytes=5, sha256="1")
    assert render_card(ReleaseManifest.model_validate_json(listed.model_dump_json())) == render_card(make_manifest())


def test_card_aggregates_snapshots_by_source():
    few = render_card(make_manifest(inputs=[make_snapshot_ref(losses=["a.warc: cut short"])]))
    many = render_card(
        make_manifest(inputs=[make_snapshot_ref(snapshot=f"s{n}", losses=["a.warc: cut short"]) for n in range(100)])
    )
    assert "s0, s1, s2, s3, …, s99 (100 in all)" in many
    assert "| crawl | rules | 20,000 | 25.0% |" in many
    assert len(many.splitlines()) < len(few.splitlines()) + 10


def test_card_masks_paths_and_urls():
    losses = ["a.warc: Failed to open '/home/ann lee/in/a.warc'", "b.warc: no answer from s3://key:hunter2@bucket/b"]
    card = render_card(
        make_manifest(inputs=[make_snapshot_ref(settings={"ner_model": "/home/ann lee/ner"}, losses=losses)])
    )
    assert not any(word in card for word in ("/home", "lee", "hunter2"))
    assert "a.warc: Failed to open" in card


def test_card_escapes_user_text():
    odd = "a | *b* <i>c</i> [d](e): #f\n---\n`g`"
    inputs = [make_snapshot_ref(odd, odd, license=odd, losses=[odd])]
    card = render_card(make_manifest(name=odd, inputs=inputs, licenses={odd: 1}, contaminated={odd: 1}))
    header, _, body = card.removeprefix("---\n").partition("\n---\n")
    line = " ".join(odd.split())
    assert yaml.safe_load(header)["pretty_name"] == line
    assert yaml.safe_load(header)["language"] == ["no"]
    page = MarkdownIt("commonmark").enable("table").render(body)
    assert page.count(html.escape(line, quote=False)) == page.count("#f") > 8


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("validation", [VALIDATION, []])
def test_datasets_loads_splits_in_training_order(tmp_path, monkeypatch, streaming, validation):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)  # or it reports the load to a counter
    directory = tmp_path / "v1"
    for name in reversed([*TRAIN, *validation]):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": [f"{name}{row}" for row in range(3)]}), directory / name)
        (directory / name).with_suffix(".bin").write_bytes(b"\0")
    (directory / "manifest.json").write_text("{}")
    (directory / "README.md").write_text(render_card(make_manifest([*TRAIN, *validation])), encoding="utf-8")
    splits = datasets.load_dataset(str(directory), streaming=streaming, cache_dir=str(tmp_path / "cache"))
    expected = {"train": TRAIN} | ({"validation": validation} if validation else {})
    assert {split: [row["id"] for row in rows] for split, rows in splits.items()} == {
        split: [f"{name}{row}" for name in names for row in range(3)] for split, names in expected.items()
    }
