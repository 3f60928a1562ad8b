"""Scratch files that regroup rows by bucket, so that one bucket at a time is in memory."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from semspace.storage.rows import Array


@dataclass(frozen=True)
class Spill:
    """One Arrow file for each source, with one record batch for each bucket."""

    folder: Path
    n_buckets: int

    def write(self, source: int, table: pa.Table, hashes: Array) -> None:
        buckets = (hashes % np.uint64(self.n_buckets)).astype(np.min_scalar_type(self.n_buckets))
        ends = np.cumsum(np.bincount(buckets, minlength=self.n_buckets))
        order = np.argsort(buckets, kind="stable")
        columns = [column.combine_chunks() for column in table.take(order).columns]
        batch = pa.record_batch(columns, schema=table.schema)
        with pa.ipc.new_file(str(self.folder / str(source)), table.schema) as writer:
            for start, end in zip([0, *ends[:-1]], ends, strict=True):
                writer.write_batch(batch[start:end])

    def read(self, bucket: int, sources: Sequence[int]) -> pa.Table:
        """The rows of one bucket, in the order of the sources."""
        batches = []
        for source in sources:
            with pa.OSFile(str(self.folder / str(source))) as file:
                batches.append(pa.ipc.open_file(file).get_batch(bucket))
        return pa.Table.from_batches(batches).combine_chunks()


@contextmanager
def spill(near: Path, n_buckets: int) -> Iterator[Spill]:
    """Scratch space in `near`, which workers share, or if that is read-only in the system's."""
    parent = near if os.access(near, os.W_OK) else None
    with tempfile.TemporaryDirectory(
        prefix="scratch-", dir=parent, ignore_cleanup_errors=True
    ) as folder:
        yield Spill(Path(folder), n_buckets)
