"""Putting the columns of short sparse rows in order."""

import numpy as np

from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.execution.intrinsics import add_is_above, load_lanes, store_lanes, zero_lanes
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array, Rows


def ordered_by_counting(rows: Rows) -> Rows:
    """For a block of at least LANES entries. The work grows with the square of a row's length."""
    indices, data = np.empty_like(rows.indices), np.empty_like(rows.data)
    _place_by_rank(rows, np.empty(LANES, np.int32), indices, data)
    return rows._replace(indices=indices, data=data)


@kernel
def _place_by_rank(rows: Rows, ranks: Array, indices: Array, data: Array) -> None:
    """An entry's place is the number of lower columns, which SIMD counts without a branch."""
    old_indices, old_data, lanes = rows.indices, rows.data, np.uint64(LANES)
    last_window = np.uint64(len(old_indices) - LANES)
    for row in range(len(rows.indptr) - 1):
        start, stop = np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])
        first = start
        while first < stop:
            window = min(first, last_window)  # lanes outside the row get ranks that nobody reads
            columns, n_lower = load_lanes(old_indices, window), zero_lanes(ranks)
            for p in range(start, stop):
                n_lower = add_is_above(n_lower, columns, old_indices[p])
            store_lanes(ranks, 0, n_lower)
            for p in range(first, min(first + lanes, stop)):
                place = start + np.uint32(ranks[p - window])
                indices[place], data[place] = old_indices[p], old_data[p]
            first += lanes
