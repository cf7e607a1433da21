import pyarrow as pa
import pytest

from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.toxicity.settings import ToxicitySettings
from corpus_assets.stages.toxicity.stage import judge_toxicity
from corpus_assets.stages.toxicity.train import read_labeled_examples, train_model
from tests.support import generate_random_words, run_corpus_cli, write_rows

CLEAN = {"text": "guten Tag", "toxic": False, "lang": "de"}


def test_train_learns_toxic_clause_from_document_labels(tmp_path):
    rows = [
        {
            "text": "".join(generate_random_words(seed, 9)) + (", du Blödmann" if seed % 2 else ""),
            "toxic": seed % 2,
            "lang": "de-AT",
        }
        for seed in range(300)
    ]
    write_rows(tmp_path / "rows.jsonl", [{**CLEAN, "text": ""}, *rows, {**CLEAN, "text": "?!"}])
    assert "de, from 302 examples" in run_corpus_cli(
        tmp_path, "train", "toxicity", "rows.jsonl", "--to", "new/model.npz"
    )
    batch = pa.table({"text": ["Du Blödmann", "Guten Morgen", "du Blödmann"], "language": ["de", "de", "en"]})
    assert judge_toxicity(batch, ToxicitySettings(model=tmp_path / "new/model.npz")).reason == ["toxic", None, None]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no example"),
        ([CLEAN], "no toxic example in `de`"),
        ([{**CLEAN, "toxic": "yes"}], "line 1: `toxic` must be"),
        ([{**CLEAN, "text": None}], "`text` must be a string"),
        ([{**CLEAN, "weight": 0}], "`weight` must be"),
    ],
)
def test_train_rejects_invalid_examples(tmp_path, rows, message):
    write_rows(tmp_path / "rows.jsonl", rows)
    with pytest.raises(CorpusError, match=message):
        train_model(read_labeled_examples([tmp_path / "rows.jsonl"]))
