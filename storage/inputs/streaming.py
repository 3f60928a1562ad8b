"""Documents that are read and used at once, without being stored."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError
from semspace.storage.inputs import frames, planning, reading
from semspace.storage.inputs.columns import COUNTS, MADE
from semspace.storage.inputs.files import distinct_files, find_files
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.manifest import ColumnRoles
from semspace.storage.tables import as_text

type Inputs = Any
"""Paths, patterns or URLs; a table of pandas, Dask or Arrow; a SciPy matrix; or texts or dicts."""

_BATCH_BYTES = 20 << 20


def stream(
    inputs: Inputs, options: ReadOptions, earlier: ColumnRoles, max_rows: int
) -> Iterator[pa.Table]:
    """Tables of id, text and the other columns. A row without an id gets its number, from 1."""
    paths, in_memory = frames.as_paths(inputs)
    files = [] if paths is None else distinct_files(find_files(paths, options))
    if len({file.relative for file in files}) < len(files):  # a text file's is its id
        for file in files:
            file.relative = os.path.relpath(file.name)
    pieces = frames.plan(in_memory, options) if paths is None else planning.plan(files, options)
    if not (samples := reading.sample_batches(pieces, reading.refuse)):
        raise InputError(reading.NO_DOCUMENTS)
    roles, listener, n_rows = (
        reading.roles_for(samples, options.roles, earlier),
        reading.Listener(),
        0,
    )
    for table in reading.read_shards(pieces, roles, _BATCH_BYTES, max_rows, listener):
        if COUNTS in table.column_names:
            raise InputError("A matrix must be in the store. Ingest it, and it is placed at once.")
        numbers = as_text(pa.array(np.arange(n_rows + 1, n_rows + len(table) + 1)))
        n_rows += len(table)
        table = table.append_column(MADE, table["id"].is_null())
        yield table.set_column(0, "id", pc.coalesce(table["id"], numbers))
    reading.log_notes(listener.notes)
