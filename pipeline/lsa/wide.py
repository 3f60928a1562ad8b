"""The SVD of a small, wide X: the eigenvectors v of XXᵀ are shorter, and an axis is Xᵀv / σ."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.sparse

from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.lsa.solver import NOISE, Eigenpairs, Solver, suits_float32
from semspace.pipeline.lsa.warm import Earlier
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.products import project
from semspace.storage.rows import Array, Rows, stacked

_COLUMNS_PER_ROW = 2
_NNZ_PER_COLUMN, _MOST_NNZ = 50, 8_000_000  # X and Xᵀ then take less than the basis that they save
_LEAST_SPREAD, _LEAST_TOLERANCE = 1e-3, 1e-4  # with less of either, the axes are made in float64


def through_rows(solver: Solver) -> Eigenpairs | None:
    """What `solver.solve()` would give, or None if X does not suit."""
    (n_rows, n_columns), nnz = solver.matrix.shape, solver.matrix.nnz
    is_small = nnz <= min(_NNZ_PER_COLUMN * n_columns, _MOST_NNZ)
    if solver.is_direct or not is_small or n_columns <= _COLUMNS_PER_ROW * n_rows:
        return None
    matrix = _reserving(solver, np.dtype(np.float32))
    rows = matrix.reduce(_joined, stacked)
    turned = replace(_in_memory(rows.transposed()), checkpoints=matrix.checkpoints)
    start = _among_rows(solver.start, matrix, rows) if solver.start else None
    of_rows = replace(solver, matrix=turned, start=start)
    values, vectors, _, error = of_rows.solve()
    solver.passes, solver.squared_norm = of_rows.passes, of_rows.squared_norm
    rank = np.count_nonzero(values > NOISE * values[0])
    is_tame = values[rank - 1] > _LEAST_SPREAD * values[0] and solver.tolerance >= _LEAST_TOLERANCE
    dtype = np.dtype(np.float32 if is_tame and suits_float32(solver.squared_norm) else np.float64)
    _reserving(solver, dtype)
    X = rows._replace(data=rows.data.astype(dtype, copy=False)).as_scipy()
    values, axes, residuals = _refined(X, vectors[:, :rank])
    runners_up = _with_unit_columns(X.T @ vectors[:, solver.k :].astype(dtype))
    return Eigenpairs(values, np.hstack([axes, runners_up], dtype=np.float32), residuals, error)


def _reserving(solver: Solver, dtype: np.dtype) -> ShardedMatrix:
    """For X and Xᵀ, the basis, and two sets of axes."""
    (n_rows, n_columns), k = solver.matrix.shape, solver.k
    n_numbers = n_rows * (3 * k + 10 * LANES) + 2 * k * n_columns
    return solver.reserving(16 * solver.matrix.nnz + dtype.itemsize * n_numbers, 4 * LANES * n_rows)


def _refined(X: scipy.sparse.csr_matrix, vectors: Array) -> tuple[Array, Array, Array]:
    """Eigenvalues, axes and residuals by Rayleigh-Ritz: Xᵀv magnifies what v has of other axes."""
    axes = _with_unit_columns(X.T @ vectors.astype(X.dtype))
    scores = X @ axes
    grams = ((side.T @ side).astype(float) for side in (scores, axes))
    eigenvalues, rotation = (part[..., ::-1] for part in scipy.linalg.eigh(*grams))
    axes = axes @ rotation.astype(X.dtype)
    gaps = X.T @ (scores @ (rotation / eigenvalues).astype(X.dtype))
    gaps -= axes
    return eigenvalues, axes, np.sqrt(np.einsum("ta,ta->a", gaps, gaps), dtype=float) / 2


def _joined(blocks: Iterator[Rows]) -> Rows:
    return stacked(list(blocks))


def _in_memory(rows: Rows) -> ShardedMatrix:
    return ShardedMatrix.from_scipy(rows.as_scipy())


def _with_unit_columns(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ta,ta->a", vectors, vectors, dtype=float))
    vectors /= np.where(lengths, lengths, 1).astype(vectors.dtype)
    return vectors


def _among_rows(earlier: Earlier, matrix: ShardedMatrix, rows: Rows) -> Earlier:
    """The same warm start for Xᵀ, whose new part is the columns of the new documents."""
    sizes = [block.n_rows for block in matrix.blocks]
    is_new = np.repeat([block in earlier.new_blocks for block in matrix.blocks], sizes)
    added = rows._replace(data=rows.data * np.repeat(is_new, np.diff(rows.indptr))).without_zeros()
    new_blocks = _in_memory(added.transposed()).blocks if len(added.data) else []
    return Earlier(_with_unit_columns(project(earlier.axes, rows)), earlier.eigenvalues, new_blocks)
