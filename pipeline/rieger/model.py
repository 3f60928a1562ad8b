"""Rieger's space as a scikit-learn estimator."""

import math
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from semspace.pipeline.estimator import Model
from semspace.pipeline.execution.resources import format_size
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.rieger import delta
from semspace.pipeline.rieger.alpha import band_bytes, band_size
from semspace.pipeline.rieger.tables import alpha_rows, delta_rows
from semspace.storage.errors import ResourceError, check_count
from semspace.storage.rows import Array

MAX_TERMS = 50_000

_FLOPS_PER_CORE = 8e10  # only for the message that refuses


class Rieger(Model):
    """Rieger's space: a term's meaning point is its row of δ, the distances between rows of α.

    Parameters
    ----------
    n_components : the axes that meaning points are reduced to. None keeps one for every term.
    random_state : the seed of the reduction.

    Attributes
    ----------
    components_ : the meaning points as axes × terms, float32. A document is the sum of its words'.
    gamma_ : Goebl's centrality of each term.
    loss_ : the share of the meaning points' variance that the reduction loses.
    alpha_, delta_ : the tiles that `alpha` and `delta` read.
    """

    kind = "rieger"
    _takes_counts = True

    def __init__(self, n_components: int | None = 100, *, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on counts: a SciPy or NumPy matrix, or `corpus.matrix("counts")`."""
        self.check_parameters()
        matrix = self._with_room(self._sharded(X, reset=True))
        n_terms = matrix.n_columns
        # Our own threads use the cores. BLAS's would spin beside them, and round by their number.
        with threadpool_limits(1, "blas"):
            self.alpha_, self.delta_, self.gamma_, sums, squares = delta.abstract(matrix)
            self.band_size_, self.loss_ = band_size(n_terms), 0.0
            if self.n_components is None:
                self.components_ = self.delta(np.arange(n_terms)).T
                return self
            points, values = delta.reduce(self.delta_, matrix, self.n_components, self._seed())
        self.components_ = points.T
        variance = squares - sums @ sums / n_terms
        kept = values @ values - n_terms * np.sum(points.mean(axis=0, dtype=float) ** 2)
        if variance > 0 and self.n_components < n_terms:
            self.loss_ = max(float(1 - kept / variance), 0)
        return self

    def alpha(self, columns: Any) -> Array:
        """These rows of α: the affinity (above 0) or repugnancy of each term to every term."""
        return alpha_rows(self.alpha_, self.band_size_, np.arange(self.n_features_in_)[columns])

    def delta(self, columns: Any) -> Array:
        """These rows of δ, which are the terms' unreduced meaning points."""
        return delta_rows(self.delta_, self.band_size_, np.arange(self.n_features_in_)[columns])

    def check_parameters(self) -> None:
        if self.n_components is not None:
            check_count("n_components", self.n_components)

    def _with_room(self, matrix: ShardedMatrix) -> ShardedMatrix:
        n_documents, n_terms = matrix.shape
        n_axes = min(self.n_components or n_terms, n_terms)
        tile_bytes, work = 6 * n_terms**2, f"Rieger's space of {n_terms:,} terms"
        disk_bytes = tile_bytes + 4 * n_axes * (n_terms + n_documents)
        free = matrix.writer.root.free_bytes() if matrix.writer else disk_bytes
        if n_terms > MAX_TERMS or disk_bytes > free:
            minutes = math.ceil(n_terms**3 / (_FLOPS_PER_CORE * matrix.resources.threads) / 60)
            raise ResourceError(
                f"{work} would need {format_size(disk_bytes)} of disk and about {minutes:,} "
                f"minutes. The limits are {MAX_TERMS:,} terms and the free disk. Lower --max-terms."
            )
        model_bytes = (64 if self.n_components else 12) * n_terms * n_axes
        model_bytes += 0 if matrix.writer else tile_bytes
        return matrix.reserving(
            model_bytes, 2 * band_bytes(n_terms), work, ", or lower --max-terms"
        )
