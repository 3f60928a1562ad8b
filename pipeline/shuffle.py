"""Grouping rows from all shards by a key, in buckets that each fit in memory.

If each bucket took its rows from each source, reads would grow with the square of the corpus. So
rows are split at most `_FAN_OUT` ways at a time, as in a radix sort: 4,096 buckets take two rounds.
"""

import itertools
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.matrices.matrix import balanced
from semspace.storage.folders import Folder
from semspace.storage.rows import Array
from semspace.storage.spill import Extent, Spill, spill
from semspace.storage.tables import contiguous, string_buffers

log = logging.getLogger(__name__)


ROWS_PER_BUCKET = 400_000
TASK_BYTES = 120_000_000

_FAN_OUT = 64


def shuffle[Item, Note, Result](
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

    Rows with the same `key`, a text or a uint64 hash, meet in one bucket, in the items' order.
    `n_rows` is about how many rows there are in all.
    """
    resources = resources.reserving(0, TASK_BYTES, name)
    n_buckets = max(1, math.ceil(n_rows / ROWS_PER_BUCKET))
    n_rounds = next(n for n in itertools.count(1) if n_buckets <= _FAN_OUT**n)
    fan_out = next(n for n in itertools.count(1) if n_buckets <= n**n_rounds)
    with spill(near, is_shared=bool(resources.client)) as files:
        if resources.client and not files.is_shared:
            log.info("%s runs on this machine, since workers cannot write to %s", name, near)
            resources = resources.here
        split = _Split(files, key, n_buckets, fan_out, width=fan_out ** (n_rounds - 1))
        scatter = partial(_scatter, produce, split)
        scattered = map_items(scatter, list(enumerate(items)), resources, name)
        notes = [note for _, note in scattered]
        groups = split.groups([0] * len(items), [extents for extents, _ in scattered])
        while split.width > 1:
            split = replace(split, width=split.width // fan_out)
            groups = _split_again(groups, split, resources, f"{name}, sorting")
        gather = partial(_gather, consume, files)
        return notes, map_items(gather, list(enumerate(groups)), resources, f"{name}, merging")


@dataclass(frozen=True)
class _Split:
    """One round, after which each group holds the rows of `width` neighbouring buckets."""

    files: Spill
    key: str
    n_buckets: int
    fan_out: int
    width: int

    def write(self, number: int, table: pa.Table) -> list[Extent]:
        keys, hashes = contiguous(table[self.key]), np.zeros(len(table), np.uint64)
        if keys.type == pa.uint64():
            hashes = keys.to_numpy() >> 32
        elif self.n_buckets > 1:
            _hash_strings(*string_buffers(keys), hashes)
        parts = hashes % self.n_buckets // self.width % self.fan_out
        return self.files.write(f"{self.width}-{number}", table, parts, self.fan_out)

    def groups(self, parents: Sequence[int], written: Sequence[list[Extent]]) -> list[list[Extent]]:
        """The extents of each group, from the files and the group that each was made of."""
        groups: list[list[Extent]] = [[] for _ in range(math.ceil(self.n_buckets / self.width))]
        for parent, extents in zip(parents, written, strict=True):
            children = groups[parent * self.fan_out : (parent + 1) * self.fan_out]
            for group, extent in zip(children, extents, strict=False):  # the rest are empty
                group.append(extent)
        return groups


def _split_again(
    groups: list[list[Extent]], split: _Split, resources: Resources, name: str
) -> list[list[Extent]]:
    """A task takes a run of a group's extents, with about as many rows as a bucket."""
    parents, runs = [], []
    for parent, group in enumerate(groups):
        sizes = [extent.n_rows for extent in group]
        for start, stop in balanced(sizes, max(math.ceil(sum(sizes) / ROWS_PER_BUCKET), 1)):
            parents.append(parent)
            runs.append(group[start:stop])
    written = map_items(partial(_rescatter, split), list(enumerate(runs)), resources, name)
    split.files.folder.remove({extent.name for group in groups for extent in group})
    return split.groups(parents, written)


def _scatter[Item, Note](
    produce: Callable[[Item], tuple[pa.Table, Note]], split: _Split, numbered: tuple[int, Item]
) -> tuple[list[Extent], Note]:
    table, note = produce(numbered[1])
    return split.write(numbered[0], table), note


def _rescatter(split: _Split, numbered: tuple[int, list[Extent]]) -> list[Extent]:
    return split.write(numbered[0], split.files.read(numbered[1]))


def _gather[Result](
    consume: Callable[[int, pa.Table], Result], files: Spill, numbered: tuple[int, list[Extent]]
) -> Result:
    return consume(numbered[0], files.read(numbered[1]))


@kernel
def _hash_strings(content: Array, bounds: Array, hashes: Array) -> None:
    """FNV-1a. Only its high half is kept, since the low bits mix poorly."""
    for row in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for i in range(bounds[row], bounds[row + 1]):
            value = (value ^ np.uint64(content[i])) * np.uint64(0x100000001B3)
        hashes[row] = (value * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
