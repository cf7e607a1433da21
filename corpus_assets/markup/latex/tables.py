"""Splitting of a table's tokens into rows and cells."""

from corpus_assets.markup.latex import vocabulary as v
from corpus_assets.markup.latex.tokens import TokenStream, join_tokens

_ROW_ENDS = v.parse_commands("\\ tabularnewline cr")
_SPANS = {str(span): span for span in range(1, 31)}


def split_rows(tokens: list[str]) -> list[list[list[str]]]:
    """Return the tokens of each cell of each row. A multicolumn cell is followed by empty cells."""
    stream, depth, span = TokenStream(tokens), 0, 1
    rows: list[list[list[str]]] = [[[]]]
    while stream.stack:
        token = stream.stack.pop()
        if depth <= 0 and token == "\\multicolumn":
            span = _SPANS.get(join_tokens(stream.read_arguments(2)[0]), 1)
        elif depth <= 0 and token == "&":
            rows[-1] += [[] for _ in range(span)]
            span = 1
        elif depth <= 0 and token in _ROW_ENDS:
            if stream.stack[-1:] == ["["]:
                stream.read_option()
            rows[-1] += [[] for _ in range(span - 1)]
            rows.append([[]])
            span = 1
        else:
            depth += token.startswith(("{", "\\begin{")) - token.startswith(("}", "\\end{"))
            rows[-1][-1].append(token)
    return rows
