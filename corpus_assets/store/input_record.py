"""The record of where a snapshot's input files were collected from. It is no part of any fingerprint."""

from pydantic import Field

from corpus_assets.store.manifest import Rebuildable

INPUT_RECORD = "inputs.json"
"""The file's name, in the `collect` directory."""


class InputRecord(Rebuildable):
    path: str
    """The source's `path`, as written in the config."""
    license: str | None = None
    """The source's `license` while `path` had that value."""
    rejected_listing: str | None = None
    """The fingerprint of an input listing that was not collected, because stored documents would have been lost."""
    losses: dict[str, str] = Field(default_factory=dict)
    """For that listing, the cause of the loss by file name."""
