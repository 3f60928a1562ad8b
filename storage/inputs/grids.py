"""Cells of text, as CSV files and workbooks have them: their header, and their types."""

import statistics
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.roles import USUAL_NAMES, plain_name, text_names
from semspace.storage.tables import TEXT

HEAD_ROWS = 50

_MAX_WORDS_IN_NAME = 4
_MAX_WIDE_TITLES = 3
_KNOWN_NAMES = {name for names in USUAL_NAMES.values() for name in names}


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cell and not cell.isspace() for cell in cells)


def find_header(rows: list[list[str]], options: ReadOptions) -> tuple[list[str], int]:
    """The column names, and how many rows come before the data. No row may be blank."""
    if options.header is not False:
        # Only title rows stand above a header, and they stop short of the last column.
        reach = [max(i for i, cell in enumerate(row) if cell.strip()) for row in rows]
        start = next(i for i, last in enumerate(reach) if last >= statistics.median_high(reach))
        named = [options.roles.tokens] if options.roles.tokens else text_names(options.roles)
        wanted = set(map(plain_name, named or USUAL_NAMES["text"]))
        # A title with commas in it can be as wide as the header.
        is_header = options.header or _KNOWN_NAMES & set(map(plain_name, rows[start]))
        below = range(start + 1, min(start + 1 + _MAX_WIDE_TITLES, len(rows)))
        for index in [*range(start, -1, -1), *([] if is_header else below)]:
            names = {plain_name(cell) for cell in rows[index]}
            if wanted & names and (index <= start or len(names & (wanted | _KNOWN_NAMES)) > 1):
                return rows[index], index + 1
        if options.header or not _looks_like_data(rows[start], rows[start + 1 :]):
            return rows[start], start + 1
    return [""] * max(map(len, rows)), 0


def _looks_like_data(first: list[str], rest: list[list[str]]) -> bool:
    if any(plain_name(cell) in names for cell in first for names in USUAL_NAMES.values()):
        return False
    columns = [[row[i] for row in rest if i < len(row) and row[i]] for i in range(len(first))]
    numeric = [i for i, column in enumerate(columns) if column and all(map(str.isdigit, column))]
    if numeric:
        return all(first[i].isdigit() for i in numeric)
    return any(
        cell in column or (len(cell.split()) > _MAX_WORDS_IN_NAME and not cell.endswith("?"))
        for cell, column in zip(first, columns, strict=True)
    )


def table_of_rows(names: list[str], rows: list[list[str]]) -> pa.Table:
    columns = [
        pa.array([cell or None for cell in cells], TEXT) for cells in zip(*rows, strict=True)
    ]
    return table_of_columns(names, columns)


def table_of_columns(names: list[str], columns: Sequence[pa.Array]) -> pa.Table:
    """Empty cells are null. A column without a name or a value is dropped."""
    named = {}
    for index, (name, cells) in enumerate(zip(map(str.strip, names), columns, strict=True)):
        if name or cells.null_count < len(cells):
            is_new = name and name not in named
            named[name if is_new else f"{name or 'column'}{index + 1}"] = typed(cells)
    return pa.table(named)


def typed(column: pa.Array) -> pa.Array:
    """Numbers or dates if that loses nothing, so that 007 and 1.50 stay as they were written."""
    if column.null_count == len(column):
        return pa.nulls(len(column))
    first = column.slice(pc.index(column.is_valid(), True).as_py(), 1)
    for type_ in (pa.int64(), pa.float64(), pa.date32()):
        try:
            first.cast(type_)  # a cast that fails is slow on a whole column
            converted = column.cast(type_)
        except pa.ArrowInvalid:
            continue
        if pc.all(pc.equal(converted.cast(TEXT), column)).as_py():
            return converted
    return column
