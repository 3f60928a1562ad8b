"""Splitting the input into pieces, and reading pieces as shards' worth of documents."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError
from semspace.storage.inputs import delimited, jsonl, parquet, text_files
from semspace.storage.inputs.columns import to_documents
from semspace.storage.inputs.files import format_of
from semspace.storage.inputs.pieces import InputFile, Piece, ReadOptions
from semspace.storage.manifest import ColumnRoles
from semspace.storage.tables import concat

log = logging.getLogger(__name__)

_PLANNERS: dict[str | None, Callable[[InputFile, ReadOptions], Sequence[Piece]]] = {
    "parquet": parquet.plan,
    "jsonl": jsonl.plan,
    "delimited": delimited.plan,
}


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn a library's complaint about an input into a message that names the file."""
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.filename:
            message = f"Cannot read {error.filename}: {error.strerror}. Check the file."
        else:
            cause = " ".join(str(error).split()).rstrip(".")
            message = f"Cannot read {name}: {cause}. Export or copy it again, or leave it out."
        raise InputError(message) from error


def plan_pieces(
    files: Sequence[InputFile], options: ReadOptions, is_quiet: bool = False
) -> list[Piece]:
    pieces: list[Piece] = []
    texts = []
    for file in files:
        if planner := _PLANNERS.get(format_of(file.path)):
            with reading(file.path):
                pieces += planner(file, options)
        else:
            texts.append(file)
    choices = Counter(filter(None, map(_choices, [] if is_quiet else pieces)))
    for choice, n_files in choices.items():
        log.info("Reading %s file%s as %s", f"{n_files:,}", "s" * (n_files > 1), choice)
    return [*pieces, *text_files.plan(texts, options)]


def _choices(piece: Piece) -> str | None:
    match piece:
        case delimited.Delimited(encoding=encoding, dialect=dialect):
            return f"{encoding}, delimiter {dialect['delimiter']!r}, quote {dialect['quotechar']!r}"
        case jsonl.JsonLines(encoding=encoding):
            return f"{encoding} JSON Lines"
    return None


def sample_tables(pieces: Sequence[Piece]) -> list[tuple[Piece, pa.Table]]:
    """The first rows from the start, the middle and the end of the input."""
    samples = {}
    for start in sorted({0, len(pieces) // 2, len(pieces) - 1}):
        for index in range(max(start, 0), len(pieces)):  # a piece may have no rows
            with reading(pieces[index].name):
                table = next(pieces[index].tables(), None)
            if table is not None:
                samples[index] = (pieces[index], table)
                break
    return list(samples.values())


def as_documents(piece: Piece, table: pa.Table, roles: ColumnRoles, rows_before: int) -> pa.Table:
    if piece.source is None:
        return table
    with reading(piece.name):
        return to_documents(table, roles, piece, piece.first_row + rows_before)


def group_pieces(pieces: Sequence[Piece], max_bytes: int) -> list[list[Piece]]:
    """Runs of pieces that fill one shard. A larger piece stands alone."""
    groups: list[list[Piece]] = []
    size = 0
    for piece in pieces:
        size += piece.size
        if not groups or size > max_bytes:
            groups.append([])
            size = piece.size
        groups[-1].append(piece)
    return groups


def read_shards(
    pieces: Sequence[Piece], roles: ColumnRoles, max_bytes: int, max_rows: int
) -> Iterator[pa.Table]:
    """The pieces' documents, cut into tables within both limits. No document is split."""
    held: list[pa.Table] = []
    n_bytes = n_rows = 0
    for table in _documents(pieces, roles):
        while len(table):
            ends = np.cumsum(pc.binary_length(table["text"]).to_numpy())
            fitting = int(np.searchsorted(ends, max_bytes - n_bytes, side="right"))
            taken = min(max(fitting, 0 if held else 1), max_rows - n_rows)
            if taken:
                held.append(table.slice(0, taken))
                n_bytes, n_rows = n_bytes + int(ends[taken - 1]), n_rows + taken
            table = table.slice(taken)
            if len(table):
                shard, held, n_bytes, n_rows = concat(held).combine_chunks(), [], 0, 0
                yield shard
    if held:
        shard, held = concat(held).combine_chunks(), []
        yield shard


def _documents(pieces: Sequence[Piece], roles: ColumnRoles) -> Iterator[pa.Table]:
    for piece in pieces:
        n_rows = 0
        with reading(piece.name):
            for table in piece.tables():
                yield as_documents(piece, table, roles, n_rows)
                n_rows += len(table)
