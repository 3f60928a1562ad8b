"""Which document is which: what an ingest adds, updates, repeats or has seen before."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.ingest.identity import HASH_DIGITS
from semspace.pipeline.shuffle import shuffle
from semspace.pipeline.text.strings import distinct
from semspace.storage.errors import InputError, listing
from semspace.storage.inputs.sources import Unread
from semspace.storage.manifest import ShardEntry, Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.spill import Extent, Spill, spill
from semspace.storage.tables import (
    TEXT,
    contiguous,
    digests,
)

REPEATED_IDS = ("error", "first", "last")

_ROWS_PER_EDITING_TASK = 2_000_000


class Changes(NamedTuple):
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    repeated: int = 0
    pruned: int = 0
    rejected: int = 0


class Matching(NamedTuple):
    unread: Unread
    repeated_ids: str
    prunes: bool


class _Decision(NamedTuple):
    edits: list[Extent]
    changes: Changes
    pruned: Stored | None


@dataclass(frozen=True)
class _Edits:
    """Rows to mask or rename. They go from buckets of ids to their shards past the driver."""

    files: Spill
    n_parts: int

    def write(self, bucket: int, table: pa.Table) -> list[Extent]:
        """The table has shard, row, and the new id or else null."""
        parts = table["shard"].to_numpy() % self.n_parts
        return self.files.write(str(bucket), table, parts, self.n_parts) if len(table) else []

    def apply(
        self, writer: Writer, work: tuple[dict[int, ShardEntry], list[Extent]]
    ) -> dict[int, ShardEntry]:
        entries, table = work[0], self.files.read(work[1])
        shards = table["shard"].to_numpy()
        return {
            number: _edited(writer, entries[number], table.filter(shards == number))
            for number in np.flatnonzero(np.bincount(shards)).tolist()
        }


def reconcile(
    old: Sequence[ShardEntry],
    new: Sequence[ShardEntry],
    matching: Matching,
    writer: Writer,
    resources: Resources,
) -> tuple[list[ShardEntry], Changes, list[Stored]]:
    """Leave one live row for each id: the new one if the document changed, else the old one.

    Also returns the hashes of the ids that were pruned.
    """
    entries, near = dict(enumerate([*old, *new])), writer.root / writer.folder
    has_text = np.array(["text" in entry.columns for entry in entries.values()])
    n_rows = sum(entry.n_live for entry in entries.values())
    with spill(near, is_shared=bool(resources.client)) as files:
        edits = _Edits(files, math.ceil(n_rows / _ROWS_PER_EDITING_TASK))
        _, decisions = shuffle(
            _live_ids,
            [(number, Shard(writer, entry)) for number, entry in entries.items()],
            partial(_decide, len(old), has_text, matching, writer, edits),
            key="key",
            n_rows=n_rows,
            near=near,
            resources=resources,
            name="Matching ids",
        )
        by_part = zip(*(decision.edits for decision in decisions if decision.edits), strict=True)
        work = [
            ({n: entries[n] for n in range(part, len(entries), edits.n_parts)}, list(extents))
            for part, extents in enumerate(by_part)
        ]
        for edited in map_items(partial(edits.apply, writer), work, resources):
            entries |= edited
    changes = Changes(*map(sum, zip(*(d.changes for d in decisions), strict=True)))
    return (
        [entry for entry in entries.values() if entry.n_live],
        changes,
        [d.pruned for d in decisions if d.pruned],
    )


def _live_ids(numbered: tuple[int, Shard]) -> tuple[pa.Table, None]:
    number, shard = numbered
    table = shard.reader.table(shard.entry.ids, ["id", "parent", "made", "digest", "source"])
    ids, rows = pc.coalesce(table["parent"], table["id"]), np.arange(len(table), dtype=np.int32)
    # Every occurrence of a text, and every passage of it, must reach one bucket.
    key = pc.replace_substring_regex(ids, rf"^([0-9a-f]{{{HASH_DIGITS}}})-[0-9]+$", r"\1")
    for name, column in {"key": key, "shard": np.full_like(rows, number), "row": rows}.items():
        table = table.append_column(name, [column] if isinstance(column, np.ndarray) else column)
    return shard.live(table), None


def _decide(
    n_old_shards: int,
    has_text: Array,
    matching: Matching,
    writer: Writer,
    edits: _Edits,
    bucket: int,
    rows: pa.Table,
) -> _Decision:
    shard, digest = rows["shard"].to_numpy(), rows["digest"].to_numpy()
    n_old = int(np.searchsorted(shard, n_old_shards))  # old rows come first
    ids, renamed = _number_occurrences(rows, n_old, matching.unread)
    _, groups = distinct(ids)
    repeats = n_old + _repeats(
        ids[n_old:], groups[n_old:], rows["parent"][n_old:], matching.repeated_ids
    )
    groups[repeats] = len(rows)
    new = n_old + np.flatnonzero(groups[n_old:] < n_old)
    old = groups[new]  # old ids are distinct, so each is numbered by its position
    is_same = (digest[new] == digest[old]) & (has_text[shard[new]] <= has_text[shard[old]])
    # Without its text, a document needs the file that holds it now.
    source = rows["source"].to_numpy()
    has_moved = (source[new] != source[old]) & (source[new] != 0) & ~has_text[shard[old]]
    stays = is_same & ~has_moved
    gone = _gone(rows, n_old, old, matching.prunes)
    masked = np.concatenate([new[stays], old[~stays], gone, repeats])

    edited = rows.select(["shard", "row"]).take(np.concatenate([renamed, masked]))
    new_ids = pa.concat_arrays([ids.take(renamed), pa.nulls(len(masked), TEXT)])
    extents = edits.write(bucket, edited.append_column("id", new_ids))
    n_same, n_pruned, pruned = int(is_same.sum()), len(gone) * matching.prunes, None
    if n_pruned:
        pruned = writer.write_array(f"pruned/{bucket}", digests(ids.take(gone)))
    n_added = len(rows) - n_old - len(new) - len(repeats)
    return _Decision(
        extents, Changes(n_added, len(new) - n_same, n_same, len(repeats), n_pruned), pruned
    )


def _repeats(ids: pa.Array, groups: Array, parents: pa.ChunkedArray, keep: str) -> Array:
    """The rows to leave out, so that each id is there once. A document's passages go together."""
    repeated = np.flatnonzero(np.bincount(groups)[groups] > 1)
    if not len(repeated):
        return repeated
    if keep == "error":
        names = listing(ids.take(repeated).unique().to_pylist(), 3)
        raise InputError(
            f"More than one input row has the id {names}. "
            "Make the ids unique, name another column with --id, pass --no-id to have ids made, "
            "or keep one row with --repeated-ids first or last."
        )
    _, documents = distinct(pc.coalesce(parents, ids))
    occurrences = np.cumsum(pc.or_(parents.is_null(), pc.ends_with(ids, "#1")))
    kept = np.full(len(ids), len(ids) if keep == "first" else 0)
    (np.minimum if keep == "first" else np.maximum).at(kept, documents, occurrences)
    return np.flatnonzero(occurrences != kept[documents])


def _gone(rows: pa.Table, n_old: int, matched: Array, prunes: bool) -> Array:
    """The old rows without a match; or else just those passages of a document that has shrunk."""
    parents, is_gone = rows["parent"], np.ones(n_old, bool)
    if not prunes:
        is_read_again = pc.is_in(parents[:n_old], contiguous(parents[n_old:]), skip_nulls=True)
        is_gone = np.asarray(is_read_again) & ~np.asarray(rows["made"][:n_old])
    is_gone[matched] = False
    return np.flatnonzero(is_gone)


def _number_occurrences(rows: pa.Table, n_old: int, unread: Unread) -> tuple[pa.Array, Array]:
    """Give the second and later occurrences of a text the ids hash-2, hash-3 and so on.

    Files that were skipped as unchanged are part of this input too, and keep their numbers.
    So do the rows of other files that share only their text with a new row.
    Returns all ids, and the positions of those that changed.
    """
    ids, is_made = contiguous(rows["id"]), np.asarray(rows["made"])
    if not is_made.any():
        return ids, np.empty(0, np.int64)
    is_new = np.arange(len(rows)) >= n_old
    source, digest = rows["source"].to_numpy(), rows["digest"].to_numpy()
    is_unchanged, is_absent = (np.isin(source, np.array(files, np.uint64)) for files in unread)
    takes_part = is_made & (is_new | is_unchanged)
    others = np.flatnonzero(is_made & is_absent)
    if len(others):
        takes_part[others] = ~np.isin(digest[others], digest[n_old:])
    positions = np.flatnonzero(takes_part)
    _, groups = distinct(rows["key"].take(positions))
    positions = positions[np.bincount(groups)[groups] > 1]

    taken: set[str] = set()
    last_number: dict[str, int] = defaultdict(lambda: 1)
    renamed = {}
    for position, id_ in zip(positions.tolist(), ids.take(positions).to_pylist(), strict=True):
        free = id_
        while free in taken:
            last_number[id_] += 1
            free = renamed[position] = f"{id_}-{last_number[id_]}"
        taken.add(free)
    changed = np.array(list(renamed), np.int64)
    return _with_ids(ids, changed, list(renamed.values())), changed


def _with_ids(ids: pa.Array, positions: Array, values: Sequence[str]) -> pa.Array:
    order = np.arange(len(ids))
    order[positions] = len(ids) + np.arange(len(values))
    return pa.concat_arrays([ids, pa.array(values, TEXT)]).take(order) if values else ids


def _edited(writer: Writer, entry: ShardEntry, edits: pa.Table) -> ShardEntry:
    if len(renamed := edits.drop_null()):
        table = writer.table(entry.ids)
        ids = _with_ids(
            contiguous(table["id"]), renamed["row"].to_numpy(), renamed["id"].to_pylist()
        )
        stored = writer.write_table(
            f"shards/{entry.name}/ids-numbered", table.set_column(0, "id", ids)
        )
        entry = replace(entry, ids=stored)
    if len(rows := edits["row"].filter(edits["id"].is_null()).to_numpy()):
        kept = Shard(writer, entry).kept()
        mask = np.zeros(entry.n_rows, bool) if kept is None else ~kept
        mask[rows] = True
        stored = writer.write_array(f"masks/{entry.name}", mask)
        entry = replace(entry, mask=stored, n_masked=int(mask.sum()))
    return entry
