"""The setting with which a heuristic stage keeps the documents that the bundled quality model rates highly."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from corpus_assets.resources.models.store import ModelRef, get_model_store
from corpus_assets.settings import Off, Share
from corpus_assets.stages.contract import StageSettings
from corpus_assets.stages.quality.classifier import load_classifier, score_texts
from corpus_assets.stages.quality.settings import BUNDLED_MODEL

MAX_JUNK = 0.3
"""A document with a higher `junk` score gets no waiver, whatever its `quality`."""


class WaiverSettings(StageSettings):
    keep_quality: Annotated[Share | None, Off] = 0.5
    """Keep a document that breaks only default limits, if the bundled model gives it at least this `quality`."""

    def get_identity(self) -> dict[str, Any]:
        is_used = self.enabled and self.keep_quality is not None
        return super().get_identity() | (
            {"quality_model": get_model_store().fingerprint(BUNDLED_MODEL)} if is_used else {}
        )

    def flag_high_quality(self, texts: Sequence[str], languages: Sequence[str | None]) -> np.ndarray:
        """Flag the `texts` that reach `keep_quality`. Those in `languages` that the model does not know never do."""
        flags = np.zeros(len(texts), bool)
        if texts and self.keep_quality is not None:
            classifier = ModelRef(load_classifier, BUNDLED_MODEL).load()
            if rows := [row for row, language in enumerate(languages) if language in classifier.languages]:
                scores = score_texts(classifier, [texts[row] for row in rows])
                flags[rows] = (scores.quality >= self.keep_quality) & (scores.junk <= MAX_JUNK)
        return flags
