"""Spreadsheets: XLSX, XLS and ODS."""

import datetime
import zipfile
from typing import NamedTuple

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs import grids
from semspace.storage.inputs.decoding import with_newlines
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import BATCH_ROWS, Batch, Items, Note, Opened
from semspace.storage.inputs.roles import USUAL_NAMES, find_column, text_names
from semspace.storage.inputs.unpacking import Expansion, checked_zip, seekable


class _Sheet(NamedTuple):
    title: str
    names: list[str]
    rows: dict[int, list[str]]  # by their numbers


def read(file: Opened, options: ReadOptions) -> Items:
    """The sheet that is named; or the likeliest one, and those with the same columns."""
    sheets = _sheets(file, options)
    wanted = text_names(options.roles) or USUAL_NAMES["text"]
    with_text = [sheet for sheet in sheets if sheet.rows and find_column(sheet.names, *wanted)]
    main = max(with_text or sheets, key=lambda sheet: len(sheet.rows), default=None)
    for title, names, rows in sheets:
        if main and sorted(names) != sorted(main.names):
            yield Note(
                f"the sheet {title!r}, which has other columns; see --sheet", file.name, True
            )
            continue
        numbers = list(rows)
        for first in range(0, len(rows), BATCH_ROWS):
            taken = numbers[first : first + BATCH_ROWS]
            table = grids.table_of_rows(names, [rows[number] for number in taken])
            yield Batch(table, f"the sheet {title!r} of {file.name}", taken.copy)
        yield Note(f"a workbook, sheet {title!r}", file.name)


def _sheets(file: Opened, options: ReadOptions) -> list[_Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    stream, sheets = seekable(file), []
    if zipfile.is_zipfile(stream):
        checked_zip(stream, Expansion(file.name))
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        titles = workbook.sheet_names
        if options.sheet and not (chosen := find_column(titles, options.sheet)):
            raise InputError(f"{file.name} has no sheet {options.sheet!r}, but {listing(titles)}.")
        for title in [str(chosen)] if options.sheet else titles:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
            numbered = enumerate(sheet.to_python(), (sheet.start or (0,))[0] + 1)
            texts = ((number, list(map(_as_text, cells))) for number, cells in numbered)
            if rows := [(number, cells) for number, cells in texts if not grids.is_blank(cells)]:
                head = [cells for _, cells in rows[: grids.HEAD_ROWS]]
                names, skipped = grids.find_header(head, options)
                sheets.append(_Sheet(title, names, dict(rows[skipped:])))
    except CalamineError as error:
        raise OSError(str(error)) from error
    return sheets


def _as_text(cell: object) -> str:
    """As a CSV file would have it, so that both give the same documents."""
    match cell:
        case str():
            return with_newlines(cell.encode()).decode() if "\r" in cell else cell
        case float() if cell.is_integer():
            return str(int(cell))
        case datetime.datetime() if cell.time() == datetime.time():
            return str(cell.date())
    return str(cell)
