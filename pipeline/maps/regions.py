"""Dividing a map into regions with names."""

from typing import NamedTuple

import numpy as np

from semspace.pipeline import kmeans
from semspace.pipeline.lexicon.clusters import count_terms, telling_terms
from semspace.pipeline.vocabulary import Vocabulary
from semspace.storage.rows import Array, Rows

_NAMING_TERMS = 3


class Regions(NamedTuple):
    """For each node of a grid: the number of its region, and from 0 to 1 how surely it is there."""

    numbers: Array
    confidence: Array
    names: list[str]


def by_class(values: Array, classes: list[str]) -> Regions:
    """From decision values, whose margin runs from -1 to 1."""
    confidence = np.clip((values.max(axis=-1) + 1) / 2, 0, 1)
    return Regions(values.argmax(axis=-1).astype(np.int32), confidence, classes)


def by_terms(
    weights: Array, n: int, nodes: Array, rows: Rows, vocabulary: Vocabulary, seed: int
) -> Regions:
    """Clusters of nodes, named by the terms of some documents, which are at `nodes`.

    Confidence falls to 0 where the next cluster's centre is as near as the node's own.
    """
    flat = weights.reshape(-1, weights.shape[-1])
    used = np.unique(nodes)
    clusters = groups_of(flat[used], n, seed)
    totals = kmeans.totals_of(flat[used], clusters, clusters.max() + 1)
    distances = np.column_stack([np.linalg.norm(flat - t[:-1] / t[-1], axis=1) for t in totals])
    numbers = distances.argmin(axis=1).astype(np.int32)
    nearest = np.sort(np.column_stack([distances, np.full(len(flat), np.inf)]), axis=1)
    leads = 1 - nearest[:, 0] / np.maximum(nearest[:, 1], 1e-12)
    confidence = np.clip(leads / (np.quantile(leads, 0.9) or 1), 0, 1).astype(np.float32)
    names = names_of(rows, numbers[nodes], len(totals), vocabulary)
    return Regions(numbers.reshape(weights.shape[:2]), confidence.reshape(weights.shape[:2]), names)


def groups_of(points: Array, n: int, seed: int) -> Array:
    """At most n clusters, numbered from the largest."""
    clusters = kmeans.rough_clusters(points, n, seed, work=0)
    numbers: Array = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
    return numbers


def names_of(rows: Rows, groups: Array, n: int, vocabulary: Vocabulary) -> list[str]:
    """The terms that set each group of documents apart."""
    counts = count_terms(rows, groups, n)
    terms = telling_terms(counts, kmeans.sizes(groups, n), vocabulary)
    return [" ".join(words[:_NAMING_TERMS]) for words in terms]
