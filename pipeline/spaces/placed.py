"""The documents of a store as one space has placed them: ranking them, and fetching the hits."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.spaces.ranking import (
    CELLS_AT_ONCE,
    Cosines,
    Hits,
    Scorer,
    Vectors,
    joined,
    rank,
)
from semspace.storage.errors import NotFoundError, check_count
from semspace.storage.folders import Disk
from semspace.storage.manifest import SpaceEntry, Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard, Where, check_columns
from semspace.storage.store import Store
from semspace.storage.tables import concat, to_frame

if TYPE_CHECKING:
    import pandas as pd

Block = tuple[Shard, Stored]
"""A shard and its vectors."""

Scoring = Callable[[Shard, Array], Array]
"""Takes a shard and its vectors, and gives one or more columns of scores."""

_has_answered = threading.Event()


class PlacedDocuments:
    def __init__(
        self, store: Store, entry: SpaceEntry, comparing: Callable[[], Callable[[Array], Array]]
    ) -> None:
        self.shards = store.shards()
        self.blocks = [(shard, entry.vectors[shard.entry.name]) for shard in self.shards]
        self._store, self._entry, self._comparing = store, entry, comparing
        self.owner = cache.new_owner(self)

    def matching(self, where: Where | None, columns: Sequence[str] = ()) -> list[Block]:
        """The blocks, narrowed by `where`. The documents must have these columns."""
        check_columns(columns, self._store.columns)
        return [(s, self._entry.vectors[s.entry.name]) for s in self._store.shards(where)]

    def locate(self, id: str) -> Hits:
        resources = self.resources
        find = partial(_row_of, str(id), self.owner, resources.cache_bytes)
        rows = graphs.map_items(find, self.shards, resources)
        for shard, row in enumerate(rows):
            if row >= 0:
                return Hits(np.array([shard]), np.array([row]), np.ones(1))
        raise NotFoundError(f"No document has the id {id!r}. A search shows the ids of its hits.")

    def with_ids(self, ids: pa.Array) -> list[tuple[pa.Table, Array]]:
        """The ids that each shard has among these, and their vectors."""
        return graphs.map_items(partial(_with_ids, ids), self.blocks, self.resources)

    def among(self, ids: pa.Array) -> set[str]:
        """Those of these ids that the store has."""
        return set().union(*graphs.map_items(partial(_among, ids), self.shards, self.resources))

    def rank(
        self,
        scorer: Scorer,
        n_queries: int,
        n: int,
        where: Where | None = None,
        floor: float = -np.inf,
    ) -> list[Hits]:
        check_count("n", n)
        return rank(self._store.shards(where), scorer, n_queries, n, self.resources, floor)

    def nearest(
        self, point: Array, n: int, scale: Array | None, where: Where | None = None
    ) -> Hits:
        (hits,) = self.rank(Cosines(self.vectors, point[None], scale), 1, n, where)
        return hits._replace(scores=np.clip(hits.scores, -1, 1))

    def highest(self, scoring: Scoring, n: int, n_columns: int = 1) -> list[Hits]:
        """For each column of scores."""
        return self.rank(partial(_score_vectors, self.vectors, scoring), n_columns, n)

    def scores(self, scorer: Scorer, n_queries: int, hits: Hits) -> Array:
        """Queries × hits."""
        return self._gather(lambda s: next(scorer(s, [slice(0, n_queries)])).T, hits, n_queries).T

    def stored_vectors(self, hits: Hits) -> Array:
        return self._gather(self.vectors.of, hits, self._entry.n_axes)

    def points(self, hits: Hits) -> Array:
        """Unit vectors to take cosines with, or zeros."""
        return np.nan_to_num(self._gather(self.vectors.units, hits, self._entry.n_axes))

    def centres(self, rankings: list[Hits]) -> Array:
        """The mean point of each ranking's hits, or zeros."""
        sizes = np.array([len(hits.rows) for hits in rankings])
        centres = np.zeros((len(rankings), self._entry.n_axes), np.float32)
        np.add.at(centres, np.repeat(np.arange(len(sizes)), sizes), self.points(joined(rankings)))
        centres /= np.maximum(sizes, 1)[:, None]
        return centres

    def ids(self, rankings: list[Hits]) -> list[list[str]]:
        hits = joined(rankings)
        ids = iter(self.frame(hits, ["id"])["id"])
        return [list(itertools.islice(ids, len(ranking.rows))) for ranking in rankings]

    def frame(self, hits: Hits, columns: list[str] | None = None) -> "pd.DataFrame":
        """id, score and the other columns; by default all but the text.

        Call it last in a question: from here on, the process caches what it reads.
        """
        from semspace.pipeline.spaces.hit_frame import HitFrame

        columns = columns or [name for name in self._store.columns if name != "text"]
        resources = self.resources
        work = [(self.blocks[s][0], hits.rows[hits.shards == s]) for s in sorted(set(hits.shards))]
        take = partial(_take_documents, columns, self.owner, resources.cache_bytes)
        if parts := graphs.map_items(take, work, resources):
            table = concat(parts).take(np.argsort(np.argsort(hits.shards, kind="stable")))
        else:
            table = pa.table({name: pa.array([], pa.string()) for name in columns})
        _has_answered.set()
        return HitFrame(to_frame(table.add_column(1, "score", [hits.scores])))

    @property
    def vectors(self) -> Vectors:
        return Vectors(
            self._entry.vectors, self._comparing(), self.owner, self.resources.cache_bytes
        )

    @property
    def resources(self) -> Resources:
        largest = max(entry.n_rows for entry in self._store.manifest.shards)
        model_bytes = 4 * self._entry.n_axes * self._entry.facts["n_features_in"]
        task_bytes = 12 * (self._entry.n_axes * largest + min(CELLS_AT_ONCE, 1000 * largest))
        resources = current().reserving(model_bytes, task_bytes, "Searching")
        # A process's first question may be its only one, and a disk's files are cached already.
        is_kept = _has_answered.is_set() or not isinstance(self._store.root, Disk)
        return resources if is_kept else replace(resources, cache_bytes=0)

    def _gather(self, read: Callable[[Shard], Array], hits: Hits, width: int) -> Array:
        gathered = np.empty((len(hits.rows), width), np.float32)
        for shard in set(hits.shards.tolist()):
            here = hits.shards == shard
            gathered[here] = read(self.shards[shard])[hits.rows[here]]
        return gathered


def _score_vectors(
    vectors: Vectors, scoring: Scoring, shard: Shard, batches: Sequence[slice]
) -> Iterator[Array]:
    stored = vectors.of(shard)
    scores = scoring(shard, stored).T.astype(np.float32, order="C")
    scores[:, ~vectors.compared(stored).any(axis=1)] = np.nan
    return (scores[batch] for batch in batches)


def _among(ids: pa.Array, shard: Shard) -> list[str]:
    found: list[str] = ids.filter(pc.is_in(ids, shard.documents(["id"])["id"])).to_pylist()
    return found


def write_vectors(
    load: Callable[[Shard], Rows],
    fold_in: Callable[[Rows], Array],
    writer: Writer,
    folder: str,
    shard: Shard,
) -> Stored:
    vectors, kept = fold_in(load(shard)), shard.kept()
    if kept is not None:  # there is a vector for each stored row, so that masks can grow later
        live, vectors = vectors, np.zeros((len(kept), vectors.shape[1]), vectors.dtype)
        vectors[kept] = live
    return writer.write_array(f"{folder}/{shard.entry.name}", vectors)


def live_vectors(block: Block) -> Array:
    shard, stored = block
    vectors, kept = shard.reader.array(stored), shard.kept()
    return vectors if kept is None else vectors[kept]


def drawn(block: Block, n_rows: int, share: float) -> Array:
    """Picks about this share of some rows at random, and the same ones each time."""
    return np.random.default_rng(list(block[0].entry.name.encode())).random(n_rows) < share


def _with_ids(ids: pa.Array, block: Block) -> tuple[pa.Table, Array]:
    table = block[0].documents(["id"])
    is_wanted = pc.is_in(table["id"], ids)
    return table.filter(is_wanted), live_vectors(block)[np.asarray(is_wanted)]


def _row_of(id: str, owner: str, cache_bytes: int, shard: Shard) -> int:
    ids = _stored_documents(["id"], owner, cache_bytes, shard)["id"]
    row, kept = pc.index(ids, id).as_py(), shard.kept()
    return int(row) if kept is None or kept[row] else -1


def _take_documents(
    columns: list[str], owner: str, cache_bytes: int, work: tuple[Shard, Array]
) -> pa.Table:
    shard, rows = work
    return _stored_documents(columns, owner, cache_bytes, shard).take(rows)


def _stored_documents(columns: list[str], owner: str, cache_bytes: int, shard: Shard) -> pa.Table:
    read = partial(shard.stored_documents, columns)
    return cache.cached(owner, (shard.entry.name, *columns), read, cache_bytes)
