"""Writing the next version of a store, whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime

from msgspec.structs import replace

from semspace.storage.errors import (
    DamageError,
    InputError,
    StoreBusyError,
    StoreError,
    is_disk_full,
    store_failures,
)
from semspace.storage.folders import Disk, Folder, is_there
from semspace.storage.leases import LEASES, Lease, lease
from semspace.storage.manifest import FORMAT_VERSION, Manifest, stored_files
from semspace.storage.objects import Writer
from semspace.storage.store import (
    DATA,
    MANIFESTS,
    MARKER,
    MARKER_CONTENT,
    Store,
    data_folders,
    encode_manifest,
    is_store,
    latest_manifest,
    manifest_key,
    versions_of,
)

_held: ContextVar[tuple[Folder, Lease] | None] = ContextVar("held", default=None)


class Transaction:
    """New objects go to a folder of their own, and count once a manifest names them.

    The folders of earlier attempts at the same version stay until then, for what they finished.
    """

    def __init__(self, root: Folder, held: Lease) -> None:
        self.base, self._lease = Store(root, latest_manifest(root)), held
        self._version = self.base.manifest.version + 1
        folders = data_folders(root)
        if (last := max(folders.values(), default=0)) > self._version:
            raise DamageError(root, f"the manifest of version {last - 1} is missing")
        attempts = tuple(name for name, version in folders.items() if version == self._version)
        self.writer = Writer(root, f"{DATA}/{self._version:010d}-{uuid.uuid4().hex[:8]}", attempts)

    def commit(self, manifest: Manifest, note: str = "") -> Store:
        root, folders = self.base.root, (self.writer.folder, *self.writer.attempts)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        manifest = replace(
            manifest, format=FORMAT_VERSION, version=self._version, created=created, note=note
        )
        named = {key for key in stored_files(manifest) if key.startswith(folders)}
        written = {f"{folder}/{key}" for folder in folders for key in (root / folder).sizes()}
        if missing := named - written:
            raise StoreError(f"{root}/{min(missing)} was removed during the run. Run again.")
        root.sync([*named, MARKER])
        self._lease.renew()
        try:
            root.create(manifest_key(self._version), encode_manifest(manifest))
        except FileExistsError:
            raise StoreBusyError(f"Another run has just changed {root}. Run again.") from None
        with suppress(OSError):  # gc finds what is left
            (root / DATA).remove(key.removeprefix(f"{DATA}/") for key in written - named)
        for folder in folders:
            if not any(key.startswith(folder) for key in named):
                (root / folder).discard()
        return Store(root, manifest)

    def abandon(self, with_earlier_attempts: bool = False) -> None:
        """Delete what was written, unless it was committed."""
        if self._version > max(versions_of(self.base.root), default=0):
            for folder in (self.writer.folder, *self.writer.attempts * with_earlier_attempts):
                (self.base.root / folder).discard()


@contextmanager
def holding(root: Folder) -> Iterator[Lease]:
    """Hold the store for several transactions, and create it if need be."""
    if (outer := _held.get()) and outer[0] == root:
        with store_failures(root, "write to"):
            outer[1].confirm()  # a run that has lost it must not touch the work of the next
        yield outer[1]
        return
    with store_failures(root, "write to"):
        existed = not isinstance(root, Disk) or is_there(root.path)
        _claim(root)
    try:
        with store_failures(root, "write to"), lease(root, "writer") as held:
            if not (root / DATA).names():  # else a lost folder of manifests must be noticed
                (root / MANIFESTS).make()
            if MARKER not in root.names():
                root.write(MARKER, MARKER_CONTENT)
            with _with_held((root, held)):
                yield held
    finally:
        _remove_if_unused(root, keep_folder=existed)


@contextmanager
def transaction(root: Folder) -> Iterator[Transaction]:
    """What an interrupted transaction has written is kept for the next. Else it is removed."""
    with holding(root) as held, _with_held(None), store_failures(root, "write to"):
        current = Transaction(root, held)
        (root / current.writer.folder).make()
        try:
            yield current
        except BaseException as error:
            current.writer.close()
            is_full = isinstance(error, OSError) and is_disk_full(error)
            if is_full or isinstance(error, InputError):
                current.abandon(with_earlier_attempts=is_full)
            raise
        current.abandon()


@contextmanager
def _with_held(held: tuple[Folder, Lease] | None) -> Iterator[None]:
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)


def _claim(root: Folder) -> None:
    is_file = isinstance(root, Disk) and root.path.is_file()
    if is_file or not (_holds_only_scaffolding(root) or is_store(root)):
        raise StoreError(
            f"{root} exists and is not a semspace store. Name a new or empty folder; "
            "the store comes first, then the inputs."
        )


def _holds_only_scaffolding(root: Folder) -> bool:
    """True for an empty folder, and for a store whose creation has only just begun."""
    names = set(root.names())
    visible = {name for name in names if not name.startswith(".")}
    return not names or (LEASES in names and visible <= {LEASES, MANIFESTS})


def _remove_if_unused(root: Folder, keep_folder: bool) -> None:
    """A first ingest that failed leaves no store behind."""
    with suppress(OSError):  # whatever stays is a store without versions, which is harmless
        if versions_of(root) or list(root.sizes()) != [MARKER]:
            return
        if isinstance(root, Disk):
            for name in set(root.names()) - {MARKER}:
                (root.path / name).rmdir()
        root.remove([MARKER])
        if isinstance(root, Disk) and not keep_folder:
            root.path.rmdir()
