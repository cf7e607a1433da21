"""The data card's sections on sources, cleaning, quality and settings. Snapshots are aggregated by source."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from corpus_assets.release.manifest import ReleaseManifest, SnapshotRef, StageSummary, mask_paths
from corpus_assets.stages.quality.stage import count_topics
from corpus_assets.text.markdown import format_table

_MAX_NAMES = 6
_MAX_REASONS = 3
_MAX_TOPICS = 5
_MAX_READ_ERRORS = 10
_MAX_MESSAGE_LENGTH = 200

_DIGEST = re.compile(r"\b([0-9a-f]{12})[0-9a-f]{20}\b")


def format_value(value: Any) -> str:
    if isinstance(value, list):
        return _abbreviate_names([format_value(item) for item in value]) or "none"
    if isinstance(value, Mapping):
        return "(" + ", ".join(f"{key}: {format_value(item)}" for key, item in sorted(value.items())) + ")"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return _DIGEST.sub(r"\1…", mask_paths(str(value)))


def _abbreviate_names(names: Sequence[str]) -> str:
    if len(names) <= _MAX_NAMES:
        return ", ".join(names)
    return f"{', '.join(names[: _MAX_NAMES - 2])}, …, {names[-1]} ({len(names):,} in all)"


def _deduplicate_values(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def _group_by_source(refs: Iterable[SnapshotRef]) -> dict[str, list[SnapshotRef]]:
    groups = defaultdict(list)
    for ref in refs:
        groups[ref.source].append(ref)
    return groups


def _group_by_stage(refs: Iterable[SnapshotRef]) -> dict[str, list[StageSummary]]:
    groups = defaultdict(list)
    for ref in refs:
        for stage, summary in ref.stages.items():
            groups[stage].append(summary)
    return groups


def render_sources(manifest: ReleaseManifest) -> list[str]:
    rows = [
        (
            source,
            refs[0].domain,
            refs[0].format or "not recorded",
            _abbreviate_names([ref.snapshot for ref in refs]),
            sum(ref.kept for ref in refs),
            "; ".join(_deduplicate_values(ref.license or "not stated" for ref in refs)),
        )
        for source, refs in _group_by_source(manifest.inputs).items()
    ]
    return [
        format_table(["Source", "Domain", "Format", "Snapshots", "Documents after cleaning", "License"], rows),
        "A source's license is as the maker of this release states it.",
    ]


def render_cleaning(manifest: ReleaseManifest) -> list[str]:
    rows = [
        (source, stage, *_summarize_drops(summary))
        for source, refs in _group_by_source(manifest.inputs).items()
        for stage, summary in _group_by_stage(refs).items()
    ]
    return [
        format_table(["Source", "Stage", "Documents seen", "Dropped", "Main reasons"], rows),
        f"Duplicates dropped across sources and snapshots: {manifest.duplicates:,}.",
    ]


def _summarize_drops(snapshots: Sequence[StageSummary]) -> tuple[int, str, str]:
    input_count = sum(summary.seen for summary in snapshots)
    if all(summary.settings.get("enabled") is False for summary in snapshots):
        return input_count, "off", ""
    dropped = sum((Counter(summary.dropped) for summary in snapshots), Counter[str]())
    top_reasons = sorted(dropped.items(), key=lambda pair: (-pair[1], pair[0]))[:_MAX_REASONS]
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in top_reasons)
    return input_count, f"{dropped.total() / max(input_count, 1):.1%}", reasons


def render_quality(manifest: ReleaseManifest) -> list[str]:
    rows: list[Sequence[str | int]] = []
    for source, refs in _group_by_source(manifest.inputs).items():
        summaries = [summary for summary in _group_by_stage(refs).get("quality", []) if summary.counts]
        counts = sum((Counter(summary.counts) for summary in summaries), Counter[str]())
        if scored_count := sum(s.seen - sum(s.dropped.values()) for s in summaries) - counts["unscored"]:
            topics = count_topics(counts)
            ranked = sorted(topics.items(), key=lambda pair: (-pair[1], pair[0]))[:_MAX_TOPICS]
            main_topics = ", ".join(f"{topic} ({count / topics.total():.0%})" for topic, count in ranked)
            shares = (f"{counts[name] / scored_count:.1%}" for name in ("kept_high_quality", "kept_junk"))
            rows.append((source, scored_count, *shares, main_topics))
    if not rows:
        return []
    return [
        "A model's estimates for the documents that passed the `quality` stage, before deduplication and selection.",
        format_table(["Source", "Documents scored", "Quality of 0.5 or more", "Likely junk", "Main topics"], rows),
    ]


def render_read_errors(refs: Iterable[SnapshotRef]) -> list[str]:
    rows = [(ref.source, ref.snapshot, error) for ref in refs for error in ref.losses]
    if not rows:
        return ["Every input file was read to its end."]
    note = f" The first {_MAX_READ_ERRORS} are shown; `manifest.json` lists all." * (len(rows) > _MAX_READ_ERRORS)
    listed_rows = [(*row[:2], format_value(row[2])[:_MAX_MESSAGE_LENGTH]) for row in rows[:_MAX_READ_ERRORS]]
    return [
        f"Input files that could not be read to their end: {len(rows):,}.{note}",
        format_table(["Source", "Snapshot", "File and cause"], listed_rows),
    ]


def _flatten_settings(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield the dotted key and the formatted value of each non-empty setting in `values`."""
    for key, value in sorted(values.items()):
        if isinstance(value, Mapping):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        elif value not in (None, []):
            yield f"{prefix}{key}", format_value(value)


def render_settings(manifest: ReleaseManifest) -> list[str]:
    sources_by_settings: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for source, refs in _group_by_source(manifest.inputs).items():
        for stage, snapshots in _group_by_stage(refs).items():
            for line in _deduplicate_values(_format_stage_settings(summary.settings) for summary in snapshots):
                sources_by_settings[stage][line].append(source)
    rows = [
        (stage, _abbreviate_names(names), line)
        for stage, lines in sources_by_settings.items()
        for line, names in lines.items()
    ]
    stages = format_table(["Stage", "Sources", "Settings"], rows)
    return [
        "A file, such as a model or a list, is shown by the start of its content's hash.",
        format_table(["Setting of the release", "Value"], _flatten_settings(manifest.settings)),
        stages and f"<details><summary>Settings of the stages</summary>\n\n{stages}\n\n</details>",
    ]


def _format_stage_settings(values: Mapping[str, Any]) -> str:
    if values.get("enabled") is False:
        return "off"
    return "; ".join(f"{key}: {value}" for key, value in _flatten_settings(values) if key != "enabled")
