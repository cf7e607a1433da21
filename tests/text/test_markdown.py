import html
import random

from markdown_it import MarkdownIt

from corpus_assets.text.markdown import escape_markdown, format_table

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>|&~$#!-+=.:; \n\ta1文", "<b>", "&amp;", "[a](b)", "---", "1. ", "1) ", "```", "__", "a_b"]


def generate_texts():
    rng = random.Random(0)
    generated = ("".join(rng.choices(PIECES, k=rng.randint(1, 8))) for _ in range(1500))
    return [text for text in generated if text.strip()]


def escape_html(text):
    return html.escape(" ".join(text.split()), quote=False)


def test_escaped_text_renders_literally():
    for text in generate_texts():
        assert PARSER.render(escape_markdown(text)) == f"<p>{escape_html(text)}</p>\n"
        assert PARSER.render(f"# {escape_markdown(text)}") == f"<h1>{escape_html(text)}</h1>\n"
        assert f"<td>{escape_html(text)}</td>\n<td>1,000</td>" in PARSER.render(
            format_table(["a", "b"], [(text, 1000)])
        )


def test_escape_keeps_ordinary_names_unchanged():
    assert escape_markdown("too_short (CC-BY-4.0) part-01.warc.gz") == "too_short (CC-BY-4.0) part-01.warc.gz"
    assert format_table(["a"], []) == ""
