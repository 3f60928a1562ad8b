"""Opening a store at one version."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from semspace.storage.errors import DamageError, InputError, StoreError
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

    root: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: PathLike) -> Self:
        root = store_root(path)
        if not root.exists():
            raise StoreError(f"There is no store at {path}. Make one with `semspace build`.")
        if not is_store(root):
            raise StoreError(f"{path} is not a semspace store. Check the path.")
        manifest = latest_manifest(root)
        if not manifest.version:
            raise StoreError(f"No ingest into {path} has finished. Run `semspace ingest` again.")
        return cls(root, manifest)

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


def store_root(path: PathLike) -> Path:
    if "://" in str(path):
        raise InputError("A store must be a folder on a local or shared disk, not a URL.")
    return Path(path).expanduser().resolve()


def is_store(folder: Path) -> bool:
    marker = folder / MARKER
    return any((folder / MANIFESTS).glob("??????????.json")) or (
        marker.is_file() and marker.read_bytes() == MARKER_CONTENT
    )


def manifest_path(root: Path, version: int) -> Path:
    return root / MANIFESTS / f"{version:010d}.json"


def encode_manifest(manifest: Manifest) -> bytes:
    body = msgspec.json.encode(manifest)
    return msgspec.json.encode(_Envelope(FORMAT_VERSION, checksum(body), msgspec.Raw(body)))


def latest_manifest(root: Path) -> Manifest:
    """The newest manifest, or an empty one of version 0."""
    path = max((root / MANIFESTS).glob("[0-9]" * 10 + ".json"), default=None)
    if path is None:
        if (root / DATA).exists() and not (root / MANIFESTS).exists():
            raise DamageError(root, f"the folder {MANIFESTS} is missing")
        return Manifest()
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
        if envelope.format > FORMAT_VERSION:
            raise StoreError(
                f"The store {root} has format {envelope.format}, and this semspace reads up to "
                f"format {FORMAT_VERSION}. Upgrade semspace."
            )
        if checksum(envelope.manifest) != envelope.checksum:
            raise ValueError("it does not match its checksum")
        return msgspec.json.decode(envelope.manifest, type=Manifest)
    except ValueError as error:
        raise DamageError(root, f"{path.relative_to(root)} is unreadable ({error})") from None
