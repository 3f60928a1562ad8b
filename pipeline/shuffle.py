"""Grouping rows from all shards by a key, in buckets that each fit in memory."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import Resources
from semspace.storage.folders import Folder
from semspace.storage.rows import Array
from semspace.storage.spill import Spill, spill
from semspace.storage.tables import contiguous, string_buffers

Item = TypeVar("Item")
Note = TypeVar("Note")
Result = TypeVar("Result")

ROWS_PER_BUCKET = 400_000
TASK_BYTES = 120_000_000


def shuffle(
    produce: Callable[[Item], tuple[pa.Table, Note]],
    items: Sequence[Item],
    consume: Callable[[int, pa.Table], Result],
    *,
    key: str,
    n_rows: int,
    near: Folder,
    resources: Resources,
    name: str,
) -> tuple[list[Note], list[Result]]:
    """Produce a table and a note from each item, then consume the rows a bucket at a time.

    Rows with the same text in the column `key` meet in one bucket, in the order of the items.
    `n_rows` is about how many rows there are in all.
    """
    resources = resources.reserving(0, TASK_BYTES, name)
    n_buckets = max(1, math.ceil(n_rows / ROWS_PER_BUCKET))
    with spill(near, n_buckets, is_shared=bool(resources.client)) as files:
        notes = map_items(
            partial(_scatter, produce, key, files), list(enumerate(items)), resources, name
        )
        gather = partial(_gather, consume, files, range(len(items)))
        return notes, map_items(gather, range(files.n_buckets), resources, f"{name}, merging")


def _scatter(
    produce: Callable[[Item], tuple[pa.Table, Note]],
    key: str,
    files: Spill,
    numbered: tuple[int, Item],
) -> Note:
    table, note = produce(numbered[1])
    hashes = np.zeros(len(table), np.uint64)
    if files.n_buckets > 1:
        _hash_strings(*string_buffers(contiguous(table[key])), hashes)
    files.write(numbered[0], table, hashes)
    return note


def _gather(
    consume: Callable[[int, pa.Table], Result], files: Spill, sources: range, bucket: int
) -> Result:
    return consume(bucket, files.read(bucket, sources))


@kernel
def _hash_strings(content: Array, bounds: Array, hashes: Array) -> None:
    """FNV-1a. Only its high half is kept, since the low bits mix poorly."""
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for i in range(bounds[row], bounds[row + 1]):
            value = (value ^ np.uint64(content[i])) * np.uint64(0x100000001B3)
        hashes[row] = (value * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
