"""CSV and TSV files."""

import csv
import itertools
import logging
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError
from semspace.storage.inputs.columns import USUAL_NAMES, plain_name
from semspace.storage.inputs.decoding import detect_encoding, lines
from semspace.storage.inputs.pieces import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_DOCUMENT_BYTES,
    FilePiece,
    InputFile,
    ReadOptions,
)
from semspace.storage.tables import TEXT

log = logging.getLogger(__name__)

_DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_CHARACTERS = 20_000
_SAMPLE_ROWS = 50
_MAX_WORDS_IN_NAME = 4


@dataclass(frozen=True)
class Delimited(FilePiece):
    options: ReadOptions
    encoding: str
    dialect: dict[str, Any]

    def tables(self) -> Iterator[pa.Table]:
        records = self.records()
        head = list(itertools.islice(records, _SAMPLE_ROWS))
        if not head:
            return
        names, skipped = _find_header([cells for _, cells in head], self.options)
        if skipped != 1:
            found = f"its header on line {head[skipped - 1][0]}" if skipped else "no header"
            log.info("%s has %s", self.name, found)
        rows, size, n_before = [], 0, 0
        for line, cells in itertools.chain(head[skipped:], records):
            is_whole = len(cells) == len(names)
            rows.append(cells if is_whole else self._fitted(cells, len(names), n_before, line))
            n_before = len(cells)
            size += sum(map(len, cells))
            if size >= BATCH_BYTES or len(rows) >= BATCH_ROWS:
                yield _table(names, rows)
                rows, size = [], 0
        if rows:
            yield _table(names, rows)

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record that is not blank, with the line that it starts on."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_BYTES))
        # Strict, or one stray quote would swallow the rows after it.
        reader = csv.reader(lines(self.file.path, self.encoding), strict=True, **self.dialect)
        line = 1
        try:
            for cells in reader:
                if any(cell and not cell.isspace() for cell in cells):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"The row on line {line:,} of {self.name} is malformed ({error}). Repair its "
                "quotes, name the --quote, or pass --quote none if quotes here are plain text."
            ) from None

    def _fitted(self, cells: list[str], width: int, n_before: int, line: int) -> list[str]:
        """Spreadsheets leave out empty cells at the end. A bare line break also shortens rows."""
        is_fragment = len(cells) < width and (len(cells) == 1 or n_before + len(cells) == width + 1)
        if is_fragment or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"Line {line:,} of {self.name} has {len(cells)} cells, and the header has {width}. "
                f"Quote the cells that hold {self.dialect['delimiter']!r} or a line break, or name "
                "the --delimiter and the --quote."
            )
        return cells[:width] + [""] * (width - len(cells))


def _find_header(rows: list[list[str]], options: ReadOptions) -> tuple[list[str], int]:
    """The column names, and how many rows come before the data."""
    if options.header is not False:
        # Only title rows stand above a header, and they stop short of the last column.
        reach = [max(i for i, cell in enumerate(row) if cell.strip()) for row in rows]
        start = next(i for i, last in enumerate(reach) if last >= statistics.median_high(reach))
        named = options.roles.tokens or options.roles.text
        wanted = {plain_name(named)} if named else set(USUAL_NAMES["text"])
        for index in range(start, -1, -1):
            if wanted & {plain_name(cell) for cell in rows[index]}:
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


def _table(names: list[str], rows: list[list[str]]) -> pa.Table:
    columns = {}
    for index, cells in enumerate(zip(*rows, strict=True)):
        name = names[index].strip()
        if name or any(cells):
            is_new = name and name not in columns
            columns[name if is_new else f"{name or 'column'}{index + 1}"] = _typed(cells)
    return pa.table(columns)


def _typed(cells: tuple[str, ...]) -> pa.Array:
    """Numbers or dates if that loses nothing, so that 007 and 1.50 stay as they were written."""
    column = pa.array([cell or None for cell in cells], TEXT)
    if column.null_count == len(column):
        return pa.nulls(len(column))
    first = pa.array([next(filter(None, cells))], TEXT)
    for type_ in (pa.int64(), pa.float64(), pa.date32()):
        try:
            first.cast(type_)  # a cast that fails is slow on a whole column
            typed = column.cast(type_)
        except pa.ArrowInvalid:
            continue
        if pc.all(pc.equal(typed.cast(TEXT), column)).as_py():
            return typed
    return column


def _detect_dialect(file: InputFile, encoding: str, options: ReadOptions) -> dict[str, Any]:
    import clevercsv

    sample = ""
    for line in lines(file.path, encoding):
        sample += line[: 10 * _SAMPLE_CHARACTERS].replace("\0", " ")  # clevercsv refuses NUL
        if len(sample) > _SAMPLE_CHARACTERS and (
            sample.count('"') % 2 == 0 or len(sample) > 10 * _SAMPLE_CHARACTERS
        ):
            break
    usual = "\t" if file.path.suffix.lower() == ".tsv" else ","
    found = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
    quote = options.quote or (found and found.quotechar) or '"'
    return {
        "delimiter": options.delimiter or (found and found.delimiter) or usual,
        "quotechar": None if quote == "none" else quote,
        "quoting": csv.QUOTE_NONE if quote == "none" else csv.QUOTE_MINIMAL,
        "escapechar": "\\" if not options.quote and found and found.escapechar == "\\" else None,
        "skipinitialspace": True,
    }


def plan(file: InputFile, options: ReadOptions) -> list[Delimited]:
    encoding = options.encoding or detect_encoding(file.path)
    return [Delimited(file, options, encoding, _detect_dialect(file, encoding, options))]
