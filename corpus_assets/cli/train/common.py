"""Options and output that the `corpus train` subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

Target = Annotated[Path, typer.Option("--to", help="The model file to write.", dir_okay=False, metavar="FILE")]


def print_model_usage(file: Path, summary: str, stage: str, setting: str = "model: {}") -> None:
    typer.echo(f"Wrote {file}: {summary}.")
    typer.echo(
        f"To use it, put this in corpus.yaml:\n\nstages:\n  {stage}:\n    {setting.replace('{}', str(file.absolute()))}"
    )
