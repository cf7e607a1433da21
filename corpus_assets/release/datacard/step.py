"""The `datacard` step. The card is published with the other files, so this step only verifies them against it."""

from corpus_assets.pipeline.context import RunContext
from corpus_assets.release.datacard.card import render_card
from corpus_assets.release.inputs import ReleaseInputs
from corpus_assets.release.manifest import CARD, StepResult
from corpus_assets.release.materializer import ReleaseCheck, ReleaseStep
from corpus_assets.release.spec import ReleaseSpec
from corpus_assets.resources.errors import CorpusError

FILES_PRESENT = ReleaseCheck("files_present", "The folder holds the files that the card describes, in their sizes.")


class DatacardStep(ReleaseStep):
    name = "datacard"
    description = "Verifies the release's files against its data card."
    checks = (FILES_PRESENT,)

    def compute_fingerprint(self, inputs: ReleaseInputs) -> str:
        """Return the upstream fingerprint: the card depends only on the manifest."""
        assert self.upstream
        return self.upstream.compute_fingerprint(inputs)

    def load_result(self, partition: str) -> StepResult | None:
        """Compare the file sizes of release `partition` with its manifest."""
        if not (manifest := self.specs[partition].load_manifest()):
            return None
        path = self.specs[partition].path
        sizes = {entry.path.removeprefix(f"{path.path}/"): entry.size for entry in path.list_entries(recursive=True)}
        mismatched = [file for file, entry in manifest.files.items() if file != CARD and sizes.get(file) != entry.bytes]
        error = f"Missing or changed: {', '.join(mismatched[:5])}. `corpus release {partition} --rebuild` mends that."
        return StepResult(
            fingerprint=manifest.fingerprint,
            metrics={"revision": manifest.revision, "folder": str(path)},
            checks=[FILES_PRESENT.evaluate(len(mismatched), error if mismatched else "All files are there.")],
        )

    def render_pages(self, partition: str, result: StepResult) -> dict[str, str]:
        manifest = self.specs[partition].load_manifest()
        return {"card": render_card(manifest).partition("\n---\n")[2]} if manifest else {}

    def _materialize(self, spec: ReleaseSpec, context: RunContext, force: bool) -> StepResult:
        if not (result := self.load_result(spec.name)):
            raise CorpusError(f"Release `{spec.name}` is not built. `corpus release {spec.name}` runs all steps.")
        return result
