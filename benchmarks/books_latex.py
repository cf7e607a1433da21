"""The `books` and `latex` readers beside gutenbergpy, EbookLib with Beautiful Soup, and pylatexenc.

    python -m benchmarks.books_latex DATA

Each side reads the same files from disk, in a process of its own. The figure is the best CPU time of three passes.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

KINDS = {"text": "books/*.txt", "epub": "books/*.epub", "latex": "latex/*.tar.gz"}
PEERS = {"text": "gutenbergpy", "epub": "EbookLib", "latex": "pylatexenc"}


def read_with_pipeline(kind: str, path: Path) -> str:
    from corpus_assets.resources.storage.path import StoragePath
    from corpus_assets.sources.contract import InputFile
    from corpus_assets.sources.extract_settings import ExtractSettings
    from corpus_assets.sources.registry import FORMATS

    reader, settings = FORMATS["latex" if kind == "latex" else "books"], ExtractSettings()
    [record] = reader.read(InputFile(StoragePath.from_local(path), path.name, settings.max_bytes), reader.options())
    record.convert(record, settings)
    return record.text


def read_with_peer(kind: str, path: Path) -> str:
    if kind == "text":
        from gutenbergpy.textget import strip_headers

        return strip_headers(path.read_bytes()).decode(errors="replace")
    if kind == "epub":
        from bs4 import BeautifulSoup
        from ebooklib import epub

        book = epub.read_epub(path)
        pages = (book.get_item_with_id(key).get_content() for key, _ in book.spine)
        return "\n".join(BeautifulSoup(page, "lxml").get_text() for page in pages)
    from pylatexenc.latex2text import LatexNodes2Text

    with tempfile.TemporaryDirectory() as directory, tarfile.open(path) as archive:
        archive.extractall(directory, filter="data")
        main = next(file for file in Path(directory).rglob("*.tex") if b"\\documentclass" in file.read_bytes())
        converter = LatexNodes2Text(math_mode="verbatim")
        converter.set_tex_input_directory(str(main.parent))
        return converter.latex_to_text(main.read_text(errors="replace"))


def measure_seconds(side: str, kind: str, path: Path) -> float | None:
    """Return the seconds to read `path`, or None if the tool fails on it."""
    passes = []
    for _ in range(3):
        start = time.process_time()
        try:
            (read_with_pipeline if side == "ours" else read_with_peer)(kind, path)
        except Exception as error:
            print(f"{side} failed on {path.name}: {error!r}", file=sys.stderr)
            return None
        passes.append(time.process_time() - start)
    return min(passes)


def main(data_directory: Path) -> None:
    from benchmarks import peers

    times = {}
    for side, python in (("ours", sys.executable), ("theirs", peers.get_interpreter("documents"))):
        command = [python, "-W", "ignore", "-m", "benchmarks.books_latex", data_directory, side]
        times[side] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    for kind in KINDS:
        both = [pair for pair in zip(times["ours"][kind], times["theirs"][kind], strict=True) if None not in pair]
        if both:
            own, peer = (sum(column) for column in zip(*both, strict=True))
            print(f"{kind}, {len(both)} files: {own:.3f} s; {PEERS[kind]} {peer:.3f} s, {peer / own:.1f} times ours")


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    if side := "".join(sys.argv[2:]):
        print(
            json.dumps(
                {kind: [measure_seconds(side, kind, p) for p in sorted(directory.glob(KINDS[kind]))] for kind in KINDS}
            )
        )
    else:
        main(directory)
