"""Two short papers, packed as arXiv packs them: a tar.gz of several files, and one gzipped file."""

import gzip
import io
import tarfile
from pathlib import Path

from corpus_assets.demo import texts


def write_files(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    papers = texts.load_texts("sources/latex")
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, source in papers["cooling"].items():
            entry = tarfile.TarInfo(f"{name}.tex")
            entry.size = len(source.encode())
            archive.addfile(entry, io.BytesIO(source.encode()))
    (directory / "cooling.tar.gz").write_bytes(gzip.compress(buffer.getvalue(), mtime=0))
    (directory / "queues.gz").write_bytes(gzip.compress(papers["queues"]["main"].encode(), mtime=0))
