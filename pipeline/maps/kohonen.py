"""Kohonen's batch self-organising map, on points in blocks.

A pass finds each point's best node, sums the points by node, and moves every node to the mean of
the points around it on the grid, under a Gaussian. The radius shrinks from pass to pass. While it
is wide, a coarse grid and a sample give the same means, so only the last passes read every point.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from semspace.pipeline import kmeans
from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.progress import stage
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.matrices.matrix import add_arrays
from semspace.storage.errors import InputError
from semspace.storage.rows import Array

SAMPLE_PER_NODE = 10
CELLS_AT_ONCE = 2_000_000  # of points × nodes

_FIRST_RADIUS = 0.25  # of the side
_SHRINKING = 0.85
_COARSE_RADIUS = 1.0  # in steps of the coarse grid
_LEAST_SAMPLE, _SAMPLE_BLOCKS = 10_000, 8
_LEAST_PULL = 1e-30  # so that a node far from every point still has a mean


class Matches(NamedTuple):
    """Each point's best node, its distance from it, and its second best. Zeros get node -1."""

    nodes: Array
    distances: Array
    seconds: Array


def train(
    load: Callable[[Any], Array],
    blocks: Sequence[Any],
    n_points: int,
    size: int,
    radius: float,
    n_passes: int,
    seed: int,
    resources: Resources,
) -> Array:
    """Size × size × axes. `load` gives a block's points, of which zeros are left out."""
    sample = kmeans.sample_of(load, blocks, _sample_size(size) / n_points, seed, resources)
    if not len(sample):
        raise InputError("No document has a place in this space, so there is nothing to map.")
    np.random.default_rng(seed).shuffle(sample)
    n_steps = max(math.ceil(math.log(radius / (_FIRST_RADIUS * size), _SHRINKING)), n_passes) + 1
    radii = np.geomspace(max(_FIRST_RADIUS * size, radius), radius, n_steps)
    sides = [min(max(math.ceil(size * _COARSE_RADIUS / wide), 2), size) for wide in radii]
    sides[-n_passes:] = [size] * n_passes
    here = resources.here
    # Our own threads use the cores. BLAS's would spin beside them, and round by their number.
    with threadpool_limits(1, "blas"), stage("Organising the map") as report:
        weights = _plane(sample[:_LEAST_SAMPLE], sides[0])
        for step, (wide, side) in enumerate(zip(radii, [*sides[1:], size], strict=True)):
            if step < n_steps - n_passes:
                parts = np.array_split(sample[: _sample_size(len(weights))], _SAMPLE_BLOCKS)
                totals = _totals(np.asarray, parts, weights, here)
            else:
                totals = _totals(load, blocks, weights, resources)
            weights = smoothed_means(totals, wide / size, side)
            report((step + 1) / n_steps, f"radius {wide:.1f}")
    return weights


def smoothed_means(totals: Array, radius: float, side: int) -> Array:
    """The means on a grid of any side, from each node's sums and then its number of points.

    The radius is a share of the side. A Gaussian is separable, so no nodes × nodes array is made.
    """
    gaps = np.subtract.outer(*((np.arange(n) + 0.5) / n for n in (side, len(totals))))
    pull = np.maximum(np.exp(-0.5 * (gaps / radius) ** 2), _LEAST_PULL)
    spread = pull @ np.tensordot(pull, totals, 1)
    means: Array = (spread[..., :-1] / spread[..., -1:]).astype(np.float32)
    return means


def match(points: Array, weights: Array, with_seconds: bool = False) -> Matches:
    """Exact, a tile at a time: the nearest node has the highest x·w − ‖w‖²/2."""
    flat = weights.reshape(-1, weights.shape[-1])
    centre = flat.mean(axis=0)  # far from the origin, float32 could not tell near nodes apart
    moved = flat - centre
    extended = np.vstack([moved.T, -0.5 * np.einsum("ij,ij->i", moved, moved)])
    nodes, seconds = np.full((2, len(points)), -1, np.int32)
    distances, placed = np.zeros(len(points), np.float32), np.flatnonzero(points.any(axis=1))
    n_rows = CELLS_AT_ONCE // len(flat) + 1
    tile = np.empty((min(n_rows, len(placed)), len(flat)), np.float32)
    for start in range(0, len(placed), n_rows):
        rows = placed[start : start + n_rows]
        own = np.column_stack([points[rows] - centre, np.ones(len(rows), np.float32)])
        scores = np.matmul(own, extended, out=tile[: len(rows)])
        nodes[rows] = best = scores.argmax(axis=1)
        distances[rows] = np.linalg.norm(own[:, :-1] - moved[best], axis=1)
        if with_seconds:
            scores[np.arange(len(rows)), best] = -np.inf
            seconds[rows] = scores.argmax(axis=1)
    return Matches(nodes, distances, seconds)


def errors(matches: Matches, size: int) -> Array:
    """Sums for the two errors: points, distances, and points whose best two nodes do not touch."""
    is_placed = matches.nodes >= 0
    first, second = (np.divmod(n[is_placed], size) for n in (matches.nodes, matches.seconds))
    are_apart = np.abs(np.subtract(first, second)).max(axis=0, initial=0) > 1
    return np.array([len(are_apart), matches.distances.sum(dtype=float), are_apart.sum()])


def u_matrix(weights: Array) -> Array:
    """Each node's mean distance from the nodes above, below and beside it (Ultsch)."""
    sums, counts = np.zeros((2, *weights.shape[:2]))
    for turned in (np.asarray, partial(np.swapaxes, axis1=0, axis2=1)):
        steps = np.linalg.norm(np.diff(turned(weights), axis=0), axis=2)
        for end in (slice(None, -1), slice(1, None)):
            turned(sums)[end] += steps
            turned(counts)[end] += 1
    means: Array = sums / counts
    return means


def principal_plane(points: Array) -> tuple[Array, Array]:
    """The mean, and the two main directions, each as long as the spread along it."""
    mean = points.mean(axis=0, dtype=float)
    centred = points - mean
    variances, directions = np.linalg.eigh(centred.T @ centred / len(points))
    main = (directions * np.sqrt(np.maximum(variances, 0))).T[::-1][:2]
    main *= np.sign(main[np.arange(len(main)), np.abs(main).argmax(axis=1)])[:, None]
    return mean, np.pad(main, ((0, 2 - len(main)), (0, 0)))


def _plane(points: Array, side: int) -> Array:
    mean, (across, down) = principal_plane(points)
    steps = np.linspace(-1, 1, side)[:, None]
    plane: Array = (mean + (steps * down)[:, None] + steps * across).astype(np.float32)
    return plane


def _sample_size(side: int) -> int:
    return max(SAMPLE_PER_NODE * side**2, _LEAST_SAMPLE)


def _totals(
    load: Callable[[Any], Array], blocks: Sequence[Any], weights: Array, resources: Resources
) -> Array:
    task = partial(_block_totals, load, weights)
    totals: Array = graphs.map_reduce(task, blocks, add_arrays, resources)
    return totals.reshape(*weights.shape[:2], -1)


def _block_totals(load: Callable[[Any], Array], weights: Array, block: Any) -> Array:
    points = load(block)
    return kmeans.totals_of(points, match(points, weights).nodes, len(weights) ** 2)
