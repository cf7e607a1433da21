"""`corpus takedown`: show what matches, ask, remove it, and bring the affected snapshots up to date."""

from collections.abc import Sequence

import pyarrow as pa
import typer

from corpus_assets.assets.release_history import list_release_builds
from corpus_assets.cli import output
from corpus_assets.cli.run import open_terminal_session
from corpus_assets.config.project import Project
from corpus_assets.operations.takedown import release_discovery
from corpus_assets.operations.takedown.patterns import build_tombstone
from corpus_assets.operations.takedown.plan import TakedownPlan, plan_takedown
from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.pii import stage as pii

MAX_LISTED_DOCUMENTS = 20


def takedown_command(
    project: Project, patterns: Sequence[str], yes: bool, with_copies: bool, note: str, workers: int | None
) -> None:
    release_discovery.record_earlier_builds(project, list_release_builds(project))
    tombstone = build_tombstone(project, patterns)
    tombstone.note = note
    with open_terminal_session(project, workers) as session:
        plan = plan_takedown(project, tombstone, with_copies, session.context.executor)
        _print_plan(plan, with_copies)
        if not yes and not typer.confirm("Remove this for good, here and in every later snapshot?"):
            raise CorpusError("Nothing was removed.")
        session.run_takedown(tombstone, set(plan.removed["place"].to_pylist()))
        removed = output.format_count(len(plan.removed), "document")
        output.print_line(f"Removed {removed}. The record is in {project.store.takedowns_directory}.")
        for failure in session.failures:
            output.print_diagnostic("warning", failure)


def _print_plan(plan: TakedownPlan, with_copies: bool) -> None:
    _print_documents(f"{len(plan.matches):,} stored documents match.", plan.matches)
    if len(plan.copies):
        outcome = "go too" if with_copies else "stay, unless you add --copies"
        _print_documents(f"{len(plan.copies):,} copies at other addresses {outcome}.", plan.copies)
    for name, count in plan.release_counts:
        output.print_line(f"Release {name} loses {output.format_count(count, 'document')}.")


def _print_documents(heading: str, documents: pa.Table) -> None:
    output.print_line(heading, "bold")
    if listed := documents.slice(0, MAX_LISTED_DOCUMENTS):
        urls = pii.redact_urls(listed["url"], pii.PiiSettings()).fill_null("").to_pylist()
        rows = [*zip(listed["id"].to_pylist(), listed["place"].to_pylist(), urls, strict=True)]
        if omitted_count := len(documents) - len(listed):
            rows.append(("…", "", f"and {omitted_count:,} more"))
        output.print_table(["id", "source", "url"], rows)
