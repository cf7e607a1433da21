import gzip

import pytest

from corpus_assets.demo.sources import books as demo
from tests.packing import build_tar, build_zip, convert_records
from tests.sources.builders import build_epub

ENGLISH = "“The café by the lock opens at six,” she said — and the keeper’s naïve nephew believed her."
SIMPLIFIED = "清晨六点，船闸准时开放。守闸的老人提着灯走上堤岸，看着河水一点一点涨起来，心里想着今年的收成。"
TRADITIONAL = "清晨六點，船閘準時開放。守閘的老人提著燈走上堤岸，看著河水一點一點漲起來，心裡想著今年的收成。"
HEADER = """The Project Gutenberg EBook of The Lock, by A. Keeper

This eBook is for the use of anyone anywhere, under terms that follow.

Title: The Lock
       and Its Keeper

Author: A. Keeper

Language: English

"""
START = "*** START OF THIS PROJECT GUTENBERG EBOOK THE LOCK\nAND ITS KEEPER ***\n\n"
BOOK = "THE LOCK\n\nChapter 1\n\nGutenberg printed no book about locks.\n\nTitle: a word that he disliked."
END = "\n\n*** END OF THIS PROJECT GUTENBERG EBOOK THE LOCK ***\n\nTerms of use.\n"


@pytest.fixture
def read_book(read_records):
    return lambda content, **options: convert_records(read_records("books", content, **options))[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(SIMPLIFIED, "gb18030"), (TRADITIONAL, "big5"), (ENGLISH, "cp1252")]
    + [(SIMPLIFIED, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32")],
)
def test_encodings_are_detected(read_book, text, encoding):
    assert read_book(gzip.compress(f"{text}\r\n\r\n{text}".encode(encoding))).text == f"{text}\n\n{text}"


def test_invalid_byte_replaces_one_character(read_book):
    assert read_book(SIMPLIFIED.encode() + b"\xff").text == SIMPLIFIED + "\ufffd"


def test_configured_encoding_overrides_detection(read_book):
    assert read_book(ENGLISH.encode("utf-16-le"), encoding="utf-16-le").text == ENGLISH
    assert read_book(SIMPLIFIED.encode("gb18030"), encoding="utf-8").reason == "bad_encoding"


def test_binary_and_oversized_files_are_dropped(read_book):
    assert read_book(bytes(range(128))).reason == "binary"
    assert read_book(gzip.compress(b"a" * 5000), max_bytes=1000).reason == "too_large"


@pytest.mark.parametrize("start", [START, START + "Produced by A. Volunteer\n\n", "", "*END*THE SMALL PRINT! *END*\n"])
@pytest.mark.parametrize(
    "end", [END, "\n\nEnd of Project Gutenberg's The Lock" + END, "\n*** START: FULL LICENSE\nx", ""]
)
def test_gutenberg_boilerplate_is_removed(read_book, start, end):
    record = read_book(HEADER + start + BOOK + end)
    assert (record.title, record.text.strip()) == ("The Lock and Its Keeper", BOOK)


def test_front_matter_and_concatenated_books_are_preserved(read_book):
    assert read_book("Title: Type\n\nProduced by Gutenberg.").text == "Title: Type\n\nProduced by Gutenberg."
    assert read_book((HEADER + START + BOOK + END) * 2).text.strip() == f"{BOOK}\n\n{BOOK}"


def test_epub_is_read_in_spine_order(read_book):
    chapters = {
        "a": '<h2>Two</h2><p>Low water,<br/>high <a id="x"/>gate.</p><div class="footer"><a href="b">Fin</a></div>',
        "b c": '<h2>One</h2><p>It rose<span epub:type="pagebreak">7</span>\n again.</p><ul><li>Gate</li></ul>',
        "d": '<section epub:type="colophon"><p>Set in Garamond.</p></section>',
    }
    record = read_book(build_epub(chapters, spine=["b c", "a", "d"]))
    assert record.title == "The Lock"
    assert record.text == "## One\n\nIt rose again.\n\n- Gate\n\n## Two\n\nLow water,\nhigh gate.\n\nFin"


@pytest.mark.parametrize("tag", ["pre", "p"])
def test_gutenberg_boilerplate_is_removed_from_epub(read_book, tag):
    chapters = {"a": f"<{tag}>*** START OF THE PROJECT GUTENBERG EBOOK X ***</{tag}><p>Text.</p><{tag}>{END}</{tag}>"}
    assert read_book(build_epub(chapters)).text.strip() == "Text."


def test_chinese_line_breaks_add_no_spaces(read_book):
    assert read_book(build_epub({"a": "<p>清晨六点，\n  船闸开放。</p>"})).text == "清晨六点，船闸开放。"


def test_epub_is_dropped_for_drm_but_not_font_obfuscation(read_book):
    for encrypted_path, reason in [("o/text/a", "drm"), ("o/font.otf", None)]:
        listing = {"META-INF/encryption.xml": f'<encryption><e:CipherReference URI="{encrypted_path}"/></encryption>'}
        assert read_book(build_epub({"a": "<p>Text.</p>"}, **listing)).reason == reason


def test_corrupt_epub_reports_cause(read_book, read_until_error):
    assert "cut short" in read_until_error("books", build_epub({"a": "Text."})[:-30])[1]
    assert (
        "lacks its file"
        in read_until_error("books", build_zip({"META-INF/container.xml": '<rootfile full-path="x"/>'}))[1]
    )
    entity = '<!DOCTYPE c [<!ENTITY e "x">]><c>&e;</c>'
    assert "entity" in read_until_error("books", build_zip({"META-INF/container.xml": entity}))[1]
    assert read_book(build_epub({"a": "word " * 1000}), max_bytes=1000).reason == "too_large"


@pytest.mark.parametrize("pack", [build_zip, build_tar])
def test_archive_yields_record_per_member(read_records, pack):
    files = {"a.txt": ENGLISH, "b.epub": build_epub({"a": "Text."}), "c.epub": b"PK\x03\x04", "d.jpg": b"x"}
    actual = [
        (record.position, record.reason or record.text)
        for record in convert_records(read_records("books", pack(files)))
    ]
    assert actual == [("a.txt", ENGLISH), ("b.epub", "Text."), ("c.epub", "bad_archive"), ("d.jpg", "not_a_book")]


def test_demo_books_round_trip(read_book, tmp_path):
    demo.write_files(tmp_path)
    texts = [read_book(file).text for file in sorted(tmp_path.iterdir())]
    for expected in demo.load_books().values():
        assert any(all(paragraph in text for paragraph in expected["paragraphs"]) for text in texts)


def test_real_books_have_no_boilerplate(read_book, data_directory):
    for file in (data_directory / "books").iterdir():
        text = read_book(file).text
        assert len(text) > 10_000 and "gutenberg" not in text.lower() and "\ufffd" not in text[:5000], file.name
