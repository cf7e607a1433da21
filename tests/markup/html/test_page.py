from datetime import UTC, datetime

import pytest

from corpus_assets.markup.html.page import PageSettings, read_page
from tests.markup.html.small_pages import CODE, PROSE, extract_page, make_page, make_paragraphs

ENGLISH, CHINESE, THAI = (PROSE[language][0] for language in ("en", "zh", "th"))


@pytest.fixture(params=["blocks", "trafilatura"])
def engine(request):
    return request.param


@pytest.fixture
def extract_article(engine):
    def read_article(body, head="", encoding="utf-8", content_type=None):
        html = f"<html><head>{head}</head><body><article>{body}</article></body></html>"
        return read_page(html.encode(encoding), content_type, None, PageSettings(engine=engine))

    return read_article


def test_read_page_returns_metadata(extract_article):
    head = """<title> The\n lock </title><link rel="Canonical" href="https://example.org/lock">
        <meta property="article:published_time" content="2024-01-02"><meta name="ROBOTS" content="noai">
        <meta name="robots" content="noindex"><meta name="tdm-reservation" content="1">"""
    result = extract_article(f"<p>{ENGLISH}</p>", head)
    assert (result.text, result.reason, result.title, result.url) == (
        ENGLISH,
        None,
        "The lock",
        "https://example.org/lock",
    )
    assert (result.date, result.robots, result.tdm_reservation) == (
        datetime(2024, 1, 2, tzinfo=UTC),
        "noai, noindex",
        "1",
    )


@pytest.mark.parametrize("link", ["/lock", "lock.html", "", "http://[", "javascript:void(0)"])
def test_read_page_ignores_invalid_canonical_url(extract_article, link):
    assert extract_article("", f'<link rel="canonical" href="{link}">').url is None


@pytest.mark.parametrize("head", ["", '<meta charset="gb2312">'])
def test_read_page_decodes_legacy_encoding(extract_article, head):
    assert extract_article(f"<p>{CHINESE}</p>", head, "gb18030").text == CHINESE


def test_read_page_prefers_header_charset_to_meta_tag(extract_article):
    assert (
        extract_article(f"<p>{CHINESE}</p>", '<meta charset="gbk">', content_type="text/html; charset=utf-8").text
        == CHINESE
    )


def test_read_page_decodes_truncated_utf8_without_charset(engine):
    html = f"<html><body><p>{CHINESE}".encode()[:-1]
    assert read_page(html, None, None, PageSettings(engine=engine)).text.startswith(CHINESE[:-1])


@pytest.mark.parametrize("text", [ENGLISH, CHINESE, THAI])
def test_read_page_is_deterministic(extract_article, text):
    assert {extract_article(f"<p>{text}</p>").text for _ in range(5)} == {text}


@pytest.mark.parametrize("wrap", ["<pre>{}</pre>", "<pre><code>{}</code></pre>"])
def test_read_page_preserves_code_indentation(extract_article, wrap):
    assert CODE in extract_article(f"<p>{CHINESE * 6}</p>{wrap.format(CODE)}<p>{CHINESE}</p>").text


def test_read_page_keeps_inline_code_in_paragraph(extract_article):
    assert (
        extract_article(f"<p>Call <code>lift()</code> first. {ENGLISH}</p>").text.replace("`", "")
        == f"Call lift() first. {ENGLISH}"
    )


@pytest.mark.parametrize("body", ["", "<script>go()</script>", "&nbsp;<img src=a><!-- a -->"])
def test_read_page_reports_no_content(extract_article, body):
    assert extract_article(body).reason == "no_content"


@pytest.mark.parametrize("tag", ["<div>", "<b>", "<ul><li>", "<table><td>"])
def test_read_page_drops_deeply_nested_page(extract_article, tag):
    assert extract_article(tag * 20_000 + ENGLISH).reason == "too_deep"


def test_read_page_drops_deeply_nested_templates(extract_article):
    assert extract_article("<template>" * 5_000 + ENGLISH).reason in ("too_deep", "no_content")


def test_read_page_bounds_output_of_huge_cell_spans(extract_article):
    table = "<table>" + '<tr><td colspan="99999999" rowspan="99999999">cell</td></tr>' * 300 + "</table>"
    text = extract_article(f"<p>{ENGLISH * 4}</p>{table}<svg><template>").text
    assert ENGLISH in text and len(text) < len(table)


def test_trafilatura_never_truncates_silently_at_depth_limit():
    for depth in range(248, 260):
        result = extract_page(f"<p>{ENGLISH * 4}</p>{'<div>' * depth}<p>{CHINESE}</p>", engine="trafilatura")
        assert result.reason == "too_deep" or CHINESE in result.text


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"max_page_bytes": 500}, "too_large"), ({"max_elements": 10}, "too_large"), ({"max_depth": 4}, "too_deep")],
)
def test_read_page_reports_exceeded_limit(engine, limit, reason):
    html = make_page(make_paragraphs(PROSE["en"]))
    assert ENGLISH in extract_page(html, engine=engine).text
    result = extract_page(html, engine=engine, **limit)
    assert (result.text, result.reason) == (None, reason)


@pytest.mark.parametrize(
    ("opening", "unit"),
    [("", "<p>Lock {}."), ("<table><tr>", "<td>{}"), ("<ul><li>" * 200, "<li>{}"), ("<pre>", "<b>`{}</b>\n")],
    ids=["siblings", "wide row", "deep list", "code"],
)
def test_read_page_bounds_output_of_many_elements(opening, unit):
    html = make_paragraphs(PROSE["en"]) + opening + "".join(map(unit.format, range(100_000)))
    result = extract_page(html)
    assert (result.text is None) != (result.reason is None)
    assert len(result.text or "") < 10 * len(html)
    assert extract_page(html, max_elements=100_000).reason == "too_large"


def test_second_opinion_replaces_only_low_confidence_text():
    html = make_page(f"<article><h1>Locks</h1>{make_paragraphs(PROSE['en'])}</article>")
    blocks_result, trafilatura_result = extract_page(html), extract_page(html, engine="trafilatura")
    assert blocks_result.text != trafilatura_result.text
    assert extract_page(html, second_opinion=1).text == trafilatura_result.text
    assert extract_page(html, second_opinion=blocks_result.confidence / 2).text == blocks_result.text
