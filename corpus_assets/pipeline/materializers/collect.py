"""The materializer of `collect`. It commits no input change that loses stored documents without confirmation."""

from typing import override

from corpus_assets.pipeline.checks import get_files_read_failure
from corpus_assets.pipeline.materializers.base import SnapshotMaterializer
from corpus_assets.pipeline.materializers.confirmation import (
    ConfirmationRequiredError,
    format_pruned_message,
    require_confirmation,
)
from corpus_assets.pipeline.materializers.run import SnapshotRun
from corpus_assets.resources.errors import CorpusError
from corpus_assets.settings import fingerprint_values
from corpus_assets.sources import discovery
from corpus_assets.stages.checks import FILES_READ
from corpus_assets.stages.collect import input_loss
from corpus_assets.stages.collect import stage as collect
from corpus_assets.stages.extract import stage as extract
from corpus_assets.store.manifest import Manifest


class CollectMaterializer(SnapshotMaterializer):
    name = "collect"
    description = "Pins the snapshot's files by name and content."
    has_documents = False

    @property
    def code_version(self) -> str:
        return fingerprint_values(self.source.pattern.name)

    @override
    def compute_fingerprint(self, inputs: Manifest) -> str:
        """Return the fingerprint of the files that `inputs` lists. `collect` has no upstream stage."""
        return collect.fingerprint_inputs(inputs.inputs)

    @override
    def is_fresh(self, snapshot: str, manifest: Manifest, upstream: Manifest | None) -> bool:
        return collect.is_unchanged(self.source, snapshot, manifest)

    @override
    def is_repairable(self, snapshot: str) -> bool:
        return not input_loss.get_loss_message(self.source, snapshot)

    @override
    def _commit(self, run: SnapshotRun, result: Manifest, is_changed: bool) -> None:
        super()._commit(run, result, is_changed)
        if not is_changed:
            run.directory.clean_up(result, run.verify_files(result))
        if (record := input_loss.make_record(self.source)) != input_loss.load_record(self.source, run.snapshot):
            record.save(run.directory.input_record)

    @override
    def _compute_result(self, run: SnapshotRun, previous: Manifest | None) -> Manifest:
        source, snapshot, executor = self.source, run.snapshot, run.context.executor
        if source.catalog:
            return collect.collect_snapshot(source, snapshot, previous, executor, run.force)
        record, extracted = input_loss.load_record(source, snapshot), run.directory.load_manifest_if_valid("extract")
        is_suspect = input_loss.has_path_changed(source, record) or bool(record and record.losses)
        rehash = run.force or run.rehash_inputs or is_suspect
        if not (previous and extracted):
            candidate = collect.collect_snapshot(source, snapshot, previous, executor, rehash)
            if (
                extracted
                and extracted.stats.kept_count
                and extracted.upstream != candidate.result
                and not run.confirmed
            ):
                raise ConfirmationRequiredError(
                    f"{run.name} has no valid `collect` manifest, and its input files have changed since it was "
                    "extracted. What is stored is untouched. `corpus run --redo-extraction`, or `redo_extraction` in "
                    "the run config, replaces it."
                )
            return candidate
        if not (files := discovery.list_input_files(source, snapshot)):
            losses = input_loss.find_listed_losses(source, snapshot, previous, files)
            if losses and not (run.confirmed and input_loss.can_adopt(source, record)):
                raise ConfirmationRequiredError(input_loss.format_loss_message(source, snapshot, losses, False))
        candidate = collect.collect_snapshot(source, snapshot, previous, executor, rehash)
        if candidate.result != previous.result:
            _require_no_loss(run, previous, candidate, extracted, files)
        return candidate


def _require_no_loss(
    run: SnapshotRun, previous: Manifest, candidate: Manifest, extracted: Manifest, files: list[discovery.ListedFile]
) -> None:
    """Raise `CorpusError` if replacing `previous` by `candidate` loses documents of `extracted` unconfirmed."""
    source, snapshot, directory = run.source, run.snapshot, run.directory
    losses, modified = input_loss.find_digest_losses(source, snapshot, previous, candidate, extracted)
    if directory.is_pruned:
        if not (losses or run.confirmed or run.force):
            raise ConfirmationRequiredError(format_pruned_message(source, snapshot, "its files have changed"))
        # A trial extraction would overwrite the pruned shards of unchanged files, so only sizes can be compared.
        sizes = {entry.name: entry.size for entry in candidate.inputs if entry.name in modified}
        losses |= {entry.name: "smaller" for entry in previous.inputs if sizes.get(entry.name, entry.size) < entry.size}
        modified = set()
    try:
        if run.confirmed and (losses or modified):
            _require_usable_inputs(run, previous, candidate)
        elif modified and not losses:
            trial = _extract_trial(run, candidate, confirmed=run.force)
            losses = input_loss.find_extraction_losses(
                source, snapshot, extracted, trial, modified, run.context.executor
            )
        if losses and not run.confirmed:
            if all(entry.digest for entry in candidate.inputs):  # a change of permissions would not show in a listing
                rejection = {"rejected_listing": input_loss.fingerprint_listing(source, files), "losses": losses}
                record = input_loss.load_record(source, snapshot) or input_loss.make_record(source)
                record.model_copy(update=rejection).save(directory.input_record)
            raise ConfirmationRequiredError(input_loss.format_loss_message(source, snapshot, losses, has_files=True))
    except CorpusError:
        if directory.is_pruned or extracted.layers[0].fingerprint == extract.compute_layer_fingerprint(source):
            directory.delete_orphan_files(extracted)
        raise


def _extract_trial(run: SnapshotRun, candidate: Manifest, confirmed: bool) -> Manifest:
    """Extract the files of `candidate` without a commit. The `extract` stage then reuses the finished tasks."""
    if not run.directory.is_pruned:
        require_confirmation(run.source, run.snapshot, confirmed)
    return extract.extract_snapshot(run.source, run.snapshot, candidate, run.context.executor, False)


def _require_usable_inputs(run: SnapshotRun, previous: Manifest, candidate: Manifest) -> None:
    """Raise `CorpusError` if the files of `candidate` give no document, or an extraction that would fail the run."""
    pinned = {(entry.name, entry.digest) for entry in previous.inputs}
    if any((entry.name, entry.digest) in pinned for entry in candidate.inputs) and run.directory.is_pruned:
        return
    trial = _extract_trial(run, candidate, confirmed=True)
    if (failure := get_files_read_failure(run.source, trial)) or not trial.stats.kept_count:
        raise CorpusError(
            f"{run.name} is not replaced, and what is stored is untouched. `corpus discard {run.name}` deletes it. "
            f"Its present input files {f'fail `{FILES_READ.name}`: {failure}' if failure else 'hold no document.'}"
        )
