"""Where a store keeps its files: what it needs of a disk or a bucket, and the disk's answer."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np

from semspace.storage.rows import Array

_SYNC_THREADS = 8  # syncing waits on the disk, so this does not follow the number of cores


class Folder(ABC):
    """Files by their keys, which are relative paths. Every failure is an OSError."""

    @abstractmethod
    def __truediv__(self, key: str) -> Self: ...

    @abstractmethod
    def read(self, key: str, start: int = 0, stop: int | None = None) -> Array:
        """The bytes of a file, or of a part of it."""

    @abstractmethod
    def write(self, key: str, *parts: Any, will_sync: bool = False) -> None:
        """Replace a file, whole or not at all. This folder must have been made."""

    @abstractmethod
    def create(self, key: str, content: bytes) -> None:
        """Write a file for good, or raise FileExistsError if another writer was first."""

    @abstractmethod
    def names(self) -> list[str]:
        """Of the files and folders in this one, sorted; none if it does not exist."""

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Of all files below this folder, by key."""

    @abstractmethod
    def remove(self, keys: Iterable[str]) -> None:
        """Delete those of these files that exist."""

    def discard(self) -> None:
        """Delete the folder, as far as that works."""
        with suppress(OSError):
            self.remove(self.sizes())

    def make(self) -> Self:
        return self

    def sync(self, keys: Iterable[str]) -> None:  # noqa: B027 (a bucket needs none)
        """Wait until these files would outlast a power cut."""

    def free_bytes(self) -> float:
        return float("inf")


@dataclass(frozen=True)
class Disk(Folder):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, key: str) -> Self:
        return type(self)(self.path / key)

    def read(self, key: str, start: int = 0, stop: int | None = None) -> Array:
        count = -1 if stop is None else stop - start
        return np.fromfile(self.path / key, np.uint8, count, offset=start)

    def write(self, key: str, *parts: Any, will_sync: bool = False) -> None:
        # Never this folder itself: that stops the tasks which an abandoned run leaves behind.
        for parent in PurePosixPath(key).parents[-2::-1]:
            (self.path / parent).mkdir(exist_ok=True)
        path = self.path / key
        draft = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with draft.open("wb") as file:
                file.writelines(parts)
            if will_sync:
                hand_to_disk(draft)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def create(self, key: str, content: bytes) -> None:
        path, draft = self.path / key, f".{uuid.uuid4().hex}"
        self.write(draft, content)
        try:
            _sync(self.path / draft)
            path.hardlink_to(self.path / draft)  # unlike a rename, it never replaces
        finally:
            (self.path / draft).unlink()
        _sync(path.parent)

    def names(self) -> list[str]:
        try:
            return sorted(os.listdir(self.path))  # noqa: PTH208 (names are all that is wanted)
        except FileNotFoundError:
            return []

    def sizes(self) -> dict[str, int]:
        sizes, n_skipped = {}, len(str(self.path)) + 1
        for folder, _, names in os.walk(self.path):
            for path in (f"{folder}/{name}" for name in names):
                with suppress(FileNotFoundError):
                    sizes[path[n_skipped:]] = os.lstat(path).st_size
        return sizes

    def remove(self, keys: Iterable[str]) -> None:
        keys = list(keys)
        for key in keys:
            (self.path / key).unlink(missing_ok=True)
        for folder in sorted(_parents(keys) - {"."}, reverse=True):  # children first
            with suppress(OSError):  # it is not empty
                (self.path / folder).rmdir()

    def discard(self) -> None:
        with suppress(OSError):  # renamed first, so that tasks which still run cannot add to it
            shutil.rmtree(self.path.rename(f"{self.path}-{uuid.uuid4().hex[:8]}"), True)

    def make(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        return self

    def sync(self, keys: Iterable[str]) -> None:
        keys = list(keys)
        with ThreadPoolExecutor(_SYNC_THREADS) as pool:
            list(pool.map(_sync, [self.path / key for key in (*keys, *_parents(keys))]))

    def free_bytes(self) -> float:
        return shutil.disk_usage(self.path).free


def _parents(keys: Iterable[str]) -> set[str]:
    folders = {key.rpartition("/")[0] for key in keys}
    return {str(parent) for folder in folders for parent in PurePosixPath(folder, "_").parents}


def is_there(path: str | Path) -> bool:
    """Raises if that cannot be told, where `Path.exists` would say no."""
    try:
        Path(path).stat()
    except FileNotFoundError, NotADirectoryError, ValueError:
        return False
    return True


def hand_to_disk(path: Path) -> None:
    """Start writing a file out, without waiting, and free the memory of what is out already."""
    if hasattr(os, "posix_fadvise"):
        with _opened(path) as descriptor:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
