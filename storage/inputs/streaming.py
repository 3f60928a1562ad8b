"""Documents that are read and used at once, without being stored."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError
from semspace.storage.inputs import frames, reading
from semspace.storage.inputs.columns import MADE, choose_roles
from semspace.storage.inputs.files import find_files
from semspace.storage.inputs.pieces import ReadOptions
from semspace.storage.manifest import ColumnRoles
from semspace.storage.store import PathLike
from semspace.storage.tables import as_text

if TYPE_CHECKING:
    import pandas as pd

Inputs: TypeAlias = "PathLike | Iterable[PathLike] | pd.DataFrame | pa.Table"

_BATCH_BYTES = 20 << 20


def stream(
    inputs: Inputs, options: ReadOptions, earlier: ColumnRoles, max_rows: int
) -> Iterator[pa.Table]:
    """Tables of id, text and the other columns. A row without an id gets its number, from 1."""
    given = as_inputs(inputs)
    with reading.reading("the inputs"):
        files = find_files(given) if isinstance(given, list) else None
    if files and len({file.relative for file in files}) < len(files):  # a text file's is its id
        files = [replace(file, relative=os.path.relpath(file.path)) for file in files]
    pieces = frames.plan(given) if files is None else reading.plan_pieces(files, options)
    samples = reading.sample_tables(pieces)
    if not samples:
        raise InputError("The input holds no documents. Check that it is the right export.")
    tables = [(piece.name, table) for piece, table in samples if piece.source is not None]
    roles = choose_roles(tables, options.roles, earlier) if tables else earlier
    n_rows = 0
    for table in reading.read_shards(pieces, roles, _BATCH_BYTES, max_rows):
        numbers = as_text(pa.array(np.arange(n_rows + 1, n_rows + len(table) + 1)))
        n_rows += len(table)
        table = table.append_column(MADE, table["id"].is_null())
        yield table.set_column(0, "id", pc.coalesce(table["id"], numbers))


def as_inputs(inputs: Any) -> "list[PathLike] | pa.Table | pd.DataFrame":
    if isinstance(inputs, str | os.PathLike):
        return [inputs]
    import pandas as pd

    if isinstance(inputs, pd.Series):
        return inputs.to_frame("text")
    if isinstance(inputs, pa.Table | pd.DataFrame):
        return inputs
    paths = (
        list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, dict) else [None]
    )
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("The inputs must be paths, a pandas DataFrame or an Arrow table.")
    return paths
