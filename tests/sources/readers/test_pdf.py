import gzip
import shutil

import pytest

from corpus_assets.sources.extract_settings import ExtractSettings
from corpus_assets.stages.extract import documents
from corpus_assets.stages.extract import stage as extract
from tests.pdfs import build_pdf, lay_out_column
from tests.sources.builders import build_response
from tests.support import make_test_project

PDF = build_pdf(lay_out_column("The lock opens at seven."))


def get_outcomes(records):
    read = [documents.build_document(record, "", "", 0, ExtractSettings(), 0) for record in records]
    return [document.reason or document.text for document in read]


def test_pdf_file_yields_one_document(read_records):
    files = PDF, gzip.compress(PDF), b"", PDF[:-200], b"plain text", PDF * 50
    records = [record for content in files for record in read_records("pdf", content, max_bytes=10_000)]
    assert get_outcomes(records) == [
        *["The lock opens at seven."] * 2,
        "empty_body",
        "truncated",
        "bad_pdf",
        "too_large",
    ]


def test_pdfs_in_warc_are_extracted(read_records):
    complete_records = [
        build_response(PDF, content_type=content_type) for content_type in ("application/pdf", "text/html", None)
    ]
    truncated_record = complete_records[0].replace(b"WARC-Date", b"WARC-Truncated: length\r\nWARC-Date")
    records = read_records(
        "warc",
        b"".join([*complete_records, truncated_record, build_response(PDF[:-200], content_type="application/pdf")]),
    )
    assert get_outcomes(records) == [*["The lock opens at seven."] * 3, "truncated", "truncated"]


@pytest.mark.skipif(not shutil.which("tesseract"), reason="tesseract is not installed")
@pytest.mark.parametrize(
    ("name", "ocr", "stale"), [("pdf", True, True), ("warc", True, True), ("warc", False, False), ("html", True, False)]
)
def test_tesseract_change_invalidates_only_ocr_sources(tmp_path, monkeypatch, name, ocr, stale):
    source = make_test_project(tmp_path, {"format": name}, stages={"extract": {"pdf": {"ocr": ocr}}}).get_source(
        "notes"
    )
    before = extract.compute_layer_fingerprint(source)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (extract.compute_layer_fingerprint(source) != before) == stale
