"""Opening a store at one version."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from semspace.storage.buckets import Bucket
from semspace.storage.errors import (
    DamageError,
    InputError,
    NotFoundError,
    StoreError,
    store_failures,
)
from semspace.storage.folders import Disk, Folder
from semspace.storage.manifest import FORMAT_VERSION, Manifest
from semspace.storage.objects import Reader, checksum
from semspace.storage.shards import Shard, Where, check_columns

PathLike = str | os.PathLike[str]

MARKER = "zarr.json"
MARKER_CONTENT = b'{"zarr_format": 3, "node_type": "group", "attributes": {"semspace": "store"}}\n'
MANIFESTS = "manifests"
DATA = "data"


class _Envelope(msgspec.Struct):
    format: int
    checksum: str
    manifest: msgspec.Raw


@dataclass(frozen=True)
class Store:
    """One version of a store. Later commits do not change what it reads."""

    root: Folder
    manifest: Manifest

    @classmethod
    def open(cls, path: PathLike | Folder, version: int | None = None) -> Self:
        """The latest version, unless another is named."""
        root = store_root(path)
        with store_failures(root, "read"):
            versions = versions_of(root)
            if not versions:
                raise _without_versions(root, path)
            if version is not None and version not in versions:
                raise NotFoundError(
                    f"The store has no version {version!r}. `semspace versions` lists those that "
                    f"are kept, from {versions[0]} to {versions[-1]}."
                )
            return cls(root, read_manifest(root, version or versions[-1]))

    @classmethod
    def latest(cls, root: Folder) -> Self:
        """The store as it is now. One that is yet to be made is at version 0."""
        with store_failures(root, "read"):
            return cls(root, latest_manifest(root))

    @property
    def reader(self) -> Reader:
        return Reader(self.root)

    @property
    def columns(self) -> list[str]:
        names = (name for shard in self.manifest.shards for name in shard.columns)
        return list(dict.fromkeys(["id", *names]))

    def shards(self, where: Where | None = None) -> list[Shard]:
        check_columns(where or (), self.columns)
        return [Shard(self.reader, entry, where or None) for entry in self.manifest.shards]


def store_root(path: PathLike | Folder) -> Folder:
    if isinstance(path, Folder):
        return path
    if str(path).startswith("s3://"):
        return Bucket.at(str(path))
    if re.match(r"\w{2,}:/", str(path)):  # also a URL that a Path has tidied
        raise InputError("A store must be a folder on a disk, or text such as s3://bucket/folder.")
    return Disk(Path(path).expanduser().resolve())


def is_store(root: Folder) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return bool(versions_of(root)) or root.read(MARKER).tobytes() == MARKER_CONTENT
    return False


def versions_of(root: Folder) -> list[int]:
    with suppress(NotADirectoryError):
        names = (root / MANIFESTS).names()
        return [int(name[:10]) for name in names if re.fullmatch(r"\d{10}\.json", name)]
    return []


def data_folders(root: Folder) -> dict[str, int]:
    """Each transaction's folder, and the version that it was for."""
    names = (root / DATA).names()
    return {f"{DATA}/{name}": int(name[:10]) for name in names if re.match(r"\d{10}-", name)}


def manifest_key(version: int) -> str:
    return f"{MANIFESTS}/{version:010d}.json"


def encode_manifest(manifest: Manifest) -> bytes:
    body = msgspec.json.encode(manifest)
    return msgspec.json.encode(_Envelope(manifest.format, checksum(body), msgspec.Raw(body)))


def latest_manifest(root: Folder) -> Manifest:
    """The newest manifest, or an empty one of version 0."""
    if versions := versions_of(root):
        return read_manifest(root, versions[-1])
    if isinstance(root, Disk) and DATA in (names := root.names()) and MANIFESTS not in names:
        raise DamageError(root, f"the folder {MANIFESTS} is missing")
    return Manifest()


def read_manifest(root: Folder, version: int) -> Manifest:
    try:
        envelope = msgspec.json.decode(root.read(manifest_key(version)).tobytes(), type=_Envelope)
        if envelope.format > FORMAT_VERSION:
            raise StoreError(
                f"The store {root} has format {envelope.format}, and this semspace reads up to "
                f"format {FORMAT_VERSION}. Upgrade semspace."
            )
        if checksum(envelope.manifest) != envelope.checksum:
            raise ValueError("it does not match its checksum")
        manifest = msgspec.json.decode(envelope.manifest, type=Manifest)
        return msgspec.structs.replace(manifest, format=envelope.format)
    except ValueError as error:
        raise DamageError(root, f"{manifest_key(version)} is unreadable ({error})") from None


def _without_versions(root: Folder, path: object) -> StoreError:
    if is_store(root):
        latest_manifest(root)
        return StoreError(f"No ingest into {path} has finished. Run `semspace ingest` again.")
    if root.path.exists() if isinstance(root, Disk) else root.names():
        return StoreError(f"{path} is not a semspace store. Check the path.")
    return StoreError(f"There is no store at {path}. Make one with `semspace build`.")
