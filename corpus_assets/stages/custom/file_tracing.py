"""Find the user's modules that a custom stage imports, and trace the files that they open."""

import ast
import glob
import importlib.util
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType
from typing import Any

_INSTALL_ROOT = Path(__file__).parents[3]
_LIBRARY_ROOTS = tuple(
    f"{resolved}{os.sep}"
    for root in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
        str(_INSTALL_ROOT / "corpus_assets"),
        str(_INSTALL_ROOT / "resources"),
        "/dev",
        "/proc",
        "/sys",
    )
    for resolved in (Path(root).absolute(), Path(root).resolve())
)
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "glob.glob", "pathlib.Path.glob"})

_accesses: defaultdict[str, dict[str, bool]] = defaultdict(dict)
"""By source file on the call stack: each accessed path or glob pattern, and whether it was written.

It outlives a call, because a module that caches a file opens it only for the first stage that asks.
"""
_active: list[None] = []
"""One entry for each running `trace_file_access` block."""


def find_modules(names: Iterable[str]) -> dict[str, Path]:
    """Return the files of the modules `names` and of all that they import, lazily too, except for libraries.

    Nothing is imported. The top-level packages of `names` count as the user's, even if they are installed.
    """
    pending = list(names)
    user_packages = {name.partition(".")[0] for name in pending} - {"corpus_assets", *sys.stdlib_module_names}
    visited, modules = set(), {}
    while pending:
        if not (name := pending.pop()) or name in visited:
            continue
        visited.add(name)
        pending.append(name.rpartition(".")[0])
        if not ((spec := _find_spec(name)) and spec.has_location and spec.origin):
            continue
        if name.partition(".")[0] in user_packages or not _is_library_path(spec.origin):
            modules[name] = Path(spec.origin)
            pending += _list_imports(modules[name], spec.parent or "")
    return modules


def _is_library_path(path: str) -> bool:
    """Return whether `path` is in a library. `site.getsitepackages` would miss `.pth` and `PYTHONPATH` entries."""
    return path.startswith(_LIBRARY_ROOTS) or not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def _find_spec(name: str) -> ModuleSpec | None:
    """Return the spec of module `name`. Unlike `importlib.util.find_spec`, this imports no parent package."""
    parent, _, child = name.rpartition(".")
    with suppress(ImportError, ValueError):
        if not parent:
            return importlib.util.find_spec(name)
        if (package := _find_spec(parent)) and package.submodule_search_locations:
            if spec := PathFinder.find_spec(child, list(package.submodule_search_locations)):
                spec.name = name
            return spec
    return None


def walk_syntax_tree(file: Path) -> Iterator[ast.AST]:
    """Yield the nodes of a module. An extension module, or one with a syntax error, has none."""
    with suppress(SyntaxError, ValueError):
        yield from ast.walk(ast.parse(file.read_bytes())) if file.suffix == ".py" else ()


def _list_imports(file: Path, package: str) -> Iterator[str]:
    for node in walk_syntax_tree(file):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


@contextmanager
def trace_file_access() -> Iterator[None]:
    """Record each file that is opened and each directory that is listed in the block, for `get_accesses`."""
    _install_hook()
    _active.append(None)
    try:
        yield
    finally:
        _active.pop()


def get_accesses(module_files: Iterable[Path]) -> dict[str, bool]:
    """Return the absolute paths and glob patterns that code in `module_files` accessed, and whether it wrote each."""
    merged: dict[str, bool] = {}
    for file in module_files:
        for path, is_written in _accesses[str(file)].copy().items():
            merged[path] = is_written or merged.get(path, False)
    return merged


@cache
def _install_hook() -> None:
    sys.addaudithook(_handle_audit_event)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _active or event not in _EVENTS or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    path, frame = os.path.normpath(Path(os.fsdecode(arguments[0])).absolute()), sys._getframe(1)
    is_written = event == "open" and bool(arguments[2] & _WRITE_FLAGS)
    if event == "open":
        if "__pycache__" in path:
            if is_written or not path.endswith(".pyc"):
                return
            with suppress(ValueError):
                path = importlib.util.source_from_cache(path)
    elif event == "pathlib.Path.glob":
        path = str(Path(path, arguments[1]))
    elif event != "glob.glob":
        if frame.f_globals.get("__name__", "").lstrip("_").startswith(("frozen_importlib", "importlib", "glob")):
            return
        path = str(Path(path, "*"))
    if not _is_library_path(path) and (event == "open" or glob.has_magic(path)):
        for file in _list_callers(frame):
            _accesses[file][path] = is_written or _accesses[file].get(path, False)


def _list_callers(frame: FrameType | None) -> Iterator[str]:
    """Yield the source files on the stack, from `frame` outwards to the innermost module that is being imported."""
    while frame:
        yield frame.f_code.co_filename
        if frame.f_code.co_name == "<module>":
            return
        frame = frame.f_back
