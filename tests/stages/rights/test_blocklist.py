import gzip
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.models.files import hash_path
from corpus_assets.stages.rights.blocklist import load_blocklist
from corpus_assets.stages.rights.cache import get_or_build_index
from corpus_assets.text.urls import canonicalize_urls

MIXED = """[Adblock Plus 2.0]
# a comment, café
! another

plain.org   # why
  WWW.Upper.org
www.lower.org
127.0.0.1 localhost
::1 localhost ip6-loopback
0.0.0.0\tfirst.org second.org
*.star.org
.dot.org
||bars.org^
||options.org^$third-party
@@||free.org^
free.org##.advert
https://full.org:8443/User/
"quoted.org"
below.org/a/*
例子.中国
*.xxx
192.0.2.7"""
BLOCKED = [
    "plain.org",
    "a.upper.org",
    "lower.org",
    "first.org",
    "second.org",
    "star.org",
    "a.dot.org",
    "bars.org",
    "options.org",
    "full.org/user/1",
    "full.org/USER",
    "quoted.org",
    "below.org/a/b",
    "xn--fsqu00a.xn--fiqs8s",
    "a.xxx",
    "192.0.2.7",
]
ALLOWED = ["free.org", "localhost", "127.0.0.1", "0.0.0.0", "notplain.org", "full.org", "full.org/user2", "below.org/b"]


def load_paths(*paths, categories=()):
    return load_blocklist(paths, tuple(map(hash_path, paths)), categories)


def match_files(blocklist, urls):
    return blocklist.match_urls(canonicalize_urls(pa.array([f"http://{url}" for url in urls]))).to_pylist()


@pytest.mark.parametrize(
    "saved",
    [
        MIXED.encode(),
        MIXED.replace("\n", "\r\n").encode("utf-8-sig"),
        MIXED.replace("\n", "\r").encode("utf-16"),
        gzip.compress(MIXED.encode(), mtime=0),
        MIXED.encode().replace("é".encode(), b"\xe9"),
    ],
    ids=["plain", "bom", "utf-16", "gzip", "latin-1 comment"],
)
def test_blocklist_parses_all_notations_and_encodings(tmp_path, saved):
    (tmp_path / "list").write_bytes(saved)
    blocklist = load_paths(tmp_path / "list")
    assert match_files(blocklist, BLOCKED + ALLOWED) == ["list"] * len(BLOCKED) + [None] * len(ALLOWED)
    assert blocklist.skipped_count == 4


@pytest.mark.parametrize(
    "line", ["nytimes", "a.org, b.org", "a.org,b.org", "ann@a.org", "ads.*.org", "*", "/path", "<html>", "a.org/b*"]
)
def test_blocklist_reports_invalid_line(tmp_path, cache, line):
    (tmp_path / "list.txt").write_text(f"good.org\n\n{line}\n")
    with pytest.raises(UsageError, match=r"list\.txt, line 3"):
        load_paths(tmp_path / "list.txt")
    assert [path for path in cache.iterdir() if path.is_dir()] == []


@pytest.mark.parametrize(
    ("saved", "message"),
    [(b"", "no entry"), (b"# nothing\n", "no entry"), (gzip.compress(b"a.org\n", mtime=0)[:-6], "cut short")],
)
def test_blocklist_rejects_empty_or_corrupt_file(tmp_path, saved, message):
    (tmp_path / "list").write_bytes(saved)
    with pytest.raises(UsageError, match=message):
        load_paths(tmp_path / "list")


def test_blocklist_selects_ut1_categories(tmp_path):
    files = {
        "press/domains": "news.org\nstray line\n",
        "warez/domains": "",
        "warez/urls": "host.org/user\nnews.org/files\n",
        "warez/expressions": "(crack|serial)",
        "allowed/domains": "school.org",
        "README": "These lists are sorted by category.",
        "ours.txt": "ours.org",
        "allowed/usage": "white\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    (tmp_path / "alias").symlink_to("warez")
    urls = ["news.org", "news.org/files/1", "host.org/user", "school.org"]
    assert match_files(load_paths(tmp_path), urls) == ["press/domains", "warez/urls", "warez/urls", None]
    assert match_files(load_paths(tmp_path, categories=("alias",)), urls) == [None, "alias/urls", "alias/urls", None]
    assert match_files(load_paths(tmp_path / "press"), urls) == ["press/domains", "press/domains", None, None]
    assert match_files(load_paths(tmp_path), ["ours.org"]) == ["ours.txt"]
    with pytest.raises(UsageError, match=r"`pres`\. Nearest: press"):
        load_paths(tmp_path, categories=("pres",))


def test_blocklist_matches_real_ut1_domains(data_directory):
    domains = (data_directory / "blocklists/ut1/press/domains").read_text().split()
    assert None not in match_files(load_paths(data_directory / "blocklists"), domains)


def test_concurrent_callers_build_index_once():
    builds = []

    def build(directory):
        builds.append(directory)
        time.sleep(0.1)
        (directory / "file").write_text("whole")

    with ThreadPoolExecutor(4) as threads:
        contents = set(threads.map(lambda _: (get_or_build_index("index", build) / "file").read_text(), range(4)))
    assert (len(builds), contents) == (1, {"whole"})
