"""The paradigmatic abstraction δ: the distances between the rows of α (Leopold's equation 6)."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.matrices.matrix import ShardedMatrix, add_arrays
from semspace.pipeline.rieger.alpha import Correlations, bands_of
from semspace.storage.manifest import Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array
from semspace.storage.tiles import Tile, Tiles

# float32 leaves an error of about 1e-6 (‖a‖² + ‖b‖²) in δ². Below this share of that sum, δ would
# be off by more than 2e-5.
_NEAR = 0.025
_SPARE_AXES = 28
_POWER_STEPS = 3


class Abstractions(NamedTuple):
    alpha: Tiles
    delta: Tiles
    gamma: Array
    delta_sums: Array  # of each row
    delta_squares: float


class Reduction(NamedTuple):
    points: Array  # terms × axes
    singular_values: Array


class _Kept(Struct):
    tile: Stored
    vectors: list[bytes]


@dataclass(frozen=True)
class _Keeper:
    """Keeps a tile in the store, if there is one. A rerun takes those that a killed run wrote."""

    writer: Writer | None
    plan: str

    def keep(self, name: str, make: Callable[[], list[Array]]) -> tuple[Tile, list[Array]]:
        """`make` gives the tile, and then some float64 vectors about it."""
        if not (writer := self.writer):
            tile, *vectors = make()
            return tile, vectors

        def write() -> _Kept:
            tile, *vectors = make()
            return _Kept(writer.write_array(f"model/{name}", tile), [v.tobytes() for v in vectors])

        kept = writer.once(f"{self.plan} {name}".encode(), write, _Kept)
        return kept.tile, [np.frombuffer(vector) for vector in kept.vectors]


def abstract(matrix: ShardedMatrix) -> Abstractions:
    """Make α and δ tile by tile, in the matrix's store or else in memory."""
    n_terms, resources = matrix.n_columns, matrix.resources
    bands, correlations, writer = bands_of(n_terms), Correlations.of(matrix), matrix.writer
    keeper = _Keeper(writer, matrix.checkpoints.plan)
    made = graphs.map_items(partial(_alpha_band, correlations, keeper), bands, resources, "α")
    tiles, vectors = zip(*made, strict=True)
    gammas, squares = zip(*vectors, strict=True)
    alpha = Tiles(writer, {str(number): tile for number, tile in enumerate(tiles)})

    pairs = list(itertools.combinations_with_replacement(range(len(bands)), 2))
    with graphs.caching(resources) as owner:
        distances = _Distances(alpha, squares, keeper, owner, resources.cache_bytes)
        results = graphs.map_items(distances.tile, pairs, resources, "δ")
    parts, sums, total = {}, np.zeros(n_terms), 0.0
    for (i, j), (tile, (by_row, by_column, tile_squares)) in zip(pairs, results, strict=True):
        parts[f"{i}-{j}"] = tile
        sums[bands[i]] += by_row
        sums[bands[j]] += by_column * (i != j)
        total += tile_squares.item() * (1 + (i != j))
    return Abstractions(alpha, Tiles(writer, parts), np.concatenate(gammas), sums, total)


def reduce(delta: Tiles, matrix: ShardedMatrix, k: int, seed: int) -> Reduction:
    """The meaning points projected on about their k main directions (Halko et al. 2011).

    The spectrum of δ soon turns flat, so exact directions would cost much and keep no more.
    """
    n_terms, resources = matrix.n_columns, matrix.resources
    rng, bands = np.random.default_rng(seed), bands_of(n_terms)
    product = rng.standard_normal((n_terms, min(k + _SPARE_AXES, n_terms)))
    product, n_done = matrix.checkpoints.load("reduction") or (product, 0)
    with graphs.caching(resources) as owner:
        for step in range(n_done, _POWER_STEPS + 1):
            basis = np.linalg.qr(product).Q.astype(np.float32)
            task = partial(_band_product, delta, bands, basis, owner, resources.cache_bytes)
            product = graphs.map_reduce(task, range(len(bands)), add_arrays, resources)
            matrix.checkpoints.save("reduction", product, step + 1)
    left, values, _ = np.linalg.svd(product, full_matrices=False)
    points = left[:, :k] * values[:k]
    points *= np.where(np.sum(points**3, axis=0) < 0, -1, 1)
    return Reduction(points.astype(np.float32), values[:k])


def _alpha_band(
    correlations: Correlations, keeper: _Keeper, terms: range
) -> tuple[Tile, list[Array]]:
    def make() -> list[Array]:
        alpha, gamma = correlations.band(terms)
        return [alpha, gamma, np.einsum("ij,ij->i", alpha, alpha, dtype=float)]

    return keeper.keep(f"alpha/{terms.start}", make)


def _fetch(tiles: Tiles, name: str, owner: str, cache_bytes: int) -> Array:
    return cache.cached(owner, name, lambda: tiles[name], cache_bytes if tiles.reader else 0)


@dataclass(frozen=True)
class _Distances:
    alpha: Tiles
    squares: tuple[Array, ...]
    keeper: _Keeper
    owner: str
    cache_bytes: int

    def tile(self, pair: tuple[int, int]) -> tuple[Tile, list[Array]]:
        """With the sums of its rows, of its columns, and of its squares."""
        return self.keeper.keep("delta/{}-{}".format(*pair), partial(self._make, *pair))

    def _make(self, i: int, j: int) -> list[Array]:
        left = _fetch(self.alpha, str(i), self.owner, self.cache_bytes)
        right = left if i == j else _fetch(self.alpha, str(j), self.owner, self.cache_bytes)
        tile, is_near = left @ right.T, np.empty((len(left), len(right)), bool)
        _to_distances(tile, np.array(self.squares[i]), np.array(self.squares[j]), is_near)
        if i == j:
            np.fill_diagonal(is_near, False)
        rows, columns = np.flatnonzero(is_near.any(axis=1)), np.flatnonzero(is_near.any(axis=0))
        exact = left[rows].astype(float) @ right[columns].astype(float).T
        _to_distances(exact, self.squares[i][rows], self.squares[j][columns], is_near)
        tile[np.ix_(rows, columns)] = exact
        if i == j:
            np.fill_diagonal(tile, 0)
        sums = (tile.sum(axis=axis, dtype=float) for axis in (1, 0))
        return [tile, *sums, np.einsum("ij,ij", tile, tile, dtype=float)]


@kernel
def _to_distances(products: Array, left: Array, right: Array, is_near: Array) -> None:
    for i in range(len(left)):
        for j in range(len(right)):
            products[i, j] = np.sqrt(max(left[i] + right[j] - 2 * products[i, j], 0))
            is_near[i, j] = products[i, j] < _NEAR * (left[i] + right[j])


def _band_product(
    delta: Tiles, bands: list[range], basis: Array, owner: str, cache_bytes: int, i: int
) -> Array:
    """What the tiles from the diagonal on, and their mirror images, add to δ @ basis."""
    product, own = np.zeros(basis.shape), slice(bands[i].start, bands[i].stop)
    for j in range(i, len(bands)):
        tile, other = (
            _fetch(delta, f"{i}-{j}", owner, cache_bytes),
            slice(bands[j].start, bands[j].stop),
        )
        product[own] += tile @ basis[other]
        if j > i:
            product[other] += tile.T @ basis[own]
    return product
