"""Matrix Market's coordinate format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from semspace.storage.exports.parts import AS_TEXT, Append, Format, Outline, Part
from semspace.storage.exports.tabular import lines

_HEADER_BYTES = 128  # kept free, since the number of entries is known only at the end


def _encode(part: Part) -> tuple[pa.Buffer, int, str]:
    block = part.values
    rows = np.repeat(np.arange(block.shape[0]) + part.first_row + 1, np.diff(block.indptr))
    entries = pa.table({"row": rows, "column": block.indices + 1, "value": block.data})
    return lines(entries, " "), block.nnz, "real" if block.dtype.kind == "f" else "integer"


@contextmanager
def _open(path: Path, outline: Outline) -> Iterator[Append]:
    nnz = 0

    def append(piece: tuple[pa.Buffer, int, str]) -> None:
        nonlocal nnz
        entries, n_entries, field = piece
        nnz += n_entries
        banner = f"%%MatrixMarket matrix coordinate {field} general\n%"
        sizes = "\n{} {} {}\n".format(*outline.shape, nnz)
        file.seek(0)
        file.write((banner.ljust(_HEADER_BYTES - len(sizes)) + sizes).encode())
        file.seek(0, 2)
        file.write(entries)

    with path.open("wb") as file:
        yield append


MATRIX_MARKET = Format(_encode, _open, holds_names=False, bytes_per_number=AS_TEXT)
