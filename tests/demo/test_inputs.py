from collections import Counter
from urllib.parse import urlsplit

from fastwarc.warc import ArchiveIterator, WarcRecordType

from corpus_assets.demo import warc
from corpus_assets.demo.inputs import write_inputs


def read_files(directory):
    return {file.relative_to(directory): file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def iter_responses(files):
    for file in files:
        with file.open("rb") as stream:
            for record in ArchiveIterator(stream, record_types=WarcRecordType.response):
                yield record.headers["WARC-Target-URI"], record.http_headers.status_code, record.reader.read()


def test_write_inputs_is_deterministic(tmp_path):
    for name in ("a", "b", "b"):
        write_inputs(tmp_path / name)
    assert len({file.parts[1] for file in read_files(tmp_path / "a")}) == 7
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b")


def test_snapshots_contain_pages_duplicates_and_errors(tmp_path):
    write_inputs(tmp_path)
    snapshots = [list(iter_responses(tmp_path.glob(f"in/crawl/{name}/*.warc.gz"))) for name in ("2026-46", "2026-50")]
    for records in snapshots:
        assert {status for _, status, _ in records} == {200, 301, 404}
        assert all(urlsplit(url).hostname.endswith(".example") for url, _, _ in records)
        articles = Counter(body.split(b"article>")[1] for _, _, body in records if b"<article>" in body)
        assert len(articles) >= 12
        assert max(articles.values()) == 2


def test_write_warc_round_trips(tmp_path):
    body = "<p>你好</p>".encode("gb18030")
    for file in (tmp_path / "a.warc", tmp_path / "a.warc.gz"):
        records = [
            warc.build_conversion("https://a.example/", "text"),
            warc.build_response("https://b.example/", body, status=410),
        ]
        warc.write_warc(file, records)
        assert list(iter_responses([file])) == [("https://b.example/", 410, body)]
