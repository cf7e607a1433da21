import ast
import gzip
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.resources.errors import UsageError
from corpus_assets.stages.pii.settings import PiiSettings
from corpus_assets.stages.pii.stage import STAGE, redact_batch, redact_strings
from tests.hub import require_hub_model
from tests.support import run_corpus_cli, write_rows

MAIL, MOBILE, PHONE = "desk@example.com", "13812345678", "415-555-2671"

# Guillemets mark the names to replace. Everything else but the details must stay.
TEXTS = [
    f"联系人：«张伟» 电话：{MOBILE}",
    f"请联系«王小明»，电话{MOBILE}。",
    f"聯絡人：«陳怡君»　電話：(02)2345-6789，或洽«林志豪»先生 {MAIL}",
    f"如有疑问请致电«欧阳建华»{MOBILE}或«刘»经理{MOBILE}",
    f"联系人：«高峰»\n地址：杭州市西湖区文三路90号\n手机：{MOBILE}",
    f"«李秀英»\n销售部经理\n北京华信科技有限公司\n电话：{MOBILE}",
    f"请联系«张伟»和«李娜»，或康佳电器：{MOBILE}",
    f"Contact «Greg Couch» at {MAIL}, Wells Fargo, Santa Clara",
    f"«赵丽»的邮箱是{MAIL}",
    f"联系人：«迈克尔·约翰逊» {MAIL}",
    f"联系人：«王 芳» {MOBILE}",
    f"鲁迅和胡适都在这里讲过课。参观请拨打{MOBILE}。",
    f"客服电话：{MOBILE}，招生办公室：010-62345678，人力资源部 {MAIL}",
    f"联系人：市场部 {MOBILE}",
    f"张家界国家森林公园管理处 咨询热线 {MOBILE}",
    f"黄山旅游、金华火腿、王府井百货，高新区中山路店：{MOBILE}",
    "台北市政府 服務專線：(02)2345-6789，歡迎來電洽詢",
    f"Contact «Maria Keller» at {MAIL}.",
    f"For tickets, call «Dave» on {PHONE} or write to Dr. «Okonkwo» ({MAIL}).",
    f"Best regards,\n\n«Priya Raghunathan»\nSenior Account Manager\nNorthwind Trading Ltd\nTel: {PHONE}",
    f"«Mark Brown»\n12 Victoria Street\nSan Francisco, CA 94103\n{PHONE}",
    f"From: «Jean-Luc van der Berg» <{MAIL}>",
    f"«John F. O'Neill», Director, {PHONE}; «MARY JOHNSON» {MAIL}",
    f"Media contact: «José Álvarez» Phone: {PHONE}",
    f"请联系«Li Wei»：{MAIL}",
    f"Marie Curie worked here for years. To book a tour, call {PHONE}. Albert Einstein visited twice.",
    f"Charles Darwin wrote most of the book in this house.\nTel: {PHONE}",
    f"Customer Service: {PHONE}\nHuman Resources: {MAIL}\nTechnical Support {PHONE}",
    f"Contact Morgan Insurance Group in New York or Los Angeles at {PHONE}.",
    f"George Washington University\nOffice of Admissions\nHong Kong\n{MAIL}",
    f"Call Monday to Friday on {PHONE}, or use Google Maps.",
    "Maria Keller met 王小明 at the server 93.184.216.34.",
]


def redact_text(text, **settings):
    return redact_strings(pa.array([text]), PiiSettings(**settings))[0].as_py()


def strip_markers(marked):
    return marked.replace("«", "").replace("»", "")


@pytest.mark.parametrize("marked", TEXTS)
def test_redact_replaces_only_names_near_contact_details(marked):
    expected = "[NAME]".join(piece.rpartition("»")[2] for piece in marked.split("«"))
    assert redact_text(strip_markers(marked)) == redact_text(expected, name=False)


def test_document_scope_replaces_names_in_prose():
    text = "Maria Keller opened the fair.\n会议由王小明主持。"
    assert redact_text(text) == text
    assert redact_text(text, name_scope="document") == "[NAME] opened the fair.\n会议由[NAME]主持。"


def test_code_mode_replaces_names_only_in_strings_and_comments():
    source = f'# Maria Keller <{MAIL}>\nAUTHOR = "John Smith, {MAIL}"\nfor Anna in (Anna, "{MAIL}"): pass\n'
    redacted = redact_text(source, source_code=True)
    assert redacted == '# [NAME] <[EMAIL]>\nAUTHOR = "[NAME], [EMAIL]"\nfor Anna in (Anna, "[EMAIL]"): pass\n'
    ast.parse(redacted)


PIECES = [
    *"\n ，。.:[]",
    MAIL,
    MOBILE,
    "5550142",
    "Contact ",
    "Dr. ",
    "Maria ",
    "Keller",
    "联系人：",
    "张",
    "伟",
    "先生",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from(["contact", "document"]))
def test_name_redaction_is_idempotent(text, scope):
    once = redact_text(text, name_scope=scope)
    assert redact_text(once, name_scope=scope) == once
    assert redact_batch(pa.table({"text": [text]}), PiiSettings(name_scope=scope)).counts["residual"] == 0


def test_load_models_rejects_corrupt_model(tmp_path):
    for number, content in enumerate((b"", b"words", gzip.compress(b"{}"))):
        (file := tmp_path / f"{number}.gz").write_bytes(content)
        with pytest.raises(UsageError, match="corpus train names"):
            STAGE.load_models(PiiSettings(name_model=file))


def test_redact_uses_trained_lexicon(tmp_path):
    labeled = {"text": "We met Zorp Table there", "spans": [{"start": 7, "end": 17, "type": "PERSON"}]}
    write_rows(tmp_path / "names.jsonl", [labeled])
    assert "name_model:" in run_corpus_cli(tmp_path, "train", "names", "names.jsonl", "--to", "names.gz")
    assert redact_text(f"Zorp Table, {MAIL}", name_model=tmp_path / "names.gz") == "[NAME], [EMAIL]"
    assert redact_text(f"Zorp Table, {MAIL}") == "Zorp Table, [EMAIL]"
    write_rows(tmp_path / "names.jsonl", [{"text": "x", "spans": [{}]}])
    assert "line 1" in run_corpus_cli(tmp_path, "train", "names", "names.jsonl", "--to", "names.gz", status=1)


def test_hub_model_finds_additional_names():
    model = "dslim/bert-base-NER"
    require_hub_model(model)
    STAGE.load_models(PiiSettings(ner_model=model))
    text = f"Keller said that she answers {MAIL} daily. Darwin never did."
    assert redact_text(text).startswith("Keller")
    assert redact_text(text, ner_model=model) == "[NAME] said that she answers [EMAIL] daily. Darwin never did."


def test_recall_on_presidio(data_directory):
    with gzip.open(data_directory / "text/pii_presidio.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    names = [r["text"][s["start"] : s["end"]] for r in rows for s in r["spans"] if s["type"] == "PERSON"]
    is_redacted = [
        redact_text(f"Contact {name} at {MAIL}") == "Contact [NAME] at [EMAIL]" for name in names if " " in name
    ]
    assert sum(is_redacted) / len(is_redacted) >= 0.8
