"""Rewriting shards without their masked rows, and merging small ones."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.resources import current
from semspace.pipeline.shuffle import TASK_BYTES
from semspace.pipeline.spaces.placing import with_documents_placed
from semspace.pipeline.text.strings import distinct
from semspace.storage.manifest import Manifest, ShardEntry
from semspace.storage.objects import Writer
from semspace.storage.rows import Rows, stacked
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import concat, contiguous

_MASKED_SHARE = 0.25
_SMALL_NNZ, _SMALL_ROWS = 100_000, 1000
_MERGED_AT_ONCE = range(4, 17)


def compacted(store: Store, writer: Writer, drops_all_masked: bool) -> Manifest:
    """The same documents in the same order."""
    manifest, runs = store.manifest, list(_runs(store.manifest))
    least = 0 if drops_all_masked else _MASKED_SHARE
    work = {
        number: run
        for number, run in enumerate(runs)
        if len(run) > 1 or run[0].n_masked > least * run[0].n_rows
    }
    if not work:
        return manifest
    resources = current().reserving(0, 2 * TASK_BYTES, "Compacting")
    merge = partial(_merge, writer, manifest.version + 1)
    merged = dict(
        zip(work, map_items(merge, list(work.items()), resources, "Compacting"), strict=True)
    )
    shards = [merged.get(number, run[0]) for number, run in enumerate(runs)]
    return with_documents_placed(Store(store.root, replace(manifest, shards=shards)), writer)


def _runs(manifest: Manifest) -> Iterator[list[ShardEntry]]:
    """Each shard alone, or with its small neighbours that came between the same two fits."""
    fits = sorted(space.fitted_version for space in manifest.spaces.values())

    def kind(entry: ShardEntry) -> tuple[bool, bool, int]:
        is_small = entry.nnz < _SMALL_NNZ and entry.n_live < _SMALL_ROWS
        return is_small, "text" in entry.columns, bisect.bisect_left(fits, entry.version)

    for (is_small, *_), alike in itertools.groupby(manifest.shards, kind):
        while run := list(itertools.islice(alike, _MERGED_AT_ONCE[-1])):
            yield from [run] if is_small and len(run) in _MERGED_AT_ONCE else ([e] for e in run)


def _merge(writer: Writer, version: int, numbered: tuple[int, Sequence[ShardEntry]]) -> ShardEntry:
    number, entries = numbered
    shards = [Shard(writer, entry) for entry in entries]
    counts, listed = [shard.counts() for shard in shards], [shard.terms() for shard in shards]
    starts = np.cumsum([0, *map(len, listed)], dtype=np.int32)
    rows = stacked(
        [c._replace(indices=c.indices + s) for c, s in zip(counts, starts, strict=False)]
    )
    used, places = np.unique(rows.indices, return_inverse=True)
    terms, columns = distinct(pa.concat_arrays(listed).take(used))
    forms = None
    if tables := [writer.table(entry.forms) for entry in entries if entry.forms]:
        forms = pa.concat_tables(tables)
        forms = forms.filter(pc.is_in(contiguous(forms["term"]), terms))
    return writer.write_shard(
        f"{max(entry.version for entry in entries)}-gc{version}.{number}-0",
        Rows(rows.indptr, columns[places], rows.data, len(terms)),
        terms,
        concat([shard.live(writer.table(shard.entry.ids)) for shard in shards]),
        concat([shard.documents(shard.entry.columns) for shard in shards]),
        forms,
        sorted({row for entry in entries for row in entry.first_rows}),
    )
