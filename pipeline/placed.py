"""The documents of a store as one space has placed them: ranking them, and fetching the hits."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.neighbours import Hits, Scoring, nearest_documents, top_documents
from semspace.storage.errors import NotFoundError, check_count
from semspace.storage.manifest import SpaceEntry, Stored
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import concat, to_frame

if TYPE_CHECKING:
    import pandas as pd


class PlacedDocuments:
    def __init__(self, store: Store, entry: SpaceEntry, compared: Callable[[Array], Array]) -> None:
        self.blocks = [(shard, entry.vectors[shard.entry.name]) for shard in store.shards()]
        self._store, self._entry, self._compared = store, entry, compared
        self._owner = cache.new_owner(self)

    def locate(self, id: str) -> Hits:
        rows = graphs.map_items(partial(_row_of, str(id)), self._store.shards(), current())
        for shard, row in enumerate(rows):
            if row >= 0:
                return Hits(np.array([shard]), np.array([row]), np.ones(1))
        raise NotFoundError(f"No document has the id {id!r}. A search shows the ids of its hits.")

    def with_ids(self, ids: pa.Array) -> list[tuple[pa.Table, Array]]:
        """The ids that each shard has among these, and their vectors."""
        return graphs.map_items(partial(_with_ids, ids), self.blocks, self._resources())

    def nearest(self, point: Array, n: int, scale: Array | None) -> Hits:
        """By cosine, after each axis of `point` and of the documents is multiplied by `scale`."""
        query = point if scale is None else point * scale
        return nearest_documents(
            self.blocks, query, self._compared, scale, n, self._owner, self._resources()
        )

    def highest(self, scoring: Scoring, n: int) -> list[Hits]:
        """For each column of scores."""
        check_count("n", n)
        return top_documents(self.blocks, scoring, self._compared, n, self._resources())

    def ids(self, rankings: list[Hits]) -> list[list[str]]:
        hits = Hits(*map(np.concatenate, zip(*rankings, strict=True)))
        ids = iter(self.frame(hits, ["id"])["id"])
        return [list(itertools.islice(ids, len(ranking.rows))) for ranking in rankings]

    def vectors(self, hits: Hits) -> Array:
        vectors = np.empty((len(hits.rows), self._entry.n_axes), np.float32)
        for shard in set(hits.shards):
            here = hits.shards == shard
            vectors[here] = self._store.reader.array(self.blocks[shard][1])[hits.rows[here]]
        return vectors

    def frame(self, hits: Hits, columns: list[str] | None = None) -> "pd.DataFrame":
        """id, score and the other columns; by default all but the text."""
        columns = columns or [name for name in self._store.columns if name != "text"]
        resources = self._resources()
        work = [(self.blocks[s][0], hits.rows[hits.shards == s]) for s in sorted(set(hits.shards))]
        take = partial(_take_documents, columns, self._owner, resources.cache_bytes)
        if parts := graphs.map_items(take, work, resources):
            table = concat(parts).take(np.argsort(np.argsort(hits.shards, kind="stable")))
        else:
            table = pa.table({name: pa.array([], pa.string()) for name in columns})
        return to_frame(table.add_column(1, "score", [hits.scores]))

    def _resources(self) -> Resources:
        largest = max(entry.n_rows for entry in self._store.manifest.shards)
        model_bytes = 4 * self._entry.n_axes * self._entry.facts["n_features_in"]
        return current().reserving(model_bytes, 12 * self._entry.n_axes * largest, "Searching")


def live_vectors(block: tuple[Shard, Stored]) -> Array:
    shard, stored = block
    vectors, kept = shard.reader.array(stored), shard.kept()
    return vectors if kept is None else vectors[kept]


def _with_ids(ids: pa.Array, block: tuple[Shard, Stored]) -> tuple[pa.Table, Array]:
    table = block[0].documents(["id"])
    is_wanted = pc.is_in(table["id"], ids)
    return table.filter(is_wanted), live_vectors(block)[np.asarray(is_wanted)]


def _row_of(id: str, shard: Shard) -> int:
    row, kept = pc.index(shard.stored_documents(["id"])["id"], id).as_py(), shard.kept()
    return int(row) if kept is None or kept[row] else -1


def _take_documents(
    columns: list[str], owner: str, cache_bytes: int, work: tuple[Shard, Array]
) -> pa.Table:
    shard, rows = work
    read = partial(shard.stored_documents, columns)
    return cache.cached(owner, (shard.entry.name, *columns), read, cache_bytes).take(rows)
