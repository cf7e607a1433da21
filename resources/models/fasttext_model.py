"""The loader of fastText models, which `language` and `quality` share."""

from pathlib import Path
from typing import Any

from corpus_assets.resources.errors import UsageError


def load_fasttext_model(path: Path) -> Any:
    import fasttext

    try:
        return fasttext.load_model(str(path))
    except (ValueError, MemoryError) as error:
        raise UsageError(f"{path} is not a fastText model: {error}") from error
