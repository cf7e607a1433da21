"""Reads unlabeled training text, and writes model files atomically."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus_assets.resources.errors import UsageError
from corpus_assets.stages.training_data import read_examples


def read_training_texts(files: Sequence[Path]) -> Iterator[str]:
    """Yield the `text` of each row of the JSON Lines `files`."""
    return (row["text"] for _, row in read_examples(files, ["text"]))


@contextmanager
def stage_model_file(target: Path) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `target` if the block succeeds.

    Enter it before training, so that an unwritable `target` fails early.
    """
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".corpus-", dir=target.parent) as directory:
            yield (file := Path(directory, target.name))
            file.replace(target)
    except OSError as error:
        raise UsageError(f"{target} cannot be written: {error}") from error
