"""fastText training, shared by the `language` and `quality` trainers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import fasttext


def fit_fasttext(
    examples: Sequence[tuple[str, str]], hyperparameters: Mapping[str, float], epochs: int, min_updates: int
) -> bytes:
    """Train a classifier on the (label, text) `examples`, in order, and return the model file's bytes.

    `epochs` is raised until training makes at least `min_updates` updates.
    """
    with TemporaryDirectory() as directory:
        input_path, model_path = Path(directory, "examples.txt"), Path(directory, "model.bin")
        with input_path.open("w", encoding="utf-8") as file:
            file.writelines(f"__label__{label} {text}\n" for label, text in examples)
        epochs = max(epochs, min_updates // len(examples))
        # Several threads would race for the weights.
        fasttext.train_supervised(str(input_path), epoch=epochs, thread=1, verbose=0, **hyperparameters).save_model(
            str(model_path)
        )
        return model_path.read_bytes()
