import numpy as np
import pytest

from corpus_assets.text.jit import inline, kernel, tight_kernel


@inline
def get_item(values, index):
    return values[np.uint64(index)]


def get_item_past_end(values):
    return get_item(values, len(values))


@pytest.mark.parametrize("decorator", [kernel, tight_kernel])
def test_kernels_are_bounds_checked_in_tests(decorator):
    with pytest.raises(IndexError):
        decorator(get_item_past_end)(np.zeros(8)[:4])
