"""`corpus export`."""

from functools import partial
from pathlib import Path

from corpus_assets.cli import output
from corpus_assets.cli.destination import check_destination
from corpus_assets.config.project import Project
from corpus_assets.operations.export import export_documents, get_export_suffix, is_export


def export_command(project: Project, target: str, to: Path, include_dropped: bool, force: bool = False) -> None:
    get_export_suffix(to)
    check_destination(to, "export", is_export, force, project)
    row_count = export_documents(project, target, to, include_dropped, partial(output.print_diagnostic, "warning"))
    output.print_line(f"Wrote {output.format_count(row_count, 'document')} to {to}")
