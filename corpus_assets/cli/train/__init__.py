"""`corpus train`: one subcommand for each model slot."""

import typer

from corpus_assets.cli.train import extractor, language, names, perplexity, quality, toxicity

app = typer.Typer(no_args_is_help=True, help="Train a model for one of the slots on your own data.")

for module in (extractor, language, perplexity, toxicity, quality, names):
    app.command(module.__name__.rpartition(".")[2])(module.train_model)
