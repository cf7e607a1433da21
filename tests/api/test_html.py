import pytest

from corpus_assets import ExtractedPage, UsageError, extract_html

TEXT = "清晨六点，船闸准时开放。守闸的老人提着灯走上堤岸，看着河水一点一点涨起来，心里想着今年的收成。" * 3
HTML = f'<meta charset="gb18030"><title>船闸</title><article><p>{TEXT}</p></article>'


@pytest.mark.parametrize(
    "html", [HTML, "\ufeff" + HTML, HTML + "<!-- \ud800 -->", HTML.encode("gb18030")], ids=range(4)
)
def test_extract_html_decodes_strings_and_bytes(html):
    assert extract_html(html, "https://news.example/") == ExtractedPage(TEXT, "船闸", None)


@pytest.mark.parametrize(
    ("html", "reason"),
    [(None, "empty_body"), (" ", "empty_body"), (bytes(range(128)), "binary"), ("<html></html>", "no_content")],
)
def test_extract_html_returns_drop_reason(html, reason):
    assert extract_html(html) == ExtractedPage(None, None, reason)


def test_extract_html_rejects_path(tmp_path):
    with pytest.raises(UsageError, match="`html` must be the content"):
        extract_html(tmp_path / "page.html")
