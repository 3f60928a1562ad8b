"""Parquet and CSV. A wide table has the values too, as the columns axis_0, axis_1, ..."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from semspace.storage.exports.parts import AS_TEXT, Append, Format, Outline, Part, distinct_names
from semspace.storage.rows import Array
from semspace.storage.tables import as_text

# Some spreadsheets trim a cell first, and some take the full-width signs for the plain ones.
_FORMULA = r"^([\t\r\n]|[\s\pZ]*[=+\-@＝＋－＠])"


def axis_columns(values: Array) -> pa.Table:
    names = [f"axis_{axis}" for axis in range(values.shape[1])]
    return pa.table(list(np.ascontiguousarray(values.T)), names)


def lines(table: pa.Table, delimiter: str = ",", header: bool = False) -> pa.Buffer:
    """A line for each row. A number gets the fewest digits that read back as the same number."""
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=header, delimiter=delimiter)
    pyarrow.csv.write_csv(table, sink, options)
    return sink.getvalue()


def text_without_nul(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """HDF5, and pandas when it reads CSV, end a text at NUL."""
    return pc.replace_substring(as_text(column), "\0", "\ufffd")


def _widened(part: Part) -> pa.Table:
    axes = axis_columns(part.values)
    names = distinct_names(part.table.column_names, taken=axes.column_names)
    return pa.table([*part.table.columns, *axes.columns], [*names, *axes.column_names])


@contextmanager
def _open_parquet(path: Path, outline: Outline) -> Iterator[Append]:
    writers: list[pq.ParquetWriter] = []

    def append(table: pa.Table) -> None:
        if not writers:
            # Vectors neither repeat nor shrink, and trying takes several times as long as writing.
            others = [field.name for field in table.schema if field.type != pa.float32()]
            compression = dict.fromkeys(others, "snappy")
            options = {"use_dictionary": False, "write_statistics": others}
            writer = pq.ParquetWriter(path, table.schema, compression=compression, **options)
            writers.append(stack.enter_context(writer))
        writers[0].write_table(table)

    with ExitStack() as stack:
        yield append


def _encode_csv(table_of: Callable[[Part], pa.Table], part: Part) -> tuple[pa.Buffer, pa.Buffer]:
    table = table_of(part)
    names = _inert(pa.array(table.column_names)).to_pylist()
    table = pa.table([_inert(column) for column in table.columns], names)
    return lines(table[:0], header=True), lines(table)


def _inert(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A spreadsheet would run text that starts like a formula, unless a ' comes first."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    return pc.replace_substring_regex(text_without_nul(column), _FORMULA, r"'\1")


@contextmanager
def _open_csv(path: Path, outline: Outline) -> Iterator[Append]:
    with path.open("wb") as file:
        yield lambda piece: file.writelines(piece[1:] if file.tell() else piece)


def _formats(table_of: Callable[[Part], pa.Table]) -> dict[str, Format]:
    csv = Format(partial(_encode_csv, table_of), _open_csv, bytes_per_number=AS_TEXT)
    return {".parquet": Format(table_of, _open_parquet), ".csv": csv}


TABLES = _formats(attrgetter("table"))
WIDE_TABLES = _formats(_widened)
