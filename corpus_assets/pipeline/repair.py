"""Verify a snapshot's stored files and rebuild the corrupt ones."""

from collections.abc import Callable, Iterable

from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.materializers.collect import CollectMaterializer
from corpus_assets.pipeline.materializers.registry import build_materializers
from corpus_assets.pipeline.materializers.run import SnapshotRun
from corpus_assets.pipeline.source import Source
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.stages.collect import input_loss
from corpus_assets.store.checksums import CorruptFileError
from corpus_assets.store.manifest import Manifest


def repair_snapshot(source: Source, snapshot: str, context: RunContext, verify_all: bool = False) -> list[StoragePath]:
    """Rebuild the corrupt files of the up-to-date stages and return their paths. Orphan files are deleted.

    `verify_all` hashes every file. An intact snapshot starts no worker, and is locked only to update its input record.
    """
    source = source.with_store(context.store)
    run = SnapshotRun(source, snapshot, context, verify_all=verify_all)
    manifests = status.load_fresh_manifests(source, snapshot)
    suspect_stages = [manifest.stage for manifest in manifests if _needs_repair(run, manifest)]
    if manifests and not ((record := input_loss.load_record(source, snapshot)) and record.license == source.license):
        with run.lock():
            record = input_loss.load_record(source, snapshot) or input_loss.make_record(source)
            record.model_copy(update={"license": source.license}).save(run.directory.input_record)
    if suspect_stages or run.directory.is_prune_interrupted():
        with run.lock():
            for materializer in list(build_materializers(source).values())[: len(manifests)]:
                if materializer.is_repairable(snapshot):
                    run.verify_all = verify_all and materializer.name in suspect_stages
                    materializer.update(run)
    return run.rebuilt_files


def _needs_repair(run: SnapshotRun, manifest: Manifest) -> bool:
    try:
        return bool(run.verify_files(manifest))
    except OSError, CorpusError:  # a concurrent run may be writing, so verify again under the lock
        return True


def verify_inputs(source: Source, snapshot: str, context: RunContext, confirmed: bool = False) -> None:
    """Hash every input file of a collected snapshot again. A changed file makes the later stages stale."""
    collect = CollectMaterializer(source.with_store(context.store))
    if not source.catalog and collect.load_result(snapshot):
        with SnapshotRun(collect.source, snapshot, context, confirmed=confirmed, rehash_inputs=True).lock() as run:
            collect.update(run)


def retry_with_repair[T](sources: Iterable[Source], context: RunContext, operation: Callable[[], T]) -> T:
    """Call `operation`. If it meets a corrupt file of `sources`, rebuild that file and call it again.

    `operation` must have released its snapshot locks when it raises.
    """
    bound_sources = [source.with_store(context.store) for source in sources]
    by_prefix, attempted_files = {f"{source.directory.path}/": source for source in bound_sources}, set()
    while True:
        try:
            return operation()
        except CorruptFileError as error:
            prefix = next((prefix for prefix in by_prefix if error.file.path.startswith(prefix)), None)
            if not prefix or error.file in attempted_files:
                raise
            attempted_files.add(error.file)
            snapshot, stage, *_ = error.file.path.removeprefix(prefix).split("/")
            with SnapshotRun(by_prefix[prefix], snapshot, context, suspect_file=error.file).lock() as run:
                _repair_until(run, stage)


def _repair_until(run: SnapshotRun, stage: str) -> None:
    """Update `stage`, after the upstream stages that have stored shards."""
    for name, materializer in build_materializers(run.source).items():
        if name == stage or (materializer.has_documents and materializer.load_result(run.snapshot)):
            materializer.update(run)
        if name == stage:
            return
