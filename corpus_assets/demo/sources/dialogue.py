"""A few conversations as OpenAI messages."""

from itertools import cycle
from pathlib import Path

import orjson

from corpus_assets.demo import texts


def write_files(directory: Path) -> None:
    chats = texts.load_texts("sources/dialogue")
    rows = (
        {"id": name, "messages": [{"role": r, "content": c} for r, c in zip(cycle(("user", "assistant")), turns)]}
        for name, turns in chats.items()
    )
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "chats.jsonl").write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
