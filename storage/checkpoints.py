"""What a fit keeps between its passes: state too large for memory, and what a rerun needs."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from semspace.storage.errors import StoreError, is_disk_full
from semspace.storage.objects import checksum
from semspace.storage.rows import Array

CHECKPOINTS = "checkpoints"

Handle = Array | str


class Saved(NamedTuple):
    array: Array
    facts: Any


@dataclass(frozen=True)
class Checkpoints:
    """Arrays by key, in `folder`. Without a folder nothing is saved, and state stays in memory."""

    folder: Path | None = None

    def save(self, key: str, array: Array, facts: Any = None) -> None:
        """Replace what `key` holds, whole or not at all. The checksum stands in for a sync."""
        if self.folder:
            array, draft = np.ascontiguousarray(array), self.folder / uuid.uuid4().hex
            header = msgspec.json.encode([array.dtype.str, array.shape, facts])
            with draft.open("wb") as file:
                file.writelines([_seal(header, array), b"\n", header, b"\n", array.data])
            draft.replace(self.folder / key)

    def load(self, key: str) -> Saved | None:
        """What was saved, unless it is absent or damaged."""
        if self.folder:
            with suppress(FileNotFoundError), (self.folder / key).open("rb") as file:
                seal, header = file.readline()[:-1], file.readline()[:-1]
                content = np.fromfile(file, np.uint8)
                if seal == _seal(header, content):
                    dtype, shape, facts = msgspec.json.decode(header)
                    return Saved(content.view(dtype).reshape(shape), facts)
        return None

    def put(self, key: str, array: Array) -> Handle:
        """Set an array aside. A task can pass the handle on."""
        self.save(key, array)
        return key if self.folder else array

    def get(self, handle: Handle) -> Array:
        """An array that was set aside. It must not be changed, since a task may run again."""
        if not isinstance(handle, str):
            return handle
        if saved := self.load(handle):
            return saved.array
        raise StoreError(f"The checkpoint {self.folder}/{handle} is gone or damaged. Run again.")


@contextmanager
def checkpoints_of(root: Path, name: str, plan: bytes) -> Iterator[Checkpoints]:
    """The checkpoints of a named fit. They outlast a failure, and serve only the same plan."""
    prefix = checksum(name.encode())
    folder = root / CHECKPOINTS / f"{prefix}-{checksum(plan)}"
    for outdated in set(folder.parent.glob(f"{prefix}-*")) - {folder}:
        shutil.rmtree(outdated, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield Checkpoints(folder)
    except OSError as error:
        if is_disk_full(error):  # they would keep it so
            shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


def _seal(header: bytes, content: Array) -> bytes:
    return (checksum(header) + checksum(content)).encode()
