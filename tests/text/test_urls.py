import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.text.urls import build_entry_index, canonicalize_urls, match_urls


def is_match(entry, url):
    return match_urls(pa.array([url], pa.string()), build_entry_index(pa.array([entry], pa.string()))).tolist() == [
        True
    ]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (" HTTPS://ann:pw@WWW.Example.COM.:8443/A/b/#top\n", "example.com/A/b"),
        ("www.example.com", "example.com"),
        ("www.com", "www.com"),
        ("example.com:80", "example.com"),
        ("//example.com/?", "example.com"),
        ("http://example.com/?p=1", "example.com?p=1"),
        ("http://example.com/@ann?to=a@b.org", "example.com/@ann?to=a@b.org"),
        ("http://example.com\\@other.org", "example.com/@other.org"),
        ("example.com//a/./b/../%7e%63%2fd", "example.com/a/~c%2Fd"),
        ("例子。中国/文 章", "xn--fsqu00a.xn--fiqs8s/%E6%96%87%20%E7%AB%A0"),
        ("http://Straße.de", "xn--strae-oqa.de"),
        ("http://[2001:DB8::1]:80/a", "[2001:db8::1]/a"),
        ("", ""),
        (None, None),
    ],
)
def test_canonicalize_urls_is_correct_and_idempotent(url, expected):
    assert canonicalize_urls(pa.chunked_array([[url], [expected]], pa.large_string())).to_pylist() == [
        expected,
        expected,
    ]


@pytest.mark.parametrize(
    ("entry", "inside", "outside"),
    [
        (
            "example.com",
            ["http://a.b.example.com/x", "https://example.com?q"],
            ["http://notexample.com", "http://example.com.cn", "http://a.org/example.com", "http://example.com@a.org"],
        ),
        (
            "host.org/user/",
            ["http://www.host.org/user", "http://host.org/user/a", "http://host.org/user?x"],
            ["http://host.org/user2", "http://host.org", "http://other.host.org/user"],
        ),
        ("host.org/a?id=1", ["http://host.org/a/?id=1#b"], ["http://host.org/a?id=12", "http://host.org/a"]),
        ("3.4", [], ["http://1.2.3.4/"]),
        ("", [], ["file:///a", "", None]),
    ],
)
def test_entry_matches_subdomains_and_subpaths(entry, inside, outside):
    assert [url for url in inside + outside if is_match(entry, url)] == inside


parts = st.lists(st.sampled_from(["a", "b", "ab"]), max_size=3)


@given(parts, parts, parts, parts)
def test_match_urls_matches_reference(entry_labels, entry_path, labels, path):
    entry, url = (
        "/".join([".".join([*host, "org"]), *rest]) for host, rest in ((entry_labels, entry_path), (labels, path))
    )
    if entry_path:
        expected = labels == entry_labels and path[: len(entry_path)] == entry_path
    else:
        expected = labels[::-1][: len(entry_labels)] == entry_labels[::-1]
    assert is_match(entry, f"https://{url}") == expected


@given(st.text())
def test_entry_matches_itself(text):
    assert is_match(text, text) == bool(canonicalize_urls(pa.array([text]))[0].as_py())


def test_match_urls_handles_long_urls_and_empty_batches():
    assert is_match("example.com", "http://" + "a." * 200_000 + "example.com" + "/b" * 200_000)
    assert match_urls(pa.array([], pa.string()), build_entry_index(pa.array(["a.org"]))).tolist() == []
    assert match_urls(pa.array([None]), build_entry_index(pa.array([], pa.string()))).tolist() == [False]
