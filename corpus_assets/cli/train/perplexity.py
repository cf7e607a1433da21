"""`corpus train perplexity`."""

from pathlib import Path
from typing import Annotated

import typer

from corpus_assets.cli.destination import Force, check_destination
from corpus_assets.cli.train.common import Target, print_model_usage
from corpus_assets.cli.train.signatures import is_perplexity_model
from corpus_assets.resources.errors import UsageError


def train_model(
    data: Annotated[list[Path], typer.Argument(help="JSON Lines files of clean `text`, plain or compressed.")],
    to: Target,
    language: Annotated[str, typer.Option(help="Rows with another `lang` or `language` are left out.")] = "en",
    ngrams: Annotated[int, typer.Option(min=1000, help="Prune the model to this many n-grams.")] = 100_000,
    typical: Annotated[
        Path | None, typer.Option(help="A sample of the text to be judged, to split the buckets.")
    ] = None,
    force: Force = False,
) -> None:
    """Train and calibrate one language's model for the `perplexity` stage."""
    from corpus_assets.stages.perplexity import train as trainer
    from corpus_assets.stages.training_files import stage_model_file
    from corpus_assets.text.language_codes import normalize_language_code

    check_destination(to, "perplexity model", is_perplexity_model, force)
    if not (code := normalize_language_code(language)).isalpha():
        raise UsageError(f"`{language}` is not a language code.")
    sample = [text for _, text in trainer.read_texts([typical] if typical else [], code)]
    with stage_model_file(to) as file:
        model = trainer.train_models(trainer.read_texts(data, code), ngrams, sample)[code]
        file.write_bytes(model)
    print_model_usage(
        to, f"a model of `{code}`, {len(model) / 1e6:.1f} MB", "perplexity", f"models:\n      {code}: {{}}"
    )
