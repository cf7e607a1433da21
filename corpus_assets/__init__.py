"""A pre-training corpus pipeline for Chinese and English, as Dagster assets.

The public names are imported on first access, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from corpus_assets.api.html import ExtractedPage, extract_html
    from corpus_assets.api.project import Project, load_project
    from corpus_assets.api.texts import clean_texts
    from corpus_assets.assets.component import CorpusComponent
    from corpus_assets.assets.definitions import build_definitions
    from corpus_assets.resources.errors import CorpusError, UsageError

__all__ = [
    "CorpusComponent",
    "CorpusError",
    "ExtractedPage",
    "Project",
    "UsageError",
    "build_definitions",
    "clean_texts",
    "extract_html",
    "load_project",
]

_MODULES = {
    "CorpusComponent": "assets.component",
    "CorpusError": "resources.errors",
    "ExtractedPage": "api.html",
    "Project": "api.project",
    "UsageError": "resources.errors",
    "build_definitions": "assets.definitions",
    "clean_texts": "api.texts",
    "extract_html": "api.html",
    "load_project": "api.project",
}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
