"""The nearest terms of every term."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import current
from semspace.storage.errors import check_count
from semspace.storage.rows import Array

_SCORES_PER_BLOCK = 25_000_000
_FRAME_BYTES_PER_ROW = 150


def blocks_of(columns: Array, n_terms: int) -> list[Array]:
    """Few enough at a time that their scores with every term fit in a task."""
    return np.array_split(columns, len(columns) * n_terms // _SCORES_PER_BLOCK + 1)


def thesaurus(scoring: Callable[[Array], Array], forms: pa.Array, n_axes: int, n: int) -> pa.Table:
    check_count("n", n)
    n = min(n, len(forms))
    model_bytes = len(forms) * (8 * n_axes + _FRAME_BYTES_PER_ROW * n)
    task_bytes = 4 * min(_SCORES_PER_BLOCK, len(forms) ** 2)
    resources = current().reserving(model_bytes, task_bytes, "The thesaurus", ", or lower -n")
    blocks = blocks_of(np.arange(len(forms)), len(forms))
    with threadpool_limits(1, "blas"):
        parts = graphs.map_items(partial(_nearest, scoring, n), blocks, resources, "Thesaurus")
    neighbours, scores = map(np.concatenate, zip(*parts, strict=True))
    terms, ranks = np.nonzero(neighbours >= 0)
    return pa.table(
        {
            "term": forms.take(terms),
            "rank": ranks + 1,
            "neighbour": forms.take(neighbours[terms, ranks]),
            "score": np.clip(scores[terms, ranks], -1, 1),
        }
    )


def _nearest(scoring: Callable[[Array], Array], n: int, columns: Array) -> tuple[Array, Array]:
    scores = scoring(columns)
    scores[np.arange(len(columns)), columns] = np.nan
    neighbours, best = (
        np.full((len(columns), n), -1),
        np.full((len(columns), n), -np.inf, np.float32),
    )
    _keep_best(scores, neighbours, best)
    return neighbours, best


@kernel
def _keep_best(scores: Array, neighbours: Array, best: Array) -> None:
    """Insertion into a short sorted list, which few scores get into. NaN never does."""
    last = best.shape[1] - 1
    for row in range(len(scores)):
        lowest = best[row, last]
        for column, score in enumerate(scores[row]):
            if score > lowest:
                place = last
                while place and best[row, place - 1] < score:
                    best[row, place] = best[row, place - 1]
                    neighbours[row, place] = neighbours[row, place - 1]
                    place -= 1
                best[row, place], neighbours[row, place] = score, column
                lowest = best[row, last]
