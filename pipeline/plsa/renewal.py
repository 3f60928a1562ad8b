"""A start from an earlier fit's topics, with room for the themes that have come since.

EM does not leave a good start, so a new theme would be spread over the old topics. It is found by
its terms, which have become much more common, and is given topics of its own before the first pass.
"""

from typing import NamedTuple

import numpy as np

from semspace.pipeline.plsa.inference import padded
from semspace.pipeline.plsa.start import first_topics
from semspace.storage.rows import Array, Rows

_RISE, _LEAST_DOCUMENTS = 2, 4  # a term has risen if its share has doubled, in this many documents
_SURE_DEVIATIONS = 4  # words come in bursts, so fewer would find themes in a steady corpus
_RISEN_SHARE, _SURELY_RISEN_SHARE = 0.5, 0.05  # of a document's terms; either makes it novel
_LEAST_THEME = 0.2  # of a topic's mean share
_SMOOTHING = 0.02


class Earlier(NamedTuple):
    topics: Array  # p(w|z) as terms × topics, with zeros for the terms that are new
    shares: Array
    beta: float
    old_share: float  # of today's documents, those that were there then


def renewed_topics(
    earlier: Earlier, term_shares: Array, sample: Rows, n_topics: int, rng: np.random.Generator
) -> Array:
    """A padded table of counts, as `first_topics` gives."""
    novel = sample.select(_is_novel(earlier, term_shares, sample))
    novel_share = novel.n_rows / (sample.n_rows or 1)
    n_free = n_topics - len(earlier.shares)
    is_theme = novel.n_rows >= _LEAST_DOCUMENTS and novel_share * n_topics >= _LEAST_THEME
    n_new = max(n_free, min(max(round(novel_share * n_topics), 1), n_topics - 1) * is_theme)
    topics, shares = _merged(earlier, n_topics - n_new)
    topics += (_SMOOTHING * term_shares).astype(np.float32)[:, None]
    topics *= (shares * (1 - n_new / n_topics) / topics.sum(axis=0)).astype(np.float32)
    if n_new:
        new = first_topics(term_shares, novel if is_theme else sample, n_new, rng)[:, :n_new]
        topics = np.hstack([topics, new * np.float32(n_new / n_topics)])
    return padded(topics)


def _is_novel(earlier: Earlier, term_shares: Array, sample: Rows) -> Array:
    then = earlier.topics @ earlier.shares.astype(np.float32)
    df, old = np.bincount(sample.indices, minlength=len(then)), earlier.old_share
    shortfall = 1 - then / np.maximum(term_shares, np.finfo(np.float32).tiny)
    has_risen = (df >= _LEAST_DOCUMENTS) & (shortfall > 1 - 1 / _RISE)
    # By chance, the number of old documents among a term's would be binomial.
    is_sure = has_risen & (df * old * shortfall**2 >= _SURE_DEVIATIONS**2 * (1 - old))

    def holds(terms: Array, share: float) -> Array:
        held = sample._replace(data=terms[sample.indices]).row_sums()
        is_enough: Array = held > share * np.diff(sample.indptr)
        return is_enough

    return holds(has_risen, _RISEN_SHARE) | holds(is_sure, _SURELY_RISEN_SHARE)


def _merged(earlier: Earlier, n_kept: int) -> tuple[Array, Array]:
    """Fewer topics. Those that cost least, being small and like another, are added to that one."""
    topics, shares = earlier.topics, earlier.shares.copy()
    weights, is_kept = np.diag(shares), np.ones(len(shares), bool)
    if n_kept >= len(shares):
        return topics.copy(), shares
    roots = np.sqrt(topics)
    distances = 1 - (roots.T @ roots).astype(float)
    del roots
    np.fill_diagonal(distances, np.inf)
    while is_kept.sum() > n_kept:
        costs = distances * np.outer(shares, shares) / np.add.outer(shares, shares)
        pair = np.unravel_index(costs.argmin(), costs.shape)
        small, large = sorted(pair, key=lambda topic: shares[topic])
        shares[large] += shares[small]
        weights[:, large] += weights[:, small]
        distances[small], distances[:, small], is_kept[small] = np.inf, np.inf, False
    return topics @ (weights / shares)[:, is_kept].astype(np.float32), shares[is_kept]
