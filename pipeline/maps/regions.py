"""Dividing a map into regions with names."""

from typing import NamedTuple

import numpy as np

from semspace.pipeline import kmeans
from semspace.pipeline.lexicon.clusters import count_terms, telling_terms
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.spaces.latent import unit_rows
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


def by_terms(weights: Array, n: int, nodes: Array, rows: Rows, vocabulary: Vocabulary) -> Regions:
    """Ward's clusters of adjoining nodes, named by the terms of some documents at `nodes`.

    Confidence is a node's cosine to its region's centre, as a share of the highest there.
    """
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.feature_extraction.image import grid_to_graph

    grid = weights.shape[:2]
    units, n = unit_rows(weights.reshape(-1, weights.shape[-1])), min(n, grid[0] * grid[1])
    ward = AgglomerativeClustering(n, connectivity=grid_to_graph(*grid))
    numbers = ward.fit_predict(units).astype(np.int32)
    centres = unit_rows(kmeans.members(numbers, n) @ units)
    cosines, highest = np.einsum("ij,ij->i", units, centres[numbers]), np.full(n, 1e-6, np.float32)
    np.maximum.at(highest, numbers, cosines)
    confidence = np.clip(cosines / highest[numbers], 0, 1) ** 2  # squared, to show differences
    names = names_of(rows, numbers[nodes], n, vocabulary)
    return Regions(numbers.reshape(grid), confidence.reshape(grid), names)


def groups_of(points: Array, n: int, seed: int) -> Array:
    """At most n clusters, numbered from the largest."""
    clusters = kmeans.rough_clusters(points, n, seed, work=0)
    numbers: Array = np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
    return numbers


def names_of(rows: Rows, groups: Array, n: int, vocabulary: Vocabulary) -> list[str]:
    """The terms that set each group of documents apart."""
    counts = count_terms(rows, groups, n)
    terms = telling_terms(counts, kmeans.sizes(groups, n), vocabulary)
    return [" ".join(_unlike(words)[:_NAMING_TERMS]) for words in terms]


def _unlike(words: list[str]) -> list[str]:
    """Single characters last, and none that repeats an earlier one, as "films" does "film"."""
    kept: list[str] = []
    for word in sorted(words, key=lambda word: len(word) == 1):
        pairs = (sorted((word, other), key=len) for other in kept)
        if not any(len(short.encode()) > 2 and short in long for short, long in pairs):
            kept.append(word)
    return kept
