"""Expansion of includes, conditionals and simple macros, within a size budget. Definitions emit no tokens."""

import re
from collections.abc import Callable
from typing import NamedTuple

from corpus_assets.markup.latex import vocabulary as v
from corpus_assets.markup.latex.tokens import LatexError, TokenStream, join_tokens, tokenize

FREE_CHARS, MAX_RATIO = 2_000_000, 10
"""Macros and repeated includes may add `FREE_CHARS` characters plus `MAX_RATIO` times the source that was read."""
_MAX_MACRO_DEPTH, _MAX_FILE_DEPTH = 40, 20
_MAX_PARAMETER_TOKENS = 40

_NEW_COMMANDS = v.parse_commands(
    "newcommand renewcommand providecommand DeclareRobustCommand newrobustcmd DeclareSIUnit"
)
_DEFS = v.parse_commands("def gdef edef xdef")
_INPUTS = {
    **dict.fromkeys(v.parse_commands("input include subfile"), 1),
    **dict.fromkeys(v.parse_commands("import subimport"), 2),
}
_CONDITIONALS = v.parse_commands(
    "if ifx ifnum ifdim ifodd ifcase ifcat ifdefined ifcsname ifvmode ifhmode ifmmode ifpdf"
)
_PROGRAMMING = v.parse_commands("expandafter csname futurelet catcode afterassignment def let") | _CONDITIONALS - {
    "\\ifmmode"
}


class _Macro(NamedTuple):
    body: list[str]
    arity: int = 0
    default: list[str] | None = None
    """The default of the first argument, if it is optional."""


class Expander:
    """Macro expander. `resolve_file` returns the path and source of an included file, or None."""

    def __init__(self, resolve_file: Callable[[str], tuple[str, str] | None]) -> None:
        self.tokens: list[str] = []
        self._resolve_file = resolve_file
        self._macros: dict[str, _Macro] = {}
        self._flags = {"\\iftrue": True, "\\iffalse": False, "\\ifpdf": True}
        self._include_stack: list[str] = []
        self._seen: set[str] = set()
        self._budget = FREE_CHARS
        self._handlers: dict[str, Callable[[str, TokenStream], None]] = {
            **dict.fromkeys(_NEW_COMMANDS, self._handle_newcommand),
            **dict.fromkeys(_DEFS, self._handle_def),
            **dict.fromkeys(_INPUTS, self._handle_input),
            **dict.fromkeys([*_CONDITIONALS, *self._flags, "\\else"], self._handle_conditional),
            **dict.fromkeys(v.parse_commands("newenvironment renewenvironment"), self._handle_newenvironment),
            **dict.fromkeys(v.parse_commands("usepackage RequirePackage"), self._handle_usepackage),
            "\\DeclareMathOperator": self._handle_math_operator,
            "\\let": self._handle_let,
            "\\newif": self._handle_newif,
            "\\endinput": lambda _, stream: stream.stack.clear(),
        }

    def include_file(self, name: str) -> None:
        """Expand the file `name` into `tokens`, unless it is missing, recursive or nested too deeply."""
        found = self._resolve_file(name)
        if not found or found[0] in self._include_stack or len(self._include_stack) >= _MAX_FILE_DEPTH:
            return
        path, source = found
        self._charge_budget(len(source) + 1 if path in self._seen else -MAX_RATIO * len(source))
        self._seen.add(path)
        tokens = tokenize(source)
        if self._include_stack and "\\documentclass" in tokens and v.BEGIN_DOCUMENT in tokens:  # a document of its own
            tokens = TokenStream(tokens[tokens.index(v.BEGIN_DOCUMENT) + 1 :]).read_until(v.END_DOCUMENT)
        self._include_stack.append(path)
        self._expand_stream(TokenStream(tokens))
        self._include_stack.pop()

    def _expand_stream(self, stream: TokenStream) -> None:
        stack = stream.stack
        heights: list[int] = []  # where each macro that is being expanded ends
        while stack:
            token = stack.pop()
            if token in self._macros:
                while heights and len(stack) < heights[-1]:
                    heights.pop()
                if len(heights) < _MAX_MACRO_DEPTH:
                    body = self._substitute_arguments(self._macros[token], stream)
                    heights.append(len(stack))
                    stream.push(body)
                else:
                    del self._macros[token]
            elif token in self._handlers:
                self._handlers[token](token, stream)
            elif token != "\\fi":
                self.tokens.append(token)

    def _charge_budget(self, chars: int) -> None:
        self._budget -= chars
        if self._budget < 0:
            raise LatexError("expansion_limit", f"macros and includes add over {MAX_RATIO} times the source")

    def _substitute_arguments(self, macro: _Macro, stream: TokenStream) -> list[str]:
        arguments = []
        if macro.default is not None:
            option = stream.read_option()
            arguments.append(macro.default if option is None else option)
        arguments += [stream.read_argument() for _ in range(macro.arity - len(arguments))]
        values = {f"#{number}": value for number, value in enumerate(arguments, 1)} | {"##": ["#"]}
        parts = [values.get(token, (token,)) for token in macro.body]
        self._charge_budget(1 + len(parts) + sum(map(len, parts)))
        body = [token for part in parts for token in part]
        self._charge_budget(sum(map(len, body)))
        return body

    def _define_macro(self, name: str, macro: _Macro) -> None:
        """Register `macro` as `name`, unless it redefines a structural command or uses TeX programming."""
        if name in v.STRUCTURAL or name in self._handlers or not name.startswith("\\"):
            return
        if any(
            token in _PROGRAMMING or token == name or (token[0] == "\\" and "@" in token[:-1]) for token in macro.body
        ):
            return
        self._macros[name] = macro

    def _read_definition(self, stream: TokenStream) -> tuple[str, _Macro]:
        name, count, default = (
            join_tokens(stream.read_arguments(1)[0]),
            join_tokens(stream.read_option() or []),
            stream.read_option(),
        )
        return name, _Macro(stream.read_argument(), int(count) if re.fullmatch("[0-9]", count) else 0, default)

    def _handle_newcommand(self, command: str, stream: TokenStream) -> None:
        name, macro = self._read_definition(stream)
        if command != "\\providecommand" or name not in self._macros:
            self._define_macro(name, macro)

    def _handle_newenvironment(self, _: str, stream: TokenStream) -> None:
        name, macro = self._read_definition(stream)
        closing = stream.read_argument()
        self._define_macro(f"\\begin{{{name}}}", macro)
        if f"\\begin{{{name}}}" in self._macros:
            self._macros[f"\\end{{{name}}}"] = _Macro(closing)

    def _handle_def(self, _: str, stream: TokenStream) -> None:
        name, parameters = join_tokens(stream.read_argument()), list[str]()
        while stream.stack and stream.stack[-1] != "{" and len(parameters) < _MAX_PARAMETER_TOKENS:
            parameters.append(stream.stack.pop())
        body, parameters = stream.read_argument(), [token for token in parameters if not token.isspace()]
        if parameters == [f"#{number + 1}" for number in range(len(parameters))]:
            self._define_macro(name, _Macro(body, len(parameters)))

    def _handle_math_operator(self, _: str, stream: TokenStream) -> None:
        name, text = stream.read_arguments(2)
        self._define_macro(join_tokens(name), _Macro(["\\operatorname", "{", *text, "}"]))

    def _handle_let(self, _: str, stream: TokenStream) -> None:
        name, meaning = join_tokens(stream.read_argument()), stream.read_argument()
        meaning = stream.read_argument() if meaning == ["="] else meaning
        if join_tokens(meaning) in self._flags:
            self._set_flag(name, self._flags[join_tokens(meaning)])
        elif meaning != ["\\relax"]:
            self._define_macro(name, self._macros.get(join_tokens(meaning), _Macro(meaning)))

    def _set_flag(self, name: str, value: bool) -> None:
        self._flags[name], self._handlers[name] = value, self._handle_conditional

    def _handle_newif(self, _: str, stream: TokenStream) -> None:
        name = join_tokens(stream.read_argument())
        self._set_flag(name, False)
        for ending in ("true", "false"):
            self._handlers[f"\\{name[3:]}{ending}"] = lambda token, _: self._set_flag(name, token.endswith("true"))

    def _handle_conditional(self, command: str, stream: TokenStream) -> None:
        """Skip the false branch of `command`. A condition that cannot be evaluated is false."""
        is_true = self._flags.get(command, False)
        if command == "\\ifdefined":
            is_true = join_tokens(stream.read_argument()) in self._macros
        elif command in ("\\ifx", "\\if"):
            first, second = (join_tokens(stream.read_argument()) for _ in range(2))
            meanings = (self._macros.get(name) or (name[:1] != "\\" and _Macro([name])) for name in (first, second))
            is_true = next(meanings) == next(meanings)
        if command == "\\ifmmode":  # its first branch serves in both modes
            branch = self._take_branch(stream)
            if branch[-1:] == ["\\else"]:
                self._take_branch(stream)
            self._charge_budget(len(branch))
            stream.push(["\\ensuremath", "{", *branch[:-1], "}"])
        elif not is_true:
            self._take_branch(stream)

    def _take_branch(self, stream: TokenStream) -> list[str]:
        """Consume a branch with its closing `else` or `fi`. Consume nothing if it is unclosed."""
        depth, stack = 0, stream.stack
        for index in range(len(stack) - 1, -1, -1):
            token = stack[index]
            if token in ("\\fi", "\\else") and not depth:
                branch, stack[index:] = stack[index:], []
                return branch[::-1]
            depth += (token in _CONDITIONALS or token in self._flags) - (token == "\\fi")
        self._charge_budget(len(stack))
        return []

    def _handle_input(self, command: str, stream: TokenStream) -> None:
        if stream.is_next("{"):
            parts = stream.read_arguments(_INPUTS[command])
        else:
            name, _, rest = (stream.stack.pop() if stream.stack else "").strip().partition(" ")
            parts = [[name]]
            stream.push([rest] if rest else [])
        plain = ([self._macros[token].body if token in self._macros else [token] for token in part] for part in parts)
        self.include_file("/".join(join_tokens(map("".join, part)).strip('"') for part in plain))
        self.tokens.append("\n")

    def _handle_usepackage(self, _: str, stream: TokenStream) -> None:
        """Load the definitions of packages that ship with the paper, discarding their text."""
        before = len(self.tokens)
        for name in join_tokens(stream.read_arguments(1)[0]).split(","):
            self.include_file(name.strip() + ".sty")
        del self.tokens[before:]
