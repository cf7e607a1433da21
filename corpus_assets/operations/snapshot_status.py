"""A snapshot's stale stages and check results, as the CLI, the Python API and Dagster all report them."""

from collections.abc import Collection

from corpus_assets.pipeline import drift, status
from corpus_assets.pipeline.materializers.registry import build_materializers
from corpus_assets.pipeline.source import Source
from corpus_assets.store.manifest import CheckResult, Manifest

FailedChecks = list[tuple[str, CheckResult]]
"""Each failed check, after the name of its stage."""


def list_stale_stages(source: Source, snapshot: str, until: str | None = None) -> list[str]:
    """Return the stages of `snapshot`, up to `until`, that have a stored result and must run again."""
    pending_stages = status.get_pending_stages(source, snapshot, until, False)
    return list(filter(source.get_snapshot(snapshot).load_manifest_if_valid, pending_stages))


def evaluate_drift(source: Source, snapshot: str, stage: str) -> list[CheckResult]:
    """Return the result of the drift check, if `stage` has it. No manifest stores that result."""
    has_drift_check = stage == source.stage_names[-1] and drift.is_applicable(source)
    return [drift.check_drift(source, snapshot)] if has_drift_check else []


def evaluate_checks(source: Source, snapshot: str, manifest: Manifest) -> list[CheckResult]:
    """Return the results of all checks of `manifest` under the current limits."""
    checks = build_materializers(source)[manifest.stage].evaluate_checks(manifest)
    return [*checks, *evaluate_drift(source, snapshot, manifest.stage)]


def evaluate_stored_checks(source: Source, snapshot: str, stages: Collection[str]) -> dict[str, list[CheckResult]]:
    """Return the check results of those `stages` that `snapshot` has stored, fresh or stale."""
    manifests = filter(None, map(source.get_snapshot(snapshot).load_manifest_if_valid, stages))
    return {manifest.stage: evaluate_checks(source, snapshot, manifest) for manifest in manifests}


def list_failed_checks(source: Source, snapshot: str, until: str | None = None) -> FailedChecks:
    """Return the failed checks of the fresh stages of `snapshot`, up to `until`."""
    manifests = status.load_fresh_manifests(source, snapshot)[: len(status.list_stages_until(source, until))]
    return [
        (manifest.stage, check)
        for manifest in manifests
        for check in [*manifest.checks, *evaluate_drift(source, snapshot, manifest.stage)]
        if not check.passed
    ]
