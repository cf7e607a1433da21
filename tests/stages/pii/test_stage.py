import ast
import gzip
import json
import random
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.pii import redaction
from corpus_assets.stages.pii.detect import Detector
from corpus_assets.stages.pii.redaction import Redactor
from corpus_assets.stages.pii.settings import PiiSettings
from corpus_assets.stages.pii.spans import ALL_KINDS, KINDS, Span
from corpus_assets.stages.pii.stage import STAGE, redact_batch, redact_strings, redact_urls
from corpus_assets.store.manifest import StageStats
from corpus_assets.text.placeholders import PLACEHOLDER

PROSE = PiiSettings()
CODE = PiiSettings(**STAGE.presets["code"])

# Guillemets mark what must be replaced.
FOUND = {
    "email": [
        "请联系«zhang.san@example.com»获取",
        "邮箱：«ｌｉ＠ｅｘａｍｐｌｅ．ｃｏｍ»。",
        "«13812345678@163.com»",
        "发到«wang@163。com»吧",
        "邮箱：«张三@example.cn»",
        "Authors: «{ann,bo}@example.org»",
        "«{ann.lee, bo,\n cy}@cs.example.edu» wrote",
        "«\\{ann,bo\\}@example.org»",
        "Write to «ann [at] example.org».",
        "«ann(AT)example(dot)org», or «ann [dot] lee [at] example [dot] org»",
        "E-mail: «ann @ example.org»",
        "<«sean.o'neil+news@mail.example.co.uk»>",
        "'«josé@exämple.photography»'",
        "See...«ann@example.com».Then reply",
        "[mail](mailto:«ann@example.com»?subject=hi)",
    ],
    "phone": [
        "有事找«13812345678»就行",
        "«１３８１２３４５６７８»",
        "王先生«138 1234 5678»，李女士«139-1234-5678»",
        "«+86 138 1234 5678»或«(+86)13812345678»或«8613812345678»",
        "«13812345678» «13912345678»/«15012345678»",
        "手机«13812345678»人在北京",
        "办公室«010-12345678»、«（0571）8765 4321»、«021—62345678»",
        "«010-62345678转801»，«010-62345678-801»",
        "电话：«62345678»、«62345679»,«62345670»",
        "«400-812-3456»",
        "售后QQ：«271828182»，交流群号«31415926»",
        "請洽«(02)2345-6789»或«0912-345-678»",
        "Suite 450\n«415-555-2671»",
        "«(415) 555-2671», «415.555.2671», «1-800-555-0199», «415 555 2671»",
        "Order any time at «415‑555‑2671 ext. 12».",
        "Tel.«4155552671»",
        "Ring her on «555 0142» tonight",
        "«0142 998 877» (mobile)",
        "«+44 20 7946 0958» «+49 (0)30 901820» «+14155552671» «+33 1 23 45 67 89»",
        "Bookings «020 7946 0958»",
        "**Phone:** **«7946 0958»**",
    ],
    "id_number": [
        "张三«11010519491231002X»已登记",
        "«１１０１０５１９４９１２３１００２Ｘ»",
        "«110105 19491231 002x»",
        "«1101 0519 4912 3100 2X»",
        "身份证号«110105194912310021»",
        "身份證：«110105491231002»",
    ],
    "card": [
        "«4111111111111111»",
        "Paid with «4111 1111 1111 1111» 12/29",
        "«5500-0000-0000-0004» or «3782 822463 10005»",
        "转到«6212 3456 7890 0000 003»即可",
        "my card ends up as «501800000009»",
    ],
    "iban": ["Pay «DE89 3704 0044 0532 0130 00» NOW", "账户«GB82WEST12345698765432»。", "«nl91abna0417164300»"],
    "ssn": ["Hers is «536-22-8147».", "SSN: «536228147»", "social security no. «536 22 8147»"],
    "ip_address": [
        "来自«114.114.114.114»的请求",
        "from «93.184.216.34»:8080.",
        "DNS server «8.8.8.8»",
        "http://«93.184.216.34»/index",
        "[«2606:4700:4700::1111»]:53 and «2a00:1450:4001:81b:0:0:0:200e».",
    ],
}
UNCHANGED = [
    "Python 3.11.7, version 10.2.33.104, v1.22.3.45, Chrome/120.0.6099.109, 版本号 12.4.56.78, Section 3.1.2.4",
    "ISBN 978-0-306-40615-7, ISBN 0-306-40615-2, ISBN：9787020002207",
    "doi:10.1016/j.cell.2020.13812345678 and 10.1145/3292500.3330701, arXiv:2405.05966",
    "1914-1918, 2019 2020 2021 2022, 1998—2004年, call 2024-01-15, contact 15.01.2024",
    "$13812345678, 13812345678元, €1 299 000, 12,345,678.90, +12 500 000, 手机 12000000 万部",
    "2024-01-15T10:30:00+08:00, 2024-01-15 10:30:59, 1700000000, 1700000000000, 20240115103059",
    "9f13812345678ab4c1d0e2f3a4b5c6d7, 3fa85f64-5717-4562-b3cc-874190002798, de89370400440532013000ff",
    "user@2x.png logo@3x.webp react@18.2.0 pkg@1.0.0-beta.rc git@example.com:ann/repo.git getty@tty1.service",
    "@app.route('/')\n@functools.cache\n+@pytest.mark.slow\nFollow us @ example.com, or @ann.lee",
    "127.0.0.1 192.168.1.10 10.0.0.1 255.255.255.0 203.0.113.7 224.0.0.251 ::1 fe80::1 2001:db8::1 x[2000::2]",
    "订单号：13812345678，https://example.com/item/13812345678, part no. 536-22-8147, SKU-415-555-2671",
    "3.13812345678, 0.4111111111111111, 4111111111111112, 110105194912310021, DE89 3704 0044 0532 0130 01",
    "100 250 500 1250 2500, +10011010010",
    "",
]
MARKED = [(kind, text) for kind, texts in FOUND.items() for text in texts]


def strip_markers(marked):
    return marked.replace("«", "").replace("»", "")


def redact_text(text, settings=PROSE):
    return redact_strings(pa.array([text]), settings)[0].as_py()


@pytest.mark.parametrize(("kind", "marked"), MARKED)
def test_redact_replaces_entire_match(kind, marked):
    expected = f"[{kind.upper()}]".join(piece.rpartition("»")[2] for piece in marked.split("«"))
    assert redact_text(strip_markers(marked), PiiSettings(name=False)) == expected


@pytest.mark.parametrize("text", UNCHANGED)
def test_redact_keeps_non_personal_data(text):
    assert redact_text(text) == text


@pytest.mark.parametrize("kind", KINDS)
def test_redact_skips_disabled_kind(kind):
    texts = {name: strip_markers(examples[0]) for name, examples in FOUND.items()}
    assert [name for name, text in texts.items() if redact_text(text, PiiSettings(**{kind: False})) == text] == [kind]


def test_placeholder_pattern_matches_every_kind():
    assert all(PLACEHOLDER.fullmatch(Span(0, 1, kind).placeholder) for kind in ALL_KINDS)


def test_code_mode_preserves_literals_and_syntax():
    source = """\
# Author: ann@example.com, 13812345678
OWNER = b'ann@example.com'
NOTE = "to:\\nbo@example.org, card 4111111111111111"
phone = 13812345678
card = {"card": 4111111111111111, "tel": +14155552671}
call(100-2000000)
y = x@self.weight + a@b.data
address = "%s@example.com" % name
"""
    head = """\
# Author: [EMAIL], [PHONE]
OWNER = b'[EMAIL]'
NOTE = "to:\\n[EMAIL], card [CARD]"
"""
    redacted = redact_text(source, CODE)
    assert redacted == head + source.split("\n", 3)[3]
    ast.parse(redacted)


def test_redact_batch_reports_edits_and_counts():
    verdicts = redact_batch(pa.table({"text": ["a@example.com, b@example.com, 13812345678", "nothing"]}), PROSE)
    assert verdicts.text.to_pylist() == ["[EMAIL], [EMAIL], [PHONE]", None]
    assert list(verdicts.signals["pii_count"]) == [3, 0]
    assert verdicts.counts == dict.fromkeys([*ALL_KINDS, "residual"], 0) | {"email": 2, "phone": 1}
    (check,) = STAGE.checks
    assert (
        check.measure(StageStats(counts=verdicts.counts))
        <= check.limit
        < check.measure(StageStats(counts={"residual": 1}))
    )


def test_residual_scan_counts_missed_matches(monkeypatch):
    monkeypatch.setattr(Redactor, "redact", lambda *_: redaction.Redaction({0: b"ann@example.com"}))
    assert redact_batch(pa.table({"text": ["x"]}), PROSE).counts["residual"] == 1


@pytest.mark.parametrize("function", [redact_strings, redact_urls])
@pytest.mark.parametrize("string", [pa.string(), pa.large_string()])
def test_redact_handles_nulls_chunks_and_slices(function, string):
    values = pa.chunked_array([["skipped", None, "a@example.com"], [], ["", "b"]], string)[1:]
    assert function(values, PROSE).equals(pa.array([None, "[EMAIL]", "", "b"], string))
    assert function(values, PiiSettings(enabled=False)).to_pylist() == values.to_pylist()
    assert len(function(pa.chunked_array([], string), PROSE)) == 0
    assert function(pa.nulls(2), PROSE).to_pylist() == [None, None]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://ann:secret@example.com/a?b=1", "https://example.com/a?b=1"),
        ("https://example.com/u/ann@example.org/posts", "https://example.com/u/[EMAIL]/posts"),
        ("https://example.com/?q=to%20ann%2Blee%40example.org&p=2", "https://example.com/?q=to%20[EMAIL]&p=2"),
        ("https://example.com/?next=%2F%3Fe%3Dann%2540example.org", "https://example.com/?next=%2F%3Fe%3D[EMAIL]"),
        ("https://example.com/?tel=%2B1+415-555-2671&id=7", "https://example.com/?tel=[PHONE]&id=7"),
        ("https://example.com/?userPhone=13812345678", "https://example.com/?userPhone=[PHONE]"),
        ("https://example.com/?idcard=11010519491231002X", "https://example.com/?idcard=[ID_NUMBER]"),
        ("mailto:ann@example.org", "mailto:[EMAIL]"),
        ("tel:+14155552671", "tel:[PHONE]"),
        ("http://93.184.216.34/13812345678/4111111111111111.html?id=13812345678&hotel=12345678", None),
        ("https://example.com/@ann.lee/%E4%B8%AD%FF%E4zz/logo@2x.png", None),
    ],
)
def test_redact_urls_replaces_personal_data(url, expected):
    assert redact_urls(pa.array([url]), PROSE).to_pylist() == [expected or url]


PIECES = [
    *"0123456789 -.()/+@:,_\n{}'\"\\xX—１＠．（　中😀",
    *["[at]", "（ａｔ）", "[dot]", "ann", "a.com", "Tel ", "电话", "card ", "ssn ", "ip ", "[PHONE]", "2024-01-15"],
    *["a@b.com", "13812345678", "+14155552671", "415-555-2671", "5550142", "4111 1111 1111 1111", "8.8.8.8"],
    *["93.184.216.34", "2a00:1450::", "DE89370400440532013000", "11010519491231002X", "%40", "tel=", "//", "%25"],
    *["Maria Keller", "Contact ", "联系人：", "张伟", "AKIA" + "Q7" * 8, "db://u:k3y", "token='", "aB3" * 6],
    *["word " * 9, "汉字" * 45, "z" * 90, " " * 280],
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(st.lists(TEXTS | st.text(), max_size=8), st.sampled_from([PROSE, CODE, PiiSettings(email=False, card=False)]))
def test_redaction_is_idempotent(texts, settings):
    batch = pa.array(texts, pa.string())
    assert redact_batch(pa.table({"text": batch}), settings).counts["residual"] == 0
    for function in (redact_strings, redact_urls):
        once = function(batch, settings)
        assert function(once, settings).equals(once)


@pytest.mark.parametrize("code", [False, True])
def test_window_prefilter_matches_full_scan(code):
    generator = random.Random(1)
    texts = ["".join(generator.choices(PIECES, k=generator.randrange(40))) for _ in range(3000)]
    texts += [" " * 400 + strip_markers(marked) + "文" * 400 for _, marked in MARKED] + UNCHANGED
    strings, detector = pa.array(texts, pa.large_string()), Detector(PROSE.kinds, code)
    whole = Redactor(detector, use_kernel=False).redact(strings)
    assert len(whole.texts) > 1000
    assert Redactor(detector, use_kernel=True).redact(strings) == whole


@pytest.mark.parametrize("lookalike", ["2094.61.75.80", "xxDE89370400440532013000", "ff2a00:1450::1", "2094—1—1—1 fax"])
def test_window_boundary_causes_no_false_positive(lookalike):
    texts = [f"{lookalike}{'，' * gap}1234567{'，' * gap}{lookalike}" for gap in range(60, 110)]
    strings, detector = pa.array(texts, pa.large_string()), Detector(PROSE.kinds)
    assert Redactor(detector, use_kernel=True).redact(strings) == Redactor(detector, use_kernel=False).redact(strings)


def test_redact_removes_all_digits_after_max_rounds(monkeypatch):
    text = "Tel 5550142 and, 5550143"
    monkeypatch.setattr(redaction, "MAX_ROUNDS", 1)
    assert redact_text(text) == "Tel [PHONE] and, [REDACTED]"


@pytest.mark.parametrize("unit", ["1", "1 ", "1.", ".", "@", "a@", "a.", "{a,", "2000:", "+14155552671", "a@b.cc"])
def test_redact_terminates_on_pathological_input(unit):
    assert redact_batch(pa.table({"text": [unit * (20_000 // len(unit))]}), PROSE).counts["residual"] == 0


def test_redact_skips_long_digit_runs_but_not_adjacent_matches():
    digits = "1234567890" * 1_000_000
    assert redact_text(f"a@example.com {digits} 13812345678 {digits}") == f"[EMAIL] {digits} [PHONE] {digits}"


def test_small_inputs_do_not_import_numba():
    script = (
        "import sys, pyarrow as pa; from corpus_assets.stages.pii import stage;"
        "print(stage.redact_strings(pa.array(['a@example.com']), stage.PiiSettings())[0], 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[EMAIL] False\n"


def read_rows(file):
    with gzip.open(file) as lines:
        return [json.loads(line) for line in lines]


@pytest.mark.parametrize(("label", "recall"), [("EMAIL_ADDRESS", 1), ("CREDIT_CARD", 0.9), ("PHONE_NUMBER", 0.8)])
def test_recall_on_presidio(data_directory, label, recall):
    is_redacted = [
        row["text"][span["start"] : span["end"]] not in redact_text(row["text"])
        for row in read_rows(data_directory / "text/pii_presidio.jsonl.gz")
        for span in row["spans"]
        if span["type"] == label
    ]
    assert sum(is_redacted) / len(is_redacted) >= recall


@pytest.mark.parametrize("name", ["ref_en_wiki", "ref_zh_cmrc", "ref_zh_drcd"])
def test_redact_keeps_wikipedia_unchanged(data_directory, name):
    texts = [row["text"] for row in read_rows(data_directory / f"text/{name}.jsonl.gz")]
    assert redact_batch(pa.table({"text": texts}), PROSE).text.null_count >= 0.997 * len(texts)
