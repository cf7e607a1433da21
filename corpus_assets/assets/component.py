"""A project as a Dagster component."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from corpus_assets.assets.definitions import build_definitions


class CorpusComponent(dg.Component, dg.Model, dg.Resolvable):
    """The assets, checks, jobs, schedules and sensors of one `corpus.yaml`."""

    config: str = Field("corpus.yaml", description="The config file, relative to the directory of `defs.yaml`.")
    key_prefix: str | list[str] | None = Field(None, description="Precedes every asset key, and every other name.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        directory = context.path if context.path.is_dir() else context.path.parent
        return build_definitions(directory / Path(self.config).expanduser(), self.key_prefix)
