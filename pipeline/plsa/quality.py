"""How good topics are: perplexity by document completion, and NPMI coherence."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.matrices.matrix import ShardedMatrix, add_arrays
from semspace.pipeline.neighbours import top
from semspace.pipeline.plsa.inference import Topics
from semspace.storage.errors import InputError
from semspace.storage.rows import Array, Rows

_COHERENCE_TERMS = 10
_PRIOR_TOKENS = 5


def halves(rows: Rows) -> tuple[Rows, Rows]:
    """Send each token to one of two halves by a fair coin, which is the same for every model."""
    rng = np.random.default_rng(0)
    fractions, wholes = np.modf(rows.data)
    first = rng.binomial(np.minimum(wholes, 2**62).astype(np.int64), 0.5)
    first = (first + fractions * rng.integers(2, size=len(first))).astype(np.float32)
    known, unseen = (
        rows._replace(data=half).without_zeros() for half in (first, rows.data - first)
    )
    return known, unseen


def completion(
    topics: Topics, table: Array, sums: Array, shares: Array, split: tuple[Rows, Rows]
) -> Array:
    """Fold in the first halves. Returns the tokens and the log-likelihood of the second ones.

    p(w|z) is table[w, z] / sums[z]. Each p(z|d) gains a few tokens' worth of the topics' `shares`,
    so that a topic which the first half happens to lack is not ruled out.
    """
    known, unseen = split
    lengths = known.row_sums()[:, None]
    mixtures = (lengths * topics.fold_in(known) + _PRIOR_TOKENS * shares) / (
        lengths + _PRIOR_TOKENS
    )
    log_likelihood = _log_likelihood(unseen, mixtures / sums, np.require(table, requirements="W"))
    return np.array([unseen.data.sum(dtype=float), log_likelihood])


def perplexity(totals: Array) -> float:
    """From the sum of the results of `completion`."""
    tokens, log_likelihood = totals
    if not tokens:
        raise InputError("The documents hold too few known terms to be scored. Pass more of them.")
    return float(np.exp(-log_likelihood / tokens))


@kernel
def _log_likelihood(rows: Rows, weights: Array, table: Array) -> float:
    total = 0.0
    for row in range(len(weights)):
        for p in range(rows.indptr[row], rows.indptr[row + 1]):
            probability = 0.0
            for z in range(weights.shape[1]):
                probability += weights[row, z] * table[rows.indices[p], z]
            total += rows.data[p] * np.log(probability)
    return total


def coherence(matrix: ShardedMatrix, components: Array) -> Array:
    """Each topic's mean NPMI over the pairs of its top terms, by the documents that hold them.

    A pair that never meets scores -1, and one that is in every document scores 1.
    """
    terms = np.array([top(np.ascontiguousarray(topic), _COHERENCE_TERMS) for topic in components])
    n_top = terms.shape[1]
    if n_top < 2:
        return np.zeros(len(terms))
    patterns = matrix.reduce(partial(_count_patterns, terms, matrix.n_columns), add_arrays)
    holds = (np.arange(2**n_top)[:, None] >> np.arange(n_top)) & 1
    first, second = np.array(list(itertools.combinations(range(n_top), 2))).T
    alone = patterns @ holds / matrix.shape[0]
    together = patterns @ (holds[:, first] & holds[:, second]) / matrix.shape[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(alone[:, first] * alone[:, second]) / np.log(together) - 1
    scores: Array = np.select([together == 0, together == 1], [-1, 1], npmi).mean(axis=1)
    return scores


def _count_patterns(terms: Array, n_columns: int, blocks: Iterator[Rows]) -> Array:
    """Topics × subsets of their top terms: the documents that hold just that subset, if any."""
    order = np.argsort(terms, axis=None)
    starts = np.searchsorted(terms.ravel()[order], np.arange(n_columns + 1)).astype(np.int32)
    topics, ranks = np.divmod(order, terms.shape[1])
    patterns = np.zeros((len(terms), 2 ** terms.shape[1]), np.int64)
    for rows in blocks:
        _add_patterns(rows, starts, topics, 1 << ranks, patterns)
    return patterns


@kernel
def _add_patterns(rows: Rows, starts: Array, topics: Array, bits: Array, patterns: Array) -> None:
    held = np.zeros(len(patterns), np.int64)
    for row in range(len(rows.indptr) - 1):
        for p in range(rows.indptr[row], rows.indptr[row + 1]):
            if rows.data[p]:
                for q in range(starts[rows.indices[p]], starts[rows.indices[p] + 1]):
                    held[topics[q]] |= bits[q]
        for topic in range(len(held)):
            patterns[topic, held[topic]] += 1
            held[topic] = 0
