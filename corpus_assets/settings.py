"""The base of all typed settings, and the field types that they share.

`corpus.yaml` hands every scalar over as a string, so that `no` stays a language and `2026-01-05` a snapshot. The
field's type does the conversion.
"""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import orjson
import xxhash
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
)

from corpus_assets.resources.models import files


class Settings(BaseModel):
    """Settings that reject unknown keys. A docstring under a field documents it for users."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True, allow_inf_nan=False
    )

    def get_identity(self) -> dict[str, Any]:
        """Return the values that determine results, as JSON, with each file's digest instead of its path."""
        return self.model_dump(mode="json", context={"identity": True})


def fingerprint_values(*parts: Any) -> str:
    """Return a short, stable hash of the JSON values `parts`."""
    return xxhash.xxh3_64_hexdigest(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS))


def suggest_name(word: str, known: Iterable[str]) -> str:
    """Return a sentence that names the closest match of `word` in `known`, or else lists all of `known`."""
    known = list(known)
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


def _parse_off(value: Any) -> Any:
    return None if value is False or (isinstance(value, str) and value.lower() in ("off", "false", "no")) else value


def _wrap_scalar(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _resolve_existing_path(path: Path, info: ValidationInfo) -> Path:
    path = (info.context or {}).get("directory", Path.cwd()) / path.expanduser()
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _serialize_path(path: Path, info: SerializationInfo) -> str:
    return files.hash_path(path) if (info.context or {}).get("identity") else str(path)


Off = BeforeValidator(_parse_off)
"""Parses `off` as None: `Annotated[int | None, Off]`."""

OneOrMany = BeforeValidator(_wrap_scalar)
"""Parses a single value as a list: `Annotated[tuple[str, ...], OneOrMany]`."""

Share = Annotated[float, Field(ge=0, le=1)]

ExistingPath = Annotated[Path, AfterValidator(_resolve_existing_path), PlainSerializer(_serialize_path)]
"""A file or directory, relative to the config. Changing its content makes results stale; moving it does not."""
