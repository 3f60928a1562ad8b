"""Weighting: a function of the count, times a weight for the term, then a scale for the row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.matrices.statistics import entropy
from semspace.storage.errors import InputError
from semspace.storage.rows import Array, Rows

_UNSCALED, _BY_LENGTH, _TO_UNIT_NORM = range(3)
_ENTROPY_ROUNDING = 1e-11
_WORTH_KEEPING = 0.95


def _ones(terms: pa.Table, n_documents: int) -> Array:
    return np.ones(len(terms))


def _by_largest_count(terms: pa.Table, n_documents: int) -> Array:
    return np.full(len(terms), 1 / terms["max_count"].to_numpy().max())


def _smooth_idf(terms: pa.Table, n_documents: int) -> Array:
    idf: Array = np.log((1 + n_documents) / (1 + terms["df"].to_numpy())) + 1
    return idf


def _redundancy(terms: pa.Table, n_documents: int) -> Array:
    """log N - H. An evenly spread term gets exactly 0, or unit rows would magnify the rounding."""
    if n_documents == 1:
        return _ones(terms, n_documents)
    redundancy = np.log(n_documents) - entropy(terms)
    return np.where(redundancy > _ENTROPY_ROUNDING, redundancy, 0)


def _entropy_weight(terms: pa.Table, n_documents: int) -> Array:
    """1 - H / log N"""
    return _redundancy(terms, n_documents) / (np.log(n_documents) or 1)


def _sublinear(counts: Array) -> Array:
    weights: Array = 1 + np.log(counts)
    return weights


@dataclass(frozen=True)
class Scheme:
    of_count: Callable[[Array], Array]
    of_term: Callable[[pa.Table, int], Array] = _ones
    row_scale: int = _UNSCALED

    def weigh(
        self,
        counts: Rows,
        columns: Array,
        term_weights: Array,
        normalise: bool,
        dtype: type[np.floating] = np.float32,
    ) -> Rows:
        """Weighted rows over a vocabulary, made in the memory of `counts`, which is lost.

        `columns` has each counted term's place in the vocabulary, or -1.
        """
        row_scale = (
            _UNSCALED if self.row_scale == _TO_UNIT_NORM and not normalise else self.row_scale
        )
        of_count = self.of_count(np.arange(1.0, counts.data.max(initial=1) + 1))
        indptr = np.zeros_like(counts.indptr)
        indices = counts.indices
        data = counts.data.view(dtype) if dtype is np.float32 else np.empty(len(indices), dtype)
        _weigh.sized(len(data))(
            counts, columns, of_count, term_weights[columns], row_scale, indptr, indices, data
        )
        nnz = indptr[-1]
        # A view keeps its whole buffer alive, which the cache would not count.
        cut = np.asarray if nnz > _WORTH_KEEPING * len(data) else np.array
        return Rows(indptr, cut(indices[:nnz]), cut(data[:nnz]), len(term_weights))


SCHEMES = {
    "counts": Scheme(np.positive),
    "binary": Scheme(np.sign),
    "log": Scheme(np.log1p),
    "relative": Scheme(np.positive, row_scale=_BY_LENGTH),
    "max": Scheme(np.positive, _by_largest_count),
    "tfidf": Scheme(_sublinear, _smooth_idf, _TO_UNIT_NORM),
    "log-entropy": Scheme(np.log1p, _entropy_weight, _TO_UNIT_NORM),
    "bellegarda": Scheme(np.positive, _entropy_weight, _BY_LENGTH),
    "redundancy": Scheme(np.positive, _redundancy, _TO_UNIT_NORM),
    "centrality": Scheme(np.positive, row_scale=_TO_UNIT_NORM),  # see `Vocabulary.by_centrality`
}


def scheme(name: str) -> Scheme:
    if name not in SCHEMES:
        raise InputError(f"There is no weighting {name!r}. Use one of: {', '.join(SCHEMES)}.")
    return SCHEMES[name]


@kernel
def _weigh(
    counts: Rows,
    columns: Array,
    of_count: Array,
    of_term: Array,
    row_scale: int,
    indptr: Array,
    indices: Array,
    data: Array,
) -> None:
    n = np.uint64(0)
    for row in range(len(indptr) - 1):
        start, length, squares = n, 0.0, 0.0
        for p in range(np.uint64(counts.indptr[row]), np.uint64(counts.indptr[row + 1])):
            term, count = np.uint32(counts.indices[p]), counts.data[p]
            if columns[term] >= 0:
                weight = of_count[np.uint32(count - 1)] * of_term[term]
                length += count
                if weight != 0:
                    indices[n], data[n] = columns[term], weight
                    squares += weight * weight
                    n += np.uint64(1)
        if row_scale != _UNSCALED and n > start:
            scale = 1 / (length if row_scale == _BY_LENGTH else np.sqrt(squares))
            for p in range(start, n):
                data[p] *= scale
        indptr[row + 1] = n
