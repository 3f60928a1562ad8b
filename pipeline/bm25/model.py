"""BM25 as a scikit-learn estimator."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from semspace.pipeline.bm25.index import damping, idf
from semspace.pipeline.estimator import Model
from semspace.pipeline.matrices.matrix import ShardedMatrix, add_arrays
from semspace.storage.errors import InputError, check_range
from semspace.storage.rows import Array, Rows, stacked


class BM25(Model):
    """Okapi BM25 as Lucene has it: a count c weighs idf · c / (c + k1 (1 - b + b · length / mean)).

    In a store it is an inverted index. On its own it turns counts into these weights, as a sparse
    matrix, so a query's scores are that matrix times its counts.

    Attributes
    ----------
    idf_, mean_length_ : of the matrix that it was fitted on. An index takes them from its store.
    """

    kind = "bm25"
    _takes_counts = True

    def __init__(self, k1: float = 1.5, b: float = 0.75) -> None:
        self.k1 = k1
        self.b = b

    def fit(self, X: Any, y: Any = None) -> Self:
        self.check_parameters()
        matrix = self._sharded(X, reset=True)
        self.components_ = np.empty((0, matrix.n_columns), np.float32)
        if not matrix.writer:
            df, totals = matrix.reduce(partial(_column_sums, matrix.n_columns), add_arrays)
            self.idf_ = idf(df, matrix.shape[0])
            self.mean_length_ = float(totals.sum() / matrix.shape[0]) or 1.0
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        if not hasattr(self, "idf_"):
            raise InputError("An index only searches. For weights, fit ss.BM25() on the matrix.")
        weigh = partial(_weigh, self.idf_, self.mean_length_, self.k1, self.b)
        return stacked(self._sharded(X, reset=False).map(weigh)).to_scipy()

    def n_axes_for(self, matrix: ShardedMatrix) -> int:
        return 0

    def check_parameters(self) -> None:
        check_range("k1", self.k1, 1e-3, 100)
        check_range("b", self.b, 0, 1)

    @property
    def _n_features_out(self) -> int:
        return len(self.idf_)


def _column_sums(n_terms: int, blocks: Iterator[Rows]) -> Array:
    sums = np.zeros((2, n_terms))
    for rows in blocks:
        sums += [
            np.bincount(rows.indices, values, n_terms) for values in (rows.data > 0, rows.data)
        ]
    return sums


def _weigh(idf: Array, mean_length: float, k1: float, b: float, rows: Rows) -> Rows:
    rows = rows.without_zeros()
    damped = np.repeat(damping(rows.row_sums(), mean_length, k1, b), np.diff(rows.indptr))
    weights = idf[rows.indices] * rows.data / (rows.data + damped)
    return rows._replace(data=weights.astype(np.float32))
