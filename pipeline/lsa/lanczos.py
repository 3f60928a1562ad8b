"""Randomized block Lanczos with thick restarts: the top eigenpairs of a Gram operator."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from semspace.storage.rows import Array

_SLAB = 4096  # terms; fixed, so that sums are rounded alike for any number of threads
_WELL_CONDITIONED = 1e-2
_MAX_SWEEPS = 12


class Ritz(NamedTuple):
    """Approximate eigenpairs, largest first."""

    values: Array
    coordinates: Array  # basis vectors × pairs
    residuals: Array  # ‖Gv - λv‖


class Lanczos:
    """An orthonormal basis that grows by a block with each product, and G projected onto it.

    Call `extend(G @ block)` until `ritz()` is good enough, and `restart` when it `is_full`.
    """

    def __init__(
        self, start: Array, capacity: int, rng: np.random.Generator, pool: Executor
    ) -> None:
        n_terms = len(start)
        self.width: int = start.shape[1]
        self.size = 0
        self._rng, self._pool = rng, pool
        self._slabs = [slice(first, first + _SLAB) for first in range(0, n_terms, _SLAB)]
        self._basis = np.zeros((capacity, n_terms), start.dtype)  # takes memory only as it fills
        self._projected = np.zeros((capacity, capacity))
        self.block = start
        _, self._remainder = self._orthonormalise()

    @property
    def is_full(self) -> bool:
        return self.size + self.width > len(self._basis)

    def extend(self, product: Array) -> None:
        """Take `block` into the basis, and make the next one from its product, in place."""
        new = slice(self.size, self.size + self.width)
        block, self.block, self.size = self.block, product, new.stop
        self._each_slab(lambda terms: np.copyto(self._basis[new, terms], block[terms].T))
        # The product lies mostly in the last two blocks. Without that part, one sweep will do.
        recent = slice(max(new.start - self.width, 0), new.stop)
        recent_overlap, _ = self._project_out(recent)
        overlap, self._remainder = self._orthonormalise()
        overlap[recent] += recent_overlap
        self._projected[: self.size, new] = overlap

    def ritz(self) -> Ritz:
        values, vectors = np.linalg.eigh(self._projected[: self.size, : self.size], "U")
        values, vectors = values[::-1], vectors[:, ::-1]
        last = vectors[-self.width :]
        squares = np.sum(last * (self._remainder @ last), axis=0)
        return Ritz(values, vectors, np.sqrt(np.maximum(squares, 0)))

    def restart(self, ritz: Ritz, n_kept: int) -> None:
        """Shrink the basis to the best Ritz vectors."""
        rotation = np.ascontiguousarray(ritz.coordinates[:, :n_kept].T, self._basis.dtype)

        def rotate(terms: slice) -> None:
            self._basis[:n_kept, terms] = rotation @ self._basis[: self.size, terms]

        self._each_slab(rotate)
        self._projected[:n_kept, :n_kept] = np.diag(ritz.values[:n_kept])
        self.size = n_kept

    def vectors(self, ritz: Ritz, n: int) -> Array:
        """The first n Ritz vectors, as the columns of a float32 matrix."""
        rotation = np.ascontiguousarray(ritz.coordinates[:, :n], self._basis.dtype)
        out = np.empty((self._basis.shape[1], n), np.float32)
        basis = self._basis[: self.size]
        self._each_slab(lambda terms: np.copyto(out[terms], basis[:, terms].T @ rotation))
        return out

    def _orthonormalise(self) -> tuple[Array, Array]:
        """Make `block` orthonormal, and orthogonal to the basis.

        Returns its overlap with the basis, and the Gram matrix of what was left without that.
        """
        first = overlap, gram = self._project_out(slice(self.size))
        for _ in range(_MAX_SWEEPS):
            values, vectors = np.linalg.eigh(gram)
            scale = values[-1] + np.sum(overlap**2, axis=0).max(initial=0) or 1.0
            epsilon = np.finfo(self.block.dtype).eps
            is_lost = values < epsilon * scale
            self._multiply_block(vectors / np.sqrt(np.maximum(values, epsilon * scale)))
            if values[0] > _WELL_CONDITIONED * scale:
                return first
            if is_lost.any():
                # The Krylov space has run out here. Noise as small as the rounding errors opens
                # new directions, and the next sweeps blow it up.
                noise = self._rng.standard_normal((len(self.block), is_lost.sum()), np.float32)
                self.block[:, is_lost] += np.sqrt(epsilon / len(noise)) * noise
            overlap, gram = self._project_out(slice(self.size))
        raise np.linalg.LinAlgError("The Lanczos block could not be made orthonormal.")

    def _project_out(self, rows: slice) -> tuple[Array, Array]:
        basis, block = self._basis[rows], self.block
        overlap = self._sum_of_slabs(lambda terms: basis[:, terms] @ block[terms])
        rounded = overlap.astype(block.dtype)

        def subtract(terms: slice) -> Array:
            block[terms] -= basis[:, terms].T @ rounded
            gram: Array = block[terms].T @ block[terms]
            return gram

        return overlap, self._sum_of_slabs(subtract)

    def _multiply_block(self, factor: Array) -> None:
        block, factor = self.block, factor.astype(self.block.dtype)
        self._each_slab(lambda terms: np.copyto(block[terms], block[terms] @ factor))

    def _each_slab[T](self, function: Callable[[slice], T]) -> list[T]:
        return list(self._pool.map(function, self._slabs))

    def _sum_of_slabs(self, function: Callable[[slice], Array]) -> Array:
        total: Array = sum(self._pool.map(function, self._slabs), np.zeros(()))
        return total
