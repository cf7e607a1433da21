import json

from corpus_assets.release.settings import ReleaseSettings
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.models.store import ModelStore
from corpus_assets.resources.storage.path import StoragePath


def fetch_test_tokenizer(directory, special=(), plain=(), words=3, **settings):
    """Write a tokenizer of the words `w0`, `w1` and so on, and return the file that a release makes of it."""
    added = [tokenizer._build_special_token(token, words + index) for index, token in enumerate([*special, *plain])]
    spec = {
        "version": "1.0",
        "added_tokens": [token | {"special": token["content"] in special} for token in added],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {f"w{index}": index for index in range(words)}, "unk_token": "w0"},
    }
    (directory / "given.json").write_text(json.dumps(spec), encoding="utf-8-sig")
    file = StoragePath.from_local(directory / tokenizer.FILE)
    file.write(
        tokenizer.fetch_tokenizer(ReleaseSettings(tokenizer=str(directory / "given.json"), **settings), ModelStore())
    )
    return file
