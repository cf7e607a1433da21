"""The settings of the `rights` stage."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, SerializationInfo, field_serializer, model_validator

from corpus_assets.resources.models.files import hash_path
from corpus_assets.settings import ExistingPath, OneOrMany
from corpus_assets.stages.contract import StageSettings

PUBLISHERS_PATH = Path(__file__).with_name("publishers.txt")
MIN_QUOTATION_WORDS = 20
"""The minimum match for which the work is named. Shorter matches are stock phrases."""


class RightsSettings(StageSettings):
    blocklists: Annotated[tuple[ExistingPath, ...], OneOrMany] = ()
    """Files with a domain or URL on each line, directories of such files, or UT1 directories."""
    categories: Annotated[tuple[str, ...], OneOrMany] = ()
    """The categories to take from UT1 directories. By default, all but those that list allowed sites."""
    publishers: bool = True
    """Drop the sites on the bundled list of publishers that have reserved their rights."""
    noai: bool = True
    """Drop pages with `noai` in a robots meta tag or an `X-Robots-Tag` header."""
    tdm_reservation: bool = True
    """Drop pages with `tdm-reservation: 1` as a meta tag or a header."""
    works: Annotated[tuple[ExistingPath, ...], OneOrMany] = ()
    """Files or directories of protected works: text, HTML, JSON Lines, CSV or Parquet."""
    max_copied_words: int = Field(default=150, ge=MIN_QUOTATION_WORDS)
    """Drop a document with a longer passage from one work."""

    @model_validator(mode="after")
    def _validate_categories(self) -> Self:
        if self.categories and not self.blocklists:
            raise ValueError("`categories` needs a UT1 directory in `blocklists`")
        return self

    @field_serializer("publishers")
    def _serialize_publishers(self, enabled: bool, info: SerializationInfo) -> bool | str:
        return hash_path(PUBLISHERS_PATH) if enabled and (info.context or {}).get("identity") else enabled

    @cached_property
    def digests(self) -> dict[Path, str]:
        """The content hash of each path. Cached, so that a directory is scanned once per shard, not per batch."""
        return {path: hash_path(path) for path in (*self.blocklists, *self.works)}
