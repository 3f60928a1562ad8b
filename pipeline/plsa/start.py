"""Topics to start from."""

import numpy as np
import scipy.sparse

from semspace.pipeline.kmeans import members, rough_clusters
from semspace.pipeline.plsa.inference import padded
from semspace.storage.rows import Array, Rows

_CLUSTERED_TERMS = 10_000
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
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    counts.eliminate_zeros()
    counts = counts[np.diff(counts.indptr) > 0]
    commonest = np.argsort(-counts.getnnz(axis=0), kind="stable")[:_CLUSTERED_TERMS]
    weights = TfidfTransformer().fit_transform(normalize(counts[:, commonest], "max").sqrt())
    n_clusters = min(n_topics, counts.shape[0])
    with threadpool_limits(1, "blas"):  # threads would change the rounding
        axes = randomized_svd(weights, n_clusters, n_iter=2, random_state=seed)[2]
    clusters = rough_clusters(normalize(weights @ axes.T), n_clusters, seed)
    return normalize(members(clusters, n_clusters) @ normalize(counts, "l1"), "l1").tocoo()
