import gzip
import random
import re
import zipfile

import pytest

from corpus_assets.demo.sources import latex as demo
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile
from corpus_assets.sources.readers.latex import LATEX
from tests.packing import build_tar, build_zip, convert_records

PAPER = (
    "\\documentclass{ctexart}\\title{船闸}\\begin{document}\r\n清晨六点，船闸准时开放，河水慢慢上涨。\\end{document}"
)
TEXT = "# 船闸\n\n清晨六点，船闸准时开放，河水慢慢上涨。"
FILES = {"p/fig.pdf": random.Random(0).randbytes(9000), "p/ms.tex": "\\input{body}", "p/body.tex": PAPER}
TARBALL = gzip.compress(build_tar(FILES))


@pytest.mark.parametrize(
    "content",
    [PAPER, PAPER.encode("gb18030"), PAPER.encode("utf-16"), gzip.compress(PAPER.encode()), TARBALL, build_zip(FILES)],
    ids=["plain", "gb18030", "utf-16", "gz", "tar.gz", "zip"],
)
def test_packaging_does_not_change_paper(read_records, content):
    [record] = convert_records(read_records("latex", content, max_bytes=5000))
    assert (record.title, record.text) == ("船闸", TEXT)


def test_bulk_tar_yields_record_per_entry(read_records):
    entries = {
        "2401/2401.00001.pdf": b"%PDF-1.5",
        "2401/2401.00002.gz": TARBALL,
        "2401/2401.00003.gz": TARBALL[:-200],
        "2401/2401.00004.gz": gzip.compress(b"%auto-ignore"),
        "2401/2401.00005.gz": gzip.compress(b"Only a note."),
        "2401/2401.00006.gz": gzip.compress(b"a" * 6000),
        "0001/hep-th0001007.gz": gzip.compress(PAPER.encode()),
    }
    records = convert_records(read_records("latex", build_tar(entries), max_bytes=5000))
    expected = ["pdf_only", TEXT, "bad_archive", "withdrawn", "no_main_file", "too_large", TEXT]
    assert [record.reason or record.text for record in records] == expected
    assert [record.position for record in records] == list(entries)
    assert (records[1].source_id, records[-1].url) == ("2401.00002", "https://arxiv.org/abs/hep-th/0001007")


def test_truncated_bulk_tar_yields_earlier_papers(read_until_error):
    records, message = read_until_error(
        "latex", build_tar({"2401.00001.gz": TARBALL, "2401.00002.gz": TARBALL})[:15_000]
    )
    assert convert_records(records)[0].text == TEXT
    assert "cut short" in message


def test_truncated_paper_is_reported(read_until_error):
    assert "cut short" in read_until_error("latex", TARBALL[:-200])[1]


def test_demo_papers_are_converted(read_records, tmp_path):
    demo.write_files(tmp_path)
    records = convert_records([record for file in tmp_path.iterdir() for record in read_records("latex", file)])
    assert len(records) == 2
    assert all(record.title and "$$" in record.text and "%" not in record.text for record in records)


def test_real_papers_contain_no_markup(read_records, data_directory):
    for file in (data_directory / "latex").iterdir():
        [record] = convert_records(read_records("latex", file))
        assert len(record.text) > 10_000 and "## Abstract" in record.text
        assert not re.search(r"\\(usepackage|input|cite|label|section)\b", record.text)


def test_archive_yields_document_per_paper_directory(tmp_path):
    with zipfile.ZipFile(tmp_path / "papers.zip", "w") as archive:
        for name in ("first", "second"):
            archive.writestr(
                f"all/{name}/main.tex", r"\documentclass{article}\begin{document}\input{body}\end{document}"
            )
            archive.writestr(f"all/{name}/body.tex", f"The {name} paper.")
    records = list(
        LATEX.read(InputFile(StoragePath.from_local(tmp_path / "papers.zip"), "papers.zip", 1 << 20), LATEX.options())
    )
    for record in records:
        record.convert(record, None)
    assert [(record.position, record.text) for record in records] == [
        ("all/first", "The first paper."),
        ("all/second", "The second paper."),
    ]
