import random

import pytest
import turbohtml

from corpus_assets.markup.html.mathml import convert_to_latex

X, N, TWO = "<mi>x</mi>", "<mi>n</mi>", "<mn>2</mn>"


def convert_mathml(mathml):
    return convert_to_latex(turbohtml.parse(f"<math>{mathml}</math>").select_one("math"))


@pytest.mark.parametrize(
    ("mathml", "expected"),
    [
        (f"<mi>&alpha;</mi> {X} <mo>&le;</mo> <mi>&omega;</mi><mo>&lt;</mo>{TWO}", r"\alpha x\leq\omega<2"),
        (f"<mi>sin</mi><mo>&#x2061;</mo>{X}", r"\sin x"),
        ('<mi mathvariant="bold">v</mi><mi>rank</mi><mtext>5% off</mtext>', r"\mathbf{v}\mathrm{rank}\text{5\% off}"),
        (f"<msubsup>{X}{N}{TWO}</msubsup>", "x_{n}^{2}"),
        (f"<msup><msup>{X}{N}</msup>{TWO}</msup>", "{x^{n}}^{2}"),
        (f"<mfrac><msqrt>{TWO}{X}</msqrt><mroot>{X}{N}</mroot></mfrac>", r"\frac{\sqrt{2x}}{\sqrt[n]{x}}"),
        (f'<mfrac linethickness="0">{N}{TWO}</mfrac>', r"{n \atop 2}"),
        (f"<mfenced>{X}{N}</mfenced>", r"\left(x,n\right)"),
        (f'<mfenced open="{{" close="">{X}</mfenced>', r"\left\{x\right."),
        (f"<munderover><mo>&sum;</mo>{X}{N}</munderover>", r"\sum_{x}^{n}"),
        (f"<mover>{X}<mo>^</mo></mover><munder>{X}{N}</munder>", r"\hat{x}\underset{n}{x}"),
        (f"<mmultiscripts>{X}<mprescripts/><none/>{TWO}</mmultiscripts>", "{}^{2}x"),
        (
            f"<mtable><mtr><mtd>{X}</mtd><mtd>{N}</mtd></mtr><mtr><mtd>{TWO}</mtd></mtr></mtable>",
            r"\begin{matrix}x & n \\ 2\end{matrix}",
        ),
        (f"<semantics>{X}<annotation-xml><ci>x</ci></annotation-xml></semantics>", "x"),
        (f"<mfrac>{X}</mfrac>", "x"),
    ],
)
def test_convert_to_latex_handles_layout_elements(mathml, expected):
    assert convert_mathml(mathml) == expected


def test_convert_to_latex_handles_deep_nesting():
    assert convert_mathml("<msqrt>" * 500 + X) == r"\sqrt{" * 500 + "x" + "}" * 500


def test_convert_to_latex_preserves_tokens_and_balances_braces():
    rng = random.Random(0)
    tags = ["mrow", "mfrac", "msqrt", "mroot", "msub", "msubsup", "mover", "munderover", "mfenced", "mmultiscripts"]

    def make_tree(depth):
        if not depth:
            return TWO
        tag = rng.choice(tags)
        return f"<{tag}>{''.join(make_tree(depth - 1) for _ in range(rng.randrange(4)))}</{tag}>"

    for _ in range(200):
        mathml = make_tree(4)
        output = convert_mathml(mathml)
        assert (output.count("2"), output.count("{")) == (mathml.count(TWO), output.count("}"))
