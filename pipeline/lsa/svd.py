"""A truncated SVD of a sharded matrix, run until every singular value is within a tolerance."""

import warnings
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from semspace.pipeline.execution.progress import stage
from semspace.pipeline.execution.resources import release_memory
from semspace.pipeline.lsa.solver import NOISE, Solver
from semspace.pipeline.lsa.warm import Earlier
from semspace.pipeline.lsa.wide import through_rows
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.errors import SemspaceWarning
from semspace.storage.rows import Array


class Decomposition(NamedTuple):
    singular_values: Array
    axes: Array  # terms × k
    residuals: Array  # ‖XᵀXv - σ²v‖ / 2σ², a bound on the relative error of each σ
    error: float  # an estimate of the worst of those errors
    squared_norm: float
    passes: int
    runners_up: Array  # terms × the next few axes, roughly

    def warn_if_fewer_than(self, k: int) -> None:
        if (rank := len(self.singular_values)) < k:
            notice = f"The matrix has rank {rank}, so k falls from {k} to {rank}."
            warnings.warn(notice, SemspaceWarning, stacklevel=3)


def truncated_svd(
    matrix: ShardedMatrix,
    k: int,
    tolerance: float,
    max_passes: int,
    seed: int,
    earlier: Earlier | None = None,
) -> Decomposition:
    """The k largest singular values and their axes, or fewer if the rank is lower."""
    k = min(k, *matrix.shape)
    if earlier and len(earlier.eigenvalues) < k:
        earlier = None  # the axes that it lacks would take as long as ever
    release_memory()
    # Our own threads use the cores. BLAS's would spin beside them, and round by their number.
    with threadpool_limits(1, "blas"), stage("SVD") as report:
        rng = np.random.default_rng(seed)
        solver = Solver(matrix, k, tolerance, max_passes, rng, report, earlier)
        values, vectors, residuals, error = through_rows(solver) or solver.solve()
    rank = np.count_nonzero(values > NOISE * values[0])
    axes = _tidied(np.ascontiguousarray(vectors[:, :rank], np.float32))
    return Decomposition(
        np.sqrt(values[:rank]),
        axes,
        residuals[:rank],
        error,
        solver.squared_norm,
        solver.passes,
        np.array(vectors[:, k:], np.float32),
    )


def _tidied(axes: Array) -> Array:
    """Give each axis a sign that small changes keep, and zero the terms that are only noise."""
    # The sum of cubes moves smoothly, whereas the largest entry can jump to one of the other sign.
    skew = np.einsum("ta,ta,ta->a", axes, axes, axes)
    for axis in np.flatnonzero(np.abs(skew) < 1e-6):  # symmetric: the first large entry decides
        sizes = np.abs(axes[:, axis])
        skew[axis] = axes[np.argmax(sizes > 0.9 * sizes.max()), axis]
    axes *= np.sign(skew)
    # Cosines would blow the noise of a term that lies outside the space up to unit length.
    axes[np.einsum("ta,ta->t", axes, axes) < 1e-18] = 0
    return axes
