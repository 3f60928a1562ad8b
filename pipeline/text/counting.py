"""From sequences of tokens to counts, with word n-grams."""

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array, Rows
from semspace.storage.tables import distinct


def count(ids: Array, indptr: Array, columns: Array, n_columns: int) -> Rows:
    """Count each document's tokens. `columns` gives each id its column, or -1 to drop it."""
    indices, data = np.empty(len(ids) + 1, np.int32), np.empty(len(ids) + 1, np.int32)
    row_ends = np.zeros(len(indptr), np.int32)
    tally = np.zeros(n_columns + 1, np.int32)
    _count.sized(len(ids))(ids, indptr, columns, tally, row_ends, indices, data)
    return Rows(row_ends, indices[: row_ends[-1]], data[: row_ends[-1]], n_columns)


@kernel
def _count(
    ids: Array,
    indptr: Array,
    columns: Array,
    tally: Array,
    row_ends: Array,
    indices: Array,
    data: Array,
) -> None:
    n = np.uint64(0)
    for document in range(len(indptr) - 1):
        start = n
        tally[0] = 1  # the place of dropped tokens, which must never look new
        for p in range(np.uint64(indptr[document]), np.uint64(indptr[document + 1])):
            column = columns[np.uint32(ids[p])]
            place = np.uint32(column + 1)
            indices[n] = column
            n += np.uint64(tally[place] == 0)
            tally[place] += 1
        for p in range(start, n):
            place = np.uint32(indices[p] + 1)
            data[p], tally[place] = tally[place], 0
        row_ends[document + 1] = n


def with_ngrams(
    ids: Array, indptr: Array, joinable: Array, longest: int
) -> tuple[Array, Array, list[tuple[Array, Array]]]:
    """Add each document's n-grams to its tokens, as new ids from `len(joinable)` on.

    Also returns, for each n from 2, what its new ids stand for: the id of the first n - 1 tokens,
    and the id of the last.
    """
    n_ids = len(joinable)
    continues = joinable[ids] & np.roll(joinable[ids], 1)  # token i follows on from token i - 1
    continues[indptr[indptr < len(ids)]] = False
    grams = np.full((len(ids), longest), -1, np.int32)  # those that end at each token
    grams[:, 0] = ids
    parts = []
    for n in range(1, longest):
        ends = np.flatnonzero(continues & (np.roll(grams[:, n - 1], 1) >= 0))
        pairs, numbers = distinct(
            pa.array(grams[ends - 1, n - 1].astype(np.int64) << 32 | ids[ends])
        )
        grams[ends, n] = n_ids + numbers
        n_ids += len(pairs)
        parts.append(np.divmod(pairs.to_numpy(), 1 << 32))
    return *without_dropped(grams.ravel(), indptr * longest), parts


def without_dropped(ids: Array, indptr: Array) -> tuple[Array, Array]:
    """The same sequences without their negative ids."""
    kept = np.flatnonzero(ids >= 0)
    return ids[kept], np.searchsorted(kept, indptr)
