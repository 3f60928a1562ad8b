"""Ready matrices of counts, with the lists of their terms, ids and labels."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from semspace.storage.errors import InputError
from semspace.storage.inputs import triples
from semspace.storage.inputs.columns import COUNTS, TOKENS
from semspace.storage.inputs.decoding import Text
from semspace.storage.inputs.formats import companions, format_of
from semspace.storage.inputs.locations import InputFile, look_up
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import BATCH_ROWS, Batch, Items, Note, numbered
from semspace.storage.inputs.unpacking import Expansion, checked_zip, opened, seekable
from semspace.storage.tables import LABELS, TEXT, as_text, join

if TYPE_CHECKING:
    import scipy.sparse

_MAX_COUNT = 20_000_000  # weighting keeps a table of all counts up to the largest
_PREVIEW_TERMS = 100

_Blocks = Iterable[tuple["scipy.sparse.csr_array", list[list[str]] | None]]  # with their labels


def read(file: InputFile, options: ReadOptions) -> Items:
    terms, ids, classes = (_list(file, role, options) for role in ("terms", "ids", "labels"))
    labels = None if classes is None else _labels(classes)
    blocks: _Blocks
    if file.format == "svmlight":
        (shape, how), blocks = _svmlight(file, terms, options)
    elif file.format == "scipy":
        (shape, how), blocks = _oriented(_load(file), file.name, terms, ids, options)
    else:
        header = triples.read_header(file, options.encoding)
        is_turned = file.format != "uci" and _is_transposed(
            header.shape, file.name, terms, ids, options
        )
        shape, how = _shape(header.shape, is_turned)
        order = [1, 0, 2] if is_turned else [0, 1, 2]
        chunks = partial(triples.entries, file, header, options.encoding)
        bands = triples.bands(lambda: (chunk[:, order] for chunk in chunks()), shape)
        blocks = zip(bands, itertools.repeat(None))
    for listed, n, what in (
        (terms, shape[1], "terms"),
        (ids, shape[0], "ids"),
        (labels, shape[0], "labels"),
    ):
        if listed is not None and len(listed) != n:
            raise InputError(
                f"{file.name} needs {n:,} {what}, and their list has {len(listed):,}. Check that "
                "they belong together."
            )
    yield from _documents(blocks, file.name, terms, ids or f"{file.relative}/", labels)
    yield Note(how + ", whose numbers stand for terms; see --terms" * (terms is None), file.name)


def read_in_memory(matrix: Any, options: ReadOptions) -> Items:
    terms, name = _list(None, "terms", options), "the matrix"
    (shape, _), blocks = _oriented(matrix, name, terms, None, options)
    if terms is not None and len(terms) != shape[1]:
        raise InputError(f"The matrix has {shape[1]:,} terms, and the list has {len(terms):,}.")
    return _documents(blocks, name, terms, None, None)


def _documents(
    blocks: _Blocks,
    name: str,
    terms: list[str] | None,
    ids: list[str] | str | None,
    labels: list[list[str]] | None,
) -> Iterator[Batch]:
    """`ids` is a list, or what comes before each row's number. Without either they are made."""
    known, n_before = None if terms is None else pa.array(terms, TEXT), 0
    for block, own_labels in blocks:
        block.eliminate_zeros()
        is_count = (
            (block.data > 0) & (block.data <= _MAX_COUNT) & (block.data == block.data.round())
        )
        if not is_count.all():
            entry = int(np.argmin(is_count))
            raise InputError(
                f"Document {n_before + np.searchsorted(block.indptr, entry, 'right'):,} of {name} "
                f"has the value {block.data[entry]:g}, and a store holds counts up to "
                f"{_MAX_COUNT:,}. Pass the raw counts; or fit a model such as ss.LSA on the "
                "weighted matrix itself."
            )
        for first in range(0, block.shape[0], BATCH_ROWS):
            rows = block[first : first + BATCH_ROWS]
            n_rows, columns = rows.shape[0], pa.array(rows.indices)
            numbers = as_text(pa.array(np.arange(n_before + 1, n_before + n_rows + 1)))
            tokens = pa.LargeListArray.from_arrays(
                rows.indptr.astype(np.int64),
                as_text(columns) if known is None else known.take(columns),
            )
            table = {
                "id": pa.array(ids[n_before : n_before + n_rows], TEXT)
                if isinstance(ids, list)
                else join([pa.scalar(ids, TEXT), numbers], "")
                if ids
                else pa.nulls(n_rows, TEXT),
                TOKENS: tokens,
                COUNTS: pa.LargeListArray.from_arrays(tokens.offsets, rows.data.astype(np.int32)),
                "text": pc.binary_join(
                    pc.list_slice(tokens, 0, _PREVIEW_TERMS), pa.scalar(" ", TEXT)
                ),
            }
            if labels or own_labels:
                chosen, at = (labels, n_before) if labels else (own_labels or [], first)
                table["labels"] = pa.array(chosen[at : at + n_rows], LABELS)
            yield numbered(pa.table(table), name, n_before)._replace(is_documents=True)
            n_before += n_rows


def _list(matrix: InputFile | None, role: str, options: ReadOptions) -> list[str] | None:
    """The lines of the list that is named, or that lies beside the matrix."""
    if role == "terms" and isinstance(options.terms, list):
        return options.terms
    if role == "terms" and isinstance(options.terms, str):
        if not (file := look_up(options.terms)):
            raise InputError("The file of terms does not exist. Check --terms.")
    else:
        paths = map(matrix.beside, companions(matrix.name, role)) if matrix else ()
        if not (file := next(filter(None, map(look_up, paths)), None)):
            return None
    with opened(file) as unpacked:
        if format_of(file.name) == "parquet":
            return list(
                as_text(pq.read_table(seekable(unpacked)).column(0)).fill_null("").to_pylist()
            )
        lines = [line.strip() for _, line in Text(unpacked, options.encoding).lines()]
    while lines and not lines[-1]:
        lines.pop()
    if role != "labels" and "" in lines:
        raise InputError(f"Line {lines.index('') + 1:,} of {file.name} is blank. Fill it in.")
    return lines


def _labels(lines: list[str]) -> list[list[str]]:
    """A label on each line; or lines of a row and a class, under a comment that names them."""
    if not (lines and lines[0].startswith("%")):
        return [[line] if line else [] for line in lines]
    named = next((line.split()[-1] for line in lines if line.startswith("%Clusters")), "")
    names = {str(number): name for number, name in enumerate(named.split(",")) if name}
    classes = (line.split()[1:] for line in lines if line and not line.startswith("%"))
    return [[names.get(class_, class_) for class_ in own] for own in classes]


def _is_transposed(
    shape: tuple[int, int],
    name: str,
    terms: list[str] | None,
    ids: list[str] | None,
    options: ReadOptions,
) -> bool:
    if options.transposed is not None:
        return options.transposed
    if shape[0] == shape[1]:
        raise InputError(
            f"{name} is square. Pass --transposed if its rows are terms, or else --no-transposed."
        )
    return len(terms or ()) == shape[0] or len(ids or ()) == shape[1]


def _shape(shape: tuple[int, int], is_transposed: bool) -> tuple[tuple[int, int], str]:
    if is_transposed:
        return shape[::-1], f"{shape[0]:,} terms × {shape[1]:,} documents"
    return shape, f"{shape[0]:,} documents × {shape[1]:,} terms"


def _oriented(
    matrix: Any, name: str, terms: list[str] | None, ids: list[str] | None, options: ReadOptions
) -> tuple[tuple[tuple[int, int], str], _Blocks]:
    import scipy.sparse

    if matrix.ndim != 2:
        raise InputError(f"{name} has the shape {matrix.shape}. Pass documents × terms.")
    is_turned = _is_transposed(matrix.shape, name, terms, ids, options)
    rows = scipy.sparse.csr_array(matrix.T if is_turned else matrix)
    starts = range(0, rows.shape[0], BATCH_ROWS)
    blocks = ((rows[first : first + BATCH_ROWS].astype(float), None) for first in starts)
    return _shape(matrix.shape, is_turned), blocks


def _load(file: InputFile) -> Any:
    import scipy.sparse

    with opened(file) as unpacked:
        checked_zip(stream := seekable(unpacked), Expansion(file.name))
        stream.seek(0)
        try:
            matrix = scipy.sparse.load_npz(stream)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
        except (ValueError, KeyError, NotImplementedError) as error:
            raise OSError(f"it is no sparse matrix of SciPy ({error})") from None
    return matrix


def _svmlight(
    file: InputFile, terms: list[str] | None, options: ReadOptions
) -> tuple[tuple[tuple[int, int], str], _Blocks]:
    import scipy.sparse

    n_rows, lowest, highest = 0, 1, 0
    for part in triples.examples(file, options.encoding):
        n_rows += len(part.labels)
        lowest, highest = part.indices.min(initial=lowest), part.indices.max(initial=highest)
    from_zero = options.zero_based if terms else True  # numbers then stay as they are written
    if from_zero is None and lowest > 0 and highest < len(terms or ()):
        raise InputError(
            f"It is not clear whether {file.name} counts terms from 0 or from 1. "
            "Pass --zero-based or --no-zero-based."
        )
    first = int(lowest > 0 if from_zero is None else not from_zero)
    if lowest < first:
        raise InputError(f"{file.name} has a term 0. Leave out --no-zero-based.")
    width = max(int(highest) + 1 - first, len(terms or ()))
    blocks = (
        (
            scipy.sparse.csr_array(
                (part.data, part.indices - first, part.indptr), (len(part.labels), width)
            ),
            part.labels,
        )
        for part in triples.examples(file, options.encoding)
    )
    shape, how = _shape((n_rows, width), False)
    return (shape, f"{how}, counted from {first}"), blocks
