"""The materializer of a model that a stage's `Trainer` trains on one of the project's sources."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, override

import xxhash

from corpus_assets.pipeline import reading, status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.materializer import Materializer
from corpus_assets.pipeline.source import Source
from corpus_assets.resources.errors import CorpusError
from corpus_assets.settings import fingerprint_values
from corpus_assets.sources import discovery
from corpus_assets.stages.contract import Trainer
from corpus_assets.store.layers import Shard, list_shards
from corpus_assets.store.manifest import CheckResult, Manifest
from corpus_assets.store.trained_model import TrainedModelDirectory, TrainedModelRecord

MAX_SHARDS, MAX_CHARACTERS = 64, 20_000_000
"""The limits of the training sample."""


@dataclass(frozen=True)
class TrainedModel(Materializer[Mapping[str, Manifest], TrainedModelRecord]):
    """The model for `stage_name`, trained on the documents of `source` that reach that stage."""

    stage_name: str
    source: Source

    @property
    def trainer(self) -> Trainer[Any]:
        trainer = self.source.get_stage(self.stage_name)[0].trainer
        assert trainer is not None
        return trainer

    @property
    def directory(self) -> TrainedModelDirectory:
        return self.source.store.get_trained_model(self.stage_name, self.source.name)

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def description(self) -> str:
        return f"{self.trainer.description}, from a sample of all snapshots of `{self.source.name}`."

    @property
    def code_version(self) -> str:
        return str(self.trainer.version)

    @property
    def upstream_stage(self) -> str:
        return self.source.stage_names[self.source.stage_names.index(self.stage_name) - 1]

    @override
    def compute_fingerprint(self, inputs: Mapping[str, Manifest]) -> str:
        results = {snapshot: manifest.result for snapshot, manifest in inputs.items()}
        return fingerprint_values(self.trainer.version, results, self.source.pii_settings.get_identity())

    @override
    def load_result(self, partition: str = "") -> TrainedModelRecord | None:
        return self.directory.load_record()

    @override
    def evaluate_checks(self, result: TrainedModelRecord) -> list[CheckResult]:
        return []

    def is_fresh(self) -> bool:
        record = self.load_result()
        return record is not None and record.fingerprint == self.compute_fingerprint(self._load_inputs())

    @override
    def materialize(
        self, partition: str, context: RunContext, *, force: bool = False, confirmed: bool = False
    ) -> TrainedModelRecord:
        model = replace(self, source=self.source.with_store(context.store))
        with model.directory.lock_path.lock():
            inputs = model._load_inputs()
            record, fingerprint = model.load_result(), model.compute_fingerprint(inputs)
            if force or not record or record.fingerprint != fingerprint:
                (files,) = context.executor.map(context.models.bind(model._train_files), [model._sample_shards(inputs)])
                record = TrainedModelRecord(fingerprint=fingerprint, files=files)
                model.directory.commit(record)
            return record

    def _load_inputs(self) -> dict[str, Manifest]:
        """Return the manifest of `upstream_stage` by snapshot. Raises `CorpusError` if one is missing or stale."""
        inputs, index = {}, self.source.stage_names.index(self.upstream_stage)
        for snapshot in discovery.list_known_snapshots(self.source):
            if len(manifests := status.load_fresh_manifests(self.source, snapshot)) <= index:
                name = f"{self.source.name}/{snapshot}"
                raise CorpusError(f"models/{self.name} needs {name} as far as `{self.upstream_stage}`.")
            inputs[snapshot] = manifests[index]
        return inputs

    def _sample_shards(self, inputs: Mapping[str, Manifest]) -> list[tuple[str, Shard]]:
        shards = [
            (snapshot, shard)
            for snapshot, manifest in inputs.items()
            for shard in list_shards([(self.source.get_snapshot(snapshot).path, manifest)])
        ]
        return sorted(shards, key=lambda pair: fingerprint_values(pair[0], pair[1].name))[:MAX_SHARDS]

    def _train_files(self, shards: list[tuple[str, Shard]]) -> dict[str, str]:
        """Train on `shards`, write the model files and return their names by language."""
        texts = (pair for shard in shards for pair in self._read_texts(*shard, MAX_CHARACTERS // len(shards)))
        try:
            models = self.trainer.train(texts)
        except CorpusError as error:
            raise CorpusError(f"models/{self.name}: {error} It learns from kept text with a `language`.") from error
        files = {}
        for language, content in models.items():
            files[language] = f"{language}-{xxhash.xxh3_64_hexdigest(content)}.{self.trainer.suffix}"
            (self.directory.path / files[language]).write(content)
        return files

    def _read_texts(self, snapshot: str, shard: Shard, character_limit: int) -> Iterator[tuple[str, str]]:
        """Yield the language and redacted text of the kept documents of `shard`, up to `character_limit` in total."""
        for batch in reading.read_redacted_batches(self.source, snapshot, shard, ["language", "text"], only_kept=True):
            for language, text in zip(batch["language"].to_pylist(), batch["text"].to_pylist(), strict=True):
                if language:
                    yield language, text[:character_limit]
                if (character_limit := character_limit - len(text)) <= 0:
                    return


def find_trained_models(
    source: Source, sources: Mapping[str, Source], until: str | None = None
) -> dict[str, TrainedModel]:
    """Return the trained models that the enabled stages of `source` up to `until` need, by stage name."""
    stage_names = status.list_stages_until(source, until)
    return {
        stage.name: TrainedModel(stage.name, sources[name])
        for stage, settings in source.configured_stages
        if settings.enabled and stage.name in stage_names and (name := stage.get_training_source(settings))
    }


def list_trained_models(sources: Mapping[str, Source]) -> list[TrainedModel]:
    """Return each trained model that any of `sources` needs once, sorted by name."""
    needed = (find_trained_models(source, sources).values() for source in sources.values())
    models = {model.name: model for model in chain.from_iterable(needed)}
    return [models[name] for name in sorted(models)]
