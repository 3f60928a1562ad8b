"""Topics to start from."""

import warnings

import numpy as np
import scipy.sparse

from semspace.pipeline.plsa.inference import padded
from semspace.storage.rows import Array, Rows

_CLUSTERED_TERMS = 10_000
_KMEANS_ROUNDS = 10
_KMEANS_TRIES = 10  # one often joins two clusters, which EM seldom parts again
_KMEANS_WORK = 150_000_000  # points × axes × clusters, over all tries
_CLUSTER_SHARE = 0.5  # of a topic's start; the rest is the corpus at large


def clustering_bytes(n_documents: int, n_terms: int, n_topics: int) -> int:
    """The SVD and k-means hold about five dense arrays with a column for each topic."""
    return 5 * 4 * (n_topics + 10) * (n_documents + min(n_terms, _CLUSTERED_TERMS))


def first_topics(
    term_shares: Array, sample: Rows, n_topics: int, rng: np.random.Generator
) -> Array:
    """A padded table of the corpus's distribution with noise, and of the sample's clusters."""
    seed = int(rng.integers(2**31))
    clusters = (
        _cluster_distributions(sample.to_scipy(), n_topics, seed) if sample.data.any() else None
    )
    topics = rng.random((len(term_shares), n_topics), np.float32)
    topics *= (2 * (1 - _CLUSTER_SHARE) * term_shares).astype(np.float32)[:, None]
    if clusters is not None:
        topics[clusters.col, clusters.row] += _CLUSTER_SHARE * clusters.data
    topics /= n_topics
    return padded(topics)


def _cluster_distributions(
    counts: scipy.sparse.csr_matrix, n_topics: int, seed: int
) -> scipy.sparse.coo_matrix:
    """The terms' distribution in each k-means cluster of a rough LSA space."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    counts.eliminate_zeros()
    counts = counts[np.diff(counts.indptr) > 0]
    commonest = np.argsort(-counts.getnnz(axis=0), kind="stable")[:_CLUSTERED_TERMS]
    weights = TfidfTransformer().fit_transform(normalize(counts[:, commonest], "max").sqrt())
    n_clusters = min(n_topics, counts.shape[0])
    with threadpool_limits(1), warnings.catch_warnings():  # threads would change the rounding
        warnings.simplefilter("ignore", ConvergenceWarning)  # there may be fewer distinct points
        axes = randomized_svd(weights, n_clusters, n_iter=2, random_state=seed)[2]
        n_tries = min(max(_KMEANS_WORK // (counts.shape[0] * n_clusters**2), 1), _KMEANS_TRIES)
        kmeans = KMeans(n_clusters, n_init=n_tries, max_iter=_KMEANS_ROUNDS, random_state=seed)
        clusters = kmeans.fit_predict(normalize(weights @ axes.T))
    members = scipy.sparse.eye(n_clusters, format="csc", dtype=np.float32)[:, clusters]
    return normalize(members @ normalize(counts, "l1"), "l1").tocoo()
