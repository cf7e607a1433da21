import sys
from types import SimpleNamespace

import pytest

from corpus_assets.release.shards.layout import Layout
from corpus_assets.release.weights.step import WeightsStep
from corpus_assets.resources.errors import CorpusError
from tests.release.conftest import Workspace
from tests.support import InProcessExecutor

WEIGHTS = {"web": 5, "books": 3, "我的 notes/v1.0": 2}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("weights"), InProcessExecutor(1))
    workspace.add_snapshot("crawl", "web", "2", workspace.generate_texts(1, 300))
    workspace.add_snapshot("mirror", "web", "1", workspace.generate_texts(1, 20))
    workspace.add_snapshot("shelf", "books", "a", workspace.generate_texts(2, 3, words=9000))
    workspace.add_snapshot("notes", "我的 notes/v1.0", "a", workspace.generate_texts(3, 6, words=150))
    workspace.run_stages()
    return workspace


@pytest.mark.parametrize("tokens", [2000, 3001, 8000])
def test_release_meets_small_budget(workspace, tokens):
    manifest = workspace.build_release(tokens=tokens, weights=WEIGHTS)
    assert manifest.tokens == pytest.approx(tokens, rel=0.01)
    assert manifest.shares == pytest.approx(manifest.weights, abs=0.005)


@pytest.mark.parametrize("max_epochs", [0.3, 0.7, 1.5, 2.25])
def test_suggested_budget_respects_fractional_max_epochs(workspace, max_epochs):
    settings = {"weights": {**WEIGHTS, "web": 50}, "max_epochs": max_epochs}
    with pytest.raises(CorpusError, match="would fit") as error:
        workspace.build_release(tokens="1B", **settings)
    manifest = workspace.build_release(tokens=str(error.value).partition("`tokens: ")[2].partition("`")[0], **settings)
    assert 0.8 * max_epochs < max(manifest.epochs.values()) <= max_epochs


def test_weighted_source_emptied_by_dedup_raises_error(workspace):
    with pytest.raises(CorpusError, match="weight to the source `mirror`"):
        workspace.build_release(source_weights={"crawl": 1, "mirror": 1})


def test_validation_file_name_escapes_domain():
    assert (
        Layout.from_phase_sizes([1], ["我的 notes/v1.0"], False).targets[-1].documents
        == "validation/我的%20notes%2Fv1%2E0"
    )


def test_render_pages_without_learned_weights_needs_no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "corpus_assets.release.weights.doremi.plots", None)
    monkeypatch.setattr("corpus_assets.release.weights.step.load_doremi_result", lambda spec, fingerprint: None)
    step = SimpleNamespace(specs={"v1": None})
    assert WeightsStep.render_pages(step, "v1", SimpleNamespace(fingerprint="0")) == {}
