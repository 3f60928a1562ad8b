"""The workers, memory and scheduler that the work may use."""

import ctypes
import platform
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import dask.config
import dask.system
import psutil
import pyarrow as pa
from dask.utils import parse_bytes

from semspace.pipeline.execution.connection import Connection, active_connection, connect
from semspace.storage.errors import InputError, ResourceError

BASELINE_BYTES = 400_000_000
"""The interpreter with its libraries and kernels loaded."""

_DEFAULT_MEMORY_SHARE = 0.6
_M_ARENA_MAX = -8  # from malloc.h
_PLANNED_SHARE = 0.96  # the rest is lost in the allocators
_CROWDED_SHARE = 0.6
_WORKER_CACHE_SHARE = 0.3  # Dask cannot spill our cache, and starts to spill its own data at 0.6


@dataclass(frozen=True)
class Resources:
    workers: int
    memory: int
    client: Connection | None = None
    cache_bytes: int = 0
    task_bytes: int = 0

    @property
    def spare(self) -> int:
        return int(_PLANNED_SHARE * self.memory) - BASELINE_BYTES

    @property
    def ceiling(self) -> int:
        """The size of the process at which one more task still fits."""
        return BASELINE_BYTES + self.spare - self.task_bytes

    @property
    def threads(self) -> int:
        """How many tasks can run at once."""
        return (
            sum(worker.threads for worker in self.client.workers()) if self.client else self.workers
        )

    @property
    def here(self) -> Self:
        """This machine alone, for work on what is in its memory."""
        return replace(self, client=None)

    def reserving(self, model_bytes: int, task_bytes: int, work: str, remedy: str = "") -> Self:
        """Share out the memory: the model first, then as many tasks as fit, the rest to the cache.

        Refuses if not even one task fits.
        """
        free = self.spare - model_bytes
        if free < task_bytes:
            needed = (BASELINE_BYTES + model_bytes + task_bytes) / _PLANNED_SHARE
            raise ResourceError(
                f"{work} needs {format_size(needed)} of memory, and the cap is "
                f"{format_size(self.memory)}. Raise --memory{remedy}."
            )
        workers = min(self.workers, free // max(task_bytes, 1))
        cache_bytes = free - workers * task_bytes
        if self.client:
            cache_bytes = min(cache_bytes, self._worker_cache_bytes(self.client))
        return replace(self, workers=workers, cache_bytes=cache_bytes, task_bytes=task_bytes)

    def make_room(self) -> None:
        """Near the cap, give up the freed memory that allocators keep for speed."""
        if resident_bytes() > _CROWDED_SHARE * self.memory:
            release_memory()

    def _worker_cache_bytes(self, client: Connection) -> int:
        workers = client.workers()
        per_host = max(Counter(worker.host for worker in workers).values())
        limits = [worker.memory for worker in workers if worker.memory]
        return int(_WORKER_CACHE_SHARE * min([self.memory // per_host, *limits]))


_chosen: ContextVar[Resources | None] = ContextVar("resources", default=None)


def current() -> Resources:
    """What the enclosing `resources` block chose, and defaults for the rest."""
    chosen = _chosen.get() or Resources(0, 0)
    return Resources(
        chosen.workers or dask.config.get("num_workers", None) or dask.system.CPU_COUNT,
        chosen.memory or int(_DEFAULT_MEMORY_SHARE * machine_memory()),
        chosen.client or active_connection(),
    )


@contextmanager
def resources(
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | Connection | None = None,
) -> Iterator[None]:
    """Limit the threads and memory of the work in this block, or send it to a Dask scheduler.

    `memory` is a cap for each machine, in bytes or as text such as "2GB".
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    outer = _chosen.get() or Resources(0, 0)
    cap = outer.memory if memory is None else parse_size(memory)
    if cap:
        _share_one_heap()
    with ExitStack() as stack:
        if scheduler and isinstance(scheduler, str):
            scheduler = stack.enter_context(connect(scheduler))
        client = scheduler or outer.client
        stack.callback(_chosen.reset, _chosen.set(Resources(workers or outer.workers, cap, client)))
        yield


def resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def release_memory() -> None:
    """Hand freed memory back to the system, so that one stage's peak does not add to the next."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.pythonapi, "malloc_trim", None):  # glibc only
        trim(0)


def _share_one_heap() -> None:
    """In glibc each thread's own heap keeps up to 64 MB that `release_memory` cannot reach."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.pythonapi.mallopt(_M_ARENA_MAX, 1)


def format_size(n_bytes: float) -> str:
    unit, scale = next(
        ((unit, scale) for unit, scale in (("GB", 1e9), ("MB", 1e6)) if n_bytes >= scale),
        ("kB", 1e3),
    )
    return f"{n_bytes / scale:,.1f} {unit}"


def parse_size(size: int | str) -> int:
    with suppress(ValueError, OverflowError):
        if (n_bytes := parse_bytes(size)) > 1:
            return n_bytes
    raise InputError(f"{size!r} is not an amount of memory. Write it like 800MB or 2GB.")


def machine_memory() -> int:
    """The machine's memory, or less if a container or a cluster job limits this process."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            file = "memory.limit_in_bytes" if controllers else "memory.max"
            for group in (Path(name), *Path(name).parents):
                with suppress(OSError, ValueError):  # absent, or "max"
                    limits.append(
                        int(Path(f"/sys/fs/cgroup/{controllers}{group}/{file}").read_text())
                    )
    return int(min(limits))
