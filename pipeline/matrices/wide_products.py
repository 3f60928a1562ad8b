"""The product of sparse rows with a dense matrix of at least LANES columns. It imports numba."""

import numpy as np

from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.execution.intrinsics import (
    add_scaled,
    load_lanes,
    prefetch_lanes,
    store_lanes,
    zero_lanes,
)
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array, Rows

_AHEAD = np.uint64(24)  # non-zeros whose rows of the dense matrix are on their way from memory


@kernel
def project_wide(rows: Rows, dense: Array, width: int, out: Array) -> None:
    """Both matrices are flat. The sums of four runs of lanes stay in registers along a row.

    A run that would pass the last column moves back, and makes some sums twice.
    """
    indices, data = rows.indices, rows.data
    last, last_run = np.uint64(len(indices) - 1), width - LANES
    for first in range(0, width, 4 * LANES):
        a, b = min(first, last_run), min(first + LANES, last_run)
        c, d = min(first + 2 * LANES, last_run), min(first + 3 * LANES, last_run)
        for row in range(len(rows.indptr) - 1):
            of_a = of_b = of_c = of_d = zero_lanes(dense)
            for p in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
                coming = np.int64(indices[min(p + _AHEAD, last)]) * width
                for run in (a, b, c, d):
                    prefetch_lanes(dense, coming + run)
                at, weight = np.int64(indices[p]) * width, data[p]
                of_a = add_scaled(of_a, weight, load_lanes(dense, at + a))
                of_b = add_scaled(of_b, weight, load_lanes(dense, at + b))
                of_c = add_scaled(of_c, weight, load_lanes(dense, at + c))
                of_d = add_scaled(of_d, weight, load_lanes(dense, at + d))
            for run, sums in ((a, of_a), (b, of_b), (c, of_c), (d, of_d)):
                store_lanes(out, row * width + run, sums)
