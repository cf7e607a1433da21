import bz2
import gzip
import lzma
import random
import tarfile
import zipfile

import pytest

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile, UnreadableFileError
from corpus_assets.sources.io import archives
from tests.packing import build_tar, build_zip

FILES = {"./a.txt": b"first", "船闸/" + "long" * 40: random.Random(0).randbytes(300_000), "../up": b""}
PACKED = [build_zip(FILES), *(pack(build_tar(FILES)) for pack in (bytes, gzip.compress, bz2.compress, lzma.compress))]


@pytest.fixture
def list_members(tmp_path):
    def listed(content, max_bytes=1 << 20):
        (tmp_path / "input").write_bytes(content)
        file = InputFile(StoragePath.from_local(tmp_path / "input"), "input", max_bytes)
        return [(member.name, member.kind, member.read()) for member in archives.iter_members(file)]

    return listed


@pytest.mark.parametrize("content", PACKED, ids=["zip", "tar", "gz", "bz2", "xz"])
def test_members_are_ordered_and_truncation_is_reported(list_members, content):
    assert archives.is_archive(content[:4096], "x.tar.bz2" if content.startswith(b"BZh") else "x")
    assert list_members(content) == [(name.removeprefix("./"), "file", data) for name, data in FILES.items()]
    assert [data for _, _, data in list_members(content, max_bytes=10)] == [b"first", None, b""]
    for size in (100, 1024, 1100, len(content) // 2):
        with pytest.raises(UnreadableFileError):
            list_members(content[:size])


def test_is_archive_rejects_other_files():
    assert not archives.is_archive(gzip.compress(b"words " * 500), "notes.gz")
    assert not archives.is_archive(b"", "empty")


def test_links_have_no_content(list_members):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, "a.txt"
    assert list_members(link.tobuf() + build_tar({"a.txt": b"a"})) == [("link", "link", b""), ("a.txt", "file", b"a")]


def test_corrupt_tar_header_raises_error(list_members):
    content = bytearray(build_tar({"a": b"a", "b": b"b"}))
    content[1030] ^= 1
    with pytest.raises(UnreadableFileError, match="offset 1024"):
        list_members(content)


@pytest.mark.parametrize("pack", [build_zip, lambda files: gzip.compress(build_tar(files))])
def test_expansion_and_member_limits_are_enforced(list_members, monkeypatch, pack):
    monkeypatch.setattr(archives, "BASE_EXPANSION_BYTES", 0)
    with pytest.raises(UnreadableFileError, match="expands past the limit"):
        list_members(pack({"zeros": bytes(1 << 20)}))
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    with pytest.raises(UnreadableFileError, match="limit of 2 members"):
        list_members(pack(FILES))


def test_unbounded_zip_methods_are_rejected(list_members):
    with pytest.raises(UnreadableFileError, match="other than deflate"):
        list_members(build_zip({"a": b"a"}, zipfile.ZIP_BZIP2))
