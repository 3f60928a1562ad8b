"""A space's self-organising map: its nodes, its regions, and the documents on it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from semspace.pipeline import kmeans
from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.maps import kohonen
from semspace.pipeline.maps.regions import Regions
from semspace.pipeline.matrices.matrix import LOADING_BYTES_PER_NNZ, add_arrays
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.placed import Block
from semspace.pipeline.text.analyser import Text
from semspace.storage.errors import NotFoundError, check_count, listing
from semspace.storage.manifest import MapEntry, Stored
from semspace.storage.rows import Array
from semspace.storage.shards import Shard, Where
from semspace.storage.tables import TEXT, to_frame

if TYPE_CHECKING:
    import pandas as pd


METRICS = ("cosine", "euclidean")
NODES = "nodes/"  # and a shard's name: the array of the best node of each of its stored rows

_FRAME_BYTES_PER_ROW = 150


@dataclass(frozen=True)
class Points:
    """From a space's vectors to the points that a map is of. Zeros have no place on it."""

    compared: Callable[[Array], Array]
    metric: str

    def __call__(self, vectors: Array) -> Array:
        points = self.compared(vectors)
        return unit_rows(points) if self.metric == "cosine" else points


@dataclass(frozen=True)
class _Nodes:
    """Finds the best node of each of a shard's stored rows, unless the fit has recorded it."""

    points: Points
    weights: Array
    recorded: dict[str, Stored]
    owner: str
    cache_bytes: int

    def __call__(self, block: Block) -> Array:
        shard, stored = block
        if recorded := self.recorded.get(NODES + shard.entry.name):
            return shard.reader.array(recorded)

        def find() -> Array:
            return kohonen.match(self.points(shard.reader.array(stored)), self.weights).nodes

        return cache.cached(self.owner, shard.entry.name, find, self.cache_bytes)

    def kept(self, block: Block) -> Array:
        nodes, kept = self(block), block[0].kept()
        return nodes if kept is None else nodes[kept]


class SOM:
    """A square grid of nodes. A document is at the node that is nearest to it in the space."""

    def __init__(self, geometry: Geometry, entry: MapEntry) -> None:
        self.geometry, self.entry, self._reader = geometry, entry, geometry.store.reader
        self.size: int = entry.parameters["size"]
        self.quantisation_error: float = entry.facts["quantisation_error"]
        self.topographic_error: float = entry.facts["topographic_error"]
        self._points = Points(geometry.comparing(), entry.parameters["metric"])
        self._owner = cache.new_owner(self)

    @cached_property
    def weights(self) -> Array:
        """Rows × columns × axes."""
        return self._reader.array(self.entry.arrays["weights"])

    def u_matrix(self) -> Array:
        """Each node's mean distance from those beside it. Ridges part clusters."""
        return kohonen.u_matrix(self.weights)

    def hits(self, where: Where | None = None) -> Array:
        """The number of documents at each node."""
        blocks, task = self.geometry.documents.matching(where), partial(_count, self._nodes)
        counts: Array = graphs.map_reduce(task, blocks, add_arrays, self._resources)
        return counts.reshape(self.size, self.size)

    def regions(self) -> Regions:
        """The classes of a classifier's space, or else clusters of nodes, named by their terms."""
        numbers, confidence = (
            self._reader.array(self.entry.arrays[name]) for name in ("regions", "confidence")
        )
        return Regions(numbers, confidence, self.entry.facts["regions"])

    def place(self, texts: Iterable[Text]) -> "pd.DataFrame":
        """For each text: row, column and region. One without known terms is at row -1."""
        points = self._points(self.geometry.vectors_of(texts))
        return to_frame(pa.table(self._describe(kohonen.match(points, self.weights).nodes)))

    def locate(self, ids: Iterable[str]) -> "pd.DataFrame":
        """For each of some documents of the corpus: id, row, column and region."""
        wanted = pa.array([ids] if isinstance(ids, str) else list(map(str, ids)), TEXT)
        tables, vectors = zip(*self.geometry.documents.with_ids(wanted), strict=True)
        places = {id_: n for n, id_ in enumerate(pa.concat_tables(tables)["id"].to_pylist())}
        if unknown := [id_ for id_ in wanted.to_pylist() if id_ not in places]:
            raise NotFoundError(f"No document has the id {listing(unknown)}. A search shows ids.")
        points = self._points(np.concatenate(vectors)[[places[i] for i in wanted.to_pylist()]])
        nodes = kohonen.match(points, self.weights).nodes
        return to_frame(pa.table({"id": wanted} | self._describe(nodes)))

    def documents(self, row: int, column: int, n: int = 10) -> "pd.DataFrame":
        """A node's documents, nearest first. The score is 1 / (1 + their distance from it)."""
        for name, value in (("row", row), ("column", column)):
            check_count(name, value, least=0)
            if value >= self.size:
                raise NotFoundError(f"The map's {name}s are 0 to {self.size - 1}, not {value}.")
        placed = self.geometry.documents
        scoring = partial(_closeness, self._nodes, self.geometry.entry.vectors, row, column)
        return placed.frame(placed.highest(scoring, n)[0])

    def tables(self) -> Iterator[pa.Table]:
        """In parts: every document's id, row, column and region."""
        for block in self.geometry.documents.blocks:
            ids = block[0].documents(["id"])["id"]
            yield pa.table({"id": ids} | self._describe(self._nodes.kept(block)))

    def assignments(self) -> "pd.DataFrame":
        """The same as one table, in the order of the corpus's `documents()`."""
        n_rows = sum(shard.entry.n_live for shard in self.geometry.documents.shards)
        remedy = ", or take it in parts from tables()"
        current().reserving(_FRAME_BYTES_PER_ROW * n_rows, 0, "The table of nodes", remedy)
        return to_frame(pa.concat_tables(self.tables()))

    def summary(self) -> str:
        return (
            f"{self.size}×{self.size} nodes, {self.entry.parameters['metric']}; quantisation error "
            f"{self.quantisation_error:.3f}, topographic error {self.topographic_error:.3f}"
        )

    def __repr__(self) -> str:
        return f"<SOM of {self.geometry.name!r}: {self.summary()}>"

    @cached_property
    def _names(self) -> tuple[pa.Array, Array]:
        regions = self.regions()
        return pa.array(regions.names, TEXT), regions.numbers.ravel()

    def _describe(self, nodes: Array) -> dict[str, Array]:
        rows, columns = np.where(nodes < 0, -1, np.divmod(nodes, self.size))
        names, numbers = self._names
        regions = names.take(pa.array(numbers[nodes], mask=nodes < 0))
        return {"row": rows, "column": columns, "region": regions}

    @property
    def _nodes(self) -> _Nodes:
        cache_bytes = self._resources.cache_bytes
        return _Nodes(self._points, self.weights, self.entry.arrays, self._owner, cache_bytes)

    @property
    def _resources(self) -> Resources:
        return for_mapping(self.geometry, self.size)


def for_mapping(geometry: Geometry, size: int) -> Resources:
    entries, n_axes = [shard.entry for shard in geometry.documents.shards], geometry.entry.n_axes
    grid_bytes = 8 * size**2 * (n_axes + 1)
    shard_bytes = max(12 * e.n_rows * n_axes + LOADING_BYTES_PER_NNZ * e.nnz for e in entries)
    n_grids = kohonen.SAMPLE_PER_NODE + 3 + graphs.n_waiting(max(len(entries), 8))
    task_bytes = shard_bytes + 3 * grid_bytes + 4 * kohonen.CELLS_AT_ONCE
    work = f"A map of {size}×{size} nodes"
    return current().reserving(n_grids * grid_bytes, task_bytes, work, ", or lower --size")


def _count(nodes: _Nodes, block: Block) -> Array:
    return kmeans.sizes(nodes.kept(block), len(nodes.weights) ** 2)


def _closeness(
    nodes: _Nodes, stored: dict[str, Stored], row: int, column: int, shard: Shard, vectors: Array
) -> Array:
    is_here = nodes((shard, stored[shard.entry.name])) == row * len(nodes.weights) + column
    scores = np.full((len(vectors), 1), np.nan, np.float32)
    gaps = nodes.points(vectors[is_here]) - nodes.weights[row, column]
    scores[is_here, 0] = 1 / (1 + np.linalg.norm(gaps, axis=1))
    return scores
