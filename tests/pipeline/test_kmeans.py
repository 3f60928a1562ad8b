import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import semspace as ss
from semspace.pipeline.kmeans import rough_clusters


def inertia(points, clusters):
    groups = (points[clusters == cluster] for cluster in np.unique(clusters))
    return sum(np.square(group - group.mean(axis=0)).sum() for group in groups)


@pytest.mark.parametrize("seed", range(3))
def test_rough_clusters_are_as_tight_as_those_of_scikit_learn(seed):
    points = make_blobs(6000, 8, centers=15, cluster_std=2, random_state=seed)[0].astype(np.float32)
    theirs = KMeans(15, n_init=10, random_state=0).fit(points).inertia_
    assert inertia(points, rough_clusters(points, 15, seed)) < 1.01 * theirs


def test_rough_clusters_do_not_depend_on_the_threads():
    points = np.random.default_rng(0).random((500, 4), np.float32)
    with ss.resources(workers=1):
        alone = rough_clusters(points, 9, 0)
    with ss.resources(workers=3):
        assert rough_clusters(points, 9, 0).tolist() == alone.tolist()


def test_equal_points_share_a_cluster_even_if_some_stay_empty():
    kinds = np.arange(30) % 3
    assert adjusted_rand_score(kinds, rough_clusters(np.eye(3, dtype=np.float32)[kinds], 8, 0)) == 1
