"""The rows of an export, as locations that tasks read: shards of a store, or slices of a model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import current
from semspace.storage.errors import InputError
from semspace.storage.exports.parts import Outline, Part, side_by_side
from semspace.storage.rows import Array
from semspace.storage.shards import Shard, Where, check_columns
from semspace.storage.store import Store
from semspace.storage.tables import TEXT, as_text, concat

Columns = str | Sequence[str] | None

_BYTES_PER_TABLE_BYTE = 4
_NUMBERS_PER_SLICE = 500_000
_LEAST_SLICE = 1000  # rows; each slice adds a record for every column to a Parquet file


class Source(NamedTuple):
    outline: Outline
    read: Callable[[Any], Part]
    items: Sequence[Any]
    sizes: Sequence[int]
    n_numbers: int  # in the largest part
    table_bytes: int = 0  # of that part too
    model_bytes: int = 0


class Documents(NamedTuple):
    """The shards that hold chosen documents, and one schema for the metadata of them all."""

    shards: list[Shard]
    sizes: list[int]
    schema: pa.Schema
    table_bytes: int

    @classmethod
    def of(cls, store: Store, where: Where | None, columns: Columns) -> Documents:
        if columns is None:
            columns = [name for name in store.columns if name != "text"]
        names = list(dict.fromkeys([columns] if isinstance(columns, str) else columns))
        check_columns(names, store.columns)
        survey = partial(_survey, [name for name in names if name != "id"])
        shards = store.shards(where)
        sizes, empties, n_bytes = zip(*graphs.map_items(survey, shards, current()), strict=True)
        if not any(sizes):
            cause = f"No document matches {dict(where)}" if where else "The store has no documents"
            raise InputError(f"{cause}. There is nothing to export.")
        shards = [shard for shard, size in zip(shards, sizes, strict=True) if size]
        return cls(shards, list(filter(None, sizes)), concat(empties).schema, max(n_bytes))

    def source(
        self,
        read: Callable[[Any], Part],
        items: Sequence[Any],
        n_numbers: int,
        columns: pa.Table | None = None,
        components: Array | None = None,
    ) -> Source:
        """`read` takes the item of a shard, and handles up to `n_numbers` to make its part."""
        return Source(
            Outline(sum(self.sizes), columns, components),
            partial(_with_metadata, read, self.schema),
            list(zip(self.shards, items, strict=True)),
            self.sizes,
            n_numbers,
            _BYTES_PER_TABLE_BYTE * self.table_bytes,
        )


def in_memory(
    table: pa.Table, values: Array | None = None, columns: pa.Table | None = None
) -> Source:
    """A part of a model, in slices."""
    width, n_bytes = (1, 0) if values is None else (values[0].size, values.nbytes)
    step = max(_NUMBERS_PER_SLICE // width, _LEAST_SLICE)
    slices = [slice(start, start + step) for start in range(0, len(table), step)]
    parts = [Part(table[rows], None if values is None else values[rows]) for rows in slices]
    outline, sizes = Outline(len(table), columns), [len(part.table) for part in parts]
    model_bytes = 2 * n_bytes  # as it is stored, and as it is exported
    return Source(outline, Part._make, parts, sizes, sizes[0] * width, model_bytes=model_bytes)


def _survey(names: list[str], shard: Shard) -> tuple[int, pa.Table, int]:
    """The rows, the metadata's columns without rows, and about how large it is. None is decoded."""
    types, n_bytes = {}, 0
    if set(names) & set(shard.entry.columns):
        file = pq.ParquetFile(pa.BufferReader(shard.reader.file(shard.entry.documents, "")))
        types = {field.name: field.type for field in file.schema_arrow}
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        n_bytes = sum(group.total_byte_size for group in groups)
    schema = pa.schema([(name, types.get(name, pa.null())) for name in names])
    return shard.count_rows(), schema.empty_table(), n_bytes


def _with_metadata(read: Callable[[Any], Part], schema: pa.Schema, item: tuple[Shard, Any]) -> Part:
    shard, location = item
    part = read(location)
    if not schema.names:
        return part
    stored = shard.documents(schema.names)
    columns = [_as_type(stored[field.name], field.type) for field in schema]
    return part._replace(table=side_by_side(part.table, pa.table(columns, schema.names)))


def _as_type(column: pa.ChunkedArray, type_: pa.DataType) -> pa.Array | pa.ChunkedArray:
    """Shards can differ, as when a later file has text where an earlier one had numbers."""
    if column.type == type_:
        return column
    if pa.types.is_null(column.type):
        return pa.nulls(len(column), type_)
    return as_text(column) if type_ == TEXT else column.cast(type_, safe=False)
