"""Recognizes the model files that `corpus train` writes, by their headers."""

import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

_HEADER_BYTES = 4096
_FASTTEXT_MAGIC = 793712314
_FASTTEXT_FIELDS = "magic version dim ws epoch minCount neg wordNgrams loss model bucket minn maxn".split()  # noqa: SIM905
_FASTTEXT_HEADER = struct.Struct(f"<{len(_FASTTEXT_FIELDS)}i")


def _read_header(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_HEADER_BYTES)


def _has_arrays(file: Path, *names: str) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return {f"{name}.npy" for name in names} <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False


def _has_fasttext_parameters(file: Path, parameters: Mapping[str, float]) -> bool:
    """Return whether the header of `file` has `parameters`, unlike a third-party model such as lid.176."""
    header = _read_header(file).ljust(_FASTTEXT_HEADER.size)
    stored = dict(zip(_FASTTEXT_FIELDS, _FASTTEXT_HEADER.unpack_from(header), strict=True))
    expected = {"magic": _FASTTEXT_MAGIC, **parameters}
    return all(stored[name] == expected[name] for name in stored.keys() & expected.keys())


def is_extractor_model(file: Path) -> bool:
    return _has_arrays(file, "header", "leaves")


def is_toxicity_model(file: Path) -> bool:
    return _has_arrays(file, "weight", "square", "biases", "languages")


def is_language_model(file: Path) -> bool:
    from corpus_assets.stages.language.train import HYPERPARAMETERS

    return _has_fasttext_parameters(file, HYPERPARAMETERS)


def is_quality_model(file: Path) -> bool:
    from corpus_assets.stages.quality.training.fasttext import HYPERPARAMETERS

    return _has_arrays(file, "quality_version") or _has_fasttext_parameters(file, HYPERPARAMETERS)


def is_perplexity_model(file: Path) -> bool:
    return _read_header(file).startswith(b"# corpus-assets letters ")


def is_names_model(file: Path) -> bool:
    try:
        return zlib.decompressobj(wbits=31).decompress(_read_header(file)).startswith(b'{"given":"')
    except zlib.error:
        return False
