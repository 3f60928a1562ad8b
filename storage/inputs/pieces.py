"""What all readers share. A piece is a part of the input that one task can read alone."""

from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple, Protocol

import pyarrow as pa

BATCH_BYTES = 4 << 20
BATCH_ROWS = 8192


class Batch(NamedTuple):
    """Some rows of a user's table, or else documents that are ready."""

    table: pa.Table
    name: str  # of the file
    numbers: Callable[[], Sequence[int]]  # of the rows; they are needed only for a bad one
    unit: str = "Row"
    is_documents: bool = False


class Bad(NamedTuple):
    """A record that cannot be used."""

    file: str
    unit: str
    number: int
    cause: str  # with the remedy
    record: str

    def __str__(self) -> str:
        return f"{self.unit} {self.number:,} of {self.file} {self.cause}"


class Note(NamedTuple):
    """A choice that a reader made, or something that it left out."""

    text: str
    file: str
    is_warning: bool = False


Items = Iterator[Batch | Bad | Note]


class Opened(NamedTuple):
    """The unpacked bytes of a file, or of an archive's member."""

    stream: BinaryIO
    name: str


class Piece(Protocol):
    @property
    def name(self) -> str:
        """What to call it in a message."""

    @property
    def size(self) -> int:
        """About how many bytes of text it holds."""

    @property
    def first_row(self) -> int:
        """How many rows of its file come before it."""

    @property
    def source(self) -> int:
        """The number of its file, for rows that do not bring their own."""

    def items(self) -> Items:
        """Its rows, about `BATCH_BYTES` at a time."""


def numbered(table: pa.Table, name: str, n_before: int) -> Batch:
    return Batch(table, name, lambda: range(n_before + 1, n_before + len(table) + 1))


def rows_per_batch(n_rows: int, n_bytes: int) -> int:
    return max(1, min(BATCH_ROWS, n_rows * BATCH_BYTES // max(n_bytes, 1)))
