"""CSV and TSV files.

Arrow parses the runs of plain records. It forgives too much and knows no line numbers, so whatever
else there is goes through Python's parser, which is ten times slower.
"""

import functools
import itertools
from collections.abc import Generator, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from semspace.storage.errors import InputError
from semspace.storage.inputs import grids, limits
from semspace.storage.inputs.decoding import Text, count_lines
from semspace.storage.inputs.dialects import Dialect, Record
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import Bad, Batch, Items, Note, Opened
from semspace.storage.tables import TEXT, contiguous

_SLOW_BYTES = 1 << 17  # after this many, Arrow is tried again


def read(file: Opened, options: ReadOptions) -> Items:
    text = Text(file, options.encoding)
    parser, held, n_tried, line = None, bytearray(), 0, 1
    for _, block in itertools.chain(text.blocks(), [(0, b"")]):
        held += block
        is_last, is_over_limit = not block, len(held) > limits.MAX_DOCUMENT_BYTES
        if not held or (len(held) < 2 * n_tried and not (is_last or is_over_limit)):
            continue  # a record that stays open is not scanned anew for each block
        content = block if len(block) == len(held) else bytes(held)
        parser = parser or _Parser(file.name, Dialect.of(content, file.name, options), options)
        end = yield from parser.parse(content, line, is_last)
        line += count_lines(memoryview(content)[:end])
        del held[:end]
        if (n_tried := len(held)) > limits.MAX_DOCUMENT_BYTES:
            raise InputError(
                f"Line {line:,} of {file.name} has a quote that is never closed, or "
                f"{limits.TOO_LARGE}"
            )
    if parser:
        delimiter, quote, _ = parser.dialect
        cells = f"delimiter {delimiter!r}" if len(parser.names) > 1 else "one column"
        how = f"{text.encoding or 'utf-8'}, {cells}, quote {quote!r}{parser.header}"
        yield Note(how, file.name)


def records(file: Opened, options: ReadOptions) -> Iterator[tuple[int, list[str]]]:
    """Each record of a small file that is not blank, with the line that it starts on."""
    content = b"".join(block for _, block in Text(file, options.encoding).blocks())
    for record in Dialect.of(content, file.name, options).records(content, 0, 1, is_last=True):
        if record.fault:
            raise InputError(f"Line {record.line:,} of {file.name} {record.fault}")
        if not grids.is_blank(record.cells):
            yield record.line, record.cells


class _Parser:
    def __init__(self, name: str, dialect: Dialect, options: ReadOptions) -> None:
        self.name, self.dialect, self.options = name, dialect, options
        self.names: list[str] = []
        self.header = ""
        self._n_cells_before = 0

    def parse(self, text: bytes, line: int, is_last: bool) -> Generator[Batch | Bad, None, int]:
        """Whole lines from the start of a record. Returns how far they held whole records."""
        start = 0 if self.names else self._find_header(text, line, is_last)
        if start is None:
            return 0
        line += text.count(b"\n", 0, start)
        while start < len(text):
            end = self.dialect.end_of_plain_records(text, start)
            if end == start and not is_last and self.dialect.is_open(text, start):
                break
            if (
                end > start
                and (table := self._plain_table(memoryview(text)[start:end])) is not None
            ):
                self._n_cells_before = len(self.names)
                lines = functools.partial(self._lines, text, start, line, len(table))
                yield Batch(table, self.name, lines, "Line")
            else:
                end = yield from self._one_by_one(
                    text, start, max(end, start + _SLOW_BYTES), line, is_last
                )
                if end == start:
                    break
            start, line = end, line + count_lines(memoryview(text)[start:end])
        return start

    def _find_header(self, text: bytes, line: int, is_last: bool) -> int | None:
        """Where the data starts, or None if more text is needed to tell."""
        if not is_last and self.dialect.is_open(text, 0):
            return None
        head = list(itertools.islice(self._filled(text, 0, line, is_last), grids.HEAD_ROWS))
        if not (whole := [record for record in head if not record.fault]):
            self.names = [""] * bool(head)
            return 0 if head else None
        self.names, skipped = grids.find_header([record.cells for record in whole], self.options)
        if not skipped:
            self.header = ", no header"
            return 0
        last = whole[skipped - 1]
        for record in head[: head.index(last)]:
            if record.fault:  # it may be the real header
                raise InputError(f"Line {record.line:,} of {self.name} {record.fault}")
        self.header = f", header on line {last.line}" * (skipped > 1)
        return last.end

    def _plain_table(self, records: memoryview) -> pa.Table | None:
        """None if a record has too many cells or too few, or is not UTF-8."""
        names = list(map(str, range(len(self.names))))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(records)),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(records) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.delimiter,
                    quote_char=self.dialect.quote or False,
                    newlines_in_values=True,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        is_blank = functools.reduce(
            pc.and_, (pc.utf8_is_space(column).fill_null(True) for column in table.columns)
        )
        if pc.any(is_blank).as_py():
            table = table.filter(pc.invert(is_blank))
        return grids.table_of_columns(self.names, list(map(contiguous, table.columns)))

    def _one_by_one(
        self, text: bytes, start: int, stop: int, line: int, is_last: bool
    ) -> Generator[Batch | Bad, None, int]:
        rows, lines, width = [], [], len(self.names)
        for record in self.dialect.records(text, start, line, is_last):
            if record.fault or not grids.is_blank(record.cells):
                if (
                    fault := record.fault
                    or self._misfit(record.cells)
                    or self._swallowed(text, record)
                ):
                    raw = text[record.start : record.end - 1].decode(errors="backslashreplace")
                    yield Bad(self.name, "Line", record.line, fault, raw)
                else:
                    rows.append(record.cells[:width] + [""] * (width - len(record.cells)))
                    lines.append(record.line)
                self._n_cells_before = len(record.cells)
            if (start := record.end) >= stop:
                break
        if rows:
            yield Batch(grids.table_of_rows(self.names, rows), self.name, lambda: lines, "Line")
        return start

    def _misfit(self, cells: list[str]) -> str | None:
        """Spreadsheets leave out empty cells at the end. A bare line break also shortens rows."""
        n, width = len(cells), len(self.names)
        is_fragment = n < width and (n == 1 or self._n_cells_before + n == width + 1)
        if is_fragment or not grids.is_blank(cells[width:]):
            return (
                f"has {n} cells, and the header has {width}. Quote the cells that hold "
                f"{self.dialect.delimiter!r} or a line break, or name the --delimiter and "
                "the --quote."
            )
        return None

    def _swallowed(self, text: bytes, record: Record) -> str | None:
        if self.dialect.delimiter != "\t" or self.options.quote or len(self.names) < 2:
            return None
        lines = text[record.start : record.end - 1].split(b"\n")
        if len(lines) > 1 and all(line.count(b"\t") == len(self.names) - 1 for line in lines):
            return (
                f"has a quote that joins {len(lines)} whole rows. Pass --quote none if quotes here "
                "are plain text, or else --quote '\"'."
            )
        return None

    def _filled(self, text: bytes, start: int, line: int, is_last: bool) -> Iterator[Record]:
        records = self.dialect.records(text, start, line, is_last)
        return (record for record in records if record.fault or not grids.is_blank(record.cells))

    def _lines(self, text: bytes, start: int, line: int, n_rows: int) -> list[int]:
        return [r.line for r in itertools.islice(self._filled(text, start, line, True), n_rows)]
