"""Writing the next version of a store, whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock
from msgspec.structs import replace

from semspace.storage.errors import DamageError, StoreBusyError, StoreError, is_disk_full
from semspace.storage.manifest import Manifest, stored_objects
from semspace.storage.objects import Writer
from semspace.storage.store import (
    DATA,
    MANIFESTS,
    MARKER,
    MARKER_CONTENT,
    Store,
    encode_manifest,
    is_store,
    latest_manifest,
    manifest_path,
)

_LOCK = "writer.lock"
_SYNC_THREADS = 8  # syncing waits on the disk, so this does not follow the number of cores


class Transaction:
    """New objects go to a folder of their own, and count once a manifest names them."""

    def __init__(self, root: Path) -> None:
        self.base = Store(root, latest_manifest(root))
        self._version = self.base.manifest.version + 1
        self.writer = Writer(root, f"{DATA}/{self._version:010d}-{uuid.uuid4().hex[:8]}")
        self._folder = root / self.writer.folder

    def commit(self, manifest: Manifest) -> Store:
        root = self.base.root
        created = datetime.now(UTC).isoformat(timespec="seconds")
        manifest = replace(manifest, version=self._version, created=created)
        self._drop_unnamed_files(manifest)
        draft = self._folder / "manifest.json"
        draft.write_bytes(encode_manifest(manifest))
        written = [*self._folder.rglob("*"), self._folder, root / DATA, root / MARKER, root]
        with ThreadPoolExecutor(_SYNC_THREADS) as pool:
            list(pool.map(_sync, written))
        try:
            # Unlike a rename, a link never replaces the manifest of a writer that got there first.
            manifest_path(root, self._version).hardlink_to(draft)
        except FileExistsError:
            raise _busy(root) from None
        draft.unlink()
        _sync(root / MANIFESTS)
        return Store(root, manifest)

    def _drop_unnamed_files(self, manifest: Manifest) -> None:
        named = {item.path + key for item in stored_objects(manifest) for key in item.checksums}
        for path in sorted(self._folder.rglob("*"), reverse=True):  # children before parents
            if path.is_dir():
                if not any(path.iterdir()):
                    path.rmdir()
            elif path.relative_to(self.base.root).as_posix() not in named:
                path.unlink()


@contextmanager
def transaction(root: Path) -> Iterator[Transaction]:
    """Hold the store for writing, and create it if need be. What is not committed is removed."""
    existed = root.exists()
    try:
        _claim_folder(root)
        # The system frees the lock when its holder dies, so a rerun after a kill never waits.
        with filelock.FileLock(root / _LOCK, blocking=False):
            try:
                _remove_uncommitted(root)
                (root / MANIFESTS).mkdir(exist_ok=True)
                if not (root / MARKER).exists():
                    (root / MARKER).write_bytes(MARKER_CONTENT)
                current = Transaction(root)
                (root / current.writer.folder).mkdir(parents=True)
                yield current
            finally:
                if not _remove_uncommitted(root):
                    _remove_empty_store(root, keep_folder=existed)
    except filelock.Timeout:
        raise _busy(root) from None
    except OSError as error:
        is_full = is_disk_full(error)
        remedy = "Free some disk space" if is_full else "Check the folder and its permissions"
        raise StoreError(
            f"Cannot write to the store {root}: {error.strerror or error}. "
            f"{remedy}, then run again. Nothing already stored was changed."
        ) from error


def _claim_folder(root: Path) -> None:
    if root.is_file() or (
        root.exists() and not is_store(root) and not _holds_only_scaffolding(root)
    ):
        raise StoreError(
            f"{root} exists and is not a semspace store. Name a new or empty folder; "
            "the store comes first, then the inputs."
        )
    root.mkdir(parents=True, exist_ok=True)


def _holds_only_scaffolding(root: Path) -> bool:
    """True for an empty folder, and for a store whose creation has only just begun."""
    names = {path.name for path in root.iterdir()}
    return not names or (_LOCK in names and names <= {_LOCK, MANIFESTS, MARKER})


def _remove_uncommitted(root: Path) -> int:
    """Delete the folders of transactions that did not commit, and return the latest version."""
    latest = latest_manifest(root).version
    for folder in sorted((root / DATA).glob("[0-9]" * 10 + "-*"), reverse=True):
        version = int(folder.name[:10])
        if version > latest + 1:  # it was built on a version that is gone
            raise DamageError(root, f"the manifest of version {version - 1} is missing")
        if version > latest:
            # Renamed first, so that tasks which are still running cannot add to it.
            shutil.rmtree(folder.rename(f"{folder}-removed"), ignore_errors=True)
    return latest


def _remove_empty_store(root: Path, keep_folder: bool) -> None:
    with suppress(OSError):  # whatever stays is a store without versions, which is harmless
        for name in (DATA, MANIFESTS):
            if (root / name).exists():
                (root / name).rmdir()
        for name in (MARKER, _LOCK):
            (root / name).unlink(missing_ok=True)
        if not keep_folder:
            root.rmdir()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _busy(root: Path) -> StoreBusyError:
    return StoreBusyError(f"Another run is writing to {root}. Run again when it has finished.")
