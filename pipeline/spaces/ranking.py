"""Exact top-n over a store's documents, for many queries at once."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.matrices.matrix import balanced
from semspace.pipeline.neighbours import BestOfRows
from semspace.pipeline.spaces.latent import unit_rows
from semspace.storage.manifest import Stored
from semspace.storage.rows import Array
from semspace.storage.shards import Shard

Scorer = Callable[[Shard, Sequence[slice]], Iterator[Array]]
"""For each slice of its queries: their scores × a shard's stored rows. NaN is no score."""

CELLS_AT_ONCE = 1_000_000  # of scores; they should stay in the CPU's cache


class Hits(NamedTuple):
    shards: Array
    rows: Array  # among the shard's stored rows
    scores: Array


def joined(parts: Sequence[Hits]) -> Hits:
    return Hits(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Vectors:
    """A space's stored vectors, by the name of their shard."""

    stored: dict[str, Stored]
    compared: Callable[[Array], Array]
    owner: str
    cache_bytes: int

    def of(self, shard: Shard) -> Array:
        return shard.reader.array(self.stored[shard.entry.name])

    def units(self, shard: Shard) -> Array:
        """Ready for cosines. A document without a place is NaN, and so are its cosines."""

        def load() -> Array:
            points = np.require(self.compared(self.of(shard)), requirements="W")
            lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
            points /= np.where(lengths, lengths, np.float32("nan"))[:, None]
            return points

        return cache.cached(self.owner, shard.entry.name, load, self.cache_bytes)


@dataclass(frozen=True)
class Cosines:
    """A scorer. Each axis of the queries and of the documents may be multiplied by `scale`."""

    vectors: Vectors
    queries: Array
    scale: Array | None = None

    def __call__(self, shard: Shard, batches: Sequence[slice]) -> Iterator[Array]:
        units, queries = self.vectors.units(shard), self.queries
        if self.scale is not None:
            units, queries = unit_rows(units * self.scale), queries * self.scale
        queries = unit_rows(queries).astype(np.float32)
        queries[~queries.any(axis=1)] = np.nan
        return (queries[batch] @ units.T for batch in batches)


def rank(
    shards: Sequence[Shard],
    scorer: Scorer,
    n_queries: int,
    n: int,
    resources: Resources,
    floor: float = -np.inf,
) -> list[Hits]:
    """Each query's n best documents above `floor`, among those that the shards keep.

    Ties go to the earlier document, so the result does not depend on the tasks.
    """
    sizes = [shard.entry.n_rows for shard in shards]
    n, firsts = min(n, sum(sizes)), np.cumsum([0, *sizes])
    placed = list(zip(shards, firsts.tolist(), strict=False))
    runs = [placed[start:stop] for start, stop in balanced(sizes, resources.threads)]
    with _blas().limit(limits=1):  # our own threads use the cores
        parts = graphs.map_items(partial(_rank_run, scorer, n_queries, n, floor), runs, resources)
    best = parts[0]
    for part in parts[1:]:
        best.merge(part)
    numbers = np.searchsorted(firsts, best.places, side="right") - 1
    columns = zip(numbers, best.places - firsts[numbers], best.scores, strict=True)
    counts = np.count_nonzero(best.places >= 0, axis=1)
    return [Hits(*(c[:count] for c in row)) for row, count in zip(columns, counts, strict=True)]


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _rank_run(
    scorer: Scorer, n_queries: int, n: int, floor: float, run: list[tuple[Shard, int]]
) -> BestOfRows:
    best = BestOfRows.empty(n_queries, n, floor)
    for shard, first in run:
        kept = shard.kept()
        if kept is not None and not kept.any():
            continue
        edges = [*range(0, n_queries, CELLS_AT_ONCE // shard.entry.n_rows + 1), n_queries]
        batches = list(itertools.starmap(slice, itertools.pairwise(edges)))
        for batch, scores in zip(batches, scorer(shard, batches), strict=True):
            if kept is not None:
                scores[:, ~kept] = np.nan
            best.rows(batch).take_in(scores, first)
    return best
