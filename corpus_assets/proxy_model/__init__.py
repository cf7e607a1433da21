"""The small transformer that DoReMi and `corpus compare` train. All but `settings` needs the `mixing` extra."""

from importlib.util import find_spec

from corpus_assets.resources.errors import UsageError

_PACKAGES = ("torch", "safetensors", "matplotlib")


def require_extra(feature: str) -> None:
    """Raise `UsageError`, naming `feature`, unless the `mixing` extra is installed. Nothing is imported."""
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        raise UsageError(
            f"{feature} needs the `mixing` extra: pip install '.[mixing]' in the checkout. (No module `{missing[0]}`)"
        )
