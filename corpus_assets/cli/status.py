"""`corpus status`, and the summary tables that a run prints."""

from corpus_assets.cli import output
from corpus_assets.config.project import Project
from corpus_assets.operations.snapshot_status import FailedChecks, list_failed_checks
from corpus_assets.pipeline import prune
from corpus_assets.pipeline import status as state
from corpus_assets.pipeline.source import Source
from corpus_assets.release import runner
from corpus_assets.resources.errors import CorpusError
from corpus_assets.sources import discovery
from corpus_assets.stages.collect import input_loss
from corpus_assets.store.manifest import Manifest
from corpus_assets.store.read_cache import enable_cache
from corpus_assets.store.snapshot import SnapshotDirectory

MAX_LISTED_REASONS = 3


@enable_cache()
def status_command(project: Project) -> None:
    for source in project.sources.values():
        try:
            snapshots = discovery.list_known_snapshots(source)
        except CorpusError as error:
            output.print_diagnostic("warning", str(error))
            continue
        for snapshot in snapshots:
            print_snapshot(source, snapshot, None, list_failed_checks(source, snapshot))
            if message := input_loss.get_loss_message(source, snapshot):
                output.print_diagnostic("warning", message)
    for name, directory in prune.list_orphans(project.store, project.sources).items():
        _print_orphan(name, directory)
    for name in project.releases:
        print_release(project, name)


def _print_orphan(name: str, directory: SnapshotDirectory) -> None:
    extracted = directory.load_manifest_if_valid("extract")
    documents = output.format_count(extracted.stats.input_count if extracted else 0, "document")
    is_pruned = bool(extracted and extracted.pruned)
    output.print_line(f"{name} (orphaned, {documents}, {'pruned' if is_pruned else 'with unredacted text'})", "bold")
    pruning = "" if is_pruned else f", and `corpus prune {name}` erases its unredacted text"
    output.print_line(f"No source in the config has this snapshot. `corpus discard {name}` deletes it{pruning}.\n")


def print_snapshot(source: Source, snapshot: str, until: str | None, failed_checks: FailedChecks) -> None:
    """Print the counts of each stage up to `until`, and `failed_checks`."""
    name, directory = f"{source.name}/{snapshot}", source.get_snapshot(snapshot)
    stages = state.list_stages_until(source, until)
    manifests = state.load_fresh_manifests(source, snapshot)[: len(stages)]
    if not manifests and not directory.load_manifest_if_valid("collect"):
        output.print_line(f"{name}: not materialized\n")
        return
    counts = manifests[0].stats.counts if manifests else {}
    notes = [f"{output.format_count(counts['files'], 'file')}, {counts['bytes'] / 1e6:,.1f} MB"] if counts else []
    if directory.is_pruned:
        notes.append("partly pruned: `corpus run` finishes that" if directory.is_prune_interrupted() else "pruned")
    output.print_line(f"{name} ({', '.join(notes)})" if notes else name, "bold")
    rows = [_format_stage_row(manifest) for manifest in manifests[1:]]
    rows += [
        [stage, "", "", "", "stale" if directory.load_manifest_if_valid(stage) else "missing", ""]
        for stage in stages[len(manifests) :]
    ]
    output.print_table(
        ["stage", "in", "kept", "dropped", "checks", "main reasons"], rows, right=["in", "kept", "dropped"]
    )
    for stage, check in failed_checks:
        level = "error" if check.blocking else "warning"
        output.print_diagnostic(level, f"{name}: {stage}/{check.name}: {check.message}")


def _format_stage_row(manifest: Manifest) -> list[str]:
    stats = manifest.stats
    failed = [check for check in manifest.checks if not check.passed]
    checks = "failed" if any(check.blocking for check in failed) else "warning" if failed else "passed"
    reasons = sorted(stats.dropped.items(), key=lambda pair: -pair[1])[:MAX_LISTED_REASONS]
    notes = [f"{reason} {count:,}" for reason, count in reasons]
    if stats.edited_count:
        notes.append(f"({stats.edited_count:,} edited)")
    state = checks if manifest.settings.get("enabled", True) else "off"
    return [
        manifest.stage,
        f"{stats.input_count:,}",
        f"{stats.kept_count:,}",
        f"{stats.filter_rate:.1%}",
        state,
        ", ".join(notes),
    ]


def print_release(project: Project, name: str) -> None:
    spec = project.get_release_spec(name)
    if not (manifest := spec.load_manifest()):
        output.print_line(f"release {name}: not built")
        return
    size = f"{manifest.documents:,} documents, {manifest.tokens:,} tokens"
    output.print_line(f"release {name}: {size}, in {spec.path}", "bold")
    for benchmark, documents in manifest.contaminated.items():
        output.print_line(f"Left out for overlapping {benchmark}: {output.format_count(documents, 'document')}.")
    for step, result in manifest.steps.items():
        for check in result.checks:
            if not check.passed:
                output.print_diagnostic("warning", f"release {name}: {step}/{check.name}: {check.message}")
    if runner.is_release_stale(spec):
        output.print_line(f"It is out of date, and stays as it is until `corpus release {name} --rebuild`.")
