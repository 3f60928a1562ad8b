"""Clusters of a space's documents or terms, with labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.pipeline import kmeans
from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import current
from semspace.pipeline.matrices.corpus_matrix import WeightedShards
from semspace.pipeline.matrices.matrix import LOADING_BYTES_PER_NNZ, add_arrays
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.neighbours import top
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.placed import Block, live_vectors
from semspace.storage.errors import check_count
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

Assigned = tuple[pa.Table, Array, Array]  # names, clusters and scores

_LABEL_TERMS, _SHOWN_TERMS = 3, 10
_START_BYTES = 50_000_000  # for the sample and its tries, which come once the cache is full
_TERMS_PER_BLOCK = 10_000
_FRAME_BYTES_PER_ROW = 200


@dataclass(frozen=True)
class Clusters:
    """Numbered from the largest. What has no place in the space is in cluster -1."""

    sizes: Array
    terms: list[list[str]]
    _blocks: Sequence[Any]
    _assigned: Callable[[Any], Assigned]

    @property
    def labels(self) -> list[str]:
        return [" ".join(terms[:_LABEL_TERMS]) for terms in self.terms]

    def summary(self) -> "pd.DataFrame":
        return to_frame(self.described())

    def described(self) -> pa.Table:
        numbers = np.arange(len(self.sizes))
        table = {"cluster": numbers, "size": self.sizes, "label": self.labels, "terms": self.terms}
        return pa.table(table)

    def tables(self) -> Iterator[pa.Table]:
        """In parts: the id or term, cluster, label, and the cosine to the centre as score."""
        return map(self.assign, self._blocks)

    def assign(self, block: Any) -> pa.Table:
        """The part for one block. It can be sent to workers."""
        (names, clusters, scores), labels = self._assigned(block), pa.array([*self.labels, ""])
        table = names.append_column("cluster", [clusters])
        table = table.append_column("label", labels.take(clusters % len(labels)))
        return table.append_column("score", [scores])

    def assignments(self) -> "pd.DataFrame":
        n_bytes = _FRAME_BYTES_PER_ROW * int(self.sizes.sum())
        current().reserving(n_bytes, 0, "The table of clusters", ", or write it with `cluster -o`")
        return to_frame(pa.concat_tables(self.tables()))


def of_documents(geometry: Geometry, blocks: list[Block], n: int, seed: int) -> Clusters:
    check_count("n", n)
    compared, vocabulary, n_axes = geometry.comparing(), geometry.vocabulary, geometry.entry.n_axes
    entries = [shard.entry for shard, _ in blocks]
    task_bytes = max(
        4 * e.n_rows * (3 * n_axes + n) + LOADING_BYTES_PER_NNZ * e.nnz for e in entries
    )
    resources = current().reserving(500 * n * n_axes, task_bytes, "Clustering", ", or lower -n")
    with graphs.caching(resources) as owner:
        load = partial(_points, compared, owner, resources.cache_bytes - _START_BYTES)
        n_points = sum(
            graphs.map_items(Shard.count_rows, [shard for shard, _ in blocks], resources)
        )
        centres = kmeans.centres(load, blocks, n_points, n, seed, resources)
        count = partial(_count_block, load, WeightedShards(vocabulary, owner), centres)
        sizes, counts = graphs.map_reduce(count, blocks, _add_pairs, resources)
    assigned = partial(_assign_block, partial(_points, compared, owner, 0), centres)
    return Clusters(sizes, telling_terms(counts, sizes, vocabulary), blocks, assigned)


def of_terms(geometry: Geometry, n: int, seed: int) -> Clusters:
    """A cluster is labelled by its commonest terms among the half that is nearest its centre."""
    check_count("n", n)
    points, vocabulary = geometry.compared_terms(), geometry.vocabulary
    blocks = np.array_split(unit_rows(points), len(points) // _TERMS_PER_BLOCK + 1)
    centres = kmeans.centres(np.asarray, blocks, len(points), n, seed, current())
    parts = [kmeans.assign(block, centres) for block in blocks]
    clusters, scores = map(np.concatenate, zip(*parts, strict=True))
    groups, terms = kmeans.members(clusters, len(centres)).tocsr(), []
    for columns in np.split(groups.indices, groups.indptr[1:-1]):
        central = top(scores[columns], max(len(columns) // 2, _SHOWN_TERMS))
        terms.append(vocabulary.shown(columns[np.sort(central)[:_SHOWN_TERMS]]))
    names = pa.table({"term": vocabulary.forms})
    return Clusters(np.diff(groups.indptr), terms, [None], lambda _: (names, clusters, scores))


def count_terms(rows: Rows, clusters: Array, n: int) -> Any:
    """Clusters × terms, sparse: the documents that hold each term."""
    return kmeans.members(clusters, n).tocsr() @ rows._replace(data=np.sign(rows.data)).as_scipy()


def telling_terms(counts: Any, sizes: Array, vocabulary: Vocabulary) -> list[list[str]]:
    """The terms that are common in each cluster and rare outside it: by p log(p / overall p)."""
    overall, terms = np.asarray(counts.sum(axis=0)).ravel() / sizes.sum(), []
    for row, size in zip(counts.tocsr().sorted_indices(), sizes, strict=True):
        shares = row.data / size
        best = top(shares * (np.log(shares / overall[row.indices]) + 1e-3), _SHOWN_TERMS)
        terms.append(vocabulary.shown(row.indices[best]))
    return terms


def _points(
    compared: Callable[[Array], Array], owner: str, cache_bytes: int, block: Block
) -> Array:
    def load() -> Array:
        return unit_rows(compared(live_vectors(block)))

    return cache.cached(owner, block[1].path, load, cache_bytes)


def _assign_block(load: Callable[[Block], Array], centres: Array, block: Block) -> Assigned:
    return block[0].documents(["id"]), *kmeans.assign(load(block), centres)


def _count_block(
    load: Callable[[Block], Array], weighted: WeightedShards, centres: Array, block: Block
) -> tuple[Array, Any]:
    clusters, n = kmeans.assign(load(block), centres)[0], len(centres)
    return kmeans.sizes(clusters, n), count_terms(weighted(block[0]), clusters, n)


def _add_pairs(parts: list[tuple[Array, Any]]) -> tuple[Array, Any]:
    sizes, counts = zip(*parts, strict=True)
    return add_arrays(list(sizes)), add_arrays(list(counts))
