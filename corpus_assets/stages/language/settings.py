"""The settings of the `language` stage."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from corpus_assets.resources.models import files
from corpus_assets.resources.models.fasttext_model import load_fasttext_model
from corpus_assets.resources.models.store import ModelRef
from corpus_assets.settings import ExistingPath, Off, OneOrMany, Share
from corpus_assets.stages.contract import StageSettings
from corpus_assets.text.language_codes import (
    normalize_language_code,
)


def _normalize_codes(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({normalize_language_code(name) for name in names}))


Languages = Annotated[tuple[str, ...], OneOrMany, Field(min_length=1), AfterValidator(_normalize_codes)]


class LanguageSettings(StageSettings):
    model: ExistingPath = files.get_bundled_path("language.bin")
    """A fastText model: the bundled one, lid.176, GlotLID, or one from `corpus train language`."""
    languages: Languages = ("en", "zh")
    """The languages to keep. Case, region and script are ignored, so `zh-TW` keeps all Chinese."""
    min_score: Annotated[Share | None, Off] = 0.65
    """Drop a document whose language has a lower probability."""
    max_mixing: Annotated[Share | None, Off] = 0.2
    """Drop a document with a larger share of its prose outside its language and one other listed language."""

    @property
    def model_ref(self) -> ModelRef[Any]:
        return ModelRef(load_fasttext_model, self.model)
