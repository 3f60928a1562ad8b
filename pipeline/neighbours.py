"""Exact top-n: neighbours by cosine among terms or a store's documents, and other rankings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import Resources
from semspace.storage.manifest import Stored
from semspace.storage.rows import Array
from semspace.storage.shards import Shard


@dataclass(frozen=True)
class Points:
    """Vectors that are ready for cosines. Those of length zero are never a neighbour."""

    vectors: Array
    lengths: Array

    @classmethod
    def of(cls, vectors: Array, kept: Array | None = None) -> Self:
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        return cls(vectors, lengths if kept is None else lengths * kept)

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + self.lengths.nbytes

    def nearest(self, query: Array, n: int) -> tuple[Array, Array]:
        """The positions of the n nearest, and their cosines. Ties go to the earlier one."""
        if not query.any():
            return np.empty(0, np.intp), np.empty(0, np.float32)
        rows = np.flatnonzero(self.lengths)
        unit = (query / np.linalg.norm(query)).astype(np.float32)
        cosines = (self.vectors @ unit)[rows] / self.lengths[rows]
        best = top(cosines, n)
        return rows[best], np.clip(cosines[best], -1, 1)


def top(scores: Array, n: int) -> Array:
    """The positions of the n highest scores, highest first. Ties go to the earlier one."""
    lowest = np.partition(scores, -n)[-n] if len(scores) > n else -np.inf
    candidates = np.flatnonzero(scores >= lowest)
    return candidates[np.argsort(-scores[candidates], kind="stable")[:n]]


def cosines_with_all(units: Array, rows: Array) -> Array:
    """Of some unit vectors with all of them. A vector of zeros has none, and gets NaN."""
    cosines: Array = units[rows] @ units.T
    is_zero = np.einsum("ij,ij->i", units, units) == 0
    cosines[is_zero[rows]] = cosines[:, is_zero] = np.nan
    return cosines


class Hits(NamedTuple):
    shards: Array
    rows: Array  # among the shard's stored rows
    scores: Array


def nearest_documents(
    blocks: Sequence[tuple[Shard, Stored]],
    query: Array,
    compared: Callable[[Array], Array],
    scale: Array | None,
    n: int,
    owner: str,
    resources: Resources,
) -> Hits:
    """The n documents nearest to `query`, with each at `compared(vector) * scale`."""
    search = partial(_search_shard, query, compared, scale, n, owner, resources.cache_bytes)
    hits: Hits = graphs.map_reduce(search, list(enumerate(blocks)), partial(_best, n), resources)
    return hits


def _search_shard(
    query: Array,
    compared: Callable[[Array], Array],
    scale: Array | None,
    n: int,
    owner: str,
    cache_bytes: int,
    numbered: tuple[int, tuple[Shard, Stored]],
) -> Hits:
    number, (shard, stored) = numbered

    def load() -> Points:
        return Points.of(compared(shard.reader.array(stored)), shard.kept())

    points = cache.cached(owner, stored.path, load, cache_bytes)
    if scale is not None:
        points = Points.of(points.vectors * scale.astype(np.float32), points.lengths > 0)
    rows, scores = points.nearest(query, n)
    return Hits(np.full(len(rows), number), rows, scores)


def _best(n: int, parts: list[Hits]) -> Hits:
    shards, rows, scores = map(np.concatenate, zip(*parts, strict=True))
    best = top(scores, n)
    return Hits(shards[best], rows[best], scores[best])


Scoring = Callable[[Shard, Array], Array]
"""Takes a shard and its vectors, and gives one or more columns of scores."""


def top_documents(
    blocks: Sequence[tuple[Shard, Stored]],
    scoring: Scoring,
    compared: Callable[[Array], Array],
    n: int,
    resources: Resources,
) -> list[Hits]:
    """The n highest documents in each column of scores. Those at the origin have none."""
    rank = partial(_rank_shard, scoring, compared, n)
    hits: list[Hits] = graphs.map_reduce(
        rank, list(enumerate(blocks)), partial(_best_of_each, n), resources
    )
    return hits


def _rank_shard(
    scoring: Scoring,
    compared: Callable[[Array], Array],
    n: int,
    numbered: tuple[int, tuple[Shard, Stored]],
) -> list[Hits]:
    number, (shard, stored) = numbered
    vectors = shard.reader.array(stored)
    live = Points.of(compared(vectors), shard.kept()).lengths > 0
    hits = []
    for scores in np.ascontiguousarray(scoring(shard, vectors).T):
        rows = np.flatnonzero(live & ~np.isnan(scores))
        rows = rows[top(scores[rows], n)]
        hits.append(Hits(np.full(len(rows), number), rows, scores[rows]))
    return hits


def _best_of_each(n: int, parts: list[list[Hits]]) -> list[Hits]:
    return [_best(n, list(column)) for column in zip(*parts, strict=True)]
