"""Resolves `SOURCE[/SNAPSHOT]` targets and validates `until`."""

from collections.abc import Callable, Iterable

from corpus_assets.config.project import Project
from corpus_assets.pipeline.source import Source
from corpus_assets.resources.errors import UsageError
from corpus_assets.settings import suggest_name

Target = tuple[Source, str]


def resolve_target(project: Project, target: str, list_snapshots: Callable[[Source], list[str]]) -> list[Target]:
    """Return the snapshots that `target` selects among those that `list_snapshots` returns for its source."""
    name, _, snapshot = target.rstrip("/").partition("/")
    source = project.get_source(name)
    known = list_snapshots(source)
    if snapshot and snapshot not in known:
        raise UsageError(f"`{name}` has no snapshot `{snapshot}`. {suggest_name(snapshot, known)}")
    return [(source, selected) for selected in ([snapshot] if snapshot else known)]


def match_names(target: str, names: Iterable[str]) -> list[str]:
    """Return the `SOURCE/SNAPSHOT` values in `names` that `target` selects."""
    return [name for name in names if target.rstrip("/") in (name, name.partition("/")[0])]


def check_until(project: Project, until: str | None) -> None:
    stages = list(dict.fromkeys(stage for source in project.sources.values() for stage in source.stage_names))
    if until and until not in stages:
        raise UsageError(f"There is no stage `{until}`. {suggest_name(until, stages)}")
