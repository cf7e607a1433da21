"""Conversion of presentation MathML to LaTeX."""

import re
import unicodedata

from turbohtml import Element, Node, Text

_Piece = str | Node
"""A finished LaTeX string, or a node to convert."""

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi _ pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega"
)
_COMMANDS = (
    "ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega ϵepsilon ϕphi ϑvartheta ℏhbar ℓell ℵaleph "
    "±pm ∓mp ×times ÷div ·cdot ⋅cdot ∘circ ⊕oplus ⊗otimes ∩cap ∪cup ∧wedge ∨vee ∖setminus ¬neg †dagger "
    "≤leq ≥geq ≠neq ≈approx ≡equiv ∼sim ≃simeq ≅cong ∝propto ≪ll ≫gg ⊥perp ∥parallel ∣mid "
    "∈in ∉notin ∋ni ⊂subset ⊃supset ⊆subseteq ⊇supseteq ∅emptyset ∀forall ∃exists ∞infty ∂partial ∇nabla ∠angle "
    "→to ←leftarrow ↔leftrightarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ↦mapsto ↑uparrow ↓downarrow "
    "∑sum ∏prod ∫int ∬iint ∭iiint ∮oint ⋃bigcup ⋂bigcap …ldots ⋯cdots ⋮vdots ⋱ddots ′prime "
    "⟨langle ⟩rangle ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil ‖Vert \\backslash ~sim"
)
_ESCAPES = {character: "\\" + character for character in "{}$%&#_"}
_SYMBOLS = str.maketrans(
    {chr(ord("α") + index): f"\\{name} " for index, name in enumerate(_GREEK.split()) if name != "_"}
    | {entry[0]: f"\\{entry[1:]} " for entry in _COMMANDS.split()}
    | {character: rf"\mathbb{{{unicodedata.normalize('NFKC', character)}}}" for character in "ℂℕℚℝℤ"}
    | dict.fromkeys("\u2061\u2062\u2063\u2064\u200b", "")
    | {"−": "-", "∗": "*", "^": r"\hat{}"}
    | _ESCAPES
)
_TEXT = str.maketrans(_ESCAPES | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "\xa0": " "})
_LIMITS = "lim|liminf|limsup|max|min|sup|inf"
_FUNCTION = re.compile(rf"(?:arc)?(?:sin|cos|tan)|sinh|cosh|tanh|cot|sec|csc|log|ln|lg|exp|det|dim|gcd|arg|{_LIMITS}")
_TAKES_LIMITS = re.compile(f"[∑∏∫∬∭∮⋃⋂]|{_LIMITS}")
_FONTS = {"bold": "mathbf", "double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
_ACCENTS = {
    "mover": {
        mark: name
        for marks, name in (
            ("^ˆ\u0302", "hat"),
            ("~˜\u0303", "tilde"),
            ("¯‾―_\u0304", "overline"),
            ("→\u20d7", "vec"),
            ("˙.\u0307", "dot"),
            ("¨\u0308", "ddot"),
            ("⏞", "overbrace"),
        )
        for mark in marks
    },
    "munder": dict.fromkeys("_¯―\u0332", "underline") | {"⏟": "underbrace"},
}
_LAYOUTS: dict[str, tuple[str | int, ...]] = {
    "mfrac": (r"\frac{", 0, "}{", 1, "}"),
    "mroot": (r"\sqrt[", 1, "]{", 0, "}"),
    "msub": (0, "_{", 1, "}"),
    "msup": (0, "^{", 1, "}"),
    "msubsup": (0, "_{", 1, "}^{", 2, "}"),
    "munder": (r"\underset{", 1, "}{", 0, "}"),
    "mover": (r"\overset{", 1, "}{", 0, "}"),
    "munderover": (r"\overset{", 2, r"}{\underset{", 1, "}{", 0, "}}"),
}
"""The LaTeX template of each layout element. An integer is the index of a child."""
_AS_SCRIPTS = {"munder": "msub", "mover": "msup", "munderover": "msubsup"}
_TOKENS = ("mi", "mn", "mo")
_INVISIBLE_TAGS = ("annotation", "annotation-xml", "mphantom", "script", "style")
_REDUNDANT_SPACE = re.compile(r"(\\[A-Za-z]+) (?![^\W_])")


def convert_to_latex(math: Element) -> str:
    """Return `math` as LaTeX, without delimiters. Unknown or malformed elements yield their content."""
    output: list[str] = []
    stack: list[_Piece] = [math]
    while stack:
        piece = stack.pop()
        if isinstance(piece, str):
            output.append(piece)
        elif isinstance(piece, Text):
            output.append(_translate_symbols(piece.data))
        elif isinstance(piece, Element):
            stack.extend(reversed(_expand_element(piece)))
    return _REDUNDANT_SPACE.sub(r"\1", "".join(output)).strip()


def _translate_symbols(text: str) -> str:
    return text.strip().translate(_SYMBOLS)


def _expand_element(element: Element) -> list[_Piece]:
    tag = element.tag
    children = [child for child in element.children if isinstance(child, Element)]
    if tag in _LAYOUTS and len(children) == sum(isinstance(part, int) for part in _LAYOUTS[tag]):
        return _expand_layout(element, children)
    match tag:
        case _ if tag in _INVISIBLE_TAGS:
            return []
        case "mi" | "mn" | "mo":
            return [_convert_token(element)]
        case "mtext" | "ms":
            return [rf"\text{{{element.text.translate(_TEXT)}}}" if element.text.strip() else " "]
        case "mspace":
            return [" ", *element.children]
        case "msqrt":
            return [r"\sqrt{", *element.children, "}"]
        case "mfenced":
            separator = _translate_symbols((element.attr("separators", ",") or "").strip()[:1])
            opening, closing = (
                _translate_symbols(element.attr(*side) or "") or "." for side in (("open", "("), ("close", ")"))
            )
            return [rf"\left{opening}", *_join_children(children, separator), rf"\right{closing}"]
        case "mtable":
            return [r"\begin{matrix}", *_join_children(children, r" \\ "), r"\end{matrix}"]
        case "mtr":
            return _join_children(children, " & ")
        case "mlabeledtr":
            return _join_children(children[1:], " & ")
        case "mmultiscripts" if children:
            return _expand_multiscripts(children)
        case "semantics" | "maction" if children:
            return [children[0]]
    return list(element.children)


def _convert_token(token: Element) -> str:
    text = token.text.strip()
    if _FUNCTION.fullmatch(text):
        return f"\\{text} "
    is_word = len(text) > 1 and text.isascii() and text.isalpha()
    font = _FONTS.get(token.attr("mathvariant") or "", "mathrm" if is_word else None)
    return f"\\{font}{{{_translate_symbols(text)}}}" if font else _translate_symbols(text)


def _get_token_text(element: Element) -> str:
    """Return the text of a token element, or of the only token in an `mrow`."""
    if element.tag == "mrow" and len(inner := [c for c in element.children if isinstance(c, Element)]) == 1:
        element = inner[0]
    return element.text.strip() if element.tag in _TOKENS else ""


def _expand_layout(element: Element, children: list[Element]) -> list[_Piece]:
    tag, base = element.tag, _get_token_text(children[0])
    if accent := _ACCENTS.get(tag, {}).get(_get_token_text(children[1])):
        return [f"\\{accent}{{", children[0], "}"]
    if tag == "mfrac" and element.attr("linethickness") in ("0", "0px", "0pt", "0em"):
        return ["{", children[0], r" \atop ", children[1], "}"]
    layout = _LAYOUTS[_AS_SCRIPTS.get(tag, tag) if _TAKES_LIMITS.fullmatch(base) else tag]
    if layout[0] == 0 and not base:
        layout = ("{", 0, "}", *layout[1:])
    return [children[part] if isinstance(part, int) else part for part in layout]


def _join_children(children: list[Element], separator: str) -> list[_Piece]:
    pieces: list[_Piece] = []
    for child in children:
        pieces += (separator, child)
    return pieces[1:]


def _expand_multiscripts(children: list[Element]) -> list[_Piece]:
    """Expand `mmultiscripts`: a base, its script pairs, then `mprescripts` and the prescript pairs."""
    split = next((index for index, child in enumerate(children) if index and child.tag == "mprescripts"), len(children))
    return [*_expand_scripts(children[split + 1 :]), children[0], *_expand_scripts(children[1:split])]


def _expand_scripts(scripts: list[Element]) -> list[_Piece]:
    pieces: list[_Piece] = []
    for index, script in enumerate(scripts):
        pieces += [] if index % 2 else ["{}"]
        pieces += [] if script.tag == "none" else ["^{" if index % 2 else "_{", script, "}"]
    return pieces
