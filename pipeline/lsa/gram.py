"""Passes over a sharded matrix X that the SVD needs: Xᵀ(XQ) in one read, and column norms.

Each result is a checkpoint. The solver is deterministic, so a rerun asks for the same products and
reaches the pass where it stopped without reading X.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from semspace.pipeline.execution.buffers import LANES, aligned_empty, aligned_zeros
from semspace.pipeline.execution.intrinsics import (
    add_scaled,
    load_lanes,
    prefetch_lanes,
    store_lanes,
    zero_lanes,
)
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.objects import checksum
from semspace.storage.rows import Array, Rows


def gram_product(matrix: ShardedMatrix, block: Array) -> Array:
    """XᵀX @ block, for a block whose width is a multiple of LANES."""
    n_terms, width = block.shape
    # A panel of LANES columns at a time keeps the common terms' rows in the CPU's cache.
    panels = aligned_empty((width // LANES, n_terms, LANES), block.dtype)
    panels[...] = block.reshape(n_terms, -1, LANES).swapaxes(0, 1)
    product = matrix.remembered(partial(_partition_product, panels), f"gram-{checksum(panels)}")
    return product.swapaxes(0, 1).reshape(n_terms, width)


def squared_column_norms(matrix: ShardedMatrix) -> Array:
    n_columns = matrix.n_columns  # it tells X from Xᵀ
    step = partial(_partition_squares, n_columns)
    return matrix.remembered(step, f"squares-{n_columns}", is_first=True)


def _partition_product(panels: Array, blocks: Iterator[Rows]) -> Array:
    panels = np.require(panels, requirements="W")  # one signature, also after a network transfer
    out = aligned_zeros(panels.shape, panels.dtype)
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
