"""Exact summaries of a whole corpus, small enough to draw."""

from collections.abc import Callable
from functools import partial

import numpy as np

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import current
from semspace.pipeline.matrices.matrix import add_arrays
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.placed import Block, live_vectors
from semspace.storage.errors import InputError
from semspace.storage.manifest import Stored
from semspace.storage.objects import Reader
from semspace.storage.rows import Array
from semspace.storage.shards import Shard, Where
from semspace.storage.store import Store

Tally = tuple[Array, Array]
"""Distinct values in rising order, and how often each occurs."""


def term_counts(store: Store) -> Tally:
    """The frequency spectrum: how many terms occur once, twice, and so on."""
    task = partial(_counts_of_part, store.reader)
    return graphs.map_reduce(task, store.manifest.terms, _merge_tallies, current())


def document_lengths(store: Store) -> Tally:
    """In tokens, without stop words."""
    return graphs.map_reduce(_lengths_of_shard, store.shards(), _merge_tallies, current())


def density(
    geometry: Geometry, axes: list[int], n_bins: int, where: Where | None = None
) -> tuple[Array, Array, Array]:
    """The documents in each cell of a grid over two axes, and the edges of the cells along each."""
    blocks, resources = geometry.documents.matching(where), geometry.documents.resources
    load = partial(_on_axes, geometry.comparing(), axes)
    ends = np.concatenate(graphs.map_items(partial(_ends, load), blocks, resources))
    if not len(ends):
        raise InputError("None of these documents has a place in the space. Check `where`.")
    edges = [np.histogram_bin_edges(own.astype(float), n_bins) for own in ends.T]
    counts = graphs.map_reduce(partial(_histogram, load, edges), blocks, add_arrays, resources)
    return counts, edges[0], edges[1]


def _counts_of_part(reader: Reader, part: Stored) -> Tally:
    return np.unique_counts(reader.table(part, ["count"])["count"].to_numpy())


def _lengths_of_shard(shard: Shard) -> Tally:
    return np.unique_counts(shard.counts().row_sums().astype(np.int64))


def _merge_tallies(parts: list[Tally]) -> Tally:
    values, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, counts).astype(np.int64)


def _on_axes(compared: Callable[[Array], Array], axes: list[int], block: Block) -> Array:
    vectors = live_vectors(block)
    points: Array = vectors[:, axes][compared(vectors).any(axis=1)]
    return points


def _ends(load: Callable[[Block], Array], block: Block) -> Array:
    points = load(block)
    return np.array([points.min(axis=0), points.max(axis=0)]) if len(points) else points


def _histogram(load: Callable[[Block], Array], edges: list[Array], block: Block) -> Array:
    return np.histogramdd(load(block), edges)[0].astype(np.int64)
