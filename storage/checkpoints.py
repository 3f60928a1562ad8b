"""What a fit keeps between its passes: state too large for memory, and what a rerun needs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash

from semspace.storage.errors import StoreError, is_disk_full
from semspace.storage.folders import Folder
from semspace.storage.objects import checksum
from semspace.storage.rows import Array

CHECKPOINTS = "checkpoints"

_SEAL_BYTES = 16

Handle = Array | str


class Saved(NamedTuple):
    array: Array
    facts: Any


@dataclass(frozen=True)
class Checkpoints:
    """Arrays by key, in `folder`. Without a folder nothing is saved, and state stays in memory."""

    folder: Folder | None = None
    plan: str = ""  # tells this fit from all others
    is_backup: bool = False  # what is set aside stays in memory, and is saved only for a rerun

    def behind(self, scratch: Checkpoints) -> Checkpoints:
        """The same place to set arrays aside, but such that a rerun finds them."""
        return scratch if scratch.folder else replace(self, is_backup=True)

    def save(self, key: str, array: Array, facts: Any = None) -> None:
        """Replace what `key` holds, whole or not at all. The checksum stands in for a sync."""
        if self.folder:
            array = np.ascontiguousarray(array)
            header = msgspec.json.encode([array.dtype.str, array.shape, facts])
            content = array.reshape(-1).view(np.uint8)
            # The array comes first, so that it is aligned when it is read.
            tail = header + len(header).to_bytes(8, "little")
            self.folder.write(key, content.data, tail, _seal(content, tail))

    def load(self, key: str) -> Saved | None:
        """What was saved, unless it is absent or damaged."""
        if self.folder:
            with suppress(FileNotFoundError):
                body, seal = np.split(self.folder.read(key), [-_SEAL_BYTES])
                if seal.tobytes() == _seal(body):
                    content, header = np.split(body[:-8], [-int(body[-8:].view("<u8")[0])])
                    dtype, shape, facts = msgspec.json.decode(header.data)
                    return Saved(content.view(dtype).reshape(shape), facts)
        return None

    def put(self, key: str, array: Array) -> Handle:
        """Set an array aside. A task can pass the handle on."""
        self.save(key, array)
        return self._handle(key, array)

    def find(self, key: str) -> Handle | None:
        """What an earlier run set aside, if that is whole."""
        saved = self.load(key)
        return self._handle(key, saved.array) if saved else None

    def has(self, key: str) -> bool:
        return self.load(key) is not None

    def get(self, handle: Handle) -> Array:
        """An array that was set aside. It must not be changed, since a task may run again."""
        if not isinstance(handle, str):
            return handle
        if saved := self.load(handle):
            return saved.array
        raise StoreError(f"The checkpoint {self.folder}/{handle} is gone or damaged. Run again.")

    def _handle(self, key: str, array: Array) -> Handle:
        return key if self.folder and not self.is_backup else array


@contextmanager
def checkpoints_of(root: Folder, name: str, plan: bytes) -> Iterator[Checkpoints]:
    """The checkpoints of a named fit. They outlast a failure, and serve only the same plan."""
    prefix, parent = checksum(name.encode()), root / CHECKPOINTS
    own = f"{prefix}-{checksum(plan)}"
    for other in parent.names():
        if other.startswith(prefix) and other != own:
            (parent / other).discard()
    folder = (parent / own).make()
    try:
        yield Checkpoints(folder, own)
    except OSError as error:
        if is_disk_full(error):  # they would keep it so
            folder.discard()
        raise
    folder.discard()


def _seal(*parts: Any) -> bytes:
    digest = xxhash.xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.digest()
