import gzip

import pytest
from pydantic import ValidationError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_byte_order_mark_selects_encoding(read_records, encoding):
    assert read_records("text", gzip.compress("船闸\n".encode(encoding)))[0].text == "船闸\n"


def test_legacy_encoding_requires_option(read_records):
    content = "船闸清晨开放".encode("gb18030")
    assert read_records("text", content)[0].reason == "bad_encoding"
    assert read_records("text", content, encoding="gb18030")[0].text == "船闸清晨开放"
    assert read_records("text", content + b"\xff!", encoding="gb18030")[0].reason == "bad_encoding"
    with pytest.raises(ValidationError, match="not a text encoding"):
        read_records("text", content, encoding="base64")


@pytest.mark.parametrize("name", ["text", "html"])
def test_binary_and_oversized_files_are_dropped(read_records, name):
    assert read_records(name, gzip.compress(b"a" * 100_000), max_bytes=1000)[0].reason == "too_large"
    assert read_records(name, bytes(range(128)))[0].reason == "binary"


def test_html_reader_does_not_decode_bytes(read_records):
    assert read_records("html", b"<p>caf\xe9")[0].html == b"<p>caf\xe9"


def test_missing_file_is_unreadable(read_until_error, tmp_path):
    assert "gone.txt" in read_until_error("text", tmp_path / "gone.txt")[1]
