"""Finding the tokens of a BPE vocabulary that occur in several documents."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np


def find_shared_tokens(
    vocab: Mapping[str, int], merges: Sequence[tuple[str, str]], documents: Iterable[np.ndarray], min_documents: int
) -> set[str]:
    """Return the tokens of `vocab` that at least `min_documents` of `documents` (arrays of ids) contain.

    A token also occurs wherever a longer token that `merges` builds from it does, so both halves of every returned
    token are returned too. Memory is bounded by recording at most `min_documents` document indices for each token.
    """
    counts = np.zeros(len(vocab), np.int64)
    recorded = np.zeros((len(vocab), min_documents), np.int64)
    for document_index, ids in enumerate(documents):
        rare_ids = np.unique(ids[counts[ids] < min_documents])
        recorded[rare_ids, counts[rare_ids]] = document_index
        counts[rare_ids] += 1
    occurrences = {token: set(recorded[token_id, : counts[token_id]].tolist()) for token, token_id in vocab.items()}
    for left, right in sorted(merges, key=lambda halves: -len(halves[0]) - len(halves[1])):
        for half in (left, right):
            if len(occurrences[half]) < min_documents:
                occurrences[half] |= occurrences[left + right]
    return {token for token, indices in occurrences.items() if len(indices) >= min_documents}
