"""One space's vectors as the rows that another space learns from: Basili's latent kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.rows import Array, Rows


def unit_rows(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    units: Array = vectors / np.where(lengths, lengths, 1)
    return units


@dataclass(frozen=True)
class Latent:
    """From weighted rows to rows whose inner products are their scores in a space."""

    fold_in: Callable[[Rows], Array]
    compared: Callable[[Array], Array]

    def points(self, rows: Rows) -> Array:
        return unit_rows(self.compared(self.fold_in(rows))).astype(np.float32)

    def __call__(self, rows: Rows) -> Rows:
        points = self.points(rows)
        n_rows, n_axes = points.shape
        indptr = np.arange(n_rows + 1, dtype=np.int32) * np.int32(n_axes)
        return Rows(
            indptr, np.tile(np.arange(n_axes, dtype=np.int32), n_rows), points.ravel(), n_axes
        )

    def then(self, function: Callable[[Rows], Array], rows: Rows) -> Array:
        return function(self(rows))

    def of_matrix(self, matrix: ShardedMatrix, n_axes: int) -> ShardedMatrix:
        blocks = [
            block._replace(nnz=max(block.nnz, block.n_rows * n_axes)) for block in matrix.blocks
        ]
        load = partial(self._of_loaded, matrix.load)
        return ShardedMatrix(blocks, n_axes, load, matrix.resources, matrix.chosen_partitions)

    def _of_loaded(self, load: Callable[[Any, int], Rows], location: Any, cache_bytes: int) -> Rows:
        return self(load(location, cache_bytes))
