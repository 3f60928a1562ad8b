"""Which document is which: ids, repeats, and what an ingest adds, updates or has seen before."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from msgspec.structs import replace

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.shuffle import shuffle
from semspace.storage.errors import InputError, listing
from semspace.storage.inputs.columns import COUNTS, MADE, PARENT, SOURCE, TOKENS
from semspace.storage.inputs.sources import Unread
from semspace.storage.manifest import ShardEntry, Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.tables import (
    TEXT,
    as_text,
    contiguous,
    digests,
    distinct,
    is_list,
)

REPEATED_IDS = ("error", "first", "last")

_HASH_DIGITS = 16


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
    edits: "dict[int, _Edit]"  # by shard
    changes: Changes
    pruned: Stored | None


class _Edit(NamedTuple):
    """What to change in one shard, from one bucket."""

    masked: Array  # rows
    renamed: Array  # rows
    new_ids: list[str]


def with_made_ids(documents: pa.Table) -> pa.Table:
    """A missing id becomes the hash of the text, until `reconcile` numbers it."""
    ids = contiguous(documents["id"])
    documents = documents.append_column(MADE, ids.is_null())
    if not ids.null_count:
        return documents
    hashes = [f"{n:0{_HASH_DIGITS}x}" for n in digests(contiguous(documents["text"])).tolist()]
    return documents.set_column(0, "id", pc.coalesce(ids, pa.array(hashes, TEXT)))


def identify(documents: pa.Table) -> pa.Table:
    """A shard's table of ids, from documents that all have one."""
    of_text = text_digests(documents)
    of_all = of_text.copy()
    for name in set(documents.column_names) - {"id", "text", SOURCE, TOKENS, MADE, PARENT}:
        of_all ^= _column_digests(documents, name)
    has_parents = PARENT in documents.column_names
    return pa.table(
        {
            "id": documents["id"],
            "parent": documents[PARENT] if has_parents else pa.nulls(len(documents), TEXT),
            "made": documents[MADE],
            "digest": of_all,
            "text_digest": of_text,
            "source": documents[SOURCE],
        }
    )


def text_digests(documents: pa.Table) -> Array:
    of_text = digests(contiguous(documents["text"]))
    if TOKENS in documents.column_names:
        of_text ^= _column_digests(documents, TOKENS)
    return of_text


def _column_digests(documents: pa.Table, name: str) -> Array:
    column = contiguous(documents[name])
    if name == COUNTS:
        column = column.cast(pa.large_list(TEXT))
    if name in ("labels", TOKENS, COUNTS) and is_list(column.type):
        column = pc.binary_join(column, pa.scalar("\0", column.type.value_type))
    values = as_text(column).fill_null("")
    # An empty value adds nothing: which columns a shard has depends on its other rows too.
    seed = xxhash.xxh3_64_intdigest(name.encode())
    of_column: Array = digests(values, seed) * np.asarray(pc.not_equal(values, ""))
    return of_column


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
    entries = [*old, *new]
    has_text = np.array(["text" in entry.columns for entry in entries])
    _, decisions = shuffle(
        _live_ids,
        [(number, Shard(writer, entry)) for number, entry in enumerate(entries)],
        partial(_decide, len(old), has_text, matching, writer),
        key="key",
        n_rows=sum(entry.n_live for entry in entries),
        near=writer.root / writer.folder,
        resources=resources,
        name="Matching ids",
    )
    edits = defaultdict(list)
    for decision in decisions:
        for number, edit in decision.edits.items():
            edits[number].append(edit)
    work = [(entries[number], shard_edits) for number, shard_edits in edits.items()]
    for number, entry in zip(
        edits, map_items(partial(_apply, writer), work, resources), strict=True
    ):
        entries[number] = entry
    changes = Changes(*map(sum, zip(*(d.changes for d in decisions), strict=True)))
    return (
        [entry for entry in entries if entry.n_live],
        changes,
        [d.pruned for d in decisions if d.pruned],
    )


def _live_ids(numbered: tuple[int, Shard]) -> tuple[pa.Table, None]:
    number, shard = numbered
    table = shard.reader.table(shard.entry.ids, ["id", "parent", "made", "digest", "source"])
    ids, rows = pc.coalesce(table["parent"], table["id"]), np.arange(len(table), dtype=np.int32)
    # Every occurrence of a text, and every passage of it, must reach one bucket.
    key = pc.replace_substring_regex(ids, rf"^([0-9a-f]{{{_HASH_DIGITS}}})-[0-9]+$", r"\1")
    for name, column in {"key": key, "shard": np.full_like(rows, number), "row": rows}.items():
        table = table.append_column(name, [column] if isinstance(column, np.ndarray) else column)
    return shard.live(table), None


def _decide(
    n_old_shards: int,
    has_text: Array,
    matching: Matching,
    writer: Writer,
    bucket: int,
    rows: pa.Table,
) -> _Decision:
    shard, row, digest = (rows[name].to_numpy() for name in ("shard", "row", "digest"))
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
    gone = np.setdiff1d(np.arange(n_old), old) if matching.prunes else _left_over(rows, n_old, old)
    masked = np.concatenate([new[stays], old[~stays], gone, repeats])

    edits = {}
    for number in np.union1d(shard[masked], shard[renamed]).tolist():
        here = renamed[shard[renamed] == number]
        masked_rows = row[masked[shard[masked] == number]]
        edits[number] = _Edit(masked_rows, row[here], ids.take(here).to_pylist())
    n_same, n_pruned, pruned = int(is_same.sum()), len(gone) * matching.prunes, None
    if n_pruned:
        pruned = writer.write_array(f"pruned/{bucket}", digests(ids.take(gone)))
    n_added = len(rows) - n_old - len(new) - len(repeats)
    return _Decision(
        edits, Changes(n_added, len(new) - n_same, n_same, len(repeats), n_pruned), pruned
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


def _left_over(rows: pa.Table, n_old: int, matched: Array) -> Array:
    """The old passages beyond the end of a document that has become shorter."""
    parents = rows["parent"]
    is_stale = np.asarray(pc.is_in(parents[:n_old], contiguous(parents[n_old:]), skip_nulls=True))
    return np.setdiff1d(np.flatnonzero(is_stale & ~np.asarray(rows["made"][:n_old])), matched)


def _number_occurrences(rows: pa.Table, n_old: int, unread: Unread) -> tuple[pa.Array, Array]:
    """Give the second and later occurrences of a text the ids hash-2, hash-3 and so on.

    Files that were skipped as unchanged are part of this input too, and keep their numbers.
    So do the rows of other files that share only their text with a new row.
    Returns all ids, and the positions of those that changed.
    """
    ids = contiguous(rows["id"])
    is_made = np.asarray(rows["made"])
    is_new = np.arange(len(rows)) >= n_old
    source, digest = rows["source"].to_numpy(), rows["digest"].to_numpy()
    is_unchanged, is_absent = (np.isin(source, np.array(files, np.uint64)) for files in unread)
    takes_part = is_made & (is_new | is_unchanged)
    others = np.flatnonzero(is_made & is_absent)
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


def _apply(writer: Writer, work: tuple[ShardEntry, list[_Edit]]) -> ShardEntry:
    entry, edits = work
    if new_ids := [id_ for edit in edits for id_ in edit.new_ids]:
        table = writer.table(entry.ids)
        renamed = np.concatenate([edit.renamed for edit in edits])
        table = table.set_column(0, "id", _with_ids(contiguous(table["id"]), renamed, new_ids))
        entry = replace(entry, ids=writer.write_table(f"shards/{entry.name}/ids-numbered", table))
    if len(rows := np.concatenate([edit.masked for edit in edits])):
        kept = Shard(writer, entry).kept()
        mask = np.zeros(entry.n_rows, bool) if kept is None else ~kept
        mask[rows] = True
        stored = writer.write_array(f"masks/{entry.name}", mask)
        entry = replace(entry, mask=stored, n_masked=int(mask.sum()))
    return entry
