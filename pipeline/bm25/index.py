"""An inverted index for each shard, over that shard's own terms.

Document frequencies are added up when a query is asked, so an update indexes only its new shards,
and their new words are found at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import Resources
from semspace.storage.manifest import Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.tables import digests


def idf(df: Array, n_documents: int) -> Array:
    """Lucene's, which is never negative."""
    weights: Array = np.log1p((n_documents - df + 0.5) / (df + 0.5))
    return weights


def damping(lengths: Array, mean_length: float, k1: float, b: float) -> Array:
    """A count c weighs c / (c + damping)."""
    return (k1 * (1 - b + b * lengths / mean_length)).astype(np.float32)


def write_index(writer: Writer, folder: str, shard: Shard) -> Stored:
    counts = shard.stored_counts()
    hashes = digests(shard.terms())
    order = np.argsort(hashes)
    postings = counts.transposed().take(order)
    arrays = {
        "hashes": hashes[order],
        "indptr": postings.indptr,
        "rows": postings.indices.astype(np.min_scalar_type(counts.n_rows)),
        "counts": postings.data.astype(np.min_scalar_type(postings.data.max(initial=0))),
        "lengths": counts.row_sums().astype(np.int64),
    }
    return writer.write_group(f"{folder}/{shard.entry.name}", arrays)


class _Terms(NamedTuple):
    hashes: Array
    indptr: Array
    df: Array

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def find(self, hashes: Array) -> Array:
        """The place of each term, or -1."""
        places = np.searchsorted(self.hashes, hashes)
        is_there = places < len(self.hashes)
        is_there[is_there] = self.hashes[places[is_there]] == hashes[is_there]
        return np.where(is_there, places, -1)


class _Postings(NamedTuple):
    rows: Array
    counts: Array
    damping: Array

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


@dataclass(frozen=True)
class Index:
    stored: dict[str, Stored]
    k1: float
    b: float
    mean_length: float
    owner: str
    cache_bytes: int

    def df(self, shards: Sequence[Shard], hashes: Array, resources: Resources) -> Array:
        """How many live documents hold each term."""
        runs = [shards[first :: resources.threads] for first in range(resources.threads)]
        df: Array = np.sum(graphs.map_items(partial(self._df, hashes), runs, resources), axis=0)
        return df

    def terms(self, shard: Shard) -> _Terms:
        read = partial(self._read_terms, shard)
        return cache.cached(self.owner, (shard.entry.name, "terms"), read, self.cache_bytes)

    def postings(self, shard: Shard) -> _Postings:
        read = partial(self._read_postings, shard)
        return cache.cached(self.owner, shard.entry.name, read, self.cache_bytes)

    def _df(self, hashes: Array, shards: Sequence[Shard]) -> Array:
        df = np.zeros(len(hashes), np.int64)
        for terms in map(self.terms, shards):
            df += terms.df[terms.find(hashes)]
        return df

    def _read_terms(self, shard: Shard) -> _Terms:
        ends = indptr = self._array(shard, "indptr")
        if shard.entry.mask:
            is_live = ~shard.reader.array(shard.entry.mask)
            ends = np.r_[0, np.cumsum(is_live[self._array(shard, "rows")])][indptr]
        df = np.append(np.diff(ends), 0).astype(np.int32)  # the last is for place -1
        return _Terms(self._array(shard, "hashes"), indptr, df)

    def _read_postings(self, shard: Shard) -> _Postings:
        rows, counts, lengths = (self._array(shard, name) for name in ("rows", "counts", "lengths"))
        return _Postings(rows, counts, damping(lengths, self.mean_length, self.k1, self.b))

    def _array(self, shard: Shard, name: str) -> Array:
        return shard.reader.array(self.stored[shard.entry.name], f"/{name}")


@dataclass(frozen=True)
class Matches:
    """A scorer. `queries` × the terms of `hashes` holds each term's weight times its idf."""

    index: Index
    hashes: Array
    queries: Rows

    def __call__(self, shard: Shard, batches: Sequence[slice]) -> Iterator[Array]:
        terms, postings = self.index.terms(shard), self.index.postings(shard)
        places = terms.find(self.hashes)[self.queries.indices]
        starts, ends = (np.where(places < 0, 0, terms.indptr[places + n]) for n in (0, 1))
        add = _add_matches.sized(int((ends - starts).sum()))
        for batch in batches:
            scores = np.zeros((batch.stop - batch.start, shard.entry.n_rows), np.float32)
            indptr = self.queries.indptr[batch.start :]
            add(indptr, starts, ends, self.queries.data, postings, scores)
            yield scores


@kernel
def _add_matches(
    indptr: Array, starts: Array, ends: Array, weights: Array, postings: _Postings, scores: Array
) -> None:
    rows, counts, damping = postings
    for query in range(len(scores)):
        out = scores[query]
        for p in range(indptr[query], indptr[query + 1]):
            for q in range(np.uint64(starts[p]), np.uint64(ends[p])):
                count = np.float32(counts[q])
                out[rows[q]] += weights[p] * count / (count + damping[rows[q]])
