"""`corpus prune`: show what would be erased, ask, and erase it."""

from collections.abc import Sequence

import typer

from corpus_assets.assets.example_erasure import erase_examples
from corpus_assets.cli import output
from corpus_assets.cli.progress import show_progress
from corpus_assets.config.project import Project
from corpus_assets.operations.targets import Target, match_names, resolve_target
from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.prune import list_orphans, load_orphan, prune_orphan, prune_snapshot
from corpus_assets.pipeline.repair import repair_snapshot
from corpus_assets.pipeline.trained_model import list_trained_models
from corpus_assets.resources.errors import CorpusError
from corpus_assets.sources import discovery
from corpus_assets.stages.pii.stage import PiiSettings
from corpus_assets.store.manifest import Manifest


def prune_command(project: Project, targets: Sequence[str], yes: bool, workers: int | None) -> None:
    all_orphans = list_orphans(project.store, project.sources)
    orphaned = {name: all_orphans[name] for target in targets for name in match_names(target, all_orphans)}
    snapshots = {
        f"{source.name}/{snapshot}": (source, snapshot)
        for target in targets
        if target.rstrip("/") in project.sources or not match_names(target, all_orphans)
        for source, snapshot in resolve_target(project, target, discovery.list_known_snapshots)
    }
    rows = [row for name, target in snapshots.items() if (row := _build_preview_row(project, name, target))]
    rows += [row for name, directory in orphaned.items() if (row := _format_row(name, *load_orphan(name, directory)))]
    if not rows:
        return
    headers = ["snapshot", "dropped documents lose their text", "kept documents lose earlier versions"]
    output.print_table(headers, rows, right=headers[1:])
    output.print_line("Verdicts, signals and ids stay. After this, a change of settings needs the input files again.")
    if not yes and not typer.confirm("Erase this for good?"):
        raise CorpusError("Nothing was erased.")
    erase_examples(project)
    with project.open_executor(workers) as executor:
        context = RunContext(project.store, executor)
        for name, *_ in rows:
            with show_progress(executor):
                executor.label = f"{name} prune"
                if name in orphaned:
                    prune_orphan(name, orphaned[name], context)
                else:
                    repair_snapshot(*snapshots[name], context, verify_all=True)
                    prune_snapshot(*snapshots[name], context)
            output.print_line(f"Pruned {name}.")


def _build_preview_row(project: Project, name: str, target: Target) -> list[str] | None:
    source = target[0]
    for model in list_trained_models(project.sources):
        if model.source.name == source.name:
            raise CorpusError(
                f"{name} cannot be pruned: a `{model.stage_name}` model is trained on it, from its earlier text."
            )
    try:
        manifests = status.load_finished_manifests(*target)
    except CorpusError as error:
        raise CorpusError(f"Only a finished snapshot can be pruned, so nothing was erased. {error}") from error
    return _format_row(name, manifests, source.pii_settings)


def _format_row(name: str, manifests: Sequence[Manifest], pii: PiiSettings) -> list[str] | None:
    if manifests[1].pruned:
        output.print_line(f"{name} is already pruned.")
        return None
    if not pii.enabled:
        output.print_diagnostic("warning", f"{name}: `pii` is off, so kept text and all URLs stay unredacted.")
    kept_count = manifests[-1].stats.kept_count
    return [name, f"{manifests[1].stats.input_count - kept_count:,}", f"{kept_count:,}"]
