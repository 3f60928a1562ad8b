"""Parquet and Arrow files."""

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import Items, Opened, numbered, rows_per_batch
from semspace.storage.inputs.unpacking import seekable

_FILE_MAGIC = b"ARROW1"


def row_groups(file: Opened) -> list[tuple[int, int]]:
    """The rows and the bytes of each."""
    metadata = pq.read_metadata(file.stream)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [(group.num_rows, group.total_byte_size) for group in groups]


def read_parquet(file: Opened, options: ReadOptions) -> Items:
    return read_row_groups(seekable(file), file.name, None, 0)


def read_row_groups(source: Any, name: str, indices: Sequence[int] | None, n_before: int) -> Items:
    # With a buffer, pages are read as they are needed, however large the row group is.
    with pq.ParquetFile(
        source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
    ) as file:
        for index in indices or range(file.num_row_groups):
            group = file.metadata.row_group(index)
            batch_size = rows_per_batch(group.num_rows, group.total_byte_size)
            yield from _numbered(
                file.iter_batches(batch_size, [index], use_threads=False), name, n_before
            )
            n_before += group.num_rows


def read_arrow(file: Opened, options: ReadOptions) -> Items:
    """Either of its formats: Feather, or the stream that Hugging Face's data sets are."""
    if file.stream.peek(len(_FILE_MAGIC)).startswith(_FILE_MAGIC):  # type: ignore[attr-defined]
        reader = pa.ipc.open_file(seekable(file))
        return _numbered(map(reader.get_batch, range(reader.num_record_batches)), file.name, 0)
    return _numbered(pa.ipc.open_stream(file.stream), file.name, 0)


def _numbered(batches: Iterable[pa.RecordBatch], name: str, n_before: int) -> Items:
    for batch in batches:
        yield numbered(pa.Table.from_batches([batch]), name, n_before)
        n_before += len(batch)
