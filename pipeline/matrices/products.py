"""Products of sparse rows with dense matrices."""

import numpy as np

from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array, Rows


def project(dense: Array, rows: Rows) -> Array:
    """rows @ dense in float32, for a C-ordered matrix. A row's result depends on it alone."""
    out = np.zeros((rows.n_rows, dense.shape[1]), np.float32)
    product = _project.sized(len(rows.data) * dense.shape[1] // 4)
    if product is _project and dense.shape[1] >= 2 * LANES and dense.dtype == out.dtype:
        from semspace.pipeline.matrices.wide_products import project_wide

        project_wide(rows, dense.ravel(), dense.shape[1], out.ravel())
    else:
        product(rows, dense, out)
    return out


@kernel
def _project(rows: Rows, dense: Array, out: Array) -> None:
    indices, data = rows.indices, rows.data
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for row in range(len(out)):
        p, end = np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])
        while p + four <= end:  # four rows of `dense` are then on their way from memory at once
            a, b = np.uint32(indices[p]), np.uint32(indices[p + one])
            c, d = np.uint32(indices[p + two]), np.uint32(indices[p + three])
            wa, wb, wc, wd = data[p], data[p + one], data[p + two], data[p + three]
            for k in range(dense.shape[1]):
                out[row, k] += (
                    wa * dense[a, k] + wb * dense[b, k] + wc * dense[c, k] + wd * dense[d, k]
                )
            p += four
        for q in range(p, end):
            a, wa = np.uint32(indices[q]), data[q]
            for k in range(dense.shape[1]):
                out[row, k] += wa * dense[a, k]
