"""What a program passes: tables, matrices and iterables."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.storage.errors import InputError
from semspace.storage.inputs import matrices
from semspace.storage.inputs.formats import KNOWN_SUFFIXES
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import (
    BATCH_BYTES,
    BATCH_ROWS,
    Batch,
    Items,
    Piece,
    numbered,
    rows_per_batch,
)
from semspace.storage.store import PathLike
from semspace.storage.tables import column_from_values, table_of_records

if TYPE_CHECKING:
    import pandas as pd

_NAME = "the table"
_HELD_BYTES = 32 << 20  # of what can be read only once: enough to learn its columns and phrases
_ITEMS_LOOKED_AT = 100
_LONGEST_PATH = 4096


@dataclass(frozen=True)
class TableSlice:
    table: pa.Table
    first_row: int
    is_documents: bool
    name = _NAME
    source = 0

    @property
    def size(self) -> int:
        return int(self.table.nbytes)

    def items(self) -> Items:
        yield numbered(self.table, _NAME, self.first_row)._replace(is_documents=self.is_documents)

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice would travel to a worker with the buffers of the whole table.
        own = self.table.take(np.arange(self.table.num_rows))
        return TableSlice, (own, self.first_row, self.is_documents)


@dataclass(frozen=True)
class Remainder:
    """The rest of an iterable. It can be read once, and only by the process that has it."""

    slices: Iterator[TableSlice]
    name = _NAME
    source = first_row = 0
    size = 8 * _HELD_BYTES

    def items(self) -> Items:
        return itertools.chain.from_iterable(piece.items() for piece in self.slices)


def as_paths(inputs: Any) -> tuple[list[PathLike] | None, Any]:
    """The paths that the inputs are, or else None and the inputs, none of which are used up."""
    if isinstance(inputs, str | os.PathLike):
        return [inputs], None
    if _is_table(inputs) or _is_sparse(inputs) or _is_dask(inputs):
        return None, inputs
    if not isinstance(inputs, Iterable) or isinstance(inputs, Mapping | bytes):
        raise InputError(
            "The inputs must be paths, a table, a sparse matrix, or an iterable of texts."
        )
    items = iter(inputs)
    head = list(itertools.islice(items, _ITEMS_LOOKED_AT))
    if all(map(_may_be_path, head)) or any(isinstance(item, os.PathLike) for item in head):
        paths = [*head, *items]
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError("The inputs mix paths with other things. Pass texts as a Series.")
        return paths, None
    return None, itertools.chain(head, items)


def _may_be_path(item: object) -> bool:
    """A mistyped path must get an error, and not become a document."""
    if not isinstance(item, str) or not 0 < len(item) < _LONGEST_PATH or not item.isprintable():
        return False
    is_one_word = item.isascii() and " " not in item
    is_rooted = item.startswith(("/", "./", "../", "~/"))
    return (
        is_one_word
        or is_rooted
        or item.lower().endswith((*KNOWN_SUFFIXES, "*"))
        or os.path.lexists(item)
    )


def plan(inputs: Any, options: ReadOptions) -> list[Piece]:
    slices = _slices(_batches(inputs, options))
    pieces: list[Piece] = []
    n_bytes, is_in_memory = 0, _is_table(inputs) and not isinstance(inputs, pa.RecordBatchReader)
    for piece in slices:
        if n_bytes > _HELD_BYTES and not is_in_memory:
            return [*pieces, Remainder(itertools.chain([piece], slices))]
        pieces.append(piece)
        n_bytes += piece.size
    return pieces


def _slices(tables: Iterable[tuple[pa.Table, bool]]) -> Iterator[TableSlice]:
    n_before = 0
    for table, is_documents in tables:
        step = rows_per_batch(table.num_rows, table.nbytes)
        for start in range(0, len(table), step):
            yield TableSlice(table.slice(start, step), n_before + start, is_documents)
        n_before += len(table)


def _batches(inputs: Any, options: ReadOptions) -> Iterator[tuple[pa.Table, bool]]:
    if _is_sparse(inputs):
        items = matrices.read_in_memory(inputs, options)
        return ((item.table, True) for item in items if isinstance(item, Batch))
    if _is_dask(inputs):
        inputs = (partition.compute() for partition in inputs.partitions)
    return ((table, False) for table in _tables([inputs] if _is_table(inputs) else inputs))


def _tables(items: Iterable[Any]) -> Iterator[pa.Table]:
    """From tables, texts and dicts."""
    records: list[Mapping[str, Any]] = []
    n_characters = 0
    for item in items:
        if isinstance(item, str | float | None) or type(item).__name__ == "NAType":  # or missing
            records.append({"text": item if isinstance(item, str) else None})
        elif isinstance(item, Mapping):
            records.append(item)
        elif not _is_table(item):
            raise InputError(f"A document must be a string or a dict, not {type(item).__name__}.")
        else:
            yield from _as_tables(item)
            continue
        n_characters += sum(len(value) for value in records[-1].values() if isinstance(value, str))
        if len(records) >= BATCH_ROWS or n_characters >= BATCH_BYTES:
            yield table_of_records(records)
            records, n_characters = [], 0
    if records:
        yield table_of_records(records)


def _as_tables(table: Any) -> Iterator[pa.Table]:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.Series | pandas.DataFrame):
        yield _from_pandas(table.to_frame("text") if table.ndim == 1 else table)
    elif isinstance(table, pa.Array | pa.ChunkedArray):
        yield pa.table({"text": table})
    elif isinstance(table, pa.Table):
        yield table
    else:
        yield from (pa.Table.from_batches([b]) for b in pa.RecordBatchReader.from_stream(table))


def _is_table(item: object) -> bool:
    """Also Polars's and DuckDB's, which speak Arrow's protocol."""
    return (
        isinstance(item, pa.Array)
        or hasattr(type(item), "__arrow_c_stream__")
        or hasattr(type(item), "iat")
    )


def _is_sparse(item: object) -> bool:
    return hasattr(type(item), "tocsr")


def _is_dask(item: object) -> bool:
    return hasattr(type(item), "npartitions")


def _from_pandas(frame: "pd.DataFrame") -> pa.Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = [
        column.where(column.notna(), None) if column.dtype == object else column
        for _, column in frame.items()
    ]
    return pa.table([column_from_values(c) for c in columns], [str(c.name) for c in columns])
