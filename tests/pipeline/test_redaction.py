"""Every column, message and file name that leaves the store is redacted, and ordinary values are unchanged."""

import json
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.pipeline import prune
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.reading import redact_field
from corpus_assets.release.datacard import card_inputs
from corpus_assets.release.manifest import SnapshotRef
from corpus_assets.stages.pii.messages import redact_message
from corpus_assets.stages.pii.stage import PiiSettings
from corpus_assets.store.layers import list_shards
from tests.support import (
    ONLY_DEDUP,
    generate_random_words,
    make_test_project,
    read_snapshot_rows,
    run_all_stages,
    write_rows,
)

TOKEN = "ghp_" + "aB3dE9" * 6
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.dBjftJeZ4CVPmB92K27uhbUJU1p1r"
ID_NUMBER = "11010519491231002X"


def redact_value(column, value, **settings):
    values = pa.chunked_array([[value, None]], pa.string())
    return redact_field(column, values, PiiSettings(**settings))[0].as_py()


def redact_carried(name, value, **settings):
    return json.loads(redact_value(f"carried.{name}", json.dumps(value), **settings))


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (f"/?access_token={TOKEN}&page=2", "/?access_token=[TOKEN]&page=2"),
        (f"/a/{TOKEN}/b", "/a/[TOKEN]/b"),
        (f"/?jwt={JWT}", "/?jwt=[TOKEN]"),
        (f"/cb#id_token={JWT}&state=1", "/cb#id_token=[TOKEN]&state=1"),
        ("/login?user=ann&password=hunter", "/login?user=ann&password=[TOKEN]"),
        ("/?next=%2Flogin%3Fpassword%3Dx%2521y", "/?next=%2Flogin%3Fpassword%3D[TOKEN]"),
        ("/a;jsessionid=9F86D081884C7D659A2F?b=1", "/a;jsessionid=[TOKEN]?b=1"),
        ("/?apiKey=9f86d081884c7d659a2f", "/?apiKey=[TOKEN]"),
        ("/?q=415-555-2671", "/?q=[PHONE]"),
        ("/?q=call+415+555+2671+now", "/?q=call+[PHONE]+now"),
        ("/?q=%28415%29%20555%2D2671", "/?q=[PHONE]"),
        ("/?q=%2B442079460958", "/?q=[PHONE]"),
        ("/?wd=%E7%94%B5%E8%AF%9D13812345678", "/?wd=%E7%94%B5%E8%AF%9D[PHONE]"),
        ("/#13812345678", "/#[PHONE]"),
        ("/user/13812345678", "/user/[PHONE]"),
        ("/phone/13812345678.html", "/phone/[PHONE].html"),
        ("/who-called-415-555-2671.html", "/who-called-[PHONE].html"),
        ("/?ip=93.184.216.34", "/?ip=[IP_ADDRESS]"),
        ("/whois/93.184.216.34", "/whois/[IP_ADDRESS]"),
        ("/?from=2a00%3A1450%3A4001%3A81b%3A%3A200e", "/?from=[IP_ADDRESS]"),
        (f"/p/{ID_NUMBER}.html?id={ID_NUMBER}", "/p/[ID_NUMBER].html?id=[ID_NUMBER]"),
        ("/?n=4111111111111111&s=536-22-8147", "/?n=[CARD]&s=[SSN]"),
        ("/?to=DE89370400440532013000", "/?to=[IBAN]"),
        ("/?name=Maria+Keller&e=mk@example.org", "/?name=[NAME]&e=[EMAIL]"),
        ("/?pwd=a%26b;c&page=2", "/?pwd=[TOKEN]&page=2"),
        ("/contact/1843235?ad=group-13812345678", None),
        ("/product/350-51-4388/ford-regina-sk-5fbca7f20a0e0a17175dc1884f47f68f.htm", None),
        ("/local/ct-talk-0829-20110829-story.html", None),
        ("/article/13812345678", None),
        ("/photos/ann/13812345678/", None),
        ("/2019/05/12/a-title-13812345678?ts=1700000000000&story_fbid=4111111111111111", None),
        ("/releases/v10.2.33.104/app-10.2.33.104.zip?version=10.2.33.104", None),
        ("/commit/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b?auth=login&token=1", None),
        ("/a/123e4567-e89b-12d3-a456-426614174000/2024-01-15-1200", None),
    ],
)
def test_url_is_redacted_like_text(path, expected):
    redacted = redact_value("url", f"https://example.com{path}")
    assert redacted == f"https://example.com{expected or path}"
    assert redact_value("url", redacted) == redacted


def test_url_redaction_follows_settings():
    url = f"https://example.com/?q=415-555-2671&password=x&t={TOKEN}"
    assert redact_value("url", url, phone=False, token=False) == url


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("source_id", "13812345678", "[PHONE]"),
        ("source_id", "4111111111111111", "[CARD]"),
        ("source_id", f"user_{ID_NUMBER}", "user_[ID_NUMBER]"),
        ("source_id", "1700000000123", None),
        ("source_id", "<urn:uuid:123e4567-e89b-12d3-a456-426614174000>", None),
        ("file", "cv/Maria_Keller_415-555-2671.pdf", "cv/[NAME]_[PHONE].pdf"),
        ("file", "ann@example.org.txt", "[EMAIL].txt"),
        ("file", "CC-MAIN-20240220211055-20240221001055-00000.warc.gz", None),
        ("position", "books/13812345678.epub", "books/[PHONE].epub"),
        ("position", "offset 13812345678", None),
        ("detail", "the member ann@example.org.tex is corrupt", "the member [EMAIL].tex is corrupt"),
    ],
)
def test_identifier_columns_are_redacted(column, value, expected):
    assert redact_value(column, value) == (expected or value)


@pytest.mark.parametrize("source_code", [False, True])
@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("owner", 13812345678, "[PHONE]"),
        ("owner", 13812345678.0, "[PHONE]"),
        ("meta.phone", 4155552671, "[PHONE]"),
        ("phone", "5552671", "[PHONE]"),
        ("paid_with", 4111111111111111, "[CARD]"),
        ("id", 110105194912310038, "[ID_NUMBER]"),
        ("meta", '{"note":"Hello\\n415-555-2671","n":3}', '{"note":"Hello\\n[PHONE]","n":3}'),
        ("meta", '{"tel": [5552671, {"n": 1234567}, 5552672]}', '{"tel": ["[PHONE]", {"n": 1234567}, "[PHONE]"]}'),
        ("meta", '{"a@example.org":1,"b@example.org":2}', '{"[EMAIL]":1,"[EMAIL] (2)":2}'),
        ("meta", '["{\\"a\\":13812345678}"]', '["{\\"a\\":\\"[PHONE]\\"}"]'),
        ("meta", '{"api_key":"9f86d081884c7d659a2f"}', '{"api_key":"[TOKEN]"}'),
        ("meta", '{"tel":[PHONE],"a":"x\\n415-555-2671"}', '{"tel":[PHONE],"a":"x\\n[PHONE]"}'),
        ("note", "[1] Call (415) 555-2671", "[1] Call [PHONE]"),
        ("score", 0.13812345678, None),
        ("created", 1700000000, None),
        ("stamp", 1700000000123, None),
        ("size_bytes", 13812345678, None),
        ("postId", 4111111111111111, None),
        ("meta", '{"views": 13812345678, "x": -13812345678, "y": 1.5e10}', None),
    ],
)
def test_carried_value_is_redacted_after_decoding(name, value, expected, source_code):
    assert redact_carried(name, value, source_code=source_code) == (expected or value)


def test_name_beside_detail_in_another_member_is_redacted():
    value = json.dumps({"name": "Maria Keller", "email": "mk@example.org"})
    assert json.loads(redact_carried("author", value)) == {"name": "[NAME]", "email": "[EMAIL]"}


PIECES = ["\n", "\\", '"', " ", "{", "[", "tel", "a@example.org", "415-555-2671", "Maria Keller", "中"]
STRINGS = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
JSON_VALUES = st.recursive(
    STRINGS | st.sampled_from([13812345678, 7, 0.5, None]),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(STRINGS, children, max_size=3),
    max_leaves=8,
)


@given(JSON_VALUES)
def test_carried_redaction_is_idempotent_and_gives_valid_json(value):
    redacted = redact_carried("meta", json.dumps([value]))
    assert len(json.loads(redacted)) == 1
    assert "13812345678" not in redacted
    assert redact_carried("meta", redacted) == redacted


@pytest.mark.parametrize(
    ("value", "expected", "data_type"),
    [
        ("a@example.org", "[EMAIL]", pa.large_string()),
        ("a@example.org", "[EMAIL]", pa.dictionary(pa.int32(), pa.string())),
        ([{"quote": "a@example.org"}], [{"quote": "[EMAIL]"}], pa.list_(pa.struct({"quote": pa.string()}))),
    ],
)
def test_custom_signal_is_redacted_at_any_depth(value, expected, data_type):
    redacted = redact_field("quotes", pa.chunked_array([pa.array([value, None], data_type)]), PiiSettings())
    assert (redacted.to_pylist(), redacted.type) == ([expected, None], data_type)


def test_prune_erases_numbers_from_stored_columns(tmp_path, executor):
    row = {
        "text": "".join(generate_random_words(1, 40)),
        "id": 13812345678,
        "tel": 5552671,
        "meta": {"a": "b\n415-555-2671"},
    }
    write_rows(tmp_path / "in/a.jsonl", [row | {"url": f"https://example.com/?t={TOKEN}"}])
    stages = ONLY_DEDUP | {"pii": {"enabled": True}}
    source = make_test_project(tmp_path, {"carry": ["tel", "meta"]}, stages=stages).sources["notes"]
    manifests = run_all_stages(source, executor)
    before = read_snapshot_rows(source)
    prune.prune_snapshot(source, "default", RunContext(source.store, executor))
    assert read_snapshot_rows(source) == before
    (shard,) = list_shards([(source.get_snapshot("default").path, manifests["extract"])])
    stored = shard.read(["source_id", "url", "carried.tel", "carried.meta"]).to_pylist()[0]
    assert list(stored.values()) == [
        "[PHONE]",
        "https://example.com/?t=[TOKEN]",
        '"[PHONE]"',
        json.dumps('{"a":"b\\n[PHONE]"}'),
    ]


@pytest.mark.parametrize("row", ["Maria Keller,mk@example.org,415-555-2671,Hello", "maria,keller,hello", "张伟,你好"])
def test_csv_without_header_is_not_quoted(tmp_path, executor, row):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text(row + "\n")
    (tmp_path / "in/b.csv").write_text("text\nHello\n")
    source = make_test_project(tmp_path, {"format": "csv", "tolerance": 0.5}, stages=ONLY_DEDUP).sources["notes"]
    (message,) = run_all_stages(source, executor)["extract"].stats.read_errors
    assert "add a header row" in message
    assert not any(cell in message for cell in row.split(","))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Maria Keller (415) 555-2671.csv: it is cut short", "[NAME] [PHONE].csv: it is cut short"),
        ("in/张伟_13812345678.csv: it is cut short", "in/[NAME]_[PHONE].csv: it is cut short"),
        (f"https://example.com/a?key={TOKEN} is gone.", "https://example.com/a?key=[TOKEN] is gone."),
        (
            "a.csv: there is no column 'text', only 'Ann Lee', 'Hi; there'; set `text_column` to the right one",
            "a.csv: there is no column 'text'; set `text_column` to the right one",
        ),
        ("a.csv: line 2: the date '01/02/1980' may have its day", "a.csv: line 2: the date may have its day"),
        ("CC-MAIN-20240220211055-20240221001055-00000.warc.gz: at offset 13812345678: it is cut short", None),
        ("http://93.184.216.34:9000/bucket cannot be reached", None),
    ],
)
def test_message_is_redacted(message, expected):
    assert redact_message(message) == (expected or message)
    assert redact_message(expected or message) == (expected or message)


def test_release_manifest_and_card_redact_read_errors():
    losses = ["ann@example.org.csv: it is cut short"]
    pin = SnapshotRef(source="a", snapshot="b", domain="web", fingerprint="f", kept=1, losses=losses)
    assert "example.org" not in pin.model_dump_json() + "".join(card_inputs.render_read_errors([pin]))


def test_ordinary_message_imports_no_detector():
    code = (
        "import sys; from corpus_assets.stages.pii.messages import redact_message;"
        "redact_message('a.warc.gz: at offset 123456789: 0.13 is over the limit of 0.');"
        "sys.exit('corpus_assets.stages.pii.detect' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
