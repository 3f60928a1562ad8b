"""Documents with nearly the same terms, found by MinHash (Broder 1997) and then checked exactly."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import current
from semspace.pipeline.shuffle import shuffle
from semspace.storage.errors import check_range
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import TEXT, digests

_BANDS = 16
_MISSED = 0.01  # of the pairs that are just at the threshold
_WIDEST_BAND = 16
_BYTES_PER_PAIR = 4000


def near_duplicates(store: Store, threshold: float) -> pa.Table:
    """id, duplicate_of and their Jaccard similarity, with each later document listed once."""
    check_range("threshold", threshold, 0.5, 1)
    per_band = np.log(1 - _MISSED ** (1 / _BANDS)) / np.log(min(threshold, 0.99))
    shards, resources = store.shards(), current()
    firsts = np.cumsum([0, *(shard.entry.n_live for shard in shards)])
    _, found = shuffle(
        partial(_band_keys, min(int(per_band), _WIDEST_BAND)),
        list(zip(shards, firsts.tolist(), strict=False)),
        _pairs_in,
        key="key",
        n_rows=_BANDS * int(firsts[-1]) // 4,  # the rows are narrow
        near=store.root,
        resources=resources,
        name="Near-duplicates",
    )
    pairs = _distinct_pairs(np.concatenate(found))
    remedy = ", or raise the threshold"
    resources.reserving(_BYTES_PER_PAIR * len(pairs), 0, f"Checking {len(pairs):,} pairs", remedy)
    documents = _term_sets(shards, firsts, np.unique(pairs))
    best: dict[int, tuple[str, str, float]] = {}
    for later, earlier in pairs.tolist():
        if later not in best:
            (id_, terms), (original, others) = documents[later], documents[earlier]
            shared = len(np.intersect1d(terms, others, assume_unique=True))
            if (similarity := shared / (len(terms) + len(others) - shared)) >= threshold:
                best[later] = (id_, original, similarity)
    schema = pa.schema({"id": TEXT, "duplicate_of": TEXT, "similarity": pa.float64()})
    return pa.table([[row[column] for row in best.values()] for column in range(3)], schema=schema)


def _band_keys(per_band: int, placed: tuple[Shard, int]) -> tuple[pa.Table, None]:
    shard, first = placed
    counts = shard.counts()
    seeds = np.random.default_rng(0).integers(2**32, size=_BANDS * per_band, dtype=np.uint32)
    keys = np.zeros((counts.n_rows, _BANDS), np.uint64)
    _min_hash(counts, digests(shard.terms()).astype(np.uint32), seeds, keys)
    rows = np.flatnonzero(np.diff(counts.indptr))
    return pa.table({"key": keys[rows].ravel(), "document": np.repeat(first + rows, _BANDS)}), None


@kernel
def _min_hash(rows: Rows, hashes: Array, seeds: Array, keys: Array) -> None:
    least = np.empty(len(seeds), np.uint32)
    for row in range(len(keys)):
        least[:] = 0xFFFFFFFF
        for term in rows.indices[rows.indptr[row] : rows.indptr[row + 1]]:
            own = hashes[term]
            for place in range(len(seeds)):
                value = np.uint32(np.uint32(own ^ seeds[place]) * np.uint32(0x85EBCA6B))
                value = np.uint32(
                    np.uint32(value ^ (value >> np.uint32(15))) * np.uint32(0x2C1B3C6D)
                )
                least[place] = min(least[place], value)
        for place in range(len(seeds)):
            band = place % _BANDS
            keys[row, band] = (keys[row, band] ^ least[place]) * np.uint64(0x9E3779B97F4A7C15)


def _pairs_in(_: int, rows: pa.Table) -> Array:
    """Each document with the first, and with the one before it, that has the same key."""
    keys = rows["key"].to_numpy()
    order = np.argsort(keys)  # several times faster than a stable sort, which few keys need
    is_repeat = np.diff(keys[order]) == 0
    shared = np.union1d(order[:-1][is_repeat], order[1:][is_repeat])
    order = shared[np.argsort(keys[shared], kind="stable")]
    keys, documents = keys[order], rows["document"].to_numpy()[order]
    repeats = 1 + np.flatnonzero(keys[1:] == keys[:-1])
    earlier = np.r_[np.searchsorted(keys, keys[repeats]), repeats - 1]
    pairs = np.column_stack([np.tile(documents[repeats], 2), documents[earlier]])
    return _distinct_pairs(pairs[pairs[:, 0] != pairs[:, 1]])


def _distinct_pairs(pairs: Array) -> Array:
    """In order. `np.unique` takes ten times as long on rows."""
    pairs = pairs[np.lexsort(pairs.T[::-1])]
    distinct: Array = pairs[np.diff(pairs, axis=0, prepend=-1).any(axis=1)]
    return distinct


def _term_sets(
    shards: Sequence[Shard], firsts: Array, wanted: Array
) -> dict[int, tuple[str, Array]]:
    by_shard = np.split(wanted, np.searchsorted(wanted, firsts[1:-1]))
    work = [(s, w - first) for s, w, first in zip(shards, by_shard, firsts, strict=False) if len(w)]
    found = (item for part in graphs.map_items(_read_sets, work, current()) for item in part)
    return dict(zip(wanted.tolist(), found, strict=True))


def _read_sets(work: tuple[Shard, Array]) -> list[tuple[str, Array]]:
    shard, rows = work
    counts, ids = shard.counts().take(rows), shard.documents(["id"])["id"].take(rows).to_pylist()
    sets = np.split(digests(shard.terms())[counts.indices], counts.indptr[1:-1])
    return list(zip(ids, sets, strict=True))
