"""Sparse matrices as text: UCI's bags of words, Matrix Market and SVMlight. They stream."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from semspace.storage.errors import InputError
from semspace.storage.inputs.decoding import Text
from semspace.storage.inputs.locations import InputFile
from semspace.storage.inputs.unpacking import opened
from semspace.storage.rows import Array

if TYPE_CHECKING:
    import scipy.sparse

_ENTRIES_PER_BAND = 8_000_000
_MOST_EMPTY_ROWS = 10_000_000
_BANNER = re.compile(
    r"%%MatrixMarket\s+matrix\s+coordinate\s+(real|integer|pattern)\s+general", re.I
)
_SVMLIGHT = re.compile(
    r"\s*(?:([^\s:#]+)(?!\S))?(?:\s*qid:\S+)?((?:\s*\d{1,9}:[^\s:#]+)*)\s*(?:#.*)?"
)


class Header(NamedTuple):
    shape: tuple[int, int]
    n_entries: int
    n_lines: int
    width: int


def read_header(file: InputFile, encoding: str | None) -> Header:
    """Of UCI or Matrix Market. Both give the rows, the columns and the entries."""
    sizes, width, number = list[str](), 3, 0
    with opened(file) as unpacked:
        for number, line in Text(unpacked, encoding).lines():
            if line.startswith("%%") and number == 1:
                if not (banner := _BANNER.match(line)):
                    raise InputError(
                        f"{file.name} is not a general Matrix Market file of coordinates. "
                        "Write it from a sparse matrix, with symmetry='general'."
                    )
                width = 2 if banner[1].lower() == "pattern" else 3
            elif not line.startswith("%") and len(sizes := sizes + line.split()) >= 3:
                break
    if len(sizes) != 3 or not all(size.isdecimal() for size in sizes):
        raise InputError(f"{file.name} does not start with the sizes of a matrix. Check the file.")
    n_rows, n_columns, n_entries = map(int, sizes)
    if max(n_rows, n_columns) > min(n_entries, 200 * file.size) + _MOST_EMPTY_ROWS:
        raise InputError(f"{file.name} claims {n_rows:,} × {n_columns:,} cells. Check the file.")
    return Header((n_rows, n_columns), n_entries, number, width)


def entries(file: InputFile, header: Header, encoding: str | None) -> Iterator[Array]:
    """In chunks of (row, column, value), counted from 0."""
    n_read = 0
    with opened(file) as unpacked:
        for first, block in Text(unpacked, encoding).blocks():
            if first <= header.n_lines:
                first, block = (
                    header.n_lines + 1,
                    block.split(b"\n", header.n_lines - first + 1)[-1],
                )
            if (chunk := _parsed(block, header)) is None:
                lines = enumerate(block.split(b"\n"), first)
                number = next(n for n, line in lines if _parsed(line, header) is None)
                raise InputError(
                    f"Line {number:,} of {file.name} is not a row, a column and a count within "
                    f"{header.shape[0]:,} × {header.shape[1]:,}. Repair it."
                )
            n_read += len(chunk)
            yield chunk
    if n_read != header.n_entries:
        raise InputError(
            f"{file.name} has {n_read:,} entries, and its header says {header.n_entries:,}. "
            "Copy it again."
        )


def _parsed(lines: bytes, header: Header) -> Array | None:
    if not lines.strip():
        return np.empty((0, 3))
    try:
        chunk = np.loadtxt(io.BytesIO(lines), comments=None, ndmin=2)
    except ValueError:
        return None
    places = chunk[:, :2] - 1
    if chunk.shape[1] != header.width or not np.all(
        (places >= 0) & (places < header.shape) & (places == places.round())
    ):
        return None
    return np.column_stack([places, chunk[:, 2] if header.width == 3 else np.ones(len(chunk))])


def bands(
    read: Callable[[], Iterator[Array]], shape: tuple[int, int]
) -> Iterator["scipy.sparse.csr_array"]:
    """The rows in order. Entries that are not sorted by row are read once for each band."""
    import scipy.sparse

    sizes, is_sorted, last = np.zeros(shape[0], np.int64), True, 0
    for rows in (chunk[:, 0].astype(np.int64) for chunk in read() if len(chunk)):
        np.add.at(sizes, rows, 1)
        is_sorted, last = is_sorted and bool(np.all(np.diff(rows, prepend=last) >= 0)), rows[-1]
    per_band = _ENTRIES_PER_BAND // (8 if is_sorted else 1)
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // per_band)) + 1
    chunks, rest = read(), np.empty((0, 3))
    for start, stop in itertools.pairwise([0, *cuts.tolist(), shape[0]]):
        held, rest = [], rest if is_sorted else rest[:0]
        for chunk in itertools.chain([rest], chunks if is_sorted else read()):
            held.append(chunk[(chunk[:, 0] >= start) & (chunk[:, 0] < stop)])
            if is_sorted and len(rest := chunk[chunk[:, 0] >= stop]):
                break
        rows, columns, values = np.concatenate(held).T
        places = (rows.astype(np.int32) - start, columns.astype(np.int32))
        yield scipy.sparse.csr_array((values, places), (stop - start, shape[1]))


class Examples(NamedTuple):
    """Some lines of an SVMlight file."""

    labels: list[list[str]]
    indptr: Array
    indices: Array
    data: Array


def examples(file: InputFile, encoding: str | None) -> Iterator[Examples]:
    with opened(file) as unpacked:
        for first, block in Text(unpacked, encoding).blocks():
            labels, features = [], []
            for number, line in enumerate(block.decode(errors="replace").split("\n"), first):
                try:
                    label, pairs = _SVMLIGHT.fullmatch(line).groups("")  # type: ignore[union-attr]
                    numbers = np.array(pairs.replace(":", " ").split(), float)
                except AttributeError, ValueError:
                    raise InputError(
                        f"Line {number:,} of {file.name} is not a label and pairs such as 12:3. "
                        "Repair it."
                    ) from None
                if label or pairs:
                    labels.append(list(filter(None, label.split(","))))
                    features.append(numbers)
            indices, data = np.concatenate([[], *features]).reshape(-1, 2).T
            indptr = np.cumsum([0, *map(len, features)]) // 2
            yield Examples(labels, indptr, indices.astype(np.int64), data)
