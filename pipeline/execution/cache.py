"""Blocks that a process keeps in memory from one pass to the next."""

import math
import threading
import uuid
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Protocol

from semspace.pipeline.execution.resources import release_memory, resident_bytes
from semspace.storage.checkpoints import Checkpoints, Handle
from semspace.storage.rows import Array


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


# Tasks name the functions below, and so use the state of the process that they run in.
_lock = threading.RLock()  # a finaliser may run while it is held
_blocks: dict[str, dict[Hashable, Any]] = {}
_bytes: dict[str, int] = {}
_ceiling = math.inf


def set_ceiling(n_bytes: int) -> None:
    """Keep the process below this size. Budgets do not see the allocator's gaps.

    A model that has grown since the cache was filled gets its room back, the latest blocks first.
    """
    global _ceiling
    _ceiling = n_bytes
    if (excess := resident_bytes() - n_bytes) > 0 and any(_blocks.values()):
        with _lock:
            for owner, blocks in list(_blocks.items()):
                while blocks and excess > 0:
                    freed = blocks.popitem()[1].nbytes
                    _bytes[owner], excess = _bytes.get(owner, 0) - freed, excess - freed
        release_memory()


def new_owner(holder: object) -> str:
    """A name to cache blocks under, until `holder` is collected."""
    owner = uuid.uuid4().hex
    weakref.finalize(holder, forget, owner)
    return owner


def cached[T: Sized](owner: str, key: Hashable, load: Callable[[], T], budget: int) -> T:
    """A block from the cache, or loaded and kept if the cache then stays within `budget` bytes.

    Room is made only at the cost of other owners: passes visit blocks in a cycle, so evicting an
    owner's oldest block would miss every time.
    """
    block: T | None = _blocks.get(owner, {}).get(key)
    if block is None:
        block = load()
        room = budget - block.nbytes
        with _lock:
            if _bytes.get(owner, 0) <= room:
                for other in list(_bytes):
                    if other != owner and sum(_bytes.values()) > room:
                        forget(other)
                        release_memory()
                if resident_bytes() <= _ceiling:
                    _blocks.setdefault(owner, {})[key] = block
                    _bytes[owner] = _bytes.get(owner, 0) + block.nbytes
    return block


def fetched(scratch: Checkpoints, handle: Handle, owner: str, budget: int) -> Array:
    """An array that was set aside, through the cache if it is on disk."""
    if isinstance(handle, str):
        return cached(owner, handle, lambda: scratch.get(handle), budget)
    return handle


def forget(owner: str) -> None:
    with _lock:
        _blocks.pop(owner, None)
        _bytes.pop(owner, None)
