"""Spherical k-means, on points in memory or in blocks."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.latent import unit_rows
from semspace.pipeline.matrix import add_arrays
from semspace.storage.errors import InputError, check_count
from semspace.storage.rows import Array

_ROUNDS = 10
_MOST_TRIES = 10  # one often joins two clusters, which later rounds seldom part again
_WORK = 150_000_000  # points × axes × clusters, over all tries
_SAMPLE = 20_000
_SAMPLE_PER_CLUSTER = 10
_MOST_PASSES = 50
_LEAST_GAIN = 1e-4


def rough_clusters(points: Array, n: int, seed: int, work: float = _WORK) -> Array:
    """The cluster of each point, after a few rounds. There may be fewer than n."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    n_tries = min(max(int(work) // (points.size * n), 1), _MOST_TRIES)
    kmeans = KMeans(min(n, len(points)), n_init=n_tries, max_iter=_ROUNDS, random_state=seed)
    with threadpool_limits(1), warnings.catch_warnings():  # threads would change the rounding
        warnings.simplefilter("ignore", ConvergenceWarning)  # about fewer distinct points
        clusters: Array = kmeans.fit_predict(points)
    return clusters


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
    return np.where(points.any(axis=1), cosines.argmax(axis=1), -1), cosines.max(axis=1)


def sizes(clusters: Array, n: int) -> Array:
    """The points in each cluster. Cluster -1 is left out."""
    return np.bincount(clusters + 1, minlength=n + 1)[1:]


def members(clusters: Array, n: int) -> Any:
    """Clusters × points, sparse. Cluster -1 is left out."""
    import scipy.sparse

    return scipy.sparse.eye(n + 1, n, format="csr", dtype=np.float32)[clusters].T.tocsr()


def totals_of(points: Array, clusters: Array, n: int) -> Array:
    """The sum of each cluster's points, and then their number."""
    return np.column_stack([members(clusters, n) @ points, sizes(clusters, n)])


def _sample(
    load: Callable[[Any], Array], share: float, seed: int, numbered: tuple[int, Any]
) -> Array:
    points = load(numbered[1])
    is_drawn = np.random.default_rng([seed, numbered[0]]).random(len(points)) < share
    sample: Array = points[is_drawn & points.any(axis=1)]
    return sample


def _block_totals(load: Callable[[Any], Array], centres: Array, block: Any) -> Array:
    points = load(block)
    return totals_of(points, assign(points, centres)[0], len(centres))


def _centres_of(totals: Array) -> Array:
    return unit_rows(totals[totals[:, -1] > 0, :-1]).astype(np.float32)
