r"""LaTeX source as tokens, which are strings, and a stream of them that reads arguments as TeX does.

A token is a command, a whole `\begin{name}` or `\end{name}`, a special character, a run of text, a line end, or
verbatim text behind a mark. Comments give no token.
"""

import re
from collections.abc import Iterable

PARAGRAPH = "\\par"
CODE_BLOCK, VERBATIM = "\x0e", "\x0f"
"""Prefixes of tokens whose remainder is emitted verbatim."""

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f]")
_TOKEN = re.compile(
    r"""(?P<plain>[^\\{}$%\#\[\]&~\n]+|[{}$\[\]&~]|\#[1-9\#]?)
    |(?P<comment>%[^\n]*+(?:\n[ \t]*+(?!\n))?)
    |(?P<paragraph>\n(?:[ \t]*+\n)++[ \t]*)
    |(?P<line>\n[ \t]*)
    |\\begin\s*\{(?P<literal>[vV]erbatim\*?|lstlisting|minted|alltt|comment|filecontents\*?|CCSXML)\}
        (?P<body>.*?)(?:\\end\s*\{(?P=literal)\}|\Z)
    |\\(?P<side>begin|end)\s*\{(?P<environment>[^{}\\\#\n]{1,60})\}
    |\\(?:verb\*?|lstinline(?:\[[^\]\n]{0,200}\])?)(?P<mark>[^a-zA-Z\s{])(?P<inline>[^\n]{0,500}?)(?P=mark)
    |\\(?P<link>url|href|path|nolinkurl|lstinline)\{(?!\#)(?P<address>(?:[^{}\\\n]|\\[^a-zA-Z]){0,2000}+)\}
    |(?P<command>\\(?:[a-zA-Z@]+|.)?)""",
    re.VERBOSE | re.DOTALL,
)
_CODE_OPTIONS = re.compile(r"\A(?:\[[^\]]{0,500}\])?(?:\{\w+\})?[ \t]*\n?")
_MAX_OPTION_TOKENS = 400


class LatexError(Exception):
    """The source yields no text. `reason` is the drop reason."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


def tokenize(source: str) -> list[str]:
    tokens: list[str] = []
    for match in _TOKEN.finditer(_CONTROLS.sub("", source)):
        kind = match.lastgroup
        if kind in ("plain", "command"):
            tokens.append(match[0])
        elif kind == "line":
            tokens.append("\n")
        elif kind != "comment":
            tokens += _convert_special_match(match)
    return tokens


def _convert_special_match(match: re.Match[str]) -> list[str]:
    if match["paragraph"]:
        return [PARAGRAPH, "\n"]
    if match["side"]:
        return [f"\\{match['side']}{{{match['environment'].strip()}}}"]
    if match["mark"]:
        return [VERBATIM + match["inline"]]
    if match["link"]:
        return [] if match["link"] == "href" else [VERBATIM + re.sub(r"\\([_%#&])", r"\1", match["address"])]
    if match["literal"].startswith(("comment", "filecontents", "CCSXML")):
        return []
    return [CODE_BLOCK + _CODE_OPTIONS.sub("", match["body"]).strip("\n").rstrip()]


def is_control_word(token: str) -> bool:
    """Return whether `token` is an alphabetic command, which needs a space before a following letter."""
    return token[0] == "\\" and token[-1].isalpha()


def join_tokens(tokens: Iterable[str]) -> str:
    return "".join(tokens).strip()


class TokenStream:
    def __init__(self, tokens: list[str]) -> None:
        self.stack = tokens[::-1]
        """The remaining tokens, in reverse order."""

    def push(self, tokens: list[str]) -> None:
        self.stack += reversed(tokens)

    def consume_prefix(self, start: str) -> bool:
        """Consume `start` if it is the next token or the first character of the next text run."""
        if not self.stack or not (self.stack[-1] == start or self.stack[-1][0] == start):
            return False
        if rest := self.stack.pop()[len(start) :]:
            self.stack.append(rest)
        return True

    def is_next(self, token: str) -> bool:
        """Return whether `token` is next, ignoring white space, which is then consumed."""
        for ahead, found in enumerate(self.stack[:-5:-1]):
            if not found.isspace():
                if found == token and ahead:
                    del self.stack[-ahead:]
                return found == token
        return False

    def read_until(self, closing: str) -> list[str]:
        """Consume through `closing`, which counts only outside braces, and return the tokens before it."""
        taken, depth, stack = [], 0, self.stack
        while stack and ((token := stack.pop()) != closing or depth > 0):
            depth += (token == "{") - (token == "}")
            taken.append(token)
        return taken

    def read_argument(self) -> list[str]:
        """Consume and return a group without its braces, or else one command or character."""
        while self.stack and self.stack[-1].isspace():
            self.stack.pop()
        if not self.stack or self.stack[-1] == "}":
            return []
        token = self.stack.pop().lstrip(" \t")
        if token == "{":
            return self.read_until("}")
        if token[0] in ("\\", "#", CODE_BLOCK, VERBATIM) or len(token) == 1:
            return [token]
        self.stack.append(token[1:])
        return [token[0]]

    def read_option(self) -> list[str] | None:
        """Consume and return a bracketed optional argument, or return None."""
        if not self.is_next("[") or "]" not in self.stack[-_MAX_OPTION_TOKENS:]:
            return None
        self.stack.pop()
        return self.read_until("]")

    def read_arguments(self, count: int) -> list[list[str]]:
        """Consume and return `count` arguments, skipping any star and options before each."""
        found = []
        for _ in range(count):
            self.consume_prefix("*")
            while self.read_option() is not None:
                pass
            found.append(self.read_argument())
        return found
