"""Scratch files that regroup rows by bucket, so that one bucket at a time is in memory."""

import itertools
import os
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from semspace.storage.folders import Disk, Folder
from semspace.storage.leases import is_held, lease
from semspace.storage.rows import Array

_SCRATCH = "scratch"
_NAME = rf"{_SCRATCH}-[0-9a-f]{{32}}"


class Extent(NamedTuple):
    """Where some rows are. It takes one read to get them."""

    name: str
    start: int
    stop: int
    n_rows: int


@dataclass(frozen=True)
class Spill:
    """Files that each hold a table in parts, as one Arrow stream for each."""

    folder: Folder
    is_shared: bool  # whether other machines that see the store see this too

    def write(self, name: str, table: pa.Table, parts: Array, n_parts: int) -> list[Extent]:
        """`parts` has the part of each row. Rows keep their order within a part."""
        parts = parts.astype(np.min_scalar_type(n_parts))
        sizes = np.bincount(parts, minlength=n_parts).tolist()
        table = table.take(np.argsort(parts, kind="stable"))
        streams = [_as_stream(table[start:stop]) for start, stop in _bounds(sizes)]
        self.folder.write(name, *streams)
        bounds = _bounds(map(len, streams))
        return [Extent(name, *span, size) for span, size in zip(bounds, sizes, strict=True)]

    def read(self, extents: Sequence[Extent]) -> pa.Table:
        """Their rows, in order."""
        wanted = [extent for extent in extents if extent.n_rows] or extents[:1]  # for the schema
        streams = (self.folder.read(name, start, stop) for name, start, stop, _ in wanted)
        tables = [pa.ipc.open_stream(pa.py_buffer(stream)).read_all() for stream in streams]
        return pa.concat_tables(tables).combine_chunks()


def _bounds(sizes: Iterable[int]) -> Iterator[tuple[int, int]]:
    return itertools.pairwise(itertools.accumulate(sizes, initial=0))


def _as_stream(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


@contextmanager
def spill(near: Folder, is_shared: bool) -> Iterator[Spill]:
    """Scratch space in `near`; or in the system's, if that will do and `near` is no good disk."""
    is_writable = isinstance(near, Disk) and os.access(near.path, os.W_OK)
    is_near = is_writable or (is_shared and not isinstance(near, Disk))
    if is_near:
        folder = (near / f"{_SCRATCH}-{uuid.uuid4().hex}").make()
    else:
        folder = Disk(Path(tempfile.mkdtemp(prefix="semspace-")))
    try:
        with lease(folder, _SCRATCH):  # readers hold no other, and gc must know that they live
            yield Spill(folder, is_near)
    finally:
        folder.discard()


def abandoned_spills(near: Folder) -> Iterator[Folder]:
    """Those of runs that were killed."""
    for folder in (near / name for name in near.names() if re.match(_NAME, name)):
        # Without a file other than a draft, its owner may be about to take the lease.
        is_begun = any("/." not in key for key in folder.sizes())
        if is_begun and not is_held(folder, _SCRATCH):
            yield folder
