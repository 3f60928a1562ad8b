"""Putting the columns of short sparse rows in order."""

import numpy as np

from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.execution.intrinsics import count_below, load_lanes
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array, Rows


def ordered_by_counting(rows: Rows) -> Rows:
    """The work grows with the square of a row's length."""
    padded = np.empty(np.diff(rows.indptr).max() + LANES, np.int32)
    indices, data = np.empty_like(rows.indices), np.empty_like(rows.data)
    _place_by_rank(rows, padded, indices, data)
    return rows._replace(indices=indices, data=data)


@kernel
def _place_by_rank(rows: Rows, padded: Array, indices: Array, data: Array) -> None:
    """An entry's place is the number of lower columns, which SIMD counts without a branch."""
    old_indices, old_data, lanes = rows.indices, rows.data, np.uint64(LANES)
    for row in range(len(rows.indptr) - 1):
        start = np.uint64(rows.indptr[row])
        length = np.uint64(rows.indptr[row + 1]) - start
        for p in range(length):
            padded[p] = old_indices[start + p]
        for p in range(lanes):
            padded[length + p] = rows.n_columns
        for p in range(length):
            column, place, first = padded[p], start, np.uint64(0)
            while first < length:
                place += count_below(load_lanes(padded, first), column)
                first += lanes
            indices[place], data[place] = column, old_data[start + p]
