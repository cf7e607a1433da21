"""Small synthetic releases for comparisons."""

import random

import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.evaluation.candidates import Candidate
from corpus_assets.proxy_model.settings import Preset
from corpus_assets.release.manifest import FileEntry, Phase, ReleaseManifest
from corpus_assets.release.shards.token_files import write_tokens
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.storage.path import StoragePath
from tests.support import InProcessExecutor

TOY_PRESET = Preset(16, 1, 1, 16, None, steps=25, batch=8, micro_batch=64, learning_rate=1e-2, threads=1)
SCHEMA = pa.schema(dict.fromkeys(("id", "url", "domain", "text"), pa.string()))
LETTERS = {"web": "abcd", "code": "wxyz"}


EXECUTOR = InProcessExecutor(2)


def generate_rows(domain, seed, count):
    rng = random.Random(f"{domain}{seed}")
    texts = [" ".join("".join(rng.choices(LETTERS[domain], k=5)) for _ in range(40)) for _ in range(count)]
    return [{"id": f"{domain}{seed}-{n}", "url": None, "domain": domain, "text": text} for n, text in enumerate(texts)]


def write_release(directory, parts, validation=(), vocab_size=280, token_files=True, phases=0):
    """Write a release `directory` with the files that a comparison reads."""
    root = StoragePath.from_local(directory)
    file = root / "tokenizer.json"
    file.write(
        tokenizer.train_bpe(
            [row["text"] for row in generate_rows("web", 0, 5) + generate_rows("code", 0, 5)], vocab_size
        )
    )
    token_format = tokenizer.get_token_format(file) if token_files else None
    tables = {f"documents/part-{index}": part for index, part in enumerate(parts)}
    for name, part in (tables | ({"validation/all": validation} if validation else {})).items():
        with (root / f"{name}.parquet").create() as sink:
            pq.write_table(pa.Table.from_pylist(part, SCHEMA), sink)
        if token_format:
            encoded = tokenizer.encode_texts(file, [row["text"] for row in part])
            write_tokens(root / name.replace("documents", "tokens"), token_format.dtype, [encoded])
    names = [path.relative_to(directory).as_posix() for path in directory.rglob("*.*")]
    ReleaseManifest(
        name=directory.name,
        fingerprint="",
        files={name: FileEntry(bytes=0, sha256=(root / name).compute_hash()) for name in names},
        token_format=token_format,
        phases=[Phase(name="", prefix="", weights={})] * phases,
        inputs=[],
        **dict.fromkeys(("documents", "tokens", "duplicates"), 0),
        **{key: {} for key in ("settings", "weights", "shares", "epochs", "available", "realised", "steps")},
    ).save(root / "manifest.json")
    return Candidate.load(directory.name, root)


def write_release_pair(directory, **second):
    return [
        write_release(directory / "a", [generate_rows("web", 1, 60)], generate_rows("web", 8, 4)),
        write_release(
            directory / "b",
            [generate_rows("code", 2, 50), generate_rows("code", 3, 10)],
            generate_rows("code", 9, 5),
            **second,
        ),
    ]
