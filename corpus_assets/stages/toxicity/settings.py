"""The settings of the `toxicity` stage."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from corpus_assets.resources.models import files
from corpus_assets.resources.models.hub import load_text_classifier
from corpus_assets.resources.models.store import ModelRef
from corpus_assets.settings import ExistingPath, Off, OneOrMany, Settings, Share
from corpus_assets.stages.contract import StageSettings
from corpus_assets.stages.toxicity.model import Model, load_model
from corpus_assets.text.language_codes import normalize_language_code


class HubSettings(Settings):
    name: str | None = None
    """A text classifier on the Hugging Face hub, such as `unitary/toxic-bert`."""
    path: ExistingPath | None = None
    """A directory that contains one, in place of `name`."""
    label: str = "toxic"
    """Which of its labels means toxic."""
    languages: Annotated[tuple[Annotated[str, AfterValidator(normalize_language_code)], ...], OneOrMany] = ("en",)
    """The languages that it reads. The others are left to `model`."""
    role: Literal["instead", "second_opinion"] = "instead"
    """Whether it scores every sentence, or only decides on the passages that `model` flags."""

    @model_validator(mode="after")
    def _validate_model_reference(self) -> Self:
        if (self.name is None) == (self.path is None):
            raise ValueError("set either `name` or `path`")
        return self

    @property
    def model_ref(self) -> ModelRef[Any]:
        return ModelRef(load_text_classifier, self.path or str(self.name))


class ToxicitySettings(StageSettings):
    model: ExistingPath = files.get_bundled_path("toxicity.npz")
    """The bundled classifier of English and Chinese, or one from `corpus train toxicity`."""
    max_score: Share = 0.8
    """A passage with a higher score is toxic. At 1, documents are only scored."""
    max_share: Share = 0.2
    """Drop a document when toxic passages make up a larger share of it."""
    short_bytes: int = Field(default=1000, ge=0)
    """Drop a document under this size for any toxic passage. 1,000 bytes are about 170 words or 330 Han characters."""
    remove_passages: bool = True
    """Whether clearly abusive sentences are cut from the documents that stay."""
    hub: Annotated[HubSettings | None, Off] = None
    """A Hugging Face classifier, which needs the extra `hub`."""

    @property
    def model_ref(self) -> ModelRef[Model]:
        return ModelRef(load_model, self.model)
