"""Training the block classifier with LightGBM."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from corpus_assets.markup.html.blocks.features import FIRST_WIDTH, view_as_matrix
from corpus_assets.markup.html.blocks.forest import SECOND_PASS_THRESHOLD, Model
from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.extract.training.block_labels import Example, augment_example, build_example
from corpus_assets.stages.extract.training.pages import LabeledPage
from corpus_assets.text.forest import DEPTH, LEAVES, Forest, convert_booster

FIRST_FOREST_PARAMETERS = {"num_iterations": 28, "learning_rate": 0.25, "feature_fraction": 0.5}
SECOND_FOREST_PARAMETERS = {"num_iterations": 220, "learning_rate": 0.1, "feature_fraction": 0.3, "extra_trees": True}
_SHARED = {
    "objective": "binary",
    "max_depth": DEPTH,
    "num_leaves": LEAVES,
    "max_bin": 63,
    "min_data_in_leaf": 100,
    "min_sum_hessian_in_leaf": 20,
    "lambda_l2": 1500,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
    "num_threads": 1,
}
PAGE_WEIGHT = 200
VARIANT_WEIGHT = 0.4
ROWS_PER_PAGE = 120
"""The approximate number of blocks sampled per page, in proportion to their weight."""
BALANCE, MAX_BOOST = 0.65, 6
SITE_PAGES = 4
"""A site with more pages is downweighted to this many."""


class WeightedExample(NamedTuple):
    example: Example
    weight: float
    site: str


def build_weighted_examples(sets: Sequence[Iterable[LabeledPage]]) -> list[WeightedExample]:
    """Build examples from `sets`, upweighting small sets, since each set has a different type of page."""
    example_sets = [[(example, page.site) for page in pages if (example := build_example(page))] for pages in sets]
    largest, weighted = max(map(len, example_sets)), []
    for examples in example_sets:
        sites = Counter(site for _, site in examples)
        boost = min((largest / max(len(examples), 1)) ** BALANCE, MAX_BOOST)
        weighted += [
            WeightedExample(example, boost * min(1, SITE_PAGES / sites[site]), site) for example, site in examples
        ]
    return weighted


def train_model(examples: Sequence[WeightedExample]) -> Model:
    """Train both forests on `examples` and their augmentations."""
    rng = random.Random(0)
    pages = [(example, weight) for example, weight, _ in examples]
    pages += [
        (variant, weight * VARIANT_WEIGHT)
        for example, weight, _ in examples
        for variant in augment_example(example, rng)
    ]
    if len({label for example, _ in pages for label in set(example.labels.tolist())}) < 2:
        raise CorpusError("These pages need both main text and other text, and each `text` must occur in its page.")
    first = _fit_forest(pages, FIRST_FOREST_PARAMETERS, None)
    if np.isinf(first.thresholds).all():
        raise CorpusError(f"{len(examples)} pages are too few to learn from. Give a few dozen at least.")
    return Model(first, _fit_forest(pages, SECOND_FOREST_PARAMETERS, first))


def _fit_forest(pages: Sequence[tuple[Example, float]], parameters: dict[str, Any], first: Forest | None) -> Forest:
    import lightgbm

    rng = np.random.default_rng(0)
    rows, labels, weights = [], [], []
    for example, weight in pages:
        page, block_weights = example.compute_page_features(), _compute_block_weights(example)
        if first:
            block_weights[page.predict_first_pass(first) < SECOND_PASS_THRESHOLD] = 0
        probabilities = np.minimum(block_weights * ROWS_PER_PAGE, 1)
        sampled = rng.random(len(block_weights)) < probabilities
        rows.append(view_as_matrix(page.features)[sampled, : None if first else FIRST_WIDTH])
        labels.append(example.labels[sampled])
        weights.append(block_weights[sampled] / probabilities[sampled] * weight * PAGE_WEIGHT)
    data = lightgbm.Dataset(np.concatenate(rows), np.concatenate(labels), weight=np.concatenate(weights))
    return convert_booster(lightgbm.train(_SHARED | parameters, data))


def _compute_block_weights(example: Example) -> np.ndarray:
    """Return each block's error cost: its size relative to the main text, with a bonus for short blocks."""
    sizes = example.scan.blocks["size"] + 10.0
    main = max(float(sizes @ example.labels), 300)
    block_weights = sizes / (main + np.where(example.labels, 0, sizes))
    return block_weights * min(1, 4 / block_weights.sum())
