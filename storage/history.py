"""The versions of a store: going back to one, and letting old ones go."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from semspace.storage.checkpoints import CHECKPOINTS
from semspace.storage.folders import Folder
from semspace.storage.leases import lease
from semspace.storage.manifest import Manifest, stored_files
from semspace.storage.spill import abandoned_spills
from semspace.storage.store import (
    DATA,
    Store,
    data_folders,
    manifest_key,
    read_manifest,
    versions_of,
)
from semspace.storage.transaction import transaction

COLLECTING = "gc"
"""The lease for deleting. It can go beside a writer's, who builds on the latest version only."""

_CHECKPOINTS = rf"{CHECKPOINTS}(-[0-9a-f]{{8}})?"  # as it is called while it is being discarded


def manifests(root: Folder) -> Iterator[Manifest]:
    for version in versions_of(root):
        with suppress(FileNotFoundError):  # gc has just deleted it
            yield read_manifest(root, version)


def roll_back(root: Folder, version: int) -> Store:
    """Commit an earlier version again. Those between stay readable."""
    Store.open(root, version)
    with lease(root, COLLECTING), transaction(root) as writing:
        earlier = replace(Store.open(root, version).manifest, pruned=writing.base.manifest.pruned)
        return writing.commit(earlier, f"rollback to {version}")


def recent_versions(root: Folder, days: float, n_latest: int) -> list[int]:
    """The latest ones, and each that was the latest within these days, so may still be open."""
    times = {m.version: datetime.fromisoformat(m.created) for m in manifests(root)}
    versions, since = list(times), datetime.now(UTC) - timedelta(days=days)
    replaced = list(itertools.pairwise(versions))[: max(len(versions) - n_latest, 0)]
    return [version for version, next_ in replaced if times[next_] > since] + versions[-n_latest:]


def drop_versions(root: Folder, kept: Collection[int]) -> list[int]:
    """Delete the manifests of the other versions up to the last of these, and return those.

    This needs no lease: a rollback that has read its manifest needs only the objects.
    """
    dropped = [v for v in versions_of(root) if v < max(kept) and v not in kept]
    root.remove(map(manifest_key, dropped))
    return dropped


def drop_unused(root: Folder) -> int:
    """Delete the files that no version uses, and return their bytes. It needs gc's lease."""
    versions = versions_of(root)
    used: set[str] = set()
    for version in versions:
        used |= stored_files(read_manifest(root, version))
    n_bytes = _discard(abandoned_spills(root))
    for folder, version in data_folders(root).items():
        if version <= versions[-1]:
            sizes = {f"{folder}/{key}": size for key, size in (root / folder).sizes().items()}
            unused = sizes.keys() - used
            (root / DATA).remove(key.removeprefix(f"{DATA}/") for key in unused)
            n_bytes += sum(sizes[key] for key in unused)
            if not sizes:  # a run was killed before its first file
                (root / folder).discard()
    return n_bytes


def drop_unfinished(root: Folder) -> int:
    """Delete what stopped runs have left, and return its bytes. The store must be held."""
    latest = versions_of(root)[-1]
    attempts = [folder for folder, version in data_folders(root).items() if version == latest + 1]
    checkpoints = [name for name in root.names() if re.fullmatch(_CHECKPOINTS, name)]
    return _discard(root / name for name in attempts + checkpoints)


def _discard(folders: Iterable[Folder]) -> int:
    n_bytes = 0
    for folder in folders:
        n_bytes += sum(folder.sizes().values())
        folder.discard()
    return n_bytes
