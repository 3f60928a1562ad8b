"""How a delimited file is written, and finding its records."""

import csv
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from semspace.storage.inputs import limits
from semspace.storage.inputs.decoding import NOT_DECODABLE
from semspace.storage.inputs.formats import suffix_of, unpacked_name
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.roles import USUAL_NAMES, plain_name, text_names

_DELIMITERS = (",", ";", "\t", "|")
_USUAL_DELIMITERS = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
_ONE_COLUMN = "\x1f"  # a delimiter that no text holds
_SAMPLE_BYTES = 20_000
_LONGEST_HEADER = 200


class Record(NamedTuple):
    line: int
    cells: list[str]
    start: int
    end: int
    fault: str | None = None


class Dialect(NamedTuple):
    delimiter: str
    quote: str | None
    escape: str | None

    @classmethod
    def of(cls, head: bytes, name: str, options: ReadOptions) -> Self:
        """As the options say, and else as the file's first lines show."""
        end = head.find(b"\n", _SAMPLE_BYTES) + 1 or len(head)
        while head.count(b'"', 0, end) % 2 and end < min(len(head), 10 * _SAMPLE_BYTES):
            end = head.find(b"\n", end) + 1 or len(head)
        sample = head[: min(end, 10 * _SAMPLE_BYTES)]
        usual = cls(
            options.delimiter or _USUAL_DELIMITERS.get(suffix_of(unpacked_name(name)), ","),
            None if options.quote == "none" else options.quote or '"',
            None,
        )
        header = sample.lstrip().partition(b"\n")[0].decode(errors="replace")
        text = {plain_name(name) for name in text_names(options.roles) or USUAL_NAMES["text"]}
        if plain_name(header.strip('"')) in text and not options.delimiter:
            return usual._replace(delimiter=_ONE_COLUMN)
        dialect = usual if usual._is_plain(header, sample) else usual._or_better(sample, options)
        bare = dialect._replace(quote=None, escape=None)
        if dialect.delimiter == "\t" and not options.quote and bare._width(sample) > 1:
            records = dialect.records(sample[: sample.rfind(b"\n") + 1], 0, 1, is_last=True)
            if any(r.fault or sample.count(b"\n", r.start, r.end) > 1 for r in records):
                return bare  # each line is a whole row, so its quotes are text
        return dialect

    def _is_plain(self, header: str, sample: bytes) -> bool:
        """Whether there is nothing to detect. That takes longer than reading a small file."""
        signs = (b"\\", b"\n'", f"{self.delimiter}'".encode())
        is_doubtful = (
            set(_DELIMITERS) & set(header) - {self.delimiter} or len(header) > _LONGEST_HEADER
        )
        return (
            not (is_doubtful or any(sign in sample for sign in signs)) and self._width(sample) > 1
        )

    def _or_better(self, sample: bytes, options: ReadOptions) -> Self:
        delimiter, quote, escape = _detected(sample, options.delimiter)
        detected = self._replace(delimiter=options.delimiter or delimiter or self.delimiter)
        if not options.quote:
            detected = detected._replace(
                quote=quote or '"', escape="\\" if escape == "\\" else None
            )
        # A few long texts can mislead the detector, with their own commas, tildes and backticks.
        if detected._width(sample):
            return detected
        others = (self._replace(delimiter=d) for d in options.delimiter or _DELIMITERS)
        return max([detected, *others], key=lambda dialect: dialect._width(sample))

    def _width(self, sample: bytes) -> int:
        """The cells in each record, if this dialect makes a whole table of the sample. Else 0."""
        lines = sample[: sample.rfind(b"\n") + 1]
        rows = [row for row in self.records(lines, 0, 1, is_last=False) if row.cells or row.fault]
        widths = {len(row.cells) for row in rows}
        if len(rows) < 2 or len(widths) > 1 or any(row.fault for row in rows):
            return 0
        # Any delimiter that is absent makes one column, so that takes the proof of its quotes.
        n_quoted = sum(lines.startswith(b'"', row.start) for row in rows)
        return width if (width := widths.pop()) > 1 else int(2 * n_quoted >= len(rows))

    def records(self, text: bytes, start: int, line: int, is_last: bool) -> Iterator[Record]:
        """From `start` on. One that is open at the end is left, unless the file ends there."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
        end, has_run_out = start, False

        def lines() -> Iterator[str]:
            nonlocal end, has_run_out
            while end < len(text):
                first, end = end, text.index(b"\n", end) + 1
                yield text[first:end].decode(errors="surrogateescape").removeprefix("\ufeff")
            has_run_out = True

        while start < len(text):
            reader = csv.reader(
                lines(),
                delimiter=self.delimiter,
                quotechar=self.quote,
                quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
                escapechar=self.escape,
                skipinitialspace=True,
                strict=True,  # or one stray quote would swallow the rows after it
            )
            try:
                first_line = line
                for cells in reader:
                    yield Record(line, cells, start, end, _encoding_fault(text[start:end]))
                    start, line = end, first_line + reader.line_num
            except csv.Error as error:
                if has_run_out and not is_last:
                    return
                end, has_run_out = text.index(b"\n", start) + 1, False
                cause = (
                    f"is malformed ({error}). Repair its quotes, name the --quote, or pass "
                    "--quote none if quotes here are plain text."
                )
                yield Record(line, [], start, end, cause)
                start, line = end, line + 1

    def end_of_plain_records(self, text: bytes, start: int) -> int:
        """How far the records are such that every CSV parser splits them alike."""
        if self.escape or not f"{self.delimiter}{self.quote or ''}".isascii():
            return start
        return _patterns(self).plain.match(text, start).end()  # type: ignore[union-attr]

    def is_open(self, text: bytes, start: int) -> bool:
        """Whether all that is left is the start of a record, within a quoted cell."""
        return bool(self.quote and not self.escape and _patterns(self).open.fullmatch(text, start))


class _Patterns(NamedTuple):
    plain: re.Pattern[bytes]
    open: re.Pattern[bytes]


@functools.cache
def _patterns(dialect: Dialect) -> _Patterns:
    d, q = (re.escape(character or "\n") for character in (dialect.delimiter, dialect.quote))
    opened = f"{q}[^{q}]*+(?:{q}{q}[^{q}]*+)*+"
    # Tabs within quotes may be rows that a bare quote has swallowed, so they get a closer look.
    quoted = opened.replace("[^", "[^\t") if dialect.delimiter == "\t" else opened
    bare = rf"(?:[^ {q}{d}\n][^{d}\n]*+)?+"  # a space may stand before a quote, or be skipped
    cell = f"(?:{quoted}{q}|{bare})" if dialect.quote else bare
    start = f"(?!\ufeff)(?:{cell}{d})*+"
    return _Patterns(
        *(re.compile(p.encode()) for p in (rf"(?:\n++|{start}{cell}\n)*+", start + opened))
    )


@functools.lru_cache(4)  # a file's head is read for the sample, and then again
def _detected(sample: bytes, delimiter: str | None) -> tuple[str | None, ...]:
    import clevercsv

    text = sample.decode(errors="replace").replace("\0", " ")  # clevercsv refuses NUL
    found = clevercsv.Detector().detect(text, delimiters=[delimiter] if delimiter else _DELIMITERS)
    return (found.delimiter, found.quotechar, found.escapechar) if found else (None, None, None)


def _encoding_fault(record: bytes) -> str | None:
    try:
        record.decode()
    except UnicodeError:
        return NOT_DECODABLE
    return None
