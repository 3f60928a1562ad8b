"""Tables that are in memory already."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.storage.inputs.pieces import rows_per_batch
from semspace.storage.tables import column_from_values

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class TableSlice:
    table: pa.Table
    first_row: int
    name = "the table"
    source = 0

    @property
    def size(self) -> int:
        return int(self.table.nbytes)

    def tables(self) -> Iterator[pa.Table]:
        yield self.table

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice would travel to a worker with the buffers of the whole table.
        return TableSlice, (self.table.take(np.arange(self.table.num_rows)), self.first_row)


def plan(frame: "pa.Table | pd.DataFrame") -> list[TableSlice]:
    table = frame if isinstance(frame, pa.Table) else _from_pandas(frame)
    step = rows_per_batch(table.num_rows, table.nbytes)
    return [TableSlice(table.slice(start, step), start) for start in range(0, len(table), step)]


def _from_pandas(frame: "pd.DataFrame") -> pa.Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = [
        column.where(column.notna(), None) if column.dtype == object else column
        for _, column in frame.items()
    ]
    return pa.table([column_from_values(c) for c in columns], [str(c.name) for c in columns])
