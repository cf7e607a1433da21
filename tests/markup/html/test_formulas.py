import random

import pytest
import turbohtml

from corpus_assets.markup.html.formulas import SELECTOR, replace_formulas

SQUARE = "<msup><mi>x</mi><mn>2</mn></msup>"
ANNOTATED = f'<math><semantics>{SQUARE}<annotation encoding="application/x-tex">x^2</annotation></semantics></math>'
PREVIEW = '<span class="MathJax_Preview">x^2</span>'
FRAME = f'<span class="MathJax"><nobr>x2</nobr><span class="MJX_Assistive_MathML"><math>{SQUARE}</math></span></span>'


def make_katex(source):
    return f'<span class="katex"><span class="katex-mathml">{source}</span><span class="katex-html">x2</span></span>'


def make_wikipedia_formula(display):
    return (
        '<span class="mwe-math-element"><span class="mwe-math-mathml-inline" style="display: none;">'
        rf'<math display="{display}" alttext="{{\displaystyle x^2}}">{SQUARE}</math></span><img alt="x^2"></span>'
    )


INLINE = [
    ANNOTATED,
    make_katex(ANNOTATED),
    make_katex("\n  \n  x\n  \n  2\n  \n  x^2\n \n"),
    make_katex(" x 2 x^2 "),
    make_wikipedia_formula("inline"),
    f'<span style="display:none">{ANNOTATED}</span><img src="square.png">',
    '<script type="math/tex">x^2</script>',
    f'{PREVIEW}{FRAME}<script type="math/tex">x^2</script>',
    f"<mjx-container><mjx-math>x2</mjx-math><mjx-assistive-mml>{ANNOTATED}</mjx-assistive-mml></mjx-container>",
    '<mjx-container><svg><g data-latex="x^2"><g data-latex="x"></g></g></svg></mjx-container>',
    '<img src="https://s0.wp.com/latex.php?latex=x%5E2+&amp;bg=ffffff">',
    r'<img src="https://latex.codecogs.com/png.image?\dpi{110}&space;x%5E2">',
    '<img src="/ql-cache/quicklatex.com-1.png" alt="x^2">',
    '<img src="https://www.zhihu.com/equation?tex=x%5E2" alt="[公式]">',
    f'<span data-tex="x^2">{FRAME}<script type="math/tex">x^2</script></span>',
]
DISPLAY = [
    make_wikipedia_formula("block"),
    f'<span class="katex-display">{make_katex(ANNOTATED)}</span>',
    f'{PREVIEW}<div class="MathJax_Display">{FRAME}</div><script type="math/tex; mode=display">x^2</script>',
    '<script type="math/tex; mode=display">% <![CDATA[\nx^2 %]]></script>',
    f'<mjx-container display="true"><mjx-assistive-mml>{ANNOTATED}</mjx-assistive-mml></mjx-container>',
    r'<span data-tex="x^2\\">x2</span>',
]


def rewrite_html(html):
    document = turbohtml.parse(f"<main>{html}</main>")
    replace_formulas(document.select(SELECTOR))
    return document.select_one("main").inner_html


@pytest.mark.parametrize("formula", INLINE)
def test_replace_formulas_emits_inline_formula_once(formula):
    assert rewrite_html(f"So {formula}, then.") == "So $x^2$, then."


@pytest.mark.parametrize("formula", DISPLAY)
def test_replace_formulas_puts_display_formula_in_paragraph(formula):
    assert rewrite_html(f"So{formula}then") == "So<p>$$x^2$$</p>then"


@pytest.mark.parametrize(
    ("tex", "expected"),
    [
        ("a_1 < a_2", "$a_1 &lt; a_2$"),
        ("a % first\n + 5\\%\n + b", r"$a + 5\% + b$"),
        (r"{\displaystyle a}+{b}", r"${\displaystyle a}+{b}$"),
        (r"{\displaystyle a\ }", "$a$"),
        (r"\(a\)", "$a$"),
        (" ", ""),
    ],
)
def test_replace_formulas_normalizes_lines_and_delimiters(tex, expected):
    assert rewrite_html(f'<script type="math/tex">{tex}</script>') == expected


def test_replace_formulas_falls_back_to_mathml():
    assert rewrite_html(f"{PREVIEW}{FRAME}") == "$x^{2}$"


@pytest.mark.parametrize("html", [r"Let $a$ be \(b\).", '<img src="/latex-gloves.png" alt="Gloves">'])
def test_replace_formulas_ignores_other_content(html):
    assert rewrite_html(html) == html


def test_replace_formulas_keeps_prose_in_renderer_class_container():
    assert rewrite_html(f'<div class="katex">So {make_katex(ANNOTATED)}.</div>') == '<div class="katex">So $x^2$.</div>'


def test_replace_formulas_separates_adjacent_formulas():
    rng = random.Random(0)
    for _ in range(100):
        assert rewrite_html("".join(rng.choices(INLINE, k=4))) == " ".join(["$x^2$"] * 4)
