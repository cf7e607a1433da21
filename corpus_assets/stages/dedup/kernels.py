"""Kernels that compare LSH bucket members and choose survivors."""

import numpy as np

from corpus_assets.text.jit import inline, kernel

MAX_LEADERS = 64
"""The number of dissimilar bucket members that later members are compared with. It keeps the cost linear."""

NO_MATCH = -1

_HALF_BITS = np.uint64(32)
_BYTE_SHIFT, _BIT_MASK = 3, 7


@inline
def _has_only_different_numbers(one: np.uint64, other: np.uint64) -> bool:
    """Compare two values of `compute_number_patterns`: equal wording hashes, different number hashes."""
    return bool(one != other and one >> _HALF_BITS == other >> _HALF_BITS)


@inline
def _is_bit_set(bitmap: np.ndarray, index: int) -> bool:
    return bool(bitmap[index >> _BYTE_SHIFT] >> (index & _BIT_MASK) & 1)


@inline
def _set_bit(bitmap: np.ndarray, index: int) -> None:
    bitmap[index >> _BYTE_SHIFT] |= 1 << (index & _BIT_MASK)


@kernel
def match_in_buckets(
    order: np.ndarray, buckets: np.ndarray, signatures: np.ndarray, numbers: np.ndarray, min_matching_bytes: int
) -> np.ndarray:
    """Return each row's similar earlier row in its bucket, or -1. `order` sorts by bucket, then by rank."""
    matches = np.full(len(buckets), NO_MATCH, np.int64)
    leaders = np.empty(MAX_LEADERS, np.int64)
    leader_count = 0
    for position, row in enumerate(order):
        if position and buckets[row] != buckets[order[position - 1]]:
            leader_count = 0
        signature = signatures[row]
        for leader in leaders[:leader_count]:
            leader_signature = signatures[leader]
            matching_bytes = 0
            for i in range(len(signature)):
                matching_bytes += signature[i] == leader_signature[i]
            if matching_bytes >= min_matching_bytes and not _has_only_different_numbers(numbers[row], numbers[leader]):
                matches[row] = leader
                break
        if matches[row] == NO_MATCH and leader_count < MAX_LEADERS:
            leaders[leader_count] = row
            leader_count += 1
    return matches


@kernel
def choose_survivors(
    docs: np.ndarray, others: np.ndarray, exact: np.ndarray, dropped: np.ndarray
) -> tuple[np.ndarray, int]:
    """Scan edges sorted by the rank of `docs`, and drop each document in favor of its first kept match.

    A document's near edges point to similar documents, lowest rank first. Its exact edges follow and point to its
    duplicates, which share its survivor. The bitmap `dropped` is updated in place. Return each edge's survivor, or -1
    if the edge drops nothing, and the number of edges from kept documents to dropped ones.
    """
    survivors = np.full(len(docs), NO_MATCH, np.int64)
    survivor, unresolved_count, pending_count = NO_MATCH, 0, 0
    for edge, doc in enumerate(docs):
        if edge == 0 or doc != docs[edge - 1]:
            survivor, unresolved_count, pending_count = doc, unresolved_count + pending_count, 0
        other = others[edge]
        if exact[edge]:
            survivors[edge] = survivor
        elif survivor == doc:
            if _is_bit_set(dropped, other):
                pending_count += 1
            else:
                survivors[edge] = survivor = other
                _set_bit(dropped, doc)
                pending_count = 0
    return survivors, unresolved_count + pending_count
