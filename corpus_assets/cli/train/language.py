"""`corpus train language`."""

from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.destination import Force, check_destination
from corpus_assets.cli.train.common import Target, print_model_usage
from corpus_assets.cli.train.signatures import is_language_model


def train_model(
    data: Annotated[list[Path], typer.Argument(help="JSON Lines files with `text` and `lang`, plain or compressed.")],
    to: Target,
    force: Force = False,
) -> None:
    """Train a fastText model for the `language` stage."""
    from corpus_assets.stages.language import train as trainer

    check_destination(to, "language model", is_language_model, force)
    samples = trainer.train_model(trainer.read_texts(data), to)
    print_model_usage(to, f"{len(samples)} languages, from {sum(samples.values()):,} samples", "language")
