"""gc: compacting a store, and freeing what none of the versions that it keeps needs."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from semspace.pipeline.compaction import compacted
from semspace.pipeline.execution.graphs import map_items
from semspace.pipeline.execution.resources import current
from semspace.storage import history
from semspace.storage.errors import (
    DiskFullError,
    StoreBusyError,
    check_count,
    check_range,
    is_disk_full,
    store_failures,
)
from semspace.storage.folders import Folder
from semspace.storage.leases import lease
from semspace.storage.manifest import Stored
from semspace.storage.objects import Reader
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.store import Store, read_manifest
from semspace.storage.tables import contiguous, digests
from semspace.storage.transaction import holding, transaction

log = logging.getLogger(__name__)


class Collected(NamedTuple):
    kept_versions: list[int]
    removed_versions: list[int]
    freed_bytes: int
    versions_with_pruned: list[int]


def check_retention(keep_days: float, keep: int) -> None:
    check_range("keep_days", keep_days, 0, 100_000)
    check_count("keep", keep)


def collect(root: Folder, keep_days: float, keep: int, forget_pruned: bool) -> Collected:
    check_retention(keep_days, keep)
    Store.open(root)
    removed = []
    with store_failures(root, "write to"), ExitStack() as stack:
        try:
            held = stack.enter_context(lease(root, history.COLLECTING))
        except OSError as error:
            if not is_disk_full(error):
                raise
            # The manifests that are due to go make room for the lease.
            removed += history.drop_versions(root, history.recent_versions(root, keep_days, keep))
            held = stack.enter_context(lease(root, history.COLLECTING))
        n_bytes = _tidy(root, forget_pruned)
        kept = history.recent_versions(root, keep_days, keep)
        holders = _holding_pruned(Store.open(root, kept[-1]), kept)
        if forget_pruned:  # the latest stays, even if a run has pruned again since the compaction
            kept = [version for version in kept if version not in holders or version == kept[-1]]
        removed += history.drop_versions(root, kept)
        held.confirm()  # or a rollback might be bringing back what is deleted next
        n_bytes += history.drop_unused(root)
    return Collected(kept, removed, n_bytes, [v for v in holders if v in kept])


def _tidy(root: Folder, forget_pruned: bool) -> int:
    """The part that needs the store to itself, and room. Returns the bytes freed."""
    n_bytes = 0
    try:
        with holding(root):
            n_bytes = history.drop_unfinished(root)
            _compact(root, forget_pruned)
    except (StoreBusyError, DiskFullError) as error:
        if forget_pruned:
            raise
        why = "The disk is full" if isinstance(error, DiskFullError) else "Another run is writing"
        log.info("%s, so no shards are compacted now", why)
    return n_bytes


def _compact(root: Folder, forget_pruned: bool) -> None:
    with transaction(root) as writing:
        base = writing.base.manifest
        manifest = compacted(writing.base, writing.writer, forget_pruned and bool(base.pruned))
        if manifest != base:
            writing.commit(replace(manifest, rejects=[]) if forget_pruned else manifest, "gc")


def _holding_pruned(latest: Store, versions: Sequence[int]) -> list[int]:
    """Those with a row, masked or not, of a document that was pruned and has not come back."""
    if not latest.manifest.pruned:
        return []
    reader, resources = latest.reader, current()
    pruned = np.unique(np.concatenate([reader.array(part) for part in latest.manifest.pruned]))
    back = map_items(partial(_live_among, pruned), latest.shards(), resources)
    pruned = np.setdiff1d(pruned, np.concatenate(back))
    tables: dict[str, Stored] = {}
    paths = {}
    for version in versions:
        own = {entry.ids.path: entry.ids for entry in read_manifest(latest.root, version).shards}
        tables, paths[version] = tables | own, list(own)
    found = map_items(partial(_holds_any, reader, pruned), list(tables.values()), resources)
    holds = dict(zip(tables, found, strict=True))
    return [version for version in versions if any(map(holds.get, paths[version]))]


def _live_among(hashes: Array, shard: Shard) -> Array:
    return np.intersect1d(digests(contiguous(shard.documents(["id"])["id"])), hashes)


def _holds_any(reader: Reader, hashes: Array, ids: Stored) -> bool:
    return bool(np.isin(digests(contiguous(reader.table(ids, ["id"])["id"])), hashes).any())
