import gzip
import json
import lzma

import pyarrow as pa
import pytest
from typer.testing import CliRunner

from corpus_assets.cli.train import app
from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.stages.language.model import identify_languages
from corpus_assets.stages.language.settings import LanguageSettings
from corpus_assets.stages.language.train import read_texts, train_model

TEXTS = {
    "en": ["The children are playing in the garden.", "We walked home through the rain.", "What would you like?"],
    "fi": ["Lapset leikkivät puutarhassa.", "Kävelimme kotiin sateessa.", "Mitä sinä haluaisit syödä tänään?"],
    "zh": ["孩子们在花园里玩。", "我们冒着雨走回了家。", "你今天想吃什么？"],
}
LINES = [json.dumps({"text": text, "lang": code}, ensure_ascii=False) for code in TEXTS for text in TEXTS[code]]


def test_train_is_deterministic_and_usable_with_few_examples(tmp_path):
    (tmp_path / "rows.jsonl").write_text("\n".join(LINES), "utf-8")
    model = tmp_path / "models/first.bin"
    result = CliRunner().invoke(app, ["language", str(tmp_path / "rows.jsonl"), "--to", str(model)])
    assert result.exit_code == 0
    assert "3 languages" in result.output
    unseen = pa.array(["The children walked in the rain.", "Lapset kävelivät kotiin.", "孩子们今天回家。"])
    labels = identify_languages(unseen, LanguageSettings(model=model))
    assert [label.language for label in labels if label.score > 0.5] == ["en", "fi", "zh"]
    train_model(TEXTS, tmp_path / "second.bin")
    assert model.read_bytes() == (tmp_path / "second.bin").read_bytes()


@pytest.mark.parametrize(
    ("name", "pack"),
    [("a.jsonl", bytes), ("a.gz", gzip.compress), ("a.xz", lzma.compress), ("a.zst", pa.Codec("zstd").compress)],
)
def test_read_texts_handles_compression_bom_and_crlf(tmp_path, name, pack):
    content = "\r\n\r\n".join(LINES).replace('"zh"', '"zh-CN"').encode("utf-8-sig")
    (tmp_path / name).write_bytes(pack(content))
    assert read_texts([tmp_path / name]) == TEXTS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"text": "a"', "line 2 is not JSON"),
        (b"[1]", "line 2 is not a JSON object"),
        (b'{"text": "a", "language": "en"}', "line 2 has no `lang`. Its keys are: text, language"),
        (b'{"text": null, "lang": "en"}', "line 2: `text` must be a string"),
        (b'{"text": "a", "lang": "old norse"}', "line 2: `lang` must be a language code"),
        (b"\xff\xfe", "cannot be read as JSON Lines in UTF-8"),
    ],
)
def test_read_texts_reports_invalid_row(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_bytes(LINES[0].encode() + b"\n" + line)
    with pytest.raises(CorpusError, match=message):
        read_texts([tmp_path / "a.jsonl"])


def test_read_texts_reports_missing_file(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.jsonl is not a file"):
        read_texts([tmp_path / "gone.jsonl"])


def test_train_rejects_single_language(tmp_path):
    with pytest.raises(CorpusError, match=r"two languages or more\. Found: en"):
        train_model({"en": TEXTS["en"], "fi": ["123"]}, tmp_path / "model.bin")
    assert not list(tmp_path.iterdir())
