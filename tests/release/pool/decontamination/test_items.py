import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.resources.errors import UsageError

EN = "A ferry leaves the northern pier every forty minutes, and carries nine bicycles on each crossing of the bay"
ZH = "渡轮每隔四十分钟从北岸码头出发，每次横渡海湾时最多能够运载九辆自行车"
CHOICE = "the President of the United States of North America"
ROWS = [{"q": EN, "choices": [CHOICE, "None"]}, {"q": ZH, "choices": ["甲", "乙"]}]
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)
LAYOUTS = {
    "a.jsonl": LINES.encode(),
    "a.jsonl.gz": gzip.compress(LINES.encode()),
    "no-suffix": LINES.encode(),
    "windows.JSONL": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "array.json": json.dumps(ROWS, indent=2).encode(),
    "wrapped.json": json.dumps({"version": 1, "data": [{"qas": ROWS}]}).encode(),
    "keyed.json": json.dumps(dict(enumerate(ROWS))).encode(),
    "strings.json": json.dumps([EN, ZH]).encode(),
    "mmlu.csv": f'"{EN}",{CHOICE},b,c,d,A\n{ZH},甲,乙,丙,丁,C\n'.encode(),
    "ceval.csv": f'id,question,A,B\r\n0,"{EN}",{CHOICE},b\r\n1,{ZH},甲,乙\r\n'.encode("utf-8-sig"),
    "excel.csv": f"question;answer\n{EN};9\n{ZH};9\n".encode(),
    "quotes.tsv": f'"Look" here\t{EN}\n2\t{ZH}\n'.encode(),
    "lines.txt": f"{EN}\n{ZH}\n".encode(),
    "wrapped.txt": (EN.replace("e ", "e\n").replace("s ", "s\n") + f"\n\n{ZH}").encode(),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_reader_supports_each_layout(tmp_path, make_matcher, name):
    (tmp_path / name).write_bytes(LAYOUTS[name])
    is_match = make_matcher(tmp_path / name)
    assert (is_match(EN), is_match(ZH), is_match(CHOICE)) == (True, True, False)


def test_reader_skips_readme_in_table_directory(tmp_path, make_matcher):
    (directory := tmp_path / "set" / "data").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(ROWS[:1]), directory / "test.parquet")
    table = pa.Table.from_pylist(ROWS[1:])
    with pa.ipc.new_stream(str(directory / "data.arrow"), table.schema) as writer:
        writer.write_table(table)
    (directory / "empty.csv").touch()
    (directory / "README.md").write_text(CHOICE)
    is_match = make_matcher(directory.parent)
    assert (is_match(EN), is_match(ZH), is_match(CHOICE)) == (True, True, False)


@pytest.mark.parametrize(
    ("name", "content", "field"),
    [
        ("a.json", json.dumps({"data": [{"context": EN, "qas": [{"question": ZH}]}]}), "qas.question"),
        ("a.csv", f'context,Question\n"{EN}",{ZH}', "question"),
        ("a.csv", f'"{EN}",{ZH}', "2"),
    ],
)
def test_reader_applies_fields_and_encoding(tmp_path, make_matcher, name, content, field):
    (tmp_path / name).write_text(content, "gb18030")
    is_match = make_matcher(tmp_path / name, fields=field, encoding="gb18030")
    assert (is_match(EN), is_match(ZH)) == (False, True)


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.jsonl", LINES.encode() + b'\n{"q": ', {}, "line 3 is not valid JSON"),
        ("a.jsonl", LINES.encode(), {"fields": "prompt"}, "no text under 'prompt'"),
        ("a.jsonl", b"", {}, "nothing to match"),
        ("a.txt", b"Yes\nNone of the above\n", {}, "nothing to match"),
        ("a.csv", ZH.encode("gb18030"), {}, "set `encoding`"),
        ("a.csv", b'a,b\n"c,d\n', {}, "line 2: a quote"),
        ("a.parquet", b"PAR1 and no more", {}, "cannot be read"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-30], {}, "cannot be read"),
        ("a.zip", b"PK\x03\x04" + bytes(40), {}, "unpack"),
    ],
)
def test_reader_errors_name_file_and_cause(tmp_path, make_matcher, name, content, options, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=f"{name}.*{cause}"):
        make_matcher(tmp_path / name, **options)


def test_single_item_files_share_template(tmp_path, make_matcher):
    (tmp_path / "set").mkdir()
    for index, text in enumerate([EN, ZH, "Which river flows through Ljubljana?"]):
        (tmp_path / "set" / f"{index}.json").write_text(json.dumps({"problem": text, "note": CHOICE}))
    is_match = make_matcher(tmp_path / "set")
    assert (is_match(EN), is_match(ZH), is_match(CHOICE)) == (True, True, False)
