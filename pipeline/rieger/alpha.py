"""The syntagmatic abstraction α: the correlation of terms over documents (Leopold's equation 4).

A term's centred vector is x - p·l, with p its share of all tokens and l the documents' lengths.
Their inner products are XᵀX less a correction of rank two, so nothing is ever dense by documents.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.intrinsics import prefetch
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.errors import InputError
from semspace.storage.rows import Array, Rows

_CELLS_PER_BAND = 12_000_000
_LARGEST_BAND = 1024
_NO_VARIANCE = 1e-12  # of a term's squared norm; what is left below that is rounding
_AHEAD = 4


def band_size(n_terms: int) -> int:
    """The terms in a band of rows. A tile is as many on each side."""
    n_bands = math.ceil(n_terms / min(_LARGEST_BAND, max(_CELLS_PER_BAND // n_terms, 1)))
    return math.ceil(n_terms / n_bands)


def bands_of(n_terms: int) -> list[range]:
    size = band_size(n_terms)
    return [range(first, min(first + size, n_terms)) for first in range(0, n_terms, size)]


def band_bytes(n_terms: int) -> int:
    """The float64 sums of a band, and its float32 result."""
    return 12 * band_size(n_terms) * n_terms


@dataclass(frozen=True)
class Correlations:
    """⟨y_i, y_j⟩ = (XᵀX)_ij - shares_i · offsets_j - offsets_i · shares_j"""

    read: Callable[[], Iterator[Rows]]
    shares: Array
    offsets: Array
    scales: Array  # 1 / ‖y‖, or 0 for a term that follows the documents' lengths exactly

    @classmethod
    def of(cls, matrix: ShardedMatrix) -> Self:
        totals, squares, with_lengths = matrix.remembered(
            partial(_sums, matrix.n_columns), "sums", is_first=True
        )
        if not totals.any():
            raise InputError("Every count in the matrix is zero, so no terms are related.")
        shares = totals / totals.sum()
        offsets = with_lengths - with_lengths.sum() * shares / 2
        variances = squares - 2 * shares * offsets
        varies = variances > _NO_VARIANCE * squares
        return cls(
            matrix.reader(), shares, offsets, varies / np.sqrt(np.where(varies, variances, 1))
        )

    def band(self, terms: range) -> tuple[Array, Array]:
        """These rows of α, and Goebl's γ for each (equation 7). It reads the whole matrix."""
        sums = np.zeros((len(terms), len(self.shares)))
        for rows in self.read():
            _add_products(rows, terms.start, sums)
        alpha, gamma = np.empty(sums.shape, np.float32), np.empty(len(terms))
        _correlate(sums, terms.start, self.shares, self.offsets, self.scales, alpha, gamma)
        return alpha, gamma


def centrality(matrix: ShardedMatrix) -> Array:
    """Goebl's γ of every term. α is made band by band, and not kept."""
    n_terms = matrix.n_columns
    work = f"The centrality of {n_terms:,} terms"
    matrix = matrix.reserving(0, band_bytes(n_terms), work, ", or lower --max-terms")
    task = partial(_gamma_of, Correlations.of(matrix))
    return np.concatenate(graphs.map_items(task, bands_of(n_terms), matrix.resources, "Centrality"))


def _gamma_of(correlations: Correlations, terms: range) -> Array:
    return correlations.band(terms)[1]


def _sums(n_terms: int, blocks: Iterator[Rows]) -> Array:
    sums = np.zeros((3, n_terms))
    for rows in blocks:
        _add_sums(rows, sums)
    return sums


@kernel
def _add_sums(rows: Rows, sums: Array) -> None:
    for row in range(len(rows.indptr) - 1):
        start, end, length = rows.indptr[row], rows.indptr[row + 1], 0.0
        for p in range(start, end):
            length += rows.data[p]
        for p in range(start, end):
            term, count = np.uint32(rows.indices[p]), np.float64(rows.data[p])
            sums[0, term] += count
            sums[1, term] += count * count
            sums[2, term] += count * length


@kernel
def _add_products(rows: Rows, first: int, sums: Array) -> None:
    """Add a band of XᵀX one term at a time, so that the row in work stays in the CPU's cache."""
    indptr, indices, data, _ = rows
    entries, n = np.empty(len(indices) + 1, np.int32), np.uint64(0)
    for p in range(len(indices)):
        entries[n] = p  # without a branch, which could not be predicted
        n += np.uint64(np.uint32(indices[p] - first) < np.uint32(len(sums)))
    ends = np.zeros(len(sums) + 1, np.int64)
    for p in entries[:n]:
        ends[indices[p] - first + 1] += 1
    ends = np.cumsum(ends)
    starts, stops = np.zeros((2, np.int64(n) + _AHEAD), np.uint32)
    counts, row = np.empty(n), 0
    for p in entries[:n]:
        while indptr[row + 1] <= p:
            row += 1
        place = ends[indices[p] - first]
        starts[place], stops[place], counts[place] = indptr[row], indptr[row + 1], data[p]
        ends[indices[p] - first] += 1

    begin = 0
    for term in range(len(sums)):
        out = sums[term]
        for place in range(begin, ends[term]):
            for p in range(starts[place + _AHEAD], stops[place + _AHEAD], 16):
                prefetch(indices, p)
                prefetch(data, p)
            count = counts[place]
            for q in range(np.uint64(starts[place]), np.uint64(stops[place])):
                out[np.uint32(indices[q])] += count * data[q]
        begin = ends[term]


@kernel
def _correlate(
    sums: Array,
    first: int,
    shares: Array,
    offsets: Array,
    scales: Array,
    alpha: Array,
    gamma: Array,
) -> None:
    for row in range(len(sums)):
        values, term = sums[row], first + row
        share, offset, scale = shares[term], offsets[term], scales[term]
        for other in range(len(values)):
            centred = values[other] - (share * offsets[other] + offset * shares[other])
            values[other] = min(max(centred * (scale * scales[other]), -1), 1)
        values[term] = scale > 0
        mean, cubes = values.mean(), 0.0
        for other in range(len(values)):
            alpha[row, other] = values[other]
            cubes += (values[other] - mean) ** 3
        gamma[row] = cubes
