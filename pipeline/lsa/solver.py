"""The top eigenpairs of XᵀX, to a tolerance. A pass reads each row once and keeps nothing of it."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semspace.pipeline.execution.buffers import LANES, recycling
from semspace.pipeline.execution.graphs import n_waiting
from semspace.pipeline.execution.progress import Report
from semspace.pipeline.execution.resources import release_memory
from semspace.pipeline.lsa.gram import gram_product, squared_column_norms
from semspace.pipeline.lsa.lanczos import Lanczos
from semspace.pipeline.lsa.warm import Earlier, warm_block
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.errors import InputError
from semspace.storage.rows import Array

NOISE = 1e-12  # eigenvalues below this share of the largest are rounding in float32 data
_FLOAT32_RANGE = (1e-10, 1e15)  # of ‖X‖², whose square must fit too
_AXES_PER_PANEL = 160
_BASIS_MEMORY_SHARE = 0.4
_FASTEST_GAIN = 4  # residuals seldom fall by more than this factor in a pass
_FAST_FALL = 0.6
_RUNNERS_UP = 8  # a small change may lift them among the first k, so a warm start needs them
_REMEDY = ", or lower -k or --max-terms"


class Eigenpairs(NamedTuple):
    values: Array
    vectors: Array  # with the runners-up
    residuals: Array
    error: float


def suits_float32(squared_norm: float) -> bool:
    return _FLOAT32_RANGE[0] < squared_norm < _FLOAT32_RANGE[1]


class _Check(NamedTuple):
    """The state of the iteration after some pass."""

    passes: int
    eigenvalues: Array
    residual: float

    def error(self, earlier: _Check | None, scale: Array, trusted_residual: float) -> float:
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
class Solver:
    matrix: ShardedMatrix
    k: int
    tolerance: float
    max_passes: int
    rng: np.random.Generator
    report: Report
    start: Earlier | None
    passes: int = 0
    squared_norm: float = 0

    def solve(self) -> Eigenpairs:
        width = self._first_width
        dtype: np.dtype = np.dtype(np.float32)
        self.column_squares = squared_column_norms(self._plan(width, dtype)[0])
        self.passes += 1
        self.squared_norm = squared_norm = float(self.column_squares.sum())
        if squared_norm == 0:
            raise InputError(
                "Every weight in the matrix is zero. Entropy weights are zero for terms that are "
                "spread evenly, as in identical documents: try --weighting tfidf."
            )
        if not suits_float32(squared_norm) or self._floor(dtype) > 0.1:
            dtype = np.dtype(np.float64)
        best = None
        while self._needs_iterating(width):
            pairs = self._iterate(width, dtype)
            start, self.start = self.start, None
            spread = max(pairs.values[-1] / pairs.values[0], NOISE)
            if dtype == np.float32 and spread < self._floor(dtype):
                rounding = self.tolerance * self._floor(dtype) / spread
                pairs = pairs._replace(error=max(pairs.error, rounding))
                dtype = np.dtype(np.float64)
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

    def reserving(self, model_bytes: int, task_bytes: int) -> ShardedMatrix:
        work = f"LSA with {self.k:,} axes on {self.matrix.n_columns:,} terms"
        return self.matrix.reserving(model_bytes, task_bytes, work, _REMEDY)

    @property
    def is_direct(self) -> bool:
        return not self._needs_iterating(self._first_width)

    @property
    def _first_width(self) -> int:
        """Narrow blocks need the fewest products, and wide ones keep the passes few at large k.

        It is narrower if only that fits the memory.
        """
        widths = range(LANES * math.ceil(self.k / _AXES_PER_PANEL), 0, -LANES)
        needs = {width: self._needs(width, np.dtype(np.float32)) for width in widths}
        return next((w for w in widths if self.matrix.has_room(*needs[w][:2])), LANES)

    def _needs_iterating(self, width: int) -> bool:
        return self.matrix.n_columns > self._ample_capacity(width) + width

    def _floor(self, dtype: np.dtype) -> float:
        """The share of the largest eigenvalue below which this type cannot meet the tolerance."""
        return NOISE if dtype == np.float64 else 2 * float(np.finfo(dtype).eps) / self.tolerance

    def _may_hide_repeats(self, values: Array, width: int) -> bool:
        """A block finds no more copies of a repeated eigenvalue than it is wide."""
        first, last = values[:-width], values[width - 1 : -1]
        is_flat = first <= last * (1 + self.tolerance)
        matters = (last > values[-1] * (1 + self.tolerance)) & (last > NOISE * values[0])
        return bool(np.any(is_flat & matters))

    def _ample_capacity(self, width: int) -> int:
        """Enough vectors to converge on text without a restart, while their eigh stays cheap."""
        return min(3 * self.k, self.k + 600) + 10 * width

    def _plan(self, width: int, dtype: np.dtype) -> tuple[ShardedMatrix, int]:
        model_bytes, task_bytes, capacity = self._needs(width, dtype)
        return self.reserving(model_bytes, task_bytes), capacity

    def _needs(self, width: int, dtype: np.dtype) -> tuple[int, int, int]:
        """The bytes of the model and of a task, and the vectors that the basis can hold.

        The basis gets the same for any number of workers.
        """
        vector_bytes = self.matrix.n_columns * dtype.itemsize
        affordable = int(_BASIS_MEMORY_SHARE * self.matrix.resources.spare) // vector_bytes
        capacity = max(min(self._ample_capacity(width), affordable - self.k), self.k + 4 * width)
        n_blocks = 3 + n_waiting(self.matrix.n_tasks())  # with the products not yet merged
        n_vectors = capacity + max(self.k + _RUNNERS_UP, n_blocks * width)
        model_bytes = n_vectors * vector_bytes + 32 * capacity**2
        model_bytes += self.start.axes.nbytes if self.start else 0
        return model_bytes, width * vector_bytes, capacity

    def _iterate(self, width: int, dtype: np.dtype) -> Eigenpairs:
        matrix, capacity = self._plan(width, dtype)
        release_memory()
        start = self.rng.standard_normal((matrix.n_columns, width), np.float32).astype(dtype)
        # The top axes lie where the heavy columns are. Starting there saves about a pass.
        start *= np.sqrt(self.column_squares / self.column_squares.max()).astype(dtype)[:, None]
        if self.start:
            start = warm_block(self.start, matrix, start, self.rng)
        # Kept buffers cost memory, and save time only where a pass reads nothing.
        is_roomy = matrix.resources.cache_bytes > 8 * (matrix.nnz + self.k * matrix.n_columns)
        reusing = recycling() if is_roomy else nullcontext()
        with ThreadPoolExecutor(matrix.resources.workers) as pool, reusing:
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
                    return Eigenpairs(values, vectors, residuals, error)
                done = max(math.log(worst) / math.log(trusted_residual), 0)
                self.report(min(done, 1), f"pass {self.passes}, residual {worst:.1e}")
                shortfall = max(worst / trusted_residual, 1)
                next_check = self.passes + int(math.log(shortfall, _FASTEST_GAIN))
                if lanczos.is_full:
                    lanczos.restart(ritz, self.k + (lanczos.size - self.k) // 3)
                    trusted_residual = self.tolerance  # values creep after a restart

    def _directly(self) -> Eigenpairs:
        """With so few terms that the basis could span them all, decompose XᵀX itself."""
        n = self.matrix.n_columns
        identity = np.eye(n, LANES * math.ceil(n / LANES))
        matrix = self.reserving(6 * identity.nbytes, identity.nbytes)
        values, vectors = np.linalg.eigh(gram_product(matrix, identity)[:, :n])
        self.passes += 1
        top = slice(None, -self.k - 1, -1)
        return Eigenpairs(values[top], vectors[:, top], np.zeros(self.k), 0.0)
