"""What all readers share: a piece is a part of the input that one task can read alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import pyarrow as pa

from semspace.storage.errors import InputError
from semspace.storage.manifest import ColumnRoles

BATCH_BYTES = 4 << 20
BATCH_ROWS = 8192
MAX_DOCUMENT_BYTES = 256 << 20
TOO_LARGE = f"is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, the limit for one document. Split it."


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about the inputs. None leaves a choice to the reader."""

    roles: ColumnRoles
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    header: bool | None = None

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From the names that users pass."""
        roles = ColumnRoles(
            **{name: options.pop(name, None) for name in ColumnRoles.__struct_fields__}
        )
        return cls(roles, **options)

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try cp1252.") from None
        if len(self.delimiter or "") > 1 or (len(self.quote or "") > 1 and self.quote != "none"):
            raise InputError("The delimiter and the quote must be one character each.")


@dataclass(frozen=True)
class InputFile:
    path: Path
    relative: str  # the path below the folder or pattern that named it
    size: int
    modified: int
    source: int = 0  # see `Sources`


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
    def source(self) -> int | None:
        """The number of its file, or None if its tables come as documents already."""

    def tables(self) -> Iterator[pa.Table]:
        """Its rows, about `BATCH_BYTES` at a time."""


@dataclass(frozen=True)
class FilePiece:
    """A whole file, unless a subclass says otherwise."""

    file: InputFile

    @property
    def name(self) -> str:
        return str(self.file.path)

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def first_row(self) -> int:
        return 0

    @property
    def source(self) -> int:
        return self.file.source


def rows_per_batch(n_rows: int, n_bytes: int) -> int:
    return max(1, min(BATCH_ROWS, n_rows * BATCH_BYTES // max(n_bytes, 1)))
