"""A cache of store reads, valid while a command does not write to the store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast

_cache: ContextVar[dict[tuple[object, ...], Any] | None] = ContextVar("answers", default=None)


def cache_read[C: Callable[..., Any]](function: C) -> C:
    """Cache `function` by source name and snapshot. Its result must be small, and callers must not mutate it."""

    @wraps(function)
    def call_cached(source: Any, *args: Any) -> Any:
        if (results := _cache.get()) is None:
            return function(source, *args)
        if (key := (function, source.name, *args[:1])) not in results:
            results[key] = function(source, *args)
        return results[key]

    return cast(C, call_cached)


@contextmanager
def enable_cache() -> Iterator[None]:
    """Cache the results of `cache_read` functions until the block exits or `invalidate_cache` is called."""
    if _cache.get() is not None:
        yield
        return
    _cache.set({})
    try:
        yield
    finally:
        invalidate_cache()


def invalidate_cache() -> None:
    """Clear and disable the cache. Call this before writing to the store inside `enable_cache`."""
    _cache.set(None)
