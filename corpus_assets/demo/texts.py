"""Access to the TOML files that hold the demo's texts."""

import tomllib
from pathlib import Path
from typing import Any


def load_texts(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text("utf-8"))
