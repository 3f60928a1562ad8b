"""A truncated SVD of a sharded matrix, run until every singular value is within a tolerance.

It finds the top eigenpairs of XᵀX, so a pass reads each document once and keeps nothing about it.
"""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from semspace.pipeline.execution.graphs import n_waiting
from semspace.pipeline.execution.intrinsics import LANES
from semspace.pipeline.execution.progress import Report, stage
from semspace.pipeline.execution.resources import release_memory
from semspace.pipeline.lsa.gram import gram_product, squared_column_norms
from semspace.pipeline.lsa.lanczos import Lanczos
from semspace.pipeline.lsa.warm import Earlier, warm_block
from semspace.pipeline.matrix import ShardedMatrix
from semspace.storage.errors import InputError, SemspaceWarning
from semspace.storage.rows import Array

_NOISE = 1e-12  # eigenvalues below this share of the largest are rounding in float32 data
_FLOAT32_RANGE = (1e-10, 1e15)  # of ‖X‖², whose square must fit too
_AXES_PER_PANEL = 160
_BASIS_MEMORY_SHARE = 0.4
_FASTEST_GAIN = 4  # residuals seldom fall by more than this factor in a pass
_FAST_FALL = 0.6
_RUNNERS_UP = 8  # a small change may lift them among the first k, so a warm start needs them
_REMEDY = ", or lower -k or --max-terms"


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


class _Eigenpairs(NamedTuple):
    values: Array
    vectors: Array  # with the runners-up
    residuals: Array
    error: float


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
        solver = _Solver(
            matrix, k, tolerance, max_passes, np.random.default_rng(seed), report, earlier
        )
        values, vectors, residuals, error = solver.solve()
    rank = np.count_nonzero(values > _NOISE * values[0])
    axes = _tidied(np.ascontiguousarray(vectors[:, :rank], np.float32))
    squared_norm = float(solver.column_squares.sum())
    return Decomposition(
        np.sqrt(values[:rank]),
        axes,
        residuals[:rank],
        error,
        squared_norm,
        solver.passes,
        np.array(vectors[:, k:], np.float32),
    )


class _Check(NamedTuple):
    """The state of the iteration after some pass."""

    passes: int
    eigenvalues: Array
    residual: float

    def error(self, earlier: "_Check | None", scale: Array, trusted_residual: float) -> float:
        """The worst relative error of a singular value, or somewhat more.

        The residual bounds it. Once residuals fall fast the error is about their square, and less
        than the values' last rise. On a flat spectrum they never do, and the bound stands.
        """
        if not earlier or self.residual > min(
            trusted_residual, earlier.residual * _FAST_FALL ** (self.passes - earlier.passes)
        ):
            return self.residual
        rise = np.max(np.abs(self.eigenvalues - earlier.eigenvalues) / (2 * scale))
        return min(self.residual, float(rise))


@dataclass
class _Solver:
    matrix: ShardedMatrix
    k: int
    tolerance: float
    max_passes: int
    rng: np.random.Generator
    report: Report
    start: Earlier | None
    passes: int = 0

    def solve(self) -> _Eigenpairs:
        # Narrow blocks need the fewest products in all; wide ones keep the passes few at large k.
        width = LANES * math.ceil(self.k / _AXES_PER_PANEL)
        dtype: np.dtype = np.dtype(np.float32)
        self.column_squares = squared_column_norms(self._plan(width, dtype)[0])
        self.passes = 1
        squared_norm = self.column_squares.sum()
        if squared_norm == 0:
            raise InputError(
                "Every weight in the matrix is zero. Entropy weights are zero for terms that are "
                "spread evenly, as in identical documents: try --weighting tfidf."
            )
        if not _FLOAT32_RANGE[0] < squared_norm < _FLOAT32_RANGE[1] or self._floor(dtype) > 0.1:
            dtype = np.dtype(np.float64)
        best = None
        while self.matrix.n_columns > self._ample_capacity(width) + width:
            pairs = self._iterate(width, dtype)
            start, self.start = self.start, None
            spread = max(pairs.values[-1] / pairs.values[0], _NOISE)
            if dtype == np.float32 and spread < self._floor(dtype):
                rounding = self.tolerance * self._floor(dtype) / spread
                pairs, dtype = (
                    pairs._replace(error=max(pairs.error, rounding)),
                    np.dtype(np.float64),
                )
            elif self._may_hide_repeats(pairs.values, width):
                width *= 2
            elif start and pairs.values[-1] < start.eigenvalues[-1] * (1 - 2 * self.tolerance):
                # An axis that the start lacked may now be among the first k, and still be hidden.
                shortfall = 1 - math.sqrt(max(pairs.values[-1], 0) / start.eigenvalues[-1])
                pairs = pairs._replace(error=max(pairs.error, shortfall))
            elif pairs.error <= self.tolerance:
                return pairs
            # A new attempt starts from nothing, and may run out of passes.
            best = best if best and best.error < pairs.error else pairs
            if self.passes >= self.max_passes:
                return best
        return self._directly()

    def _floor(self, dtype: np.dtype) -> float:
        """The share of the largest eigenvalue below which this type cannot meet the tolerance."""
        return _NOISE if dtype == np.float64 else 2 * float(np.finfo(dtype).eps) / self.tolerance

    def _may_hide_repeats(self, values: Array, width: int) -> bool:
        """A block finds no more copies of a repeated eigenvalue than it is wide."""
        first, last = values[:-width], values[width - 1 : -1]
        is_flat = first <= last * (1 + self.tolerance)
        matters = (last > values[-1] * (1 + self.tolerance)) & (last > _NOISE * values[0])
        return bool(np.any(is_flat & matters))

    def _ample_capacity(self, width: int) -> int:
        """Enough vectors to converge on text without a restart, while their eigh stays cheap."""
        return min(3 * self.k, self.k + 600) + 10 * width

    def _plan(self, width: int, dtype: np.dtype) -> tuple[ShardedMatrix, int]:
        """Share out the memory. The basis gets the same for any number of workers."""
        vector_bytes = self.matrix.n_columns * dtype.itemsize
        affordable = int(_BASIS_MEMORY_SHARE * self.matrix.resources.spare) // vector_bytes
        capacity = max(min(self._ample_capacity(width), affordable - self.k), self.k + 4 * width)
        waiting = (
            3 + n_waiting(self.matrix.n_tasks())
        ) * width  # blocks, and products not yet merged
        model_bytes = (
            capacity + max(self.k + _RUNNERS_UP, waiting)
        ) * vector_bytes + 32 * capacity**2
        model_bytes += self.start.axes.nbytes if self.start else 0
        work = f"LSA with {self.k:,} axes on {self.matrix.n_columns:,} terms"
        return self.matrix.reserving(model_bytes, width * vector_bytes, work, _REMEDY), capacity

    def _iterate(self, width: int, dtype: np.dtype) -> _Eigenpairs:
        matrix, capacity = self._plan(width, dtype)
        release_memory()
        start = self.rng.standard_normal((matrix.n_columns, width), np.float32).astype(dtype)
        # The top axes lie where the heavy columns are. Starting there saves about a pass.
        start *= np.sqrt(self.column_squares / self.column_squares.max()).astype(dtype)[:, None]
        if self.start:
            start = warm_block(self.start, matrix, start, self.rng)
        with ThreadPoolExecutor(matrix.resources.workers) as pool:
            lanczos = Lanczos(start, capacity, self.rng, pool)
            del start
            next_check = self.passes + math.ceil(min(2 * self.k, matrix.shape[0] + width) / width)
            earlier, trusted_residual = None, math.sqrt(self.tolerance / 10)
            if self.start:  # an axis that it lacks shows late, and first in the residuals
                trusted_residual /= 2
            while True:
                lanczos.extend(gram_product(matrix, lanczos.block))
                self.passes += 1
                is_last = self.passes >= self.max_passes and lanczos.size >= self.k
                if not (self.passes >= next_check or lanczos.is_full or is_last):
                    continue
                ritz = lanczos.ritz()
                values = ritz.values[: self.k]
                scale = np.maximum(values, min(self._floor(dtype), 1) * values[0])
                residuals = ritz.residuals[: self.k] / (2 * scale)
                worst = float(residuals.max())
                check = _Check(self.passes, values, worst)
                is_proven = worst <= self.tolerance
                error = worst if is_proven else check.error(earlier, scale, trusted_residual)
                earlier = check
                if error <= self.tolerance or is_last:
                    vectors = lanczos.vectors(ritz, min(self.k + _RUNNERS_UP, lanczos.size))
                    return _Eigenpairs(values, vectors, residuals, error)
                done = max(math.log(worst) / math.log(trusted_residual), 0)
                self.report(min(done, 1), f"pass {self.passes}, residual {worst:.1e}")
                shortfall = max(worst / trusted_residual, 1)
                next_check = self.passes + int(math.log(shortfall, _FASTEST_GAIN))
                if lanczos.is_full:
                    lanczos.restart(ritz, self.k + (lanczos.size - self.k) // 3)
                    trusted_residual = self.tolerance  # values creep after a restart

    def _directly(self) -> _Eigenpairs:
        """With so few terms that the basis could span them all, decompose XᵀX itself."""
        n = self.matrix.n_columns
        identity = np.eye(n, LANES * math.ceil(n / LANES))
        work = f"LSA on {n:,} terms"
        matrix = self.matrix.reserving(6 * identity.nbytes, identity.nbytes, work, _REMEDY)
        values, vectors = np.linalg.eigh(gram_product(matrix, identity)[:, :n])
        self.passes += 1
        top = slice(None, -self.k - 1, -1)
        return _Eigenpairs(values[top], vectors[:, top], np.zeros(self.k), 0.0)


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
