"""The file entries and totals of a release manifest, computed after a build or a takedown."""

import hashlib
from collections.abc import Mapping

from corpus_assets.release.datacard import card
from corpus_assets.release.directory import DATA_DIRECTORIES
from corpus_assets.release.manifest import CARD, FileEntry, ReleaseManifest, Size
from corpus_assets.release.pool.totals import Totals
from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.storage.path import StoragePath


def build_file_entry(file: StoragePath, documents: int | None = None) -> FileEntry:
    digest = hashlib.sha256()
    with file.open() as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return FileEntry(bytes=file.get_info().size, sha256=digest.hexdigest(), documents=documents)


def is_intact(directory: StoragePath, manifest: ReleaseManifest, executor: Executor) -> bool:
    """Return whether `directory` has exactly the files of `manifest`, with their checksums."""
    existing = {f"{name}/{file}" for name in DATA_DIRECTORIES for file in (directory / name).list_names()}
    files = [(directory / name, entry) for name, entry in manifest.files.items()]
    return existing <= manifest.files.keys() and all(executor.map(_matches_entry, files))


def _matches_entry(task: tuple[StoragePath, FileEntry]) -> bool:
    file, entry = task
    return file.exists() and build_file_entry(file, entry.documents) == entry


def write_card(manifest: ReleaseManifest, directory: StoragePath) -> None:
    (directory / CARD).write(card.render_card(manifest).encode())
    manifest.files[CARD] = build_file_entry(directory / CARD)


def update_manifest_totals(manifest: ReleaseManifest, file_totals: Mapping[str, Totals]) -> None:
    """Set the content statistics of `manifest` from `file_totals`, the totals of each Parquet file."""

    def sum_totals(prefix: str) -> Totals:
        return sum((totals for name, totals in file_totals.items() if name.startswith(prefix)), Totals())

    training = sum_totals("documents/")
    realized = manifest.realised = {domain: training.domains.get(domain, Size()) for domain in manifest.weights}
    total = sum(realized.values(), Size())
    manifest.documents, manifest.tokens = total.documents, total.tokens
    manifest.shares = {domain: size.tokens / max(total.tokens, 1) for domain, size in realized.items()}
    manifest.epochs = {domain: size.tokens / manifest.available[domain].tokens for domain, size in realized.items()}
    manifest.sources, manifest.languages, manifest.licenses = training.sources, training.languages, training.licenses
    manifest.validation = sum_totals("validation/").domains
    for phase in manifest.phases:
        phase.realised = sum_totals(f"documents/{phase.prefix}").domains
    data_files = [entry for name, entry in manifest.files.items() if "/" in name]
    manifest.steps["shards"].metrics = {
        "documents": total.documents,
        "tokens": total.tokens,
        "files": len(data_files),
        "bytes": sum(entry.bytes for entry in data_files),
        **{f"tokens/{code}": size.tokens for code, size in training.languages.items()},
    }
