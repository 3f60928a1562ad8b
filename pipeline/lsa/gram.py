"""Passes over a sharded matrix X that the SVD needs: Xᵀ(XQ) in one read, and column norms."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from semspace.pipeline.execution.intrinsics import (
    LANES,
    add_scaled,
    load_lanes,
    prefetch_lanes,
    store_lanes,
    zero_lanes,
)
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.matrix import ShardedMatrix, add_arrays
from semspace.storage.rows import Array, Rows

_ALIGNMENT = 64


def gram_product(matrix: ShardedMatrix, block: Array) -> Array:
    """XᵀX @ block, for a block whose width is a multiple of LANES."""
    n_terms, width = block.shape
    # A panel of LANES columns at a time keeps the common terms' rows in the CPU's cache.
    panels = _aligned_zeros((width // LANES, n_terms, LANES), block.dtype)
    panels[...] = block.reshape(n_terms, -1, LANES).swapaxes(0, 1)
    product: Array = matrix.reduce(partial(_partition_product, panels), add_arrays)
    return product.swapaxes(0, 1).reshape(n_terms, width)


def squared_column_norms(matrix: ShardedMatrix) -> Array:
    norms: Array = matrix.reduce(partial(_partition_squares, matrix.n_columns), add_arrays)
    return norms


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros that start on a cache line, so that a term's lanes touch as few lines as they can."""
    n_bytes = int(np.prod(shape)) * dtype.itemsize
    buffer = np.zeros(n_bytes + _ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT
    return buffer[start : start + n_bytes].view(dtype).reshape(shape)


def _partition_product(panels: Array, blocks: Iterator[Rows]) -> Array:
    panels = np.require(panels, requirements="W")  # one signature, also after a network transfer
    out = _aligned_zeros(panels.shape, panels.dtype)
    for rows in blocks:
        for panel, panel_out in zip(panels, out, strict=True):
            _add_product(rows, panel.ravel(), panel_out.ravel())
    return out


@kernel
def _add_product(rows: Rows, panel: Array, out: Array) -> None:
    indices, data = rows.indices, rows.data
    last = np.uint64(len(indices) - 1)
    for row in range(len(rows.indptr) - 1):
        start, end = np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])
        projected = zero_lanes(panel)
        # Each loop fetches what the next one will need.
        for p in range(start, end):
            at = np.int64(indices[p]) * LANES
            prefetch_lanes(out, at)
            projected = add_scaled(projected, data[p], load_lanes(panel, at))
        for p in range(start, end):
            prefetch_lanes(panel, np.int64(indices[min(p + (end - start), last)]) * LANES)
            at = np.int64(indices[p]) * LANES
            store_lanes(out, at, add_scaled(load_lanes(out, at), data[p], projected))


def _partition_squares(n_columns: int, blocks: Iterator[Rows]) -> Array:
    squares = np.zeros(n_columns)
    for rows in blocks:
        _add_squares(rows.indices, rows.data, squares)
    return squares


@kernel
def _add_squares(indices: Array, data: Array, squares: Array) -> None:
    for p in range(len(indices)):
        squares[np.uint32(indices[p])] += np.float64(data[p]) ** 2
