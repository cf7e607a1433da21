"""`corpus train names`."""

from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.destination import Force, check_destination
from corpus_assets.cli.train.common import Target, print_model_usage
from corpus_assets.cli.train.signatures import is_names_model


def train_model(
    data: Annotated[
        list[Path],
        typer.Argument(help="JSON Lines files with `text`, and with `spans` or a `kind` where it is labeled."),
    ],
    to: Target,
    force: Force = False,
) -> None:
    """Train the lexicon with which the `pii` stage finds people's names."""
    from corpus_assets.stages.pii.names import train as trainer

    check_destination(to, "names model", is_names_model, force)
    lexicon = trainer.train_lexicon(data, to)
    summary = f"{len(lexicon.given | lexicon.family):,} names and {len(lexicon.han_surnames):,} Chinese surnames"
    print_model_usage(to, summary, "pii", "name_model: {}")
