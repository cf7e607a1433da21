import gzip
import json
from itertools import accumulate

import pytest

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import FileSplit, InputFile, UnreadableFileError
from corpus_assets.sources.readers import warc
from corpus_assets.sources.readers.pdf import PdfOptions
from tests.host import build_warc_record
from tests.support import make_test_project

SKIP = "crawl_language"
OPTIONS = warc.WarcOptions(skip_other_languages=True).bind_to_source("", ["en", "zh"])


def build_page_records(number, codes):
    body = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>The lock opens.</p>"
    tags = json.dumps({"languages": [{"code": code} for code in codes or []]})
    metadata = build_warc_record(
        "metadata", f"languages-cld2: {tags}\r\n".encode(), f"WARC-Concurrent-To: <urn:{number}>"
    )
    return [build_warc_record("response", body, f"WARC-Record-ID: <urn:{number}>"), *[metadata] * (codes is not None)]


def read_reasons(path, split=None):
    return [
        entry.reason
        for entry in warc.read_records(InputFile(StoragePath.from_local(path), path.name, 1 << 22, split), OPTIONS)
    ]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_tags_apply_across_split_boundaries(tmp_path, pack):
    tags = [["ru"], ["zh-Hant"], None, ["de", "en"], [], ["ja", "ko"]]
    members = [pack(entry) for number, codes in enumerate(tags) for entry in build_page_records(number, codes)]
    size = (file := tmp_path / "a").write_bytes(b"".join(members))
    assert read_reasons(file) == [SKIP, None, None, None, None, SKIP]
    for offset in accumulate(map(len, members[:-1])):
        assert read_reasons(file, FileSplit(0, offset)) + read_reasons(file, FileSplit(offset, size)) == read_reasons(
            file
        )


def test_page_before_truncation_is_kept(tmp_path):
    (tmp_path / "a").write_bytes(b"".join(build_page_records(1, ["en"]))[:-20])
    records = warc.read_records(InputFile(StoragePath.from_local(tmp_path / "a"), "a", 1 << 22), OPTIONS)
    assert next(records).html
    with pytest.raises(UnreadableFileError):
        next(records)


def test_identity_depends_on_languages_only_when_skipping(tmp_path):
    def identity(**keys):
        return make_test_project(tmp_path, {"format": "warc", **keys}).sources["notes"].options.get_identity()

    assert identity() == identity(languages="zh") == PdfOptions().get_identity()
    assert identity() != identity(skip_other_languages=True) != identity(skip_other_languages=True, languages="zh")


def test_real_crawl_tags_are_applied(data_directory):
    assert (
        read_reasons(data_directory / "crawl/whirlwind.warc.gz")
        == read_reasons(data_directory / "crawl/whirlwind.warc.wet.gz")
        == [SKIP]
    )
    assert read_reasons(data_directory / "crawl/resiliparse-CC-MAIN-2020-34.warc.gz")[:4] == [None, SKIP, None, None]
