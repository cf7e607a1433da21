import bz2
import re
import tracemalloc
from dataclasses import replace
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest

from corpus_assets.demo.sources import wikipedia as demo
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.catalogs.wikimedia import WIKIPEDIA, WikipediaOptions
from corpus_assets.sources.contract import InputFile, RecordDroppedError
from corpus_assets.sources.extract_settings import ExtractSettings

HEAD = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">
<siteinfo><base>https://de.wiki.example/wiki/Start</base><namespaces><namespace key="0" />
<namespace key="1">Diskussion</namespace><namespace key="6" case="first-letter">Datei</namespace></namespaces>
</siteinfo>
"""
END = "</mediawiki>\n"


def build_page(number, text="The [[sea]] rises. 潮汐", title="High tide", extra_xml="<ns>0</ns>"):
    revision = f"<revision><id>99</id><timestamp>2024-05-06T07:08:09Z</timestamp><text>{escape(text)}</text></revision>"
    return f"  <page>\n<title>{title}</title>{extra_xml}<id>{number}</id>{revision}</page>\n"


def get_outcomes(records):
    """Convert `records` and return the text or drop reason of each."""
    outcomes = []
    for record in records:
        try:
            if record.convert:
                record.convert(record, ExtractSettings())
            outcomes.append(record.reason or record.text)
        except RecordDroppedError as error:
            outcomes.append(error.reason)
    return outcomes


TEXT = "# High tide\n\nThe sea rises. 潮汐"


def test_article_has_text_and_metadata(read_records):
    [record] = read_records(
        "wikipedia", HEAD + build_page(7, "[[Datei:a.png|mini|Bild]]Ebbe", "Ebbe &amp; Flut?") + END
    )
    assert get_outcomes([record]) == ["# Ebbe & Flut?\n\nEbbe"]
    assert (record.url, record.source_id) == ("https://de.wiki.example/wiki/Ebbe_%26_Flut%3F", "7")
    assert (record.title, record.date) == ("Ebbe & Flut?", datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC))


def test_non_articles_have_drop_reasons(read_records):
    pages = [
        ("not_article", build_page(1, extra_xml="<ns>4</ns>")),
        ("not_article", build_page(2, title="Diskussion:Tide", extra_xml="")),
        ("redirect", build_page(3, extra_xml='<ns>0</ns><redirect title="A" />')),
        ("redirect", build_page(4, "#重定向 [[A]]")),
        ("disambiguation", build_page(5, "It may be: {{disambiguation}}")),
        ("empty", build_page(6, "")),
        ("no_content", build_page(7, "{{stub}}\n== Life ==")),
        ("too_large", build_page(8, "a" * 600_000)),
        ("bad_xml", build_page(9, title="&undefined;")),
        (TEXT, build_page(10)),
    ]
    records = read_records("wikipedia", HEAD + "".join(xml for _, xml in pages) + END, max_bytes=1000)
    assert get_outcomes(records) == [outcome for outcome, _ in pages]
    assert [record.position for record in records] == [f"page id {number}" for number in range(1, 11)]


def test_newest_revision_is_used(read_records):
    old = "<ns>0</ns><revision><timestamp>2001-01-01T00:00:00Z</timestamp><text>Old</text></revision>"
    assert get_outcomes(read_records("wikipedia", HEAD + build_page(1, extra_xml=old) + END)) == [TEXT]


@pytest.mark.parametrize(
    "save",
    [
        lambda xml: xml.encode("utf-16"),
        lambda xml: xml.encode("utf-16-be"),
        lambda xml: xml.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda xml: ('<?xml version="1.0" encoding="GB18030"?>' + xml).encode("gb18030"),
        lambda xml: bz2.compress(xml.encode()),
        lambda xml: xml.replace("<text>", "<!-- <page> --><text><![CDATA[<!-- <page> -->]]>&#x1B;").encode(),
    ],
)
def test_encodings_and_codecs_yield_same_text(read_records, save):
    assert get_outcomes(read_records("wikipedia", save(HEAD + build_page(1) + build_page(2) + END))) == [TEXT, TEXT]


@pytest.mark.parametrize(
    ("content", "kept", "cause"),
    [
        (HEAD + build_page(1) + build_page(2)[:-30], 1, "after page id 1: the file is cut short"),
        (HEAD + build_page(1) + build_page(2), 2, "after page id 2: the file is cut short"),
        ('<!DOCTYPE m [<!ENTITY a "b">]>' + HEAD + build_page(1) + END, 0, "declares XML entities"),
        ("<posts><row /></posts>", 0, "<posts>, not <mediawiki>"),
        ('{"text": "a"}', 0, "not XML"),
        ("", 0, "not XML"),
    ],
)
def test_corrupt_dump_reports_cause(read_until_error, content, kept, cause):
    records, message = read_until_error("wikipedia", content)
    assert get_outcomes(records) == [TEXT] * kept
    assert cause in message


@pytest.mark.parametrize("pack", [bytes, bz2.compress])
def test_splits_yield_same_records_as_whole_file(tmp_path, pack):
    streams = [HEAD, *(build_page(number) + build_page(number + 1) for number in range(0, 60, 2)), END]
    (tmp_path / "dump").write_bytes(b"".join(pack(stream.encode()) for stream in streams))
    file, options = InputFile(StoragePath.from_local(tmp_path / "dump"), "dump", 1 << 20), WikipediaOptions()
    splits = WIKIPEDIA.split(file, options, 1000)
    split_records = [record for part in splits for record in WIKIPEDIA.read(replace(file, split=part), options)]
    assert len(splits) > 3
    assert [(r.position, r.url, r.raw) for r in split_records] == [
        (r.position, r.url, r.raw) for r in WIKIPEDIA.read(file, options)
    ]


def test_reader_memory_is_bounded(stream_records):
    records = stream_records("wikipedia", HEAD + build_page(1, "word " * 2000) * 1000 + END)
    next(records)
    tracemalloc.start()
    assert sum(1 for _ in records) == 999
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20


def test_demo_dump_leaves_no_markup(read_records, tmp_path):
    demo.write_files(tmp_path)
    outcomes = [
        outcome for file in sorted(tmp_path.iterdir()) for outcome in get_outcomes(read_records("wikipedia", file))
    ]
    assert sum(outcome.startswith("# ") for outcome in outcomes) == 6
    assert not re.search(r"[][{}<>|]|''", "".join(outcomes))


def test_real_dumps_leave_no_markup(read_records, data_directory):
    for dump in (data_directory / "wiki").glob("*.bz2"):
        articles = [outcome for outcome in get_outcomes(read_records("wikipedia", dump)) if outcome.startswith("# ")]
        prose = re.sub(r"(?s:```.*?```)|\$.*\$", "", "\n".join(articles))
        assert articles
        assert not re.findall(r"\{\{|\[\[|'''|</?ref|-\{|\{\||thumb\||&nbsp;", prose)
