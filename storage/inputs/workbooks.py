"""Spreadsheets: XLSX, XLS and ODS."""

import datetime
import itertools
import re
import zipfile
from functools import partial
from typing import NamedTuple

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs import grids
from semspace.storage.inputs.decoding import with_newlines
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import BATCH_BYTES, BATCH_ROWS, Batch, Items, Note, Opened
from semspace.storage.inputs.roles import USUAL_NAMES, find_column, text_names
from semspace.storage.inputs.unpacking import Expansion, checked_zip, seekable

_MAX_CELLS = 50_000_000
_STATED_CORNER = re.compile(rb'<dimension ref="(?:\w+:)([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)><[^/]')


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
        _check_extent(checked_zip(stream, Expansion(file.name)), file.name)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        titles = workbook.sheet_names
        if options.sheet and not (chosen := find_column(titles, options.sheet)):
            raise InputError(f"{file.name} has no sheet {options.sheet!r}, but {listing(titles)}.")
        for title in [str(chosen)] if options.sheet else titles:
            sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
            numbered = enumerate(sheet.to_python(), (sheet.start or (0,))[0] + 1)
            texts = (
                (number, list(map(_as_text, cells)))
                for number, cells in numbered
                if cells.count("") < len(cells)
            )
            if rows := [(number, cells) for number, cells in texts if not grids.is_blank(cells)]:
                head = [cells for _, cells in rows[: grids.HEAD_ROWS]]
                names, skipped = grids.find_header(head, options)
                sheets.append(_Sheet(title, names, dict(rows[skipped:])))
    except CalamineError as error:
        raise OSError(str(error)) from error
    return sheets


def _check_extent(workbook: zipfile.ZipFile, name: str) -> None:
    """A sheet is read as a full grid, so one stray cell can take all memory."""
    for member in workbook.namelist():
        if member.startswith("xl/worksheets/"):
            with workbook.open(member) as sheet:
                head = sheet.read(BATCH_BYTES)
                stated = _STATED_CORNER.findall(head)
                if stated and _n_cells(stated) <= _MAX_CELLS:
                    continue
                corners = []  # the stated one counts empty cells with a style too
                for chunk in itertools.chain([head], iter(partial(sheet.read, BATCH_BYTES), b"")):
                    corners += [_corner(cells)] if (cells := _FILLED_CELL.findall(chunk)) else []
            if corners and _n_cells(corners) > _MAX_CELLS:
                raise InputError(
                    f"A sheet of {name} reaches to {b''.join(_corner(corners)).decode()}, and the "
                    f"limit is {_MAX_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _corner(cells: list[tuple[bytes, bytes]]) -> tuple[bytes, bytes]:
    column, row = (
        max(set(part), key=lambda text: (len(text), text)) for part in zip(*cells, strict=True)
    )
    return column, row


def _n_cells(cells: list[tuple[bytes, bytes]]) -> int:
    column, row = _corner(cells)
    return int(row) * sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1]))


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
