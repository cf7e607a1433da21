"""The code location, for the config that `CORPUS_CONFIG` names or the one in the working directory."""

import dagster as dg

from corpus_assets.assets.definitions import build_standalone_definitions
from corpus_assets.config.project import load_project


@dg.definitions
def defs() -> dg.Definitions:
    return build_standalone_definitions(load_project())
