"""Find every release that the store has built, and report those that a takedown cannot access."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from corpus_assets.config.project import Project
from corpus_assets.release.directory import ReleaseDirectory, read_release_name
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath

READ_ERRORS = (CorpusError, OSError, pa.ArrowException)


def list_release_directories(project: Project) -> list[ReleaseDirectory]:
    """List the configured, recorded and stored release directories, renamed or unfinished ones included."""
    stored = project.store.releases_directory
    names = {
        stored / name: name
        for name in [*stored.list_names(), *project.store.release_work_directory.list_names()]
        if name[0] != "."
    }
    for record in project.release_locator.load_records().values():
        names |= dict.fromkeys(project.release_locator.get_candidates(record), record.name)
    names |= {project.get_release_spec(name).path: name for name in project.releases}
    return [
        ReleaseDirectory.from_path(_get_release_name(location) or name, location) for location, name in names.items()
    ]


def _get_release_name(location: StoragePath) -> str | None:
    """Return the name of the release at `location`, or None if there is none or it is unreadable."""
    with suppress(*READ_ERRORS):
        return read_release_name(location)
    return None


def record_earlier_builds(project: Project, builds: Iterable[tuple[str, str]]) -> None:
    """Record the built releases that the config names, and those of `builds`, pairs of a name and a location.

    A store from version 0.2 has no location records.
    """
    known = {directory.path for directory in list_release_directories(project)}
    for name, output in builds:
        location = project.release_locator.resolve_output(output)
        if location not in known and _get_release_name(location) == name and not _is_foreign(project, location):
            project.release_locator.record_location(ReleaseDirectory.from_path(name, location), output)
    for name, settings in project.releases.items():
        with suppress(*READ_ERRORS):
            if (directory := ReleaseDirectory.from_path(name, project.get_release_spec(name).path)).load_manifest():
                project.release_locator.record_location(directory, settings.output)


def _is_foreign(project: Project, location: StoragePath) -> bool:
    """Whether `location` lies in another project, such as the one of which `project` is a copy."""
    parents = () if location.s3 else Path(location.path).parents
    owner = next((parent for parent in parents if (parent / project.file.name).exists()), None)
    return owner is not None and not owner.samefile(project.file.parent)


def describe_unreachable(project: Project) -> list[str]:
    """Return an error message for each release that was built and is found in no known directory."""
    found: dict[StoragePath, tuple[str, str]] = {}
    for directory in list_release_directories(project):
        with suppress(*READ_ERRORS):
            if manifest := directory.load_manifest():
                found[directory.path] = (manifest.name, manifest.fingerprint)
    records, messages = project.release_locator.load_records(), []
    for file, record in records.items():
        if not (record.output and record.fingerprint) or (record.name, record.fingerprint) in found.values():
            continue
        if not any(
            found[candidate][0] == record.name
            for candidate in project.release_locator.get_candidates(record)
            if candidate in found
        ):
            messages.append(_format_message(record.name, f"It was built in {record.location}.", file))
    located = {record.name for record in records.values()} | {name for name, _ in found.values()}
    for name in sorted(set(project.store.release_work_directory.list_names()) - located):
        work_directory = project.store.release_work_directory / name
        if name[0] != "." and any(step.startswith("weights-") for step in work_directory.list_names()):
            messages.append(_format_message(name, "The store has its working files only.", work_directory))
    return messages


def _format_message(name: str, cause: str, evidence: StoragePath) -> str:
    return (
        f"The takedown cannot find release `{name}`, which may still hold the text. {cause} "
        f"Restore it, or set `releases.{name}.output` to its directory; if it no longer exists, delete {evidence}. "
        "The next `corpus run` then finishes the takedown."
    )
