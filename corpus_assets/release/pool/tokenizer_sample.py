"""The bounded, seeded sample of text that a release's tokenizer is trained on."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.release.inputs import PinnedShard, ReleaseInputs
from corpus_assets.release.pool.document_index import hash_strings, read_masked_rows
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.global_context import GlobalContext
from corpus_assets.store.shuffle import Shuffle

SMOOTHING = 0.3
"""A domain's language gets bytes by its documents to this power: one with 5% of them gets 29% of the sample."""
MAX_SHARDS = 16
"""The maximum number of shards read for each language of a domain."""
PREFIX_BYTES = 4096
"""The bytes taken from each document, unless there are too few documents to fill the sample."""
MIN_DOCUMENTS = 3
"""A token is learned only if this many documents of the sample contain it, so that none is specific to one page."""

_SCHEMA = pa.schema({"key": pa.uint64(), "text": pa.string(), "page": pa.uint64(), "snapshot": pa.string()})
"""`page` is a hash of the URL, or of the id where there is none. `snapshot` includes the source's name."""


class Quota(NamedTuple):
    part: PinnedShard
    bytes_by_language: dict[str, int]
    seed: int


def train_tokenizer(inputs: ReleaseInputs, global_context: GlobalContext, file: StoragePath) -> None:
    quotas = _allocate_quotas(inputs, global_context.executor.map(_count_languages, inputs.shards))
    sample = global_context.shuffle(_sample_prefixes, quotas, _SCHEMA, "key", np.zeros(1, np.uint64))
    global_context.executor.map(partial(_train_on_sample, inputs.settings.vocab_size, file), [sample])


def _read_languages(pinned: PinnedShard) -> np.ndarray:
    """Return each row's language, which is empty if the `language` stage is disabled."""
    return pinned.shard.read(["language"])["language"].cast(pa.string()).fill_null("").to_numpy()


def _count_languages(pinned: PinnedShard) -> Counter[str]:
    return Counter(_read_languages(pinned)[pinned.shard.read_kept_mask()])


def _allocate_quotas(inputs: ReleaseInputs, counts: list[Counter[str]]) -> list[Quota]:
    shards, seed = inputs.shards, inputs.settings.seed
    names = (f"{pinned.source.name}/{pinned.snapshot}/{pinned.shard.name}" for pinned in shards)
    strata: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for shard_index in np.argsort(hash_strings(names, seed), kind="stable").tolist():
        for language, document_count in counts[shard_index].items():
            strata[shards[shard_index].source.domain, language][shard_index] = document_count
    weights = {stratum: round(1000 * sum(by_shard.values()) ** SMOOTHING) for stratum, by_shard in strata.items()}
    quotas: dict[int, dict[str, int]] = defaultdict(dict)
    for (domain, language), counts_by_shard in strata.items():
        size = inputs.settings.tokenizer_sample * weights[domain, language] // sum(weights.values())
        chosen = dict(list(counts_by_shard.items())[:MAX_SHARDS])
        for shard_index, document_count in chosen.items():
            quotas[shard_index][language] = size * document_count // sum(chosen.values())
    return [Quota(shards[shard_index], quotas[shard_index], seed) for shard_index in sorted(quotas)]


def _sample_prefixes(quota: Quota) -> Iterator[pa.Table]:
    """Yield the prefixes of each language's documents in seeded order, up to the byte counts in `quota`."""
    pinned = quota.part
    languages, kept = _read_languages(pinned), pinned.shard.read_kept_mask()
    document_counts, snapshot = Counter(languages[kept]), f"{pinned.source.name}/{pinned.snapshot}"
    prefixes_by_language: dict[str, list[tuple[int, int, bytes]]] = defaultdict(list)
    for rows, batch in read_masked_rows(pinned, ["id", "url", "text"], kept):
        keys = hash_strings(batch["id"].to_pylist(), quota.seed, "tokenizer").tolist()
        urls = zip(batch["url"].to_pylist(), batch["id"].to_pylist(), strict=True)
        pages = hash_strings(url or document_id for url, document_id in urls).tolist()
        for language, key, page, text in zip(languages[rows], keys, pages, batch["text"].to_pylist(), strict=True):
            if size := quota.bytes_by_language.get(language):
                prefix = text.encode()[: max(PREFIX_BYTES, size // document_counts[language])]
                prefixes_by_language[language].append((key, page, prefix))
    for language, prefixes in prefixes_by_language.items():
        prefixes.sort()
        total_bytes = np.cumsum([len(prefix) for *_, prefix in prefixes])
        fitting_count = np.searchsorted(total_bytes, quota.bytes_by_language[language])
        taken = [
            {"key": key, "text": prefix.decode(errors="ignore"), "page": page, "snapshot": snapshot}
            for key, page, prefix in prefixes[: fitting_count + 1]
        ]
        yield pa.Table.from_pylist(taken, _SCHEMA)


def _train_on_sample(vocab_size: int, file: StoragePath, sample: Shuffle) -> None:
    """Train on each page as one snapshot has it, so that a page that was crawled repeatedly counts as one document."""
    first_snapshots: dict[int, str] = {}
    texts = [
        row["text"]
        for row in sample.read_partition(0).to_pylist()
        if first_snapshots.setdefault(row["page"], row["snapshot"]) == row["snapshot"]
    ]
    file.write(tokenizer.train_bpe(texts, vocab_size, MIN_DOCUMENTS))
