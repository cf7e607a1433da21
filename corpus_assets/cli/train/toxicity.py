"""`corpus train toxicity`."""

from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.destination import Force, check_destination
from corpus_assets.cli.train.common import Target, print_model_usage
from corpus_assets.cli.train.signatures import is_toxicity_model


def train_model(
    data: Annotated[
        list[Path], typer.Argument(help="JSON Lines files with `text`, `toxic`, `lang` and optionally `weight`.")
    ],
    to: Target,
    force: Force = False,
) -> None:
    """Train a classifier for the `toxicity` stage."""
    from corpus_assets.stages.toxicity import train as trainer
    from corpus_assets.stages.training_files import stage_model_file

    check_destination(to, "toxicity model", is_toxicity_model, force)
    with stage_model_file(to) as file:
        examples = trainer.read_labeled_examples(data)
        model = trainer.train_model(examples)
        model.save(file)
    print_model_usage(to, f"{', '.join(model.languages)}, from {len(examples):,} examples", "toxicity")
