"""EPUB and PDF files declare a TDMRep reservation in their own metadata."""

import pymupdf
import pytest

from corpus_assets.sources.extract_settings import ExtractSettings
from corpus_assets.stages.extract import documents
from tests.packing import build_zip
from tests.pdfs import build_pdf, lay_out_column
from tests.sources.builders import build_epub, build_response

NAMESPACE = "http://www.w3.org/ns/tdmrep/"
ELEMENT = f'<rdf:Description xmlns:tdm="{NAMESPACE}"><tdm:reservation>%s</tdm:reservation></rdf:Description>'


def make_pdf(description, encoding="utf-8"):
    document = pymupdf.open(stream=build_pdf(lay_out_column("The lock opens at seven.")))
    document.set_xml_metadata("<x/>")
    packet = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF>{description}</rdf:RDF></x:xmpmeta>'
    document.update_stream(document.xref_xml_metadata(), packet.encode(encoding))
    return document.tobytes()


def make_epub(metadata, prefix=""):
    package = (
        f'<package prefix="{prefix}"><metadata>{metadata}\n</metadata>'
        '<manifest><item id="a" href="text/a"/></manifest><spine><itemref idref="a"/></spine></package>'
    )
    return build_epub({"a": "<p>The lock opens at seven.</p>"}, **{"o/book.opf": package})


def extract_reservation(records):
    (document,) = (documents.build_document(record, "", "", 0, ExtractSettings(), 0) for record in records)
    assert document.text.strip() == "The lock opens at seven."
    return document.tdm_reservation


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (ELEMENT % "1", "1"),
        (ELEMENT % "\n 1\n", "1"),
        (ELEMENT % "0", "0"),
        (ELEMENT % "10", None),
        (ELEMENT % "0" + ELEMENT % "1", "1"),
        ("<dc:title>Locks & <gates</dc:title>" + ELEMENT % "1", "1"),
        (f"<rdf:Description xmlns:ns1='{NAMESPACE}' ns1:reservation='1'/>", "1"),
        ('<rdf:Description xmlns:hotel="urn:hotel" hotel:reservation="1"/>', None),
        (f"<!-- {ELEMENT % 1} -->", None),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_pdf_reservation_is_read_from_xmp(read_records, description, expected, encoding):
    assert extract_reservation(read_records("pdf", make_pdf(description, encoding))) == expected


@pytest.mark.parametrize(
    ("header", "description", "expected"), [("0", ELEMENT % 1, "1"), ("1", ELEMENT % 0, "0"), ("1", "", "1")]
)
def test_pdf_metadata_overrides_the_http_header(read_records, header, description, expected):
    (record,) = read_records("warc", build_response(make_pdf(description), content_type="application/pdf"))
    record.tdm_reservation = header
    assert extract_reservation([record]) == expected


@pytest.mark.parametrize(
    ("metadata", "prefix", "expected"),
    [
        ('<meta property="tdm:reservation"> 1 </meta>', "tdm: http://www.w3.org/ns/tdmrep#", "1"),
        ('<meta property="mining:reservation">1</meta>', "a: urn:a mining: http://www.w3.org/ns/tdmrep#", "1"),
        ('<opf:meta name="tdm:reservation" content="1"/>', "", "1"),
        ('<meta property="tdm:reservation">0</meta>', "", "0"),
        ('<meta property="hotel:reservation">1</meta>', "hotel: urn:hotel", None),
    ],
)
def test_epub_reservation_is_read_from_the_package(read_records, metadata, prefix, expected):
    epub = make_epub(metadata, prefix)
    assert extract_reservation(read_records("books", epub)) == expected
    assert extract_reservation(read_records("books", build_zip({"shelf/lock.epub": epub}))) == expected
