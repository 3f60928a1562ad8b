"""Pairs of words that act as one term, such as "new york"."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.text.characters import is_unspaced
from semspace.storage.rows import Array
from semspace.storage.tables import TEXT, join

_LEAST_COUNT = 5
_LEAST_NPMI = 0.5
_MOST_PHRASES = 20_000


def find_phrases(words: pa.Array, ids: Array, indptr: Array) -> list[str]:
    """The commonest pairs that meet far more often than by chance (Bouma 2009).

    `ids` index the `words`, and are -1 for stop words, which no phrase holds.
    """
    is_other = pc.or_(pc.utf8_is_digit(words), pc.match_substring(words, " "))
    is_word = np.append(~is_unspaced(words) & ~np.asarray(is_other), False)
    starts = _pair_starts(is_word, is_word, ids, indptr)
    pairs, counts = np.unique(_keys(ids, starts), return_counts=True)
    pairs, counts = pairs[counts >= _LEAST_COUNT], counts[counts >= _LEAST_COUNT]
    first, second = np.divmod(pairs, 1 << 32)
    shares = np.bincount(ids + 1)[1:] / len(ids)
    npmi = np.log(shares[first] * shares[second]) / np.log(counts / len(ids)) - 1
    order = np.argsort(-counts, kind="stable")
    best = order[((npmi >= _LEAST_NPMI) & (first != second))[order]][:_MOST_PHRASES]
    return sorted(join([words.take(first[best]), words.take(second[best])], " ").to_pylist())


def with_phrases(
    words: pa.Array, ids: Array, indptr: Array, phrases: Sequence[str]
) -> tuple[pa.Array, Array]:
    """Put each phrase in the place of its first word, and -1 in that of its second.

    Of two that overlap, the earlier one wins.
    """
    listed = pa.array(phrases, TEXT)
    halves = pc.index_in(pc.split_pattern(listed, " ", max_splits=1).flatten(), words)
    halves = halves.fill_null(-1).to_numpy().astype(np.int64).reshape(-1, 2)
    present = np.flatnonzero((halves >= 0).all(axis=1))
    is_first, is_second = (np.bincount(h, minlength=len(words) + 1) > 0 for h in halves[present].T)
    starts = _pair_starts(is_first, is_second, ids, indptr)
    keys = pa.array(halves[present, 0] << 32 | halves[present, 1])
    found = pc.index_in(pa.array(_keys(ids, starts)), keys).fill_null(-1).to_numpy()
    starts, found = starts[found >= 0], found[found >= 0]

    places = np.arange(len(starts))
    chain_starts = np.maximum.accumulate(places * (np.diff(starts, prepend=-2) > 1))
    wins = (places - chain_starts) % 2 == 0
    (used, numbers), ids = np.unique(found[wins], return_inverse=True), ids.copy()
    ids[starts[wins]], ids[starts[wins] + 1] = len(words) + numbers, -1
    return pa.concat_arrays([words, listed.take(present[used])]), ids


def _pair_starts(is_first: Array, is_second: Array, ids: Array, indptr: Array) -> Array:
    """Both masks end with a False, which is the one that -1 picks."""
    starts = is_first[ids[:-1]] & is_second[ids[1:]]
    starts[indptr[(indptr > 0) & (indptr < len(ids))] - 1] = False
    return np.flatnonzero(starts)


def _keys(ids: Array, starts: Array) -> Array:
    keys: Array = ids[starts].astype(np.int64) << 32 | ids[starts + 1]
    return keys
