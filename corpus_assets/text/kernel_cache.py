"""numba's disk cache, with invalidation by imported modules, fast loading and a lock between processes."""

import fcntl
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_IMPORT = re.compile(rb"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def _read_source(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _find_imported_files(file: Path, root: Path) -> list[Path]:
    """Return the files under `root` that `file` imports at module level."""
    candidates = []
    for module, names in _IMPORT.findall(_read_source(file)):
        path = root.joinpath(*module.decode().split("."))
        submodules = re.findall(r"\w+", names.decode()) if path.is_dir() else []
        candidates += [path.with_suffix(".py"), *(path / f"{name}.py" for name in submodules)]
    return [path for path in candidates if path.is_file()]


@cache
def hash_sources(file: Path, root: Path) -> str:
    """Hash `file` and its transitive imports under `root`, whose helpers and constants a kernel inlines."""
    files = [file]
    for source_file in files:
        files += [
            imported for imported in dict.fromkeys(_find_imported_files(source_file, root)) if imported not in files
        ]
    return xxhash.xxh3_64_hexdigest(b"\0".join(map(_read_source, files)))


class KernelCache(FunctionCache):
    """The cache files of one kernel. Their names contain the digest of its sources."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        file = Path(function.__code__.co_filename).absolute()
        self._name = f"{file.stem}.{function.__name__}"
        self._digest = hash_sources(file, file.parents[function.__module__.count(".")])
        base = f"{self._name}-{self._digest}-{self._impl.filename_base.rpartition('.')[2]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, base, self._digest)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), bool(numba.config.BOUNDSCHECK)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load cached machine code with only numba's runtime initialized. The base method also imports scipy."""
        import numba.cpython.hashing  # noqa: F401  (it registers symbols that kernels may link to)

        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        super().save_overload(sig, data)
        for file in Path(self.cache_path).glob(f"{self._name}-*.nb[ic]"):
            if self._digest not in file.name:
                file.unlink(missing_ok=True)

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Hold an exclusive file lock, so that only one process compiles the kernel."""
        with Path(self.cache_path, f"{self._name}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
