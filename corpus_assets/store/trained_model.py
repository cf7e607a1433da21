"""The directory of a model trained on a source. Its record is written last and commits the files."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.manifest import MANIFEST, Stored
from corpus_assets.store.ownership import is_generated_name


class TrainedModelRecord(Stored):
    format: Literal[1] = 1
    fingerprint: str
    files: dict[str, str]
    """Each language's file name, in the record's directory."""


@dataclass(frozen=True)
class TrainedModelDirectory:
    path: StoragePath
    lock_path: StoragePath

    @property
    def name(self) -> str:
        return self.path.name

    def load_record(self) -> TrainedModelRecord | None:
        """Return the record, or None if it or one of its files is missing."""
        file = self.path / MANIFEST
        try:
            record = TrainedModelRecord.model_validate_json(file.read())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise UsageError(f"{file} is corrupt or from another version. Delete it to train again.") from error
        return record if set(record.files.values()) <= set(self.path.list_names()) else None

    def commit(self, record: TrainedModelRecord) -> None:
        """Save `record`, then delete the model files that it does not reference."""
        (self.path / MANIFEST).write(record.model_dump_json(indent=2).encode())
        for name in set(filter(is_generated_name, self.path.list_names())) - set(record.files.values()):
            (self.path / name).delete()
