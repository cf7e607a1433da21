"""`corpus train extractor`."""

from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.destination import Force, check_destination
from corpus_assets.cli.train.common import Target, print_model_usage
from corpus_assets.cli.train.signatures import is_extractor_model


def train_model(
    data: Annotated[
        list[Path],
        typer.Argument(help="JSON Lines files with `html` and `text`, or directories of WARC files with a gold.jsonl."),
    ],
    to: Target,
    force: Force = False,
) -> None:
    """Train the block classifier that turns HTML into text."""
    from corpus_assets.stages.extract.training import train as trainer
    from corpus_assets.stages.extract.training.pages import read_pages
    from corpus_assets.stages.training_files import stage_model_file

    check_destination(to, "extractor model", is_extractor_model, force)
    with stage_model_file(to) as file:
        examples = trainer.build_weighted_examples([read_pages(path) for path in data])
        trainer.train_model(examples).save(file)
    print_model_usage(to, f"from {len(examples):,} pages", "extract")
