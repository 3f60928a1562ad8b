"""The nearest terms of every term."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import current
from semspace.pipeline.neighbours import BestOfRows
from semspace.pipeline.spaces.geometry import Geometry
from semspace.storage.errors import check_count
from semspace.storage.rows import Array

_SCORES_PER_BLOCK = 25_000_000
_FRAME_BYTES_PER_ROW = 150


def blocks_of(columns: Array, n_terms: int) -> list[Array]:
    """Few enough at a time that their scores with every term fit in a task."""
    return np.array_split(columns, len(columns) * n_terms // _SCORES_PER_BLOCK + 1)


def thesaurus(geometry: Geometry, n: int) -> pa.Table:
    check_count("n", n)
    scoring, forms, n_axes = (
        geometry.term_scoring(),
        geometry.vocabulary.forms,
        geometry.entry.n_axes,
    )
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


def _nearest(scoring: Callable[[Array], Array], n: int, columns: Array) -> BestOfRows:
    scores = scoring(columns)
    scores[np.arange(len(columns)), columns] = np.nan
    best = BestOfRows.empty(len(columns), n, -np.inf)
    best.take_in(scores, 0)
    return best
