"""A small repository, with a vendored file and a copyleft one for the reader to drop."""

from pathlib import Path

from corpus_assets.demo import texts


def write_files(directory: Path) -> None:
    for name, text in texts.load_texts("sources/code").items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8", newline="\n")
