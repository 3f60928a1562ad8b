import numpy as np
import pytest

from semspace.pipeline.neighbours import top, top_of_others


@pytest.mark.parametrize("n_values", [3, 10**9])
@pytest.mark.parametrize("length", [0, 7, 20_000])
def test_the_top_is_that_of_a_stable_sort(length, n_values):
    scores = np.random.default_rng(0).integers(n_values, size=length).astype(float)
    order = np.argsort(-scores, kind="stable")
    assert top(scores, 10).tolist() == order[:10].tolist()
    scores[order[2:4]] = np.nan
    assert top_of_others(scores, 10, order[:2]).tolist() == order[4:14].tolist()
    scores[10:] = np.nan  # fewer scores than are asked for
    assert sorted(top(scores, 12)) == np.flatnonzero(~np.isnan(scores)).tolist()
