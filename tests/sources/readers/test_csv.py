import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

TEXTS = ['She said "wait", twice;\nthen left.', "船闸，清晨开放"]


def build_csv(rows=(("1", TEXTS[0]), ("2", TEXTS[1])), header=("id", "text"), **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([header, *rows])
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + build_csv(),
        build_csv(delimiter="\t").encode("utf-16"),
        "sep=;\r\n" + build_csv(delimiter=";"),
        build_csv(delimiter="|", lineterminator="\r", quoting=csv.QUOTE_ALL),
        build_csv(header=(" ID", " Text ")),
        "Exported notes,\r\n,\r\n" + build_csv() + ",\r\n\r\n",
        build_csv(rows=[("1", TEXTS[0])]) + build_csv(rows=[("2", TEXTS[1], "")]),
    ],
    ids=["bom", "utf-16", "sep", "mac", "names", "title", "joined"],
)
def test_dialects_and_encodings_yield_same_records(read_records, content):
    assert [(record.source_id, record.text) for record in read_records("csv", content)] == [
        ("1", TEXTS[0]),
        ("2", TEXTS[1]),
    ]


@given(st.lists(st.text('a,;"\n\r\t船 ')), st.sampled_from(",;\t"))
def test_csv_module_output_round_trips(read_records, texts, delimiter):
    assert [record.text for record in read_records("csv", build_csv(enumerate(texts), delimiter=delimiter))] == texts


def test_single_column_preserves_commas(read_records):
    assert [record.text for record in read_records("csv", "text\nyes, twice\n")] == ["yes, twice"]


def test_oversized_cells_drop_only_their_rows(read_records):
    cell = 'a "b"\n' * 50_000
    content = build_csv([(1, cell), (2, "a" * 400_000), (3, "end")])
    assert read_records("csv", content)[0].text == cell
    actual = [(record.position, record.reason) for record in read_records("csv", content, max_bytes=1000)]
    assert actual == [("line 2", "too_large"), ("line 50003", "too_large"), ("line 50004", None)]


@pytest.mark.parametrize("later", ["3,c", '3,"c"'])
def test_unclosed_quote_drops_only_its_row(read_records, later):
    records = read_records("csv", f'id,text\n1,"a\n2,b\n{later}\n4,d,e\n')
    assert [record.text or record.position for record in records] == ["line 2", "b", "c", "line 5"]


def test_repeated_malformed_quotes_abort_file(read_until_error):
    assert "quote" in read_until_error("csv", "id,text\n" + 'a","b\n' * 20_000)[1]


def test_quotes_can_be_plain_text(read_records):
    assert read_records("csv", 'id\ttext\n1\t"Go" he said\n', quotes=False, delimiter="tab")[0].text == '"Go" he said'


def test_legacy_encoding_requires_option(read_records, read_until_error):
    content = build_csv().encode("gb18030")
    assert [record.text for record in read_records("csv", content, encoding="gb18030")] == TEXTS
    records, message = read_until_error("csv", content)
    assert records[1].reason == "bad_encoding" and "`encoding`" in message


@pytest.mark.parametrize(
    "content, words",
    [
        ("Notes\nid;kind;body\n1;text;a\n2;text;b\n", "'id', 'kind', 'body'; set `text_column`"),
        ("text,text\na,b\n", "several columns"),
        (b"PK\x03\x04\x14\x00\x00\x00", "workbook"),
    ],
)
def test_missing_or_ambiguous_text_column_reports_cause(read_until_error, content, words):
    assert words in read_until_error("csv", content)[1]


def test_empty_file_has_no_records(read_records):
    assert read_records("csv", "") == read_records("csv", "id,text\n") == []


def test_space_after_delimiter_is_skipped(read_records):
    assert read_records("csv", 'id, text\n1, "yes, twice"\n')[0].text == "yes, twice"


def test_ambiguous_date_requires_date_format(read_records, read_until_error):
    content = "text,date\na,01/02/2024\n"
    assert read_records("csv", content)[0].date is None
    assert "line 2: the date may have its day" in read_until_error("csv", content, date_column="date")[1]
    assert read_records("csv", content, date_column="date", date_format="%d/%m/%Y")[0].date.month == 2
