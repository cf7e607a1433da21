"""An Aho-Corasick automaton that kernels use to match many phrases in one pass over bytes."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from corpus_assets.text.jit import inline

_GAP, _OTHER = 0, 1
_ASCII = 0x80
_EVEN = np.uint32(0xFFFFFFFE)


class PhraseAutomaton(NamedTuple):
    """A compiled automaton. ASCII case is ignored, and a space in a phrase matches any ASCII non-letter."""

    symbols: np.ndarray
    """Each byte's column in `transitions`."""
    transitions: np.ndarray
    """The flattened transition table. An entry is the next state's row offset, plus 1 if a phrase ends there."""
    families: np.ndarray
    """For each row, a bit for each family with a phrase that ends there."""
    width: int


def compile_phrases(families: Sequence[Iterable[str]]) -> PhraseAutomaton:
    """Build the automaton for `families`, each a collection of phrases that share one result bit."""
    phrases = [(phrase.encode(), 1 << bit) for bit, family in enumerate(families) for phrase in family]
    symbols = np.array([_GAP if byte < _ASCII and not chr(byte).isalpha() else _OTHER for byte in range(256)], np.uint8)
    used = sorted({byte for phrase, _ in phrases for byte in phrase if symbols[byte] != _GAP})
    for symbol, byte in enumerate(used, _OTHER + 1):
        symbols[byte] = symbols[bytes([byte]).upper()[0]] = symbol
    columns = symbols.tobytes()

    children: list[dict[int, int]] = [{}]
    matched = [0]
    for phrase, bit in phrases:
        state = 0
        for symbol in phrase.translate(columns):
            state = children[state].setdefault(symbol, len(children))
            if state == len(children):
                children.append({})
                matched.append(0)
        matched[state] |= bit

    transitions = np.zeros((len(children), (len(used) + _OTHER + 2) // 2 * 2), np.uint32)
    queue = deque([(0, 0)])  # each state with that of its longest proper suffix
    while queue:
        state, suffix = queue.popleft()
        transitions[state] = transitions[suffix]
        matched[state] |= matched[suffix]
        for symbol, child in children[state].items():
            queue.append((child, int(transitions[state, symbol])))
            transitions[state, symbol] = child
    families_at = np.array(matched, np.int64)
    return PhraseAutomaton(
        symbols,
        (transitions * transitions.shape[1] + (families_at[transitions] != 0)).astype(np.uint32).ravel(),
        families_at,
        transitions.shape[1],
    )


@inline
def match_families(phrases: PhraseAutomaton, data: np.ndarray, start: int, end: int) -> int:
    """Return a bit mask of the families with a phrase in `data[start:end]`, whose ends count as spaces."""
    symbols, transitions, families, width = phrases
    transition, matched = transitions[_GAP], 0
    for position in range(start, end + 1):
        symbol = symbols[data[np.uint64(position)]] if position < end else np.uint8(_GAP)
        transition = transitions[(transition & _EVEN) + symbol]
        if transition & 1:
            matched |= families[transition // np.uint32(width)]
    return matched
