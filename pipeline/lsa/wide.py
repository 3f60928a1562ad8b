"""The SVD of a small, wide X: the eigenvectors v of XXᵀ are shorter, and an axis is Xᵀv / σ."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from semspace.pipeline.execution.intrinsics import LANES
from semspace.pipeline.lsa.gram import gram_product
from semspace.pipeline.lsa.solver import NOISE, Eigenpairs, Solver
from semspace.pipeline.lsa.warm import Earlier
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.products import project
from semspace.storage.rows import Array, Rows, stacked

_COLUMNS_PER_ROW = 2
_NNZ_PER_COLUMN, _MOST_NNZ = 50, 8_000_000  # X and Xᵀ then take less than the basis that they save
_LEAST_SPREAD = 1e-4  # of the eigenvalues; dividing by a smaller σ would magnify the rounding


def through_rows(solver: Solver) -> Eigenpairs | None:
    """What `solver.solve()` would give, or None if X does not suit."""
    (n_rows, n_columns), nnz = solver.matrix.shape, solver.matrix.nnz
    is_small = nnz <= min(_NNZ_PER_COLUMN * n_columns, _MOST_NNZ)
    if solver.is_direct or not is_small or n_columns <= _COLUMNS_PER_ROW * n_rows:
        return None
    n_numbers = 4 * nnz + n_columns * (solver.k + 4 * LANES) + n_rows * (3 * solver.k + 10 * LANES)
    matrix = solver.reserving(4 * n_numbers, 4 * LANES * n_columns)
    rows = matrix.reduce(_joined, stacked)
    turned = replace(_in_memory(rows.transposed()), checkpoints=matrix.checkpoints)
    start = _among_rows(solver.start, matrix, rows) if solver.start else None
    of_rows = replace(solver, matrix=turned, start=start)
    values, vectors, _, error = of_rows.solve()
    rank = np.count_nonzero(values > NOISE * values[0])
    if values[rank - 1] < _LEAST_SPREAD * values[0]:
        return None
    solver.passes, solver.squared_norm = of_rows.passes, of_rows.squared_norm
    vectors = np.require(vectors[:, :rank] if rank < len(values) else vectors, np.float32, "C")
    axes = _with_unit_columns(np.concatenate(turned.map(partial(project, vectors))))
    return Eigenpairs(values, axes, _residuals(_in_memory(rows), axes, values[:rank]), error)


def _joined(blocks: Iterator[Rows]) -> Rows:
    return stacked(list(blocks))


def _in_memory(rows: Rows) -> ShardedMatrix:
    return ShardedMatrix.from_scipy(rows.as_scipy())


def _with_unit_columns(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ta,ta->a", vectors, vectors, dtype=float))
    vectors /= np.where(lengths, lengths, 1).astype(np.float32)
    return vectors


def _among_rows(earlier: Earlier, matrix: ShardedMatrix, rows: Rows) -> Earlier:
    """The same warm start for Xᵀ, whose new part is the columns of the new documents."""
    sizes = [block.n_rows for block in matrix.blocks]
    is_new = np.repeat([block in earlier.new_blocks for block in matrix.blocks], sizes)
    added = rows._replace(data=rows.data * np.repeat(is_new, np.diff(rows.indptr))).without_zeros()
    new_blocks = _in_memory(added.transposed()).blocks if len(added.data) else []
    return Earlier(_with_unit_columns(project(earlier.axes, rows)), earlier.eigenvalues, new_blocks)


def _residuals(matrix: ShardedMatrix, axes: Array, eigenvalues: Array) -> Array:
    """Those of the axes themselves, since the solver's are those of v."""
    sizes = []
    for first in range(0, len(eigenvalues), LANES):
        values = eigenvalues[first : first + LANES].astype(np.float32)
        own, panel = axes[:, first : first + len(values)], np.zeros((len(axes), LANES), np.float32)
        np.divide(own, values, out=panel[:, : len(values)])
        gaps = gram_product(matrix, panel)[:, : len(values)] - own
        sizes.append(np.sqrt(np.einsum("ta,ta->a", gaps, gaps, dtype=float)) / 2)
    return np.concatenate(sizes)
