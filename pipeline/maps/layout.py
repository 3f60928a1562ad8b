"""Laying points out on a plane, so that neighbours stay together.

Nearest neighbours attract and random pairs repel, by stochastic gradient descent on the loss of
LargeVis (Tang et al. 2016), from a start on the principal plane.
"""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import current
from semspace.pipeline.maps.kohonen import CELLS_AT_ONCE, principal_plane
from semspace.pipeline.neighbours import BestOfRows
from semspace.storage.rows import Array

_NEIGHBOURS = 12
_EPOCHS = 120
_REPELLED = 6  # random pairs for each pair of neighbours
_START_SPREAD = 4.0
_GRAVITY = 0.03  # or groups without neighbours outside them would drift off
_REPULSION = np.float32(3)
_NEAR = np.float32(0.05)  # it bounds the repulsion of points that coincide


def lay_out(units: Array, seed: int = 0) -> Array:
    """Points × 2, filling the unit square, for points of length 1."""
    rng = np.random.default_rng(seed)
    with threadpool_limits(1, "blas"):
        mean, plane = principal_plane(units)
        start, neighbours = (units - mean) @ plane.T, _nearest(units)
    start *= _START_SPREAD / np.maximum(start.std(axis=0), 1e-12)
    places: Array = (start + rng.normal(0, 0.01, start.shape)).astype(np.float32)
    for rate in np.linspace(1, 0, _EPOCHS, endpoint=False, dtype=np.float32):
        others = rng.integers(len(units), size=(len(units) + neighbours.shape[1], _REPELLED))
        _descend(places, neighbours, others, rate)
        places -= _GRAVITY * rate * (places - places.mean(axis=0))
    places -= places.min(axis=0)
    places /= np.maximum(places.max(axis=0), 1e-12)
    return places


def _nearest(units: Array) -> Array:
    parts = np.array_split(np.arange(len(units)), len(units) ** 2 // CELLS_AT_ONCE + 1)
    task = partial(_nearest_of, units, min(_NEIGHBOURS + 1, len(units)))
    return np.concatenate(graphs.map_items(task, parts, current().here))


def _nearest_of(units: Array, n: int, rows: Array) -> Array:
    """Each row is among its own nearest, and does not pull at itself."""
    best = BestOfRows.empty(len(rows), n, -np.inf)
    best.take_in(units[rows] @ units.T, 0)
    return best.places


@kernel
def _descend(places: Array, neighbours: Array, others: Array, rate: np.float32) -> None:
    one = np.float32(1)
    for rank in range(neighbours.shape[1]):  # outermost, so that successive steps are independent
        for point in range(len(places)):
            x, y, near = places[point, 0], places[point, 1], neighbours[point, rank]
            dx, dy = x - places[near, 0], y - places[near, 1]
            pull = rate / (one + dx * dx + dy * dy)
            places[near, 0] += pull * dx
            places[near, 1] += pull * dy
            step_x, step_y = -pull * dx, -pull * dy
            for other in others[point + rank]:
                dx, dy = x - places[other, 0], y - places[other, 1]
                square = dx * dx + dy * dy
                push = _REPULSION * rate / ((_NEAR + square) * (one + square))
                step_x += push * dx
                step_y += push * dy
            places[point, 0], places[point, 1] = x + step_x, y + step_y
