"""The tasks of an ingest: from pieces of the input to shards."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.ingest.identity import identify, with_made_ids
from semspace.pipeline.text.analyser import Analyser
from semspace.pipeline.text.passages import passages
from semspace.storage.errors import InputError
from semspace.storage.inputs import reading
from semspace.storage.inputs.columns import COUNTS, MADE, PARENT, SOURCE, TOKENS
from semspace.storage.inputs.frames import Remainder
from semspace.storage.inputs.pieces import Note, Piece
from semspace.storage.manifest import ColumnRoles, ShardEntry, Stored
from semspace.storage.objects import Writer, checksum
from semspace.storage.rejects import Rejects
from semspace.storage.tables import digests

PREVIEW_CHARACTERS = 300
SHARD_ROWS = 50_000

_SHARD_BYTES = (2 << 20, 20 << 20)  # of text: a small corpus gets small shards, for every core
_MIN_SHARDS = 8
_TASK_BYTES_PER_TEXT_BYTE = 7

_Group = tuple[int, Sequence[Piece]]


class Made(NamedTuple):
    shards: list[ShardEntry]
    notes: list[Note]
    rejects: list[Stored]
    n_rejected: int


def shard_bytes(input_bytes: int, ngrams: int) -> int:
    smallest, largest = _SHARD_BYTES
    wanted = min(max(input_bytes // _MIN_SHARDS, smallest), largest)
    return min(wanted, max(largest // ngrams**2, smallest // 2))


def task_bytes(shard_bytes: int, ngrams: int) -> int:
    return _TASK_BYTES_PER_TEXT_BYTE * shard_bytes * ngrams**2


@dataclass(frozen=True)
class ShardMaker:
    writer: Writer
    version: int
    roles: ColumnRoles
    analyser: Analyser
    keep_text: bool
    skip_bad: bool
    max_bytes: int
    max_rows: int

    def make_all(self, pieces: Sequence[Piece], resources: Resources) -> Made:
        """A task for each run of pieces. One that would outlast the others gets all the threads."""
        name, ngrams = "Counting terms", self.analyser.settings.ngrams
        resources = resources.reserving(0, task_bytes(self.max_bytes, ngrams), name)
        groups = list(enumerate(reading.group_pieces(pieces, self.max_bytes)))
        share = sum(piece.size for piece in pieces) / (2 * resources.workers)

        def is_alone(group: _Group) -> bool:
            is_large = group[1][0].size > max(share, self.max_bytes) and not resources.client
            return is_large or isinstance(group[1][0], Remainder)

        made: dict[int, Made] = {}
        for chosen, n_threads, where in (
            (itertools.filterfalse(is_alone, groups), 1, resources),
            (
                filter(is_alone, groups),
                resources.workers,
                replace(resources.here, workers=1),
            ),
        ):
            if work := dict(chosen):
                results = map_items(partial(self._make, n_threads), list(work.items()), where, name)
                made |= zip(work, results, strict=True)
        *lists, counts = zip(*(made[number] for number in sorted(made)), strict=True)
        shards, notes, rejects = (list(itertools.chain.from_iterable(parts)) for parts in lists)
        return Made(shards, notes, rejects, sum(counts))

    def _make(self, n_threads: int, group: _Group) -> Made:
        number, pieces = group
        rejects = Rejects(self.writer, str(number))
        listener = reading.Listener(rejects.add if self.skip_bad else _refuse)
        first_rows = sorted({piece.first_row for piece in pieces})
        jobs = (
            partial(self._shard, f"{self.version}-{number}-{i}", part, first_rows)
            for i, part in enumerate(self._parts(pieces, listener))
        )
        shards = _in_turns(jobs, n_threads)
        return Made(shards, listener.notes, rejects.files(), rejects.count)

    def _parts(self, pieces: Sequence[Piece], listener: reading.Listener) -> Iterator[pa.Table]:
        for table in reading.read_shards(
            pieces, self.roles, self.max_bytes, self.max_rows, listener
        ):
            table = passages(with_made_ids(table), self.analyser.settings.split)
            yield from (
                table[at : at + self.max_rows] for at in range(0, len(table), self.max_rows)
            )

    def _shard(self, name: str, documents: pa.Table, first_rows: list[int]) -> ShardEntry:
        """It is known by its content, so that a rerun finds what a stopped one has counted."""
        ids = identify(documents)
        content = [
            digests(ids["id"].combine_chunks()),
            *(ids[c].to_numpy() for c in ("digest", "source")),
        ]
        settings = [name, first_rows, self.analyser.settings, self.keep_text, str(documents.schema)]
        plan = msgspec.json.encode([settings, list(map(checksum, content))])
        write = partial(self._write, name, documents, ids, first_rows)
        # A user's own analyser may have changed under its name.
        return write() if self.analyser.function else self.writer.once(plan, write, ShardEntry)

    def _write(
        self, name: str, documents: pa.Table, ids: pa.Table, first_rows: list[int]
    ) -> ShardEntry:
        counts, terms, forms = self.analyser.count_documents(documents)
        hidden = {"id", SOURCE, TOKENS, COUNTS, MADE} | (set() if self.keep_text else {"text"})
        preview = pc.utf8_slice_codeunits(documents["text"], 0, PREVIEW_CHARACTERS)
        kept = documents.select([c for c in documents.column_names if c not in hidden])
        kept = kept.add_column(0, "preview", preview)
        if PARENT in kept.column_names:
            names = {"parent": "parent_", PARENT: "parent"}
            kept = kept.rename_columns([names.get(name, name) for name in kept.column_names])
        return self.writer.write_shard(name, counts, terms, ids, kept, forms, first_rows)


def _in_turns(jobs: Iterator[Callable[[], ShardEntry]], n_threads: int) -> list[ShardEntry]:
    """Each thread takes its turn at reading, then counts what it has read."""
    turn, numbered, shards = threading.Lock(), enumerate(jobs), dict[int, ShardEntry]()

    def work() -> None:
        nonlocal numbered
        try:
            while True:
                with turn:
                    number, job = next(numbered, (0, None))
                if not job:
                    return
                shards[number] = job()
                del job
        finally:
            numbered = enumerate(())  # a fault stops the others too

    with ThreadPoolExecutor(n_threads, "semspace") as pool:
        others = [pool.submit(work) for _ in range(n_threads - 1)]
        work()
        for other in others:
            other.result()
    return [shards[number] for number in sorted(shards)]


def _refuse(bad: object) -> None:
    raise InputError(f"{bad} To go on without such records, pass --skip-bad.")
