"""The settings of the `perplexity` stage: which model reads each language, and which limits apply to it."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, InstanceOf, PlainSerializer, model_validator
from pydantic.json_schema import SkipJsonSchema

from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.models.files import get_bundled_path
from corpus_assets.resources.models.store import ModelFile, get_model_store
from corpus_assets.settings import ExistingPath, Off, OneOrMany, Settings
from corpus_assets.stages.quality.waiver import WaiverSettings
from corpus_assets.store.trained_model import TrainedModelDirectory
from corpus_assets.text.language_codes import normalize_language_code

BUNDLED_MODELS = {code: get_bundled_path(f"perplexity_{code}.arpa") for code in ("en", "zh")}

Language = Annotated[str, AfterValidator(normalize_language_code)]
CutOff = Annotated[Annotated[float, Field(ge=0)] | Literal["model"] | None, Off]
Percentile = Annotated[Annotated[float, Field(ge=0, le=100)] | None, Off]


class Limits(Settings):
    min_perplexity: CutOff = "model"
    """Drop a document with a lower perplexity. `model` is the cut-off that came with the model, if it has one."""
    max_perplexity: CutOff = "model"
    """Drop a document with a higher perplexity. `model` also drops doubtful ones whose letters are shuffled."""
    min_percentile: Percentile = None
    """Drop this percentage of each language's documents in the snapshot, from the lowest perplexity up."""
    max_percentile: Percentile = None
    """Drop the documents above this percentile of their language in the snapshot."""

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        for metric in ("perplexity", "percentile"):
            low, high = getattr(self, f"min_{metric}"), getattr(self, f"max_{metric}")
            if isinstance(low, float) and isinstance(high, float) and low >= high:
                raise ValueError(f"`min_{metric}` must be below `max_{metric}`, or nothing is kept")
        return self


Overrides = Annotated[Limits, PlainSerializer(lambda limits: limits.model_dump(exclude_unset=True))]


class PerplexitySettings(WaiverSettings, Limits):
    models: dict[Language, Annotated[ExistingPath | None, Off]] = Field(default_factory=dict)
    """ARPA or KenLM binary files by language, in place of the bundled ones. `off` leaves a language unscored."""
    tokenizers: dict[Language, ExistingPath] = Field(default_factory=dict)
    """The SentencePiece models that go with CCNet's `models`."""
    train_on: str | None = None
    """A source of clean text to train on, for the languages that `models` does not name."""
    per_domain: dict[Annotated[str, AfterValidator(str.lower)], Overrides] = Field(default_factory=dict)
    """Limits for the sources of a domain, laid over the plain ones."""
    per_language: dict[Language, Overrides] = Field(default_factory=dict)
    """Limits for a language, laid over all others."""
    buckets: Literal["model", "snapshot"] = "model"
    """Whether head, middle and tail are split at the model's figures or at the snapshot's percentiles."""
    trusted_sources: Annotated[tuple[str, ...], OneOrMany] = ("wikipedia", "arxiv")
    """Sources that are scored but never dropped."""
    trusted_urls: Annotated[tuple[str, ...], OneOrMany] = ("wikipedia.org", "arxiv.org")
    """Domains, with their subdomains, that are scored but never dropped."""
    source: str = ""
    domain: str = ""
    trained: SkipJsonSchema[InstanceOf[TrainedModelDirectory] | None] = Field(None, exclude=True)
    """Where the store keeps the models from `train_on`. `attach_trained` sets it."""

    @model_validator(mode="after")
    def _validate_tokenizers(self) -> Self:
        for code in self.tokenizers:
            if not self.models.get(code):
                raise ValueError(f"`tokenizers` has `{code}`, so `models` must name the model that goes with it")
        return self

    def get_model_files(self) -> dict[str, ModelFile]:
        """Return each language's model: from `models`, or else trained, or else bundled."""
        files: dict[str, ModelFile | None] = dict(BUNDLED_MODELS)
        if self.trained and (record := self.trained.load_record()):
            files |= {code: self.trained.path / name for code, name in record.files.items()}
        return {code: file for code, file in (files | self.models).items() if file}

    def attach_trained(self, directory: TrainedModelDirectory) -> Self:
        return self.model_copy(update={"trained": directory})

    def apply_source_overrides(self, keys: Collection[str]) -> Self:
        """Let the limits in `keys`, which are written for the source, override those of its domain."""
        if not (limits := self.per_domain.get(self.domain)):
            return self
        overrides = {name: getattr(self, name) for name in limits.model_fields_set if name in keys}
        return self.model_copy(update={"per_domain": {self.domain: limits.model_copy(update=overrides)}})

    def resolve_limits(self, language: str) -> Limits:
        """Return the limits for `language`, with the domain's and the language's overrides applied."""
        values = {name: getattr(self, name) for name in Limits.model_fields}
        for layer in (self.per_domain.get(self.domain), self.per_language.get(language)):
            values |= layer.model_dump(exclude_unset=True) if layer else {}
        return Limits.model_construct(**values)

    def get_identity(self) -> dict[str, Any]:
        model_files = self.get_model_files() if self.enabled else {}
        try:
            hashes = {code: get_model_store().fingerprint(file) for code, file in model_files.items()}
        except FileNotFoundError as error:
            raise UsageError(f"The perplexity model {error.filename} is missing.") from error
        return super().get_identity() | {"model_files": hashes}
