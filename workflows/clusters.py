"""Where a workflow runs: its `[cluster]` table, and starting and stopping what that asks for."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any

import dask.config
import msgspec
from dask.utils import parse_timedelta

from semspace.pipeline.execution.connection import (
    WAIT_SECONDS,
    Connection,
    connect,
    without_dask_logs,
)
from semspace.pipeline.execution.resources import (
    BASELINE_BYTES,
    current,
    format_size,
    parse_size,
    resources,
)
from semspace.pipeline.execution.tls import isolate_failures
from semspace.storage.errors import (
    InputError,
    ResourceError,
    check_choice,
    check_count,
    listing,
)
from semspace.workflows.slurm import Jobs, job_script

_LOOPBACK = "127.0.0.1"
_QUEUE_SECONDS = 6 * 3600
_KEYS = {
    "threads": {"workers"},
    "processes": {"workers", "cores", "tls"},
    "scheduler": {"address", "wait"},
    "slurm": {
        *("jobs", "cores", "queue", "account", "walltime", "directives", "prologue"),
        *("python", "logs", "interface", "host", "tls", "wait"),
    },
}
_NEEDED = {"scheduler": ("address",), "slurm": ("jobs", "cores", "memory")}
_WALLTIME = re.compile(r"(\d+-)?\d+(:\d\d){0,2}")
_WORKER_CONFIG = {
    "distributed.worker.memory.pause": False,  # it would wait for ever on the cache of shards
    "distributed.worker.profile.enabled": False,
}
# With Dask's setting of glibc, each task would fault in the pages of its result afresh.
_WORKER_VARIABLES = {
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}


class Cluster(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """The `[cluster]` table of a workflow file. docs/clusters.md describes each key."""

    kind: str = "threads"
    workers: int | None = None
    memory: str | int | None = None
    address: str | None = None
    jobs: int | None = None
    cores: int | None = None
    queue: str | None = None
    account: str | None = None
    walltime: str | None = None
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()
    python: str | None = None
    logs: str | None = None
    interface: str | None = None
    host: str | None = None
    tls: bool | None = None
    wait: str | float | None = None

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, list(_KEYS))
        self._check_keys()
        for key in ("workers", "jobs", "cores"):
            if getattr(self, key) is not None:
                check_count(key, getattr(self, key))
        if self.memory is not None and parse_size(self.memory) < BASELINE_BYTES:
            raise InputError(
                f"memory = {self.memory!r} is less than the {format_size(BASELINE_BYTES)} that a "
                'process starts with. Write it like "4GB".'
            )
        if self.wait is not None:
            _parse_seconds(self.wait)
        if self.walltime is not None and not _WALLTIME.fullmatch(self.walltime):
            raise InputError(f"{self.walltime!r} is not a wall time. Write it like 02:30:00.")
        if self.interface and self.host:
            raise InputError("interface and host both say where the scheduler listens. Keep one.")
        for directive in self.directives:
            if not directive.startswith("-") or "\n" in directive:
                raise InputError(
                    f"{directive!r} is not an option of sbatch. Write it like --qos=night."
                )

    @property
    def n_processes(self) -> int:
        """Of the workers that the kind `processes` starts."""
        return self.workers or max(current().workers // (self.cores or 1), 1)

    def _check_keys(self) -> None:
        given = {
            key for key, value in msgspec.structs.asdict(self).items() if value not in (None, ())
        }
        for key in sorted(given - _KEYS[self.kind] - {"kind", "memory"}):
            kinds = [kind for kind, keys in _KEYS.items() if key in keys]
            raise InputError(
                f"{key} does not apply to a cluster of kind {self.kind!r}. "
                f"Leave it out, or set kind to {' or '.join(map(repr, kinds))}."
            )
        if missing := [key for key in _NEEDED.get(self.kind, ()) if not getattr(self, key)]:
            raise InputError(f"A cluster of kind {self.kind!r} needs {listing(missing)}.")


@contextmanager
def running_on(cluster: Cluster) -> Iterator[None]:
    """Run the work of this block on a cluster. What is started here is stopped here."""
    with ExitStack() as stack:
        connection = None
        if cluster.kind == "processes":
            connection = stack.enter_context(_processes(cluster))
        elif cluster.kind == "slurm":
            connection = stack.enter_context(_slurm(cluster))
        elif cluster.address:
            connection = stack.enter_context(connect(cluster.address))
        if connection:
            patience = _QUEUE_SECONDS if cluster.kind == "slurm" else WAIT_SECONDS
            connection.wait_seconds = _parse_seconds(cluster.wait or patience)
        with resources(cluster.workers, cluster.memory, connection):
            yield


@contextmanager
def _processes(cluster: Cluster) -> Iterator[Connection]:
    import distributed  # noqa: F401 (its defaults must be there before they are overridden)

    cores, n_workers = cluster.cores or 1, cluster.n_processes
    memory = parse_size(cluster.memory or current().memory)
    if memory < n_workers * BASELINE_BYTES:
        raise ResourceError(
            f"{n_workers} worker processes need {format_size(n_workers * BASELINE_BYTES)} of "
            f"memory, and the cap is {format_size(memory)}. Raise memory, or lower workers."
        )
    with (
        _environment(_WORKER_VARIABLES),
        TemporaryDirectory(prefix="semspace-") as folder,
        dask.config.set({**_WORKER_CONFIG, "temporary-directory": folder}),
        _scheduler(
            bool(cluster.tls),
            host=_LOOPBACK,
            n_workers=n_workers,
            threads_per_worker=cores,
            memory_limit=memory // n_workers,
        ) as connection,
    ):
        yield connection


@contextmanager
def _slurm(cluster: Cluster) -> Iterator[Connection]:
    host = None if cluster.interface else _resolved(cluster.host or socket.gethostname())
    where = {"host": host, "interface": cluster.interface}
    with _scheduler(cluster.tls is not False, n_workers=0, **where) as connection:
        script = job_script(
            connection.address,
            connection.client.security,
            _WORKER_CONFIG,
            _WORKER_VARIABLES,
            cores=cluster.cores,
            memory=f"{parse_size(cluster.memory or 0)}B",
            queue=cluster.queue,
            account=cluster.account,
            walltime=cluster.walltime,
            job_extra_directives=list(cluster.directives) or None,
            job_script_prologue=list(cluster.prologue) or None,
            python=cluster.python,
            log_directory=cluster.logs,
            interface=cluster.interface,
        )
        with Jobs(script, cluster.jobs or 1, cluster.logs) as jobs:
            connection.tend = jobs.tend
            yield connection


@contextmanager
def _scheduler(tls: bool, **options: Any) -> Iterator[Connection]:
    """A scheduler in this process. Its keys are made for this run, and are kept in memory."""
    from distributed import LocalCluster, Security

    try:
        security = Security.temporary() if tls else Security(require_encryption=False)
    except ImportError:
        raise InputError("TLS needs an extra. Install semspace with [slurm].") from None
    if tls:
        isolate_failures()  # before the first worker knocks
    with ExitStack() as stack:
        stack.enter_context(without_dask_logs())
        try:
            started = LocalCluster(
                security=security,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                silence_logs=logging.CRITICAL,
                **options,
            )
        except RuntimeError as error:
            raise ResourceError(f"{error}. Check the cluster's host or interface.") from error
        stack.enter_context(started)
        connection = stack.enter_context(connect(started.scheduler_address, security))
        connection.client.direct_to_workers = True  # what reaches the scheduler reaches us
        yield connection


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set variables for workers to inherit. Those that Dask sets here for them are undone too."""
    before = dict(os.environ)
    os.environ.update(variables | before)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _resolved(host: str) -> str:
    try:
        return socket.gethostbyname(host)
    except OSError:
        raise InputError(
            f"The host {host!r} has no address. Set the cluster's host or interface."
        ) from None


def _parse_seconds(duration: str | float) -> float:
    with suppress(ValueError, KeyError, IndexError):
        if (seconds := float(parse_timedelta(duration))) > 0:
            return seconds
    raise InputError(f"{duration!r} is not a time to wait. Write it like 90s, 10m or 2h.")
