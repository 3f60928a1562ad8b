"""Scratch files that regroup rows by bucket, so that one bucket at a time is in memory."""

import itertools
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from semspace.storage.folders import Disk, Folder
from semspace.storage.rows import Array

SCRATCH = "scratch-"


@dataclass(frozen=True)
class Spill:
    """One file for each source: where each bucket starts, then an Arrow stream for each."""

    folder: Folder
    n_buckets: int

    def write(self, source: int, table: pa.Table, hashes: Array) -> None:
        buckets = (hashes % np.uint64(self.n_buckets)).astype(np.min_scalar_type(self.n_buckets))
        ends = np.cumsum(np.bincount(buckets, minlength=self.n_buckets))
        table = table.take(np.argsort(buckets, kind="stable"))
        streams = [_as_stream(table[start:end]) for start, end in itertools.pairwise([0, *ends])]
        starts = np.cumsum([8 * (self.n_buckets + 1), *map(len, streams)], dtype="<i8")
        self.folder.write(str(source), starts.data, *streams)

    def read(self, bucket: int, sources: Sequence[int]) -> pa.Table:
        """The rows of one bucket, in the order of the sources."""
        tables = []
        for name in map(str, sources):
            start, stop = self.folder.read(name, 8 * bucket, 8 * bucket + 16).view("<i8").tolist()
            stream = pa.py_buffer(self.folder.read(name, start, stop))
            tables.append(pa.ipc.open_stream(stream).read_all())
        return pa.concat_tables(tables).combine_chunks()


def _as_stream(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


@contextmanager
def spill(near: Folder, n_buckets: int, is_shared: bool) -> Iterator[Spill]:
    """Scratch space in `near`; or in the system's, if that will do and `near` is no good disk."""
    is_writable = isinstance(near, Disk) and os.access(near.path, os.W_OK)
    if is_writable or (is_shared and not isinstance(near, Disk)):
        folder = (near / f"{SCRATCH}{uuid.uuid4().hex}").make()
    else:
        folder = Disk(Path(tempfile.mkdtemp(prefix="semspace-")))
    try:
        yield Spill(folder, n_buckets)
    finally:
        folder.discard()
