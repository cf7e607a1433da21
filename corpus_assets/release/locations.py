"""Records of each release's output directories, in `<store>/release-locations/`, so that takedowns find them."""

from dataclasses import dataclass
from pathlib import Path

from corpus_assets.release.directory import ReleaseDirectory
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.s3.client import S3Config
from corpus_assets.settings import fingerprint_values
from corpus_assets.store.layout import Store
from corpus_assets.store.manifest import Versioned


class LocationRecord(Versioned):
    name: str
    output: str | None
    """The configured `output`. None for a release in the store."""
    location: str
    """What `output` resolved to at build time."""
    store: str
    """The store's location at build time."""
    fingerprint: str | None = None
    """The fingerprint of the last release built there. None if no build has finished."""


@dataclass(frozen=True)
class ReleaseLocator:
    """Resolves the `output` of releases, and records in `store` where they are built."""

    store: Store
    config_directory: Path
    s3: S3Config

    def resolve_output(self, output: str) -> StoragePath:
        """Resolve `output`: an S3 URL, or a path relative to `config_directory`."""
        if "://" in output:
            return StoragePath.parse(output, self.s3)
        return StoragePath.from_local((self.config_directory / Path(output).expanduser()).resolve())

    def get_candidates(self, record: LocationRecord) -> list[StoragePath]:
        """Return the possible paths of `record`'s release. A moved or copied store ignores the original's path."""
        outputs = [record.output, record.location if record.store == str(self.store) else None] if record.output else []
        return list(dict.fromkeys(self.resolve_output(output) for output in outputs if output))

    def record_location(self, directory: ReleaseDirectory, output: str | None) -> None:
        """Record that a release is built, or about to be, in `directory`, which `output` names. Idempotent."""
        file_name = f"{directory.name}-{fingerprint_values(output, str(directory.path))}.json"
        file = self.store.release_locations_directory / file_name
        previous, manifest = LocationRecord.load(file), directory.load_manifest()
        record = LocationRecord(
            name=directory.name,
            output=output,
            location=str(directory.path),
            store=str(self.store),
            fingerprint=manifest.fingerprint if manifest else previous.fingerprint if previous else None,
        )
        if record != previous:
            record.save(file)

    def load_records(self) -> dict[StoragePath, LocationRecord]:
        """Return the records, keyed by their files."""
        directory = self.store.release_locations_directory
        files = [directory / name for name in directory.list_names() if name.endswith(".json")]
        return {file: record for file in files if (record := LocationRecord.load(file))}
