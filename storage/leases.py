"""Leases: who may write to a store.

A run writes a file of its own, then looks for those of others. Of two that overlap, at least one
sees the other and steps back. The holder renews its file, so that of a dead run expires.
"""

import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import psutil

from semspace.storage.errors import StoreBusyError
from semspace.storage.folders import Folder

LEASES = "leases"
LEASE_SECONDS = 120.0

_RENEWALS_PER_LEASE = 6
_ATTEMPTS = 5
_LONGEST_PAUSE = 0.2


class _Holder(msgspec.Struct):
    host: str
    machine: str
    pid: int
    since: float
    expires: float = 0

    def __str__(self) -> str:
        since = datetime.fromtimestamp(self.since, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
        return f"process {self.pid} on {self.host}, since {since}"

    def is_alive(self) -> bool:
        if self.machine == _machine():  # so a rerun after a kill need not wait
            try:
                if psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE:
                    return False
            except psutil.NoSuchProcess:
                return False
            except psutil.AccessDenied:
                pass
        return time.time() < self.expires


class Lease:
    def __init__(self, root: Folder, purpose: str) -> None:
        self._root, self._folder, self._purpose = root, root / LEASES, purpose
        self._name = f"{purpose}-{uuid.uuid4().hex}.json"
        self._holder = _Holder(socket.gethostname(), _machine(), os.getpid(), time.time())
        self._renewing, self._is_lost = threading.Lock(), False

    def acquire(self) -> None:
        for n_left in reversed(range(_ATTEMPTS)):
            self._folder.make()
            self._write()
            if not (rival := self.rival()):
                return
            self.release()
            if not n_left:
                raise StoreBusyError(
                    f"Another run holds {self._root}: {rival}. Run again when it has finished, "
                    f"or {LEASE_SECONDS:.0f} s after it has died."
                )
            time.sleep(random.uniform(0, _LONGEST_PAUSE))  # the rival may be stepping back too

    def renew(self) -> None:
        """Raises if another run has taken over, as it may while this one is suspended."""
        with self._renewing:
            self._is_lost = self._is_lost or self._name not in self._folder.names()
            if not self._is_lost:
                expired = self._holder.expires
                self._write()
                self._is_lost = time.time() > expired and self.rival() is not None
            if self._is_lost:
                raise StoreBusyError(
                    f"This run stalled, and another has taken over {self._root}. "
                    "Nothing was committed. Run again when it has finished."
                )

    def confirm(self) -> None:
        """Raises if it is lost. It writes only if it has to, so it works on a full disk."""
        if self._is_lost or self._holder.expires < time.time() + LEASE_SECONDS / 2:
            self.renew()

    def release(self) -> None:
        with suppress(OSError):  # it expires then
            self._folder.remove([self._name])

    def _write(self) -> None:
        holder = msgspec.structs.replace(self._holder, expires=time.time() + LEASE_SECONDS)
        self._folder.write(self._name, msgspec.json.encode(holder))
        self._holder = holder

    def rival(self) -> _Holder | None:
        """A live holder of the same kind of lease. The leases of dead ones are removed."""
        for name in self._folder.names():
            if name.startswith(self._purpose) and name != self._name:
                with suppress(FileNotFoundError, msgspec.DecodeError):
                    holder = msgspec.json.decode(self._folder.read(name).data, type=_Holder)
                    if holder.is_alive():
                        return holder
                self._folder.remove([name])
        return None


@contextmanager
def lease(root: Folder, purpose: str) -> Iterator[Lease]:
    """Hold a lease that only one run at a time can have for this purpose."""
    held, is_over = Lease(root, purpose), threading.Event()

    def keep() -> None:
        while not is_over.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(OSError, StoreBusyError):  # the commit renews too, and reports these
                held.renew()

    keeper = threading.Thread(target=keep, name="semspace-lease", daemon=True)
    with ExitStack() as stack:
        stack.callback(held.release)
        held.acquire()
        keeper.start()  # not before, or it would take a step back for a loss
        stack.callback(keeper.join)
        stack.callback(is_over.set)
        yield held


def is_held(root: Folder, purpose: str) -> bool:
    """Whether a live run has such a lease."""
    return Lease(root, purpose).rival() is not None


def _machine() -> str:
    """What a process id is unique in. Containers can share a host's name."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()
