"""Small operations on Arrow columns and tables."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from semspace.storage.rows import Array

if TYPE_CHECKING:
    import pandas as pd

TEXT = pa.large_string()
LABELS = pa.list_(pa.string())

_PARQUET_DEPTH = 30


def contiguous(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def string_buffers(strings: pa.Array) -> tuple[Array, Array]:
    """The UTF-8 bytes of a large_string array, and where each string starts and ends in them."""
    _, offsets, data = strings.buffers()
    content = np.frombuffer(data or b"", np.uint8)
    bounds = np.frombuffer(offsets or bytes(8), np.int64, len(strings) + 1, 8 * strings.offset)
    content.flags.writeable = bounds.flags.writeable = False  # one signature for the kernels
    return content, bounds


def digests(texts: pa.Array, seed: int = 0) -> Array:
    """XXH3-64 of each string of a large_string array."""
    content, bounds = string_buffers(texts)
    view, digest, edges = content.data, xxhash.xxh3_64_intdigest, bounds.tolist()
    values = [digest(view[edges[row] : edges[row + 1]], seed) for row in range(len(texts))]
    return np.array(values, np.uint64)


def distinct(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The distinct values in order of appearance, and the place of each row's value among them."""
    encoded = contiguous(column).dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy().copy()


def is_text(type_: pa.DataType) -> bool:
    return bool(
        pa.types.is_string(type_)
        or pa.types.is_large_string(type_)
        or pa.types.is_string_view(type_)
    )


def is_list(type_: pa.DataType) -> bool:
    return bool(pa.types.is_list(type_) or pa.types.is_large_list(type_))


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column of any type as text. Nested values become JSON."""
    if isinstance(column.type, pa.BaseExtensionType):
        return _texts(column.to_pylist())  # a cast would show a UUID's raw bytes
    try:
        return contiguous(column.cast(TEXT))
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        return _texts(column.to_pylist())


def column_from_values(values: Sequence[Any]) -> pa.Array:
    """A column of the values' type, or of text if no type holds them all."""
    try:
        column = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, UnicodeEncodeError:
        column = None
    if column is not None and _suits_parquet(column.type):
        return column
    records = [value for value in values if value is not None]
    if all(type(record) is dict for record in records) and (names := fields_of(records)):
        fields = table_of_records([value or {} for value in values], names)
        if _suits_parquet(pa.struct(fields.schema)):  # a field that clashes spoils no other
            is_null = pa.array([value is None for value in values])
            return pa.StructArray.from_arrays(
                list(map(contiguous, fields.columns)), fields.column_names, mask=is_null
            )
    if all(type(record) is list for record in records) and not any(
        isinstance(item, list | dict) for items in records for item in items
    ):
        return pa.array([value and _texts(value).to_pylist() for value in values], pa.list_(TEXT))
    return _texts(values)


def table_of_records(records: Sequence[Mapping[Any, Any]], names: Iterable[Any] = ()) -> pa.Table:
    """With the columns that are named, or else all that occur."""
    names = list(names or fields_of(records))
    columns = [column_from_values([record.get(name) for record in records]) for name in names]
    return pa.table(columns, [str(name).encode(errors="replace").decode() for name in names])


def fields_of(records: Iterable[Mapping[Any, Any]]) -> dict[Any, None]:
    """In order of appearance."""
    return dict.fromkeys(itertools.chain.from_iterable(records))


def _suits_parquet(type_: pa.DataType, depth: int = 0) -> bool:
    inner = (type_.field(number).type for number in range(type_.num_fields))
    is_hollow = pa.types.is_struct(type_) and not type_.num_fields
    return (
        depth < _PARQUET_DEPTH
        and not is_hollow
        and all(_suits_parquet(t, depth + 1) for t in inner)
    )


def _texts(values: Sequence[Any]) -> pa.Array:
    def encode(value: object) -> bytes | None:
        if value is None:
            return None
        is_json = isinstance(value, dict | list | tuple | bool)
        text = json.dumps(value, default=str, ensure_ascii=False) if is_json else str(value)
        return text.encode(errors="replace")  # JSON can hold half of a surrogate pair

    return pa.array([encode(value) for value in values], TEXT)


def concat(tables: Sequence[pa.Table]) -> pa.Table:
    """Stack tables whose columns may differ. A column with clashing types becomes text."""
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError, pa.ArrowInvalid:
        names = dict.fromkeys(name for table in tables for name in table.column_names)
        return pa.table({name: _concat_column(tables, name) for name in names})


def _concat_column(tables: Sequence[pa.Table], name: str) -> pa.ChunkedArray:
    columns = [t[name] if name in t.column_names else pa.nulls(t.num_rows) for t in tables]
    try:
        parts = [pa.table({name: column}) for column in columns]
        return pa.concat_tables(parts, promote_options="permissive")[name]
    except pa.ArrowTypeError, pa.ArrowInvalid:
        return pa.chunked_array([as_text(column) for column in columns])


def join(parts: Sequence[pa.Array], separator: str) -> pa.Array:
    """Join text columns row by row. A null counts as empty."""
    return pc.binary_join_element_wise(*parts, pa.scalar(separator, TEXT), null_handling="replace")


def to_frame(table: pa.Table) -> "pd.DataFrame":
    """A DataFrame with Python lists for list columns, and no integers turned into floats."""
    lists = {field.name: table[field.name] for field in table.schema if is_list(field.type)}
    for name in lists:
        table = table.set_column(table.column_names.index(name), name, pa.nulls(len(table)))
    frame = table.to_pandas(integer_object_nulls=True, use_threads=False)
    for name, column in lists.items():
        cells = _python_lists(contiguous(column))
        if name != "labels":  # of which none is an empty list
            cells[np.asarray(column.is_null())] = None
        frame[name] = cells
    return frame


def _python_lists(lists: pa.Array) -> Array:
    """Several times faster than `to_pylist`, which makes an Arrow array of each."""
    items, lengths = lists.flatten().to_pylist(), lists.value_lengths().fill_null(0)
    bounds = itertools.pairwise([0, *np.cumsum(lengths).tolist()])
    return np.fromiter((items[start:stop] for start, stop in bounds), object, len(lists))
