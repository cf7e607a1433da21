"""Manifests: the record of a stage's result. A manifest is written last, and writing it is the commit."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import orjson
import xxhash
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.settings import fingerprint_values
from corpus_assets.store.checksums import CorruptFileError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_CLOSING, _CHECKSUM = b"\n}", b',\n "checksum": "'


class Stored(BaseModel):
    """The base class of every model that is serialized to the store."""

    model_config = ConfigDict(defer_build=True, validate_by_name=True, serialize_by_alias=True)


class Versioned(Stored):
    """A JSON file that states its format version."""

    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, file: StoragePath) -> Self | None:
        """Load and validate `file`. Return None if it does not exist."""
        try:
            data = file.read()
        except FileNotFoundError, NotADirectoryError:
            return None
        try:
            content = orjson.loads(data)
            if (version := content["format_version"]) != FORMAT_VERSION:
                raise cls._build_version_error(file, version)
            if not cls._has_valid_checksum(data):
                raise cls._build_corruption_error(file)
            return cls.model_validate(content)
        except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise cls._build_corruption_error(file) from error

    def save(self, file: StoragePath) -> None:
        file.write(self.model_dump_json(indent=1).encode())

    @staticmethod
    def _has_valid_checksum(data: bytes) -> bool:
        return True

    @classmethod
    def _build_version_error(cls, file: StoragePath, version: object) -> CorpusError:
        return CorpusError(
            f"{file} has format version {version}, and this corpus-assets reads version {FORMAT_VERSION}. "
            "Upgrade corpus-assets."
        )

    @staticmethod
    def _build_corruption_error(file: StoragePath) -> CorpusError:
        return CorpusError(f"{file} is corrupt. Delete it and run again to rebuild it.")


class Rebuildable(Versioned):
    """A JSON file that a run can regenerate. It ends with a checksum, unless version 0.1.0 wrote it."""

    @classmethod
    def load_if_valid(cls, file: StoragePath) -> Self | None:
        """Load `file`. Return None if it is missing or corrupt."""
        try:
            return cls.load(file)
        except CorruptFileError:
            return None

    def save(self, file: StoragePath) -> None:
        body = self.model_dump_json(indent=1).encode().removesuffix(_CLOSING)
        file.write(body + _build_checksum_suffix(body))

    @staticmethod
    def _has_valid_checksum(data: bytes) -> bool:
        length = len(_build_checksum_suffix(b""))
        actual, expected = data[-length:], _build_checksum_suffix(data[:-length])
        name, value = expected[: len(_CHECKSUM)], expected[len(_CHECKSUM) :]
        return actual.startswith(name) == actual.endswith(value)  # both, or neither if it has no checksum

    @staticmethod
    def _build_corruption_error(file: StoragePath) -> CorpusError:
        return CorruptFileError(file, "it is corrupt")


def _build_checksum_suffix(body: bytes) -> bytes:
    return b'%b%b"%b' % (_CHECKSUM, xxhash.xxh3_64_hexdigest(body).encode(), _CLOSING)


type ReadErrorKind = Literal["transient", "unavailable", "invalid"]
"""The disk, network or server failed; the publisher does not serve the file; or its content cannot be parsed."""


class StageStats(Stored):
    """Counts of the documents that a stage received, kept, edited and dropped."""

    input_count: Annotated[int, Field(alias="seen")] = 0
    kept_count: Annotated[int, Field(alias="kept")] = 0
    edited_count: Annotated[int, Field(alias="edited")] = 0
    dropped: dict[str, int] = {}
    counts: dict[str, int] = {}
    maxima: dict[str, int] = {}
    read_errors: Annotated[list[str], Field(alias="problems")] = []
    """One message for each file that could not be read to its end. Pass it through `redact_message` to show it."""
    read_error_kinds: Annotated[dict[str, ReadErrorKind], Field(alias="problem_kinds")] = {}
    """The kind of each message in `read_errors`. Version 0.2.0 stored none."""

    @property
    def filter_rate(self) -> float:
        return self.get_fraction(self.input_count - self.kept_count)

    def get_fraction(self, document_count: int) -> float:
        """Return `document_count` as a fraction of the input documents."""
        return document_count / self.input_count if self.input_count else 0.0

    @classmethod
    def merge(cls, all_stats: Iterable[StageStats]) -> StageStats:
        """Sum the counts of `all_stats`, and take the maximum of their `maxima`."""
        total = cls()
        dropped: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        for stats in all_stats:
            total.input_count += stats.input_count
            total.kept_count += stats.kept_count
            total.edited_count += stats.edited_count
            total.read_errors += stats.read_errors
            total.read_error_kinds |= stats.read_error_kinds
            dropped.update(stats.dropped)
            counts.update(stats.counts)
            total.maxima |= {name: max(value, total.maxima.get(name, value)) for name, value in stats.maxima.items()}
        total.dropped, total.counts = dict(sorted(dropped.items())), dict(sorted(counts.items()))
        return total


class CheckResult(Stored):
    name: str
    passed: bool
    value: float
    limit: float
    blocks: Literal["nothing", "releases", "stages"]
    """What a failure blocks. Blocking the later stages also blocks releases."""
    message: str

    @property
    def blocking(self) -> bool:
        return not self.passed and self.blocks != "nothing"

    @property
    def blocks_stages(self) -> bool:
        return not self.passed and self.blocks == "stages"


@dataclass(slots=True)
class InputEntry:
    """A source file, named relative to the static prefix of the source's `path`. A dataclass, for load speed."""

    name: str
    size: int
    modified: int
    digest: str
    unfollowed: str | None = None
    """For a symbolic link that is not followed, the reason."""


class ShardEntry(Stored):
    name: str
    rows: int


class TaskCheckpoint(Rebuildable):
    """Written when a task's files are complete, so that a later run can skip the task."""

    stats: Annotated[StageStats, Field(alias="tally")] = StageStats()
    shards: list[ShardEntry] = []
    """Only in `extract`, where one task may write several."""
    checksums: Annotated[list[str], Field(alias="seals")] = []
    """The checksum of each of the task's files."""

    @classmethod
    def _build_version_error(cls, file: StoragePath, version: object) -> CorpusError:
        """Report an unknown version as corruption: only manifests decide the store's format version."""
        return cls._build_corruption_error(file)


class Layer(Stored):
    """The columns that one step wrote: a Parquet file for each shard, in `<stage>/<fingerprint>/`."""

    stage: str
    fingerprint: Annotated[str, Field(alias="recipe")]
    columns: list[str]


class Manifest(Rebuildable):
    stage: str
    fingerprint: str
    """Covers the inputs, settings, models and versions of this stage and of those before it."""
    upstream: str | None = None
    """The `result` of the upstream stage."""
    settings: dict[str, Any] = {}
    stats: Annotated[StageStats, Field(alias="tally")] = StageStats()
    checks: list[CheckResult] = []
    inputs: list[InputEntry] = []
    """Only in `collect`."""
    takedowns: list[str] = []
    """Only in `extract`: the tombstones that were applied to the shards."""
    shards: list[ShardEntry] = []
    layers: list[Layer] = []
    """All layers so far, so that this manifest alone says how to read the documents."""
    checksums: Annotated[dict[str, list[str]], Field(alias="seals")] = {}
    """The checksum of every shard's file, by the fingerprint of each of this stage's layers."""
    empty_tasks: Annotated[list[str], Field(alias="shardless")] = []
    """Only in `extract`: the tasks that found no document."""
    pruned: bool = False
    erased_count: Annotated[int, Field(alias="erased")] = 0
    """Only in `extract`: how many documents were taken down after pruning, which renames no shard."""

    @property
    def result(self) -> str:
        """A hash of the output. It also changes if the same work had another outcome, such as a timeout."""
        return fingerprint_values(
            self.fingerprint, [shard.name for shard in self.shards], *filter(None, [self.erased_count])
        )

    @property
    def is_skipped(self) -> bool:
        """Whether this is a result of `skip_stage`."""
        return self.settings == {"enabled": False}

    def skip_stage(self, stage: str) -> Manifest:
        """Return the manifest of a following `stage` that never ran. It reads as disabled, and has this `result`."""
        return Manifest(
            stage=stage,
            fingerprint=self.fingerprint,
            upstream=self.result,
            settings={"enabled": False},
            stats=StageStats(input_count=self.stats.kept_count, kept_count=self.stats.kept_count),
            shards=self.shards,
            layers=self.layers,
            pruned=self.pruned,
            erased_count=self.erased_count,
        )

    def get_checksums(self, layer: Layer) -> list[str]:
        return self.checksums.get(layer.fingerprint) or [""] * len(self.shards)
