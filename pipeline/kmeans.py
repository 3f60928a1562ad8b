"""Spherical k-means, on points in memory or in blocks."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.matrices.matrix import add_arrays
from semspace.pipeline.spaces.latent import unit_rows
from semspace.storage.errors import InputError, check_count
from semspace.storage.rows import Array

_ROUNDS = 10
_MOST_TRIES = 10  # one often joins two clusters, which later rounds seldom part again
_WORK = 150_000_000  # points × axes × clusters, over all tries
_SAMPLE = 20_000
_SAMPLE_PER_CLUSTER = 10
_SEEDING_SAMPLE, _SEEDING_PER_CLUSTER = 4000, 50
_MOST_PASSES = 50
_LEAST_GAIN = 1e-4


def rough_clusters(points: Array, n: int, seed: int, work: float = _WORK) -> Array:
    """Each point's Euclidean cluster, after a few rounds. There may be fewer than n."""
    n_tries = min(max(int(work) // (points.size * n), 1), _MOST_TRIES)
    attempt = partial(_attempt, points, min(n, len(points)), seed)
    with threadpool_limits(1, "blas"):  # threads would change the rounding
        tries = graphs.map_items(attempt, range(n_tries), current().here)
    return max(tries, key=itemgetter(0))[1]


def centres(
    load: Callable[[Any], Array],
    blocks: Sequence[Any],
    n_points: int,
    n: int,
    seed: int,
    resources: Resources,
) -> Array:
    """Unit centres, largest cluster first. `load` gives a block's points: unit rows, or zeros."""
    check_count("seed", seed, least=0)
    share = max(_SAMPLE, _SAMPLE_PER_CLUSTER * n) / n_points
    sample = sample_of(load, blocks, share, seed, resources)
    if len(sample) < n:
        raise InputError(f"{len(sample):,} points cannot make {n:,} clusters. Ask for fewer.")
    totals, fit = totals_of(sample, rough_clusters(sample, n, seed, 10 * _WORK), n), 0.0
    with threadpool_limits(1, "blas"):
        for _ in range(_MOST_PASSES):
            task = partial(_block_totals, load, _centres_of(totals))
            totals = graphs.map_reduce(task, blocks, add_arrays, resources)
            earlier, fit = fit, np.linalg.norm(totals[:, :-1], axis=1).sum()
            if fit < earlier * (1 + _LEAST_GAIN):
                break
    return _centres_of(totals[np.argsort(-totals[:, -1], kind="stable")])


def sample_of(
    load: Callable[[Any], Array],
    blocks: Sequence[Any],
    share: float,
    seed: int,
    resources: Resources,
) -> Array:
    """About this share of the points that are not zero."""
    take = partial(_sample, load, share, seed)
    return np.concatenate(graphs.map_items(take, list(enumerate(blocks)), resources))


def assign(points: Array, centres: Array) -> tuple[Array, Array]:
    """Each point's cluster and its cosine to the centre. A point of zeros gets -1."""
    cosines = points @ centres.T
    clusters = cosines.argmax(axis=1)
    best = cosines[np.arange(len(points)), clusters]
    doubtful = np.flatnonzero(best == 0)
    clusters[doubtful[~points[doubtful].any(axis=1)]] = -1
    return clusters, best


def sizes(clusters: Array, n: int) -> Array:
    """The points in each cluster. Cluster -1 is left out."""
    return np.bincount(clusters + 1, minlength=n + 1)[1:]


def members(clusters: Array, n: int) -> Any:
    """Clusters × points, sparse. Cluster -1 is left out."""
    import scipy.sparse

    is_member = clusters >= 0
    ones, indptr = np.ones(is_member.sum(), np.float32), np.r_[0, np.cumsum(is_member)]
    return scipy.sparse.csc_matrix((ones, clusters[is_member], indptr), (n, len(clusters)))


def totals_of(points: Array, clusters: Array, n: int) -> Array:
    """The sum of each cluster's points, and then their number."""
    return np.column_stack([members(clusters, n) @ points, sizes(clusters, n)])


def _attempt(points: Array, n: int, seed: int, number: int) -> tuple[float, Array]:
    """How much of the points' squares the clusters explain, and the clusters."""
    rng = np.random.default_rng([seed, number])
    drawn = rng.permutation(len(points))[: max(_SEEDING_SAMPLE, _SEEDING_PER_CLUSTER * n)]
    means, clusters = _far_apart(points[drawn], n, rng), np.full(len(points), -1)
    for _ in range(_ROUNDS):
        scores = points @ means.T
        scores -= np.einsum("ij,ij->i", means, means) / 2
        earlier, clusters = clusters, scores.argmax(axis=1)
        if np.array_equal(earlier, clusters):
            break
        sums, counts = members(clusters, n) @ points, sizes(clusters, n)[:, None]
        np.divide(sums, counts, out=means, where=counts > 0)
    return float(np.sum(means * sums, dtype=float)), clusters


def _far_apart(points: Array, n: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007), from points in random order."""
    squares = np.einsum("ij,ij->i", points, points)

    def gaps_to(rows: Array) -> Array:
        gaps: Array = squares[rows, None] + squares - 2 * points[rows] @ points.T
        return np.maximum(gaps, 0, out=gaps)

    chosen, (gaps,) = [0], gaps_to(np.array([0]))
    for draws in rng.random((n - 1, 2 + int(math.log(n)))):
        ends = np.cumsum(gaps, dtype=float)
        candidates = np.searchsorted(ends, draws * ends[-1])
        outcomes = np.minimum(gaps_to(candidates), gaps)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(candidates[best])
        gaps = outcomes[best]
    return points[chosen]


def _sample(
    load: Callable[[Any], Array], share: float, seed: int, numbered: tuple[int, Any]
) -> Array:
    points = load(numbered[1])
    is_drawn = np.random.default_rng([seed, numbered[0]]).random(len(points)) < share
    drawn = points[is_drawn]
    sample: Array = drawn[drawn.any(axis=1)]
    return sample


def _block_totals(load: Callable[[Any], Array], centres: Array, block: Any) -> Array:
    points = load(block)
    return totals_of(points, assign(points, centres)[0], len(centres))


def _centres_of(totals: Array) -> Array:
    return unit_rows(totals[totals[:, -1] > 0, :-1]).astype(np.float32)
