"""`corpus run --plan`: what is missing or stale, and what it would cost."""

from collections.abc import Sequence

from corpus_assets.cli import output
from corpus_assets.config.project import Project
from corpus_assets.operations.cost_estimate import CostEstimate, estimate_cost
from corpus_assets.operations.targets import check_until, resolve_target
from corpus_assets.pipeline import status
from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.sources import discovery

HEADERS = ["snapshot", "stages to run", "files to read", "bytes", "core-hours", "store grows by", "wall time"]


def plan_command(project: Project, names: Sequence[str], until: str | None, workers: int | None, force: bool) -> None:
    from loky import cpu_count

    check_until(project, until)
    worker_count: int = workers or project.workers or cpu_count()
    estimates: dict[str, CostEstimate] = {}
    failures, warnings = [], []
    for name in names or project.sources:
        try:
            for source, snapshot in resolve_target(project, name, discovery.list_snapshots):
                estimates[f"{source.name}/{snapshot}"] = cost = estimate_cost(
                    source, snapshot, until, force, worker_count
                )
                # `force` counts as the confirmation of a large extraction.
                if message := status.get_blocker(source, snapshot, [] if force else cost.stages):
                    warnings.append(message)
        except UsageError:
            raise
        except CorpusError as error:
            failures.append(str(error))
    _print_estimates({name: cost for name, cost in estimates.items() if cost.stages}, len(estimates), worker_count)
    for name in () if names or until else project.releases:
        if not project.get_release_spec(name).load_manifest():
            output.print_line(f"Release {name} would be built too, and is not counted here.")
    for message in warnings:
        output.print_diagnostic("warning", message)
    if failures:
        raise CorpusError("\n".join(dict.fromkeys(failures)))


def _print_estimates(estimates: dict[str, CostEstimate], snapshot_count: int, worker_count: int) -> None:
    if snapshot_count > len(estimates):
        output.print_line(f"{snapshot_count - len(estimates):,} of {snapshot_count:,} snapshots have nothing to run.")
    if not estimates:
        return
    fields = ("file_count", "input_bytes", "core_seconds", "stored_bytes", "wall_seconds")
    total = CostEstimate([], *(sum(getattr(cost, field) for cost in estimates.values()) for field in fields))
    output.print_table(
        HEADERS, [_format_row(name, cost) for name, cost in [*estimates.items(), ("total", total)]], right=HEADERS[2:]
    )
    output.print_line(
        f"These are estimates from benchmark rates, for {output.format_count(worker_count, 'worker')} and without time "
        "for the network. Remote sizes come from a few files. Nothing was run or written."
    )


def _format_row(name: str, cost: CostEstimate) -> list[str]:
    stages = f"{cost.stages[0]} to {cost.stages[-1]}" if len(cost.stages) > 2 else ", ".join(cost.stages)
    hours = cost.core_seconds / 3600
    formatted_hours = f"{hours:,.0f}" if hours >= 10 else f"{hours:.2f}" if hours >= 0.01 else "<0.01"
    return [
        name,
        stages,
        f"{cost.file_count:,}",
        _format_bytes(cost.input_bytes),
        formatted_hours,
        _format_bytes(cost.stored_bytes),
        _format_duration(cost.wall_seconds),
    ]


def _format_bytes(size: float) -> str:
    units = (("PB", 1e15), ("TB", 1e12), ("GB", 1e9), ("MB", 1e6))
    unit, scale = next((pair for pair in units if size >= pair[1]), ("kB", 1e3))
    return f"{size / scale:,.1f} {unit}"


def _format_duration(seconds: float) -> str:
    for unit, scale in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * scale:
            return f"{seconds / scale:,.1f} {unit}"
    return "under 2 minutes"
