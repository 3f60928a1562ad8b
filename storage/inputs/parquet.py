"""Parquet files, a row group at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from semspace.storage.inputs.pieces import FilePiece, InputFile, ReadOptions, rows_per_batch


@dataclass(frozen=True)
class RowGroup(FilePiece):
    index: int
    rows: range
    n_bytes: int

    @property
    def size(self) -> int:
        return self.n_bytes

    @property
    def first_row(self) -> int:
        return self.rows.start

    def tables(self) -> Iterator[pa.Table]:
        # With a buffer, pages are read as they are needed, however large the row group is.
        with pq.ParquetFile(
            self.file.path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        ) as file:
            batch_size = rows_per_batch(len(self.rows), self.n_bytes)
            for batch in file.iter_batches(batch_size, [self.index], use_threads=False):
                yield pa.Table.from_batches([batch])


def plan(file: InputFile, options: ReadOptions) -> list[RowGroup]:
    metadata = pq.read_metadata(file.path)
    groups, start = [], 0
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        rows = range(start, start + group.num_rows)
        groups.append(RowGroup(file, index, rows, group.total_byte_size))
        start = rows.stop
    return groups
