"""Evaluate a stage's checks from the counts in its manifest."""

from dataclasses import replace
from typing import Literal

from corpus_assets.pipeline.source import CheckSettings, Source
from corpus_assets.sources import read_errors
from corpus_assets.stages.checks import FILES_READ, NOT_EMPTY, build_checks
from corpus_assets.stages.contract import Check
from corpus_assets.stages.pii.messages import redact_message
from corpus_assets.store.manifest import CheckResult, Manifest, StageStats

MAX_READ_ERRORS_SHOWN = 10


def get_source_checks(source: Source) -> dict[str, tuple[Check, ...]]:
    return build_checks((stage for stage, _ in source.configured_stages), source.format.max_filter_rate)


def evaluate_checks(source: Source, manifest: Manifest) -> Manifest:
    """Return `manifest` with its checks evaluated from the stored counts, so that a new limit reruns nothing."""
    settings = source.checks.get(manifest.stage, {})
    results = [
        _evaluate_check(source, check, settings.get(check.name) or CheckSettings(), manifest.stats)
        for check in get_source_checks(source)[manifest.stage]
    ]
    return manifest.model_copy(update={"checks": results})


def _evaluate_check(source: Source, check: Check, settings: CheckSettings, stats: StageStats) -> CheckResult:
    blocks: Literal["nothing", "releases", "stages"] = "stages" if check.integrity or settings.block else "nothing"
    is_rate = check is FILES_READ or check.name.endswith("_rate") or 0 < check.limit < 1
    if check is FILES_READ:
        check, blocks = replace(check, limit=source.tolerance), "releases"
    value, limit = check.measure(stats), check.limit if settings.max is None else settings.max
    message = f"{_format_comparison(value, limit, is_rate)} {check.description}"
    if check is NOT_EMPTY:
        message = "The snapshot holds no document." if value else "The snapshot holds documents."
    if blocks == "releases":
        hidden_count = len(stats.read_errors) - MAX_READ_ERRORS_SHOWN
        shown = map(redact_message, stats.read_errors[:MAX_READ_ERRORS_SHOWN])
        message = "\n".join([message, *shown, *([f"and {hidden_count} more"] if hidden_count > 0 else [])])
    return CheckResult(name=check.name, passed=value <= limit, value=value, limit=limit, blocks=blocks, message=message)


def _format_comparison(value: float, limit: float, is_rate: bool) -> str:
    """Format `value` and `limit` with the fewest decimals, from one, that keep them apart and above zero."""
    scale, unit = (100, "%") if is_rate else (1, "")
    numbers = (value * scale, limit * scale)
    decimals = next((n for n in range(1, 9) if len({round(x, n) for x in (*numbers, 0)}) == len({*numbers, 0})), 9)
    value_text, limit_text = (f"{number:,.{decimals}f}".rstrip("0").rstrip(".") + unit for number in numbers)
    return f"{value_text} is {'within' if value <= limit else 'over'} the limit of {limit_text}."


def get_files_read_failure(source: Source, manifest: Manifest) -> str | None:
    """Return the message of the `files_read` check if `manifest` fails it."""
    checks = evaluate_checks(source, manifest).checks
    return next((check.message for check in checks if check.blocking and check.name == FILES_READ.name), None)


def is_awaiting_files(source: Source, manifest: Manifest) -> bool:
    """Return whether files that could not be fetched block releases. Every run then retries them."""
    return bool(read_errors.get_missing_files(manifest.stats) and get_files_read_failure(source, manifest))
