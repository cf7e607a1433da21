"""Serialization of formula tokens as LaTeX source."""

from corpus_assets.markup.latex import vocabulary as v
from corpus_assets.markup.latex.tokens import CODE_BLOCK, PARAGRAPH, VERBATIM, TokenStream, is_control_word


def take_formula(stream: TokenStream, closing: str) -> list[str]:
    """Consume and return the tokens before `closing`. An unclosed formula ends with its paragraph."""
    taken, depth, stack = [], 0, stream.stack
    while stack and (stack[-1] != PARAGRAPH or closing.startswith("\\end")) and stack[-1] not in v.HEADINGS:
        token = stack.pop()
        if token == closing and (depth <= 0 or closing != "$"):
            break
        depth += (token == "{") - (token == "}")
        taken.append(token)
    return taken


def serialize_formula(tokens: list[str]) -> str:
    """Return `tokens` as one line of LaTeX, without numbering and spacing commands."""
    parts = [" "]
    for token in tokens:
        if token not in v.NOT_IN_FORMULAS:
            if token[0].isalpha() and is_control_word(parts[-1]):
                parts.append(" ")
            parts.append(token.lstrip(CODE_BLOCK + VERBATIM) or " ")
    source = " ".join("".join(parts).split())
    ends_in_space = (len(source) - len(source.rstrip("\\"))) % 2
    return source[:-1].rstrip() if ends_in_space else source
