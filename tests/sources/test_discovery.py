import pytest

from corpus_assets.resources.errors import CorpusError
from corpus_assets.sources import discovery
from tests.support import make_test_project


def make_source(directory, path, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text("x")
    return make_test_project(directory, {"path": path}).sources["notes"]


def list_file_names(source, snapshot="default"):
    return [file.name for file in discovery.list_input_files(source, snapshot)]


def test_listing_sorts_snapshots_numerically_and_skips_ignored_files(tmp_path):
    files = ["in/2026-10/a", "in/2026-9/deep/b", "in/2026-9/.DS_Store", "in/2026-9/_SUCCESS", "in/.git/c", "in/README"]
    source = make_source(tmp_path, "in/{snapshot}/*", *files)
    assert discovery.list_snapshots(source) == ["2026-9", "2026-10"]
    assert list_file_names(source, "2026-9") == ["2026-9/deep/b"]


def test_snapshot_placeholder_matches_within_file_name(tmp_path):
    source = make_source(tmp_path, "in/dump-{snapshot}.jsonl", "in/dump-[a].jsonl", "in/dump-a.jsonl", "in/other.jsonl")
    assert discovery.list_snapshots(source) == ["[a]", "a"]
    assert list_file_names(source, "[a]") == ["dump-[a].jsonl"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("in [old]/*.jsonl", ["B.JSONL", "a.jsonl"]),
        ("in [old]/**/*.jsonl", ["B.JSONL", "a.jsonl", "sub/c.jsonl"]),
        ("in [old]/a.jsonl", ["a.jsonl"]),
        ("in [old]/sub/", ["sub/c.jsonl"]),
        ("**/*.jsonl", ["in [old]/B.JSONL", "in [old]/a.jsonl", "in [old]/sub/c.jsonl"]),
    ],
)
def test_glob_pattern_selects_expected_files(tmp_path, path, expected):
    files = ["in [old]/a.jsonl", "in [old]/B.JSONL", "in [old]/sub/c.jsonl", "store/x.jsonl"]
    assert list_file_names(make_source(tmp_path, path, *files)) == expected


def test_no_match_error_lists_directory_contents(tmp_path):
    with pytest.raises(CorpusError, match=r"no file matches .*crawl/\{snapshot\}.* holds crawls"):
        discovery.list_snapshots(make_source(tmp_path, "in/crawl/{snapshot}/*", "in/crawls/1/a"))


def list_with_links(directory, path, links):
    source = make_source(directory, path, "in/a/x.jsonl", "in/b/y.jsonl", "outside/z.jsonl")
    for name, target in links.items():
        (directory / name).symlink_to(directory / target)
    return {file.name: bool(file.unfollowed) for file in discovery.list_input_files(source, "default")}


def test_walk_skips_escaping_and_cyclic_symlinks(tmp_path):
    links = {"in/a/out": "outside", "in/a/z": "outside/z.jsonl", "in/a/up": "in", "in/a/gone": "none"}
    is_unfollowed = list_with_links(tmp_path, "in", links | {"in/a/b": "in/b", "in/b/a": "in/a"})
    assert all(is_unfollowed[name] for name in links)
    assert {name.rpartition("/")[2] for name, unfollowed in is_unfollowed.items() if not unfollowed} == {
        "x.jsonl",
        "y.jsonl",
    }


@pytest.mark.parametrize(
    ("path", "link", "target", "name"),
    [
        ("in/*", "in/c", "outside", "c/z.jsonl"),
        ("in/c", "in/c", "outside", "c/z.jsonl"),
        ("in/**/*.jsonl", "in/a/z.jsonl", "outside/z.jsonl", "a/z.jsonl"),
    ],
)
def test_walk_follows_symlink_matched_by_pattern(tmp_path, path, link, target, name):
    is_unfollowed = list_with_links(tmp_path, path, {link: target})
    assert name in is_unfollowed
    assert not any(is_unfollowed.values())
