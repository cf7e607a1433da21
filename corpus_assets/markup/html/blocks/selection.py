"""Selection of blocks by score, keeping table rows, lists, code and headings intact."""

from typing import Any

import numpy as np

from corpus_assets.markup.html.blocks import vocabulary as v
from corpus_assets.markup.html.blocks.outline import divide_or_zero, find_container, group_by_key
from corpus_assets.markup.html.blocks.roles import CELL, CODE_LINE, HEADING, LINE_NUMBERS, PLAIN
from corpus_assets.text.jit import inline, kernel

THRESHOLD = 0.5
_STRUCTURE_THRESHOLD = 0.15
"""The minimum score of a heading, list item or code block between kept blocks."""
_WINDOW = 3
_MIN_DUPLICATE_SIZE = 50
_MIN_PARAGRAPH_SIZE = 50
_MAX_ANCESTOR_LEVELS = 6
_DOLLAR = ord("$")


@inline
def _compute_mean_score(scores: np.ndarray, blocks: np.ndarray, span: Any) -> float:
    mass = 0.0
    for index in range(span.first, span.end):
        mass += scores[index] * blocks[index].size
    return mass / span.size


@inline
def _has_kept_block(scores: np.ndarray, first: int, end: int, threshold: float) -> bool:
    kept = False
    for index in range(max(first, 0), min(end, len(scores))):
        kept |= scores[index] > threshold
    return kept


@kernel
def select_blocks(
    scores: np.ndarray, blocks: np.ndarray, nodes: np.ndarray, spans: np.ndarray, roles: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the mask of blocks to keep, and its expected F1 according to `scores`."""
    best = 0.0
    for index in range(len(blocks)):
        best = max(best, scores[index])
    threshold = min(THRESHOLD, max(best * 0.7, _STRUCTURE_THRESHOLD))  # lower if no block scores high
    kept = np.zeros(len(blocks), np.bool_)
    row, row_score = 0, 0.0
    true_positive_size = kept_size = expected_size = 0.0
    for index in range(len(blocks)):
        block, score = blocks[index], scores[index]
        node = nodes[block.node]
        cell_row = roles[index].group if roles[index].kind == CELL else 0
        if cell_row and spans[cell_row].end - spans[cell_row].first <= nodes[cell_row].children:
            row_score = row_score if cell_row == row else _compute_mean_score(scores, blocks, spans[cell_row])
            row, score = cell_row, row_score
        kept[index] = score > threshold
        if not kept[index] and score > _STRUCTURE_THRESHOLD and 2 * block.linked < block.size:
            span, kind = spans[find_container(index, blocks, nodes, spans)], nodes[node.box].kind
            follows = _has_kept_block(scores, index + 1, index + 1 + _WINDOW, threshold)
            precedes = _has_kept_block(scores, index - _WINDOW, index, threshold)
            if node.in_pre:
                kept[index] = follows or precedes
            elif kind > v.H1:
                kept[index] = precedes and _has_kept_block(scores, index + 1, index + 2, threshold)
            elif node.item or cell_row:
                kept[index] = follows and precedes and span.linked * 2 < span.size
        kept[index] &= roles[index].kind != LINE_NUMBERS
        expected_size += scores[index] * block.size
        true_positive_size += kept[index] * scores[index] * block.size
        kept_size += kept[index] * block.size
    return kept, divide_or_zero(2 * true_positive_size, kept_size + expected_size)


@inline
def _is_in_body(index: int, nodes: np.ndarray, spans: np.ndarray, is_body: np.ndarray) -> bool:
    """Return whether node `index` is in a sibling of kept paragraphs that has few links and no class but code's."""
    for _ in range(_MAX_ANCESTOR_LEVELS):
        node = nodes[index]
        named = node.signature != node.name or (node.kind == v.BOX and node.families != 0)
        if (named and not node.families & v.CODE) or node.families & v.HIDDEN or not index:
            return False
        if is_body[node.parent]:
            return bool(4 * spans[index].linked < spans[index].size)
        index = node.parent
    return False


@kernel
def keep_structure(
    kept: np.ndarray, text: np.ndarray, blocks: np.ndarray, nodes: np.ndarray, spans: np.ndarray, roles: np.ndarray
) -> None:
    """Add to `kept` the headings, lists, tables, formulas and code that belong to kept paragraphs but score low."""
    is_body, has_kept_line = np.zeros(len(nodes), np.bool_), np.zeros(len(nodes), np.bool_)
    for index in range(len(blocks)):
        block, role = blocks[index], roles[index]
        box = nodes[nodes[block.node].box]
        has_kept_line[role.group] |= kept[index]
        if kept[index] and box.kind == v.PARAGRAPH and block.size - block.linked >= _MIN_PARAGRAPH_SIZE:
            is_body[box.parent] = True
    for index in range(len(blocks) - 1, -1, -1):
        block, role = blocks[index], roles[index]
        if role.kind == HEADING:
            belongs = index + 1 < len(blocks) and kept[index + 1]
        elif role.kind == PLAIN:
            belongs = text[block.start] == _DOLLAR and block.last == _DOLLAR
        else:
            belongs = role.kind != LINE_NUMBERS
        if belongs and not kept[index]:
            in_kept_listing = role.kind == CODE_LINE and has_kept_line[role.group]
            kept[index] = in_kept_listing or _is_in_body(nodes[block.node].box, nodes, spans, is_body)


@kernel
def drop_duplicate_blocks(
    kept: np.ndarray, text: np.ndarray, blocks: np.ndarray, nodes: np.ndarray, roles: np.ndarray
) -> None:
    """Remove from `kept` long paragraphs that a responsive layout repeats. Code, cells and verse may repeat."""
    keys = np.zeros(len(blocks), np.int64)
    for index in range(len(blocks)):
        block, key = blocks[index], 0
        node = nodes[block.node]
        verse = block.breaks or (index + 1 < len(blocks) and blocks[index + 1].breaks)
        if (
            kept[index]
            and block.size >= _MIN_DUPLICATE_SIZE
            and not (node.in_pre or node.cell or roles[index].group or verse)
        ):
            for pos in range(block.start, block.end):
                key = key * 131 + text[np.uint64(pos)]
        keys[index] = key
    groups = group_by_key(keys)
    for index in range(len(blocks)):
        # Identical siblings were repeated by the author, not by the layout.
        box, first = nodes[nodes[blocks[index].node].box], nodes[nodes[blocks[groups[index]].node].box]
        if keys[index] and (box.parent != first.parent or box.signature != first.signature):
            kept[index] = False
