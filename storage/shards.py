"""Reading one shard: its counts, terms and documents, without the rows that are masked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError, listing
from semspace.storage.manifest import ShardEntry
from semspace.storage.objects import Reader
from semspace.storage.rows import Array, Rows
from semspace.storage.tables import TEXT, as_text, contiguous, is_list

Where = Mapping[str, Any]
"""Column → a value, or a list of values of which any will do. All columns must match."""


@dataclass(frozen=True)
class Shard:
    """The live documents of one shard that match `where`. It holds a location, not data."""

    reader: Reader
    entry: ShardEntry
    where: Where | None = None

    def kept(self) -> Array | None:
        """Which of the stored rows belong to this view, or None if all do."""
        kept = None if self.entry.mask is None else ~self.reader.array(self.entry.mask)
        if self.where:
            table = self.stored_documents(list(self.where))
            for name, wanted in self.where.items():
                matching = _matches(contiguous(table[name]), wanted)
                kept = matching if kept is None else kept & matching
        return kept

    def count_rows(self) -> int:
        kept = self.kept()
        return self.entry.n_rows if kept is None else int(kept.sum())

    def counts(self) -> Rows:
        return self.stored_counts().select(self.kept())

    def stored_counts(self) -> Rows:
        return self.reader.rows(self.entry.counts, self.entry.n_terms)

    def stored_lengths(self) -> Array:
        """The number of distinct terms in every stored row."""
        return np.diff(self.reader.array(self.entry.counts, "/indptr"))

    def terms(self) -> pa.Array:
        return contiguous(self.reader.table(self.entry.terms)["term"])

    def documents(self, columns: Sequence[str]) -> pa.Table:
        return self.live(self.stored_documents(columns))

    def live(self, table: pa.Table) -> pa.Table:
        """This view's part of a table with a row for each stored one."""
        kept = self.kept() if table.num_columns else None  # without columns it has no rows
        return table if kept is None else table.filter(kept)

    def stored_documents(self, columns: Sequence[str]) -> pa.Table:
        """Every stored row. A column that this shard lacks is null."""
        found = {}
        if "id" in columns:
            found["id"] = self.reader.table(self.entry.ids, ["id"])["id"]
        if others := [name for name in columns if name in self.entry.columns]:
            table = self.reader.table(self.entry.documents, others)
            found |= {name: table[name] for name in others}
        return pa.table({name: found.get(name, pa.nulls(self.entry.n_rows)) for name in columns})


def check_columns(names: Iterable[str], known: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        remedy = " Ingest with keep_text to store the text." if "text" in unknown else ""
        raise InputError(
            f"The documents have no column {listing(unknown)}. They have {listing(known)}.{remedy}"
        )


def alternatives(wanted: object) -> list[Any]:
    """The values that one condition of a `Where` accepts."""
    if isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable):
        return [wanted]
    return list(wanted)


def _matches(column: pa.Array, wanted: object) -> Array:
    if is_list(column.type):
        matching = np.zeros(len(column), bool)
        rows = pc.list_parent_indices(column).to_numpy()
        matching[rows[_matches(column.flatten(), wanted)]] = True
        return matching
    if pa.types.is_null(column.type) or pa.types.is_nested(column.type):
        column = as_text(column)
    values = [v for value in alternatives(wanted) for v in _converted(value, column.type)]
    return np.asarray(pc.is_in(column, pa.array(values, column.type)))


def _converted(value: object, type_: pa.DataType) -> list[pa.Scalar]:
    """The value in a column's type, so that "2024" finds 2024; nothing if it has no such form."""
    scalar = pa.scalar(value)
    for candidate in (scalar, scalar.cast(TEXT)):
        try:
            return [candidate.cast(type_)]
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            continue
    return []
