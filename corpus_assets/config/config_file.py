"""The config file as plain values with line numbers, and errors that cite those lines."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from corpus_assets.resources.errors import UsageError
from corpus_assets.settings import suggest_name

KeyPath = tuple[str | int, ...]

MAX_VALUES = 100_000
"""Limits the expansion of YAML aliases, by which a few lines can denote billions of values."""


class _Loader(yaml.SafeLoader):
    """Reads every scalar but null as a string; the settings' types convert them."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(~|null|Null|NULL|)$"), ["~", "n", "N", ""])
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def merge_mappings(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge `layers` recursively. Later values replace earlier ones."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            is_nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merge_mappings([result[key], value]) if is_nested else value
    return result


class ConfigFile:
    """A parsed YAML file that knows the line of each key."""

    def __init__(self, file: Path, content: bytes | None = None) -> None:
        """Parse `content`, by default that of `file`."""
        self.file = file
        self._lines: dict[KeyPath, int] = {}
        try:
            loader = _Loader(file.read_bytes() if content is None else content)
            root = loader.get_single_node()
            self.values = {} if root is None else self._convert_node(loader, root, ())
        except OSError as error:
            raise UsageError(f"{file}: {error.strerror}. `corpus init` writes a config.") from error
        except yaml.MarkedYAMLError as error:
            marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
            context = f" ({error.context}, line {marks[-1]})" if error.context else ""
            raise UsageError(f"{file}, line {marks[0]}: {error.problem}{context}") from error
        except yaml.YAMLError as error:
            raise UsageError(f"{file} is not UTF-8 text: {str(error).splitlines()[0]}") from error
        except RecursionError as error:
            raise UsageError(f"{file} nests too deeply, or has an alias that refers to itself") from error

    def _convert_node(self, loader: _Loader, node: yaml.Node, keys: KeyPath) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        if len(self._lines) > MAX_VALUES:
            raise UsageError(f"{self.file} holds more than {MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_node(loader, item, (*keys, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        seen_keys: set[str] = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                raise UsageError(f"{self.file}, line {key.start_mark.line + 1}: `{key.value}` is given twice")
            seen_keys.add(str(key.value))
        flat = yaml.MappingNode(node.tag, list(node.value))
        loader.flatten_mapping(flat)
        self._lines |= {(*keys, str(key.value)): key.start_mark.line + 1 for key, _ in flat.value}
        return {str(key.value): self._convert_node(loader, value, (*keys, str(key.value))) for key, value in flat.value}

    def make_error(self, keys: KeyPath, message: str) -> UsageError:
        """Return a `UsageError` with `message`, the key path `keys` and its line."""
        line = self._lines.get(keys[: self._count_present_keys(keys)], 1)
        name = ".".join(map(str, keys))
        return UsageError(f"{self.file}, line {line}: {f'{name}: ' if name else ''}{message}")

    def _count_present_keys(self, keys: KeyPath) -> int:
        """Return the length of the longest prefix of `keys` that is in the file."""
        return max((size for size in range(len(keys) + 1) if keys[:size] in self._lines), default=0)

    def require_known(self, keys: KeyPath, names: Iterable[str], known: Sequence[str], description: str) -> None:
        """Raise `UsageError` for the first of `names` that is not in `known`."""
        for name in names:
            if name not in known:
                raise self.make_error((*keys, name), f"unknown {description}. {suggest_name(name, known)}")

    def validate[M: BaseModel](self, model: type[M], values: Any, *key_paths: KeyPath) -> M:
        """Validate `values` as `model`. `key_paths` are where they may be written, the most specific first."""
        try:
            return model.model_validate(values, context={"directory": self.file.parent})
        except ValidationError as error:
            # A misspelled key also makes the correct one missing; report the misspelling.
            details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
            key_path = max(
                key_paths, key=lambda key_path: self._count_present_keys((*key_path, *details["loc"])) - len(key_path)
            )
            keys = (*key_path, *details["loc"])
            if details["type"] != "missing":
                keys = keys[: self._count_present_keys(keys)]  # pydantic appends the branch of a union that it tried
            raise self.make_error(keys, _format_validation_error(details, model)) from error


def _format_validation_error(details: ErrorDetails, model: type[BaseModel]) -> str:
    value = details["input"]
    match details["type"]:
        case "extra_forbidden":
            return (
                f"unknown key. {suggest_name(str(details['loc'][-1]), _list_field_names(model, details['loc'][:-1]))}"
            )
        case "missing":
            return "this key is required"
        case "value_error":
            return details["msg"].removeprefix("Value error, ")
        case "model_type" | "dict_type":
            return "expected keys with values, such as `name: value`"
    return details["msg"].replace("Input should", "should") + (f", not `{value}`" if isinstance(value, str) else "")


def _list_field_names(model: type[BaseModel], keys: KeyPath) -> list[str]:
    for key in keys:
        if isinstance(key, str) and key in model.model_fields:
            model = next(iter(_find_models(model.model_fields[key].annotation)), model)
    return list(model.model_fields)


def _find_models(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _find_models(argument)]


def drop_null_values(values: Any) -> Any:
    """Remove the keys whose value is null, such as a section whose lines are all commented out."""
    return {key: value for key, value in values.items() if value is not None} if isinstance(values, dict) else values
