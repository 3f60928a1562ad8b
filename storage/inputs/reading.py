"""Reading pieces as shards' worth of documents."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError
from semspace.storage.inputs.columns import TOKENS, to_documents
from semspace.storage.inputs.failures import reading
from semspace.storage.inputs.frames import Remainder
from semspace.storage.inputs.pieces import Bad, Batch, Note, Piece
from semspace.storage.inputs.roles import choose_roles
from semspace.storage.manifest import ColumnRoles
from semspace.storage.tables import concat

log = logging.getLogger(__name__)

NO_DOCUMENTS = "The input holds no documents. Check that it is the right export."

_SAMPLE_ROWS = 100
_BYTES_PER_TOKEN = 8


def refuse(bad: Bad) -> None:
    raise InputError(str(bad))


def ignore(bad: Bad) -> None:
    pass


@dataclass
class Listener:
    """Takes what readers give besides rows."""

    on_bad: Callable[[Bad], None] = refuse
    notes: list[Note] = field(default_factory=list)

    def batches(self, piece: Piece) -> Iterator[Batch]:
        with reading(piece.name):
            for item in piece.items():
                if isinstance(item, Bad):
                    self.on_bad(item)
                elif isinstance(item, Note):
                    self.notes.append(item)
                elif len(item.table):
                    yield item

    def documents(self, batch: Batch, roles: ColumnRoles, source: int) -> pa.Table:
        with reading(batch.name):
            documents, bad = to_documents(batch, roles, source)
        for record in bad:
            self.on_bad(record)
        return documents


def log_notes(notes: Sequence[Note]) -> None:
    choices = [note for note in notes if not note.is_warning]
    files = {note.text: note.file for note in choices}
    for text, n in Counter(note.text for note in choices).items():
        log.info("Read %s as %s", f"{n:,} files" if n > 1 else files[text], text)
    for note in notes:
        if note.is_warning:
            log.warning("Left out of %s: %s", note.file, note.text)


def repeatable(pieces: Sequence[Piece]) -> list[Piece]:
    return [piece for piece in pieces if not isinstance(piece, Remainder)]


def sample_batches(pieces: Sequence[Piece], on_bad: Callable[[Bad], None]) -> list[Batch]:
    """The first rows from the start, the middle and the end of the input."""
    pieces, samples = repeatable(pieces), dict[int, list[Batch]]()
    for start in sorted({0, len(pieces) // 2, len(pieces) - 1}):
        for index in range(max(start, 0), len(pieces)):  # a piece may have no rows
            if index not in samples:
                samples[index] = _first_rows(Listener(on_bad).batches(pieces[index]))
            if samples[index]:
                break
    return [batch for batches in samples.values() for batch in batches]


def _first_rows(batches: Iterable[Batch]) -> list[Batch]:
    taken, n_rows = [], 0
    for batch in batches:
        taken.append(batch)
        if (n_rows := n_rows + len(batch.table) + batch.table.nbytes // 10_000) >= _SAMPLE_ROWS:
            break
    return taken


def roles_for(samples: Sequence[Batch], asked: ColumnRoles, earlier: ColumnRoles) -> ColumnRoles:
    by_file: dict[str, list[pa.Table]] = {}
    for batch in samples:
        if not batch.is_documents:
            by_file.setdefault(batch.name, []).append(batch.table)
    tables = [
        (name, parts[0] if len(parts) == 1 else concat(parts)) for name, parts in by_file.items()
    ]
    return choose_roles(tables, asked, earlier)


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
    pieces: Sequence[Piece], roles: ColumnRoles, max_bytes: int, max_rows: int, listener: Listener
) -> Iterator[pa.Table]:
    """The pieces' documents, cut into tables within both limits. No document is split."""
    held: list[pa.Table] = []
    n_bytes = n_rows = 0
    for piece in pieces:
        for batch in listener.batches(piece):
            table = listener.documents(batch, roles, piece.source)
            while len(table):
                ends = np.cumsum(_sizes(table))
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


def _sizes(documents: pa.Table) -> np.ndarray:
    sizes: np.ndarray = pc.binary_length(documents["text"]).to_numpy()
    if TOKENS in documents.column_names:  # their text may be only a preview
        n_tokens = pc.list_value_length(documents[TOKENS]).fill_null(0).to_numpy()
        sizes = np.maximum(sizes, _BYTES_PER_TOKEN * n_tokens)
    return sizes
