"""The driver's end of a Dask cluster. Whatever goes wrong there becomes an error with a remedy."""

import asyncio
import concurrent.futures
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.config

from semspace.pipeline.execution import parcels, tls
from semspace.pipeline.execution.releases import MISMATCH, guard, release
from semspace.storage.errors import ResourceError

if TYPE_CHECKING:
    from distributed import Security

log = logging.getLogger(__name__)

WAIT_SECONDS = 60
"""How long a cluster may be without workers, by default."""

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 60  # a scheduler that is silent for longer counts as dead
_LOOK_SECONDS = 0.5
_JOIN_SECONDS = 0.1


class Worker(NamedTuple):
    address: str
    host: str
    threads: int
    memory: int | None


@dataclass(eq=False)
class Connection:
    """`tend` is shown the workers twice a second while work runs, and may start more."""

    client: Any  # a distributed.Client
    wait_seconds: float = WAIT_SECONDS
    tend: Callable[[Sequence[Worker]], None] = lambda workers: None
    _checked: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self.address: str = self.client.scheduler.address if self.client.scheduler else "?"

    def workers(self) -> list[Worker]:
        """Those that take tasks. It waits until there is one, and checks each newcomer."""
        started, has_spoken = time.monotonic(), False
        with self._failures():
            while not (workers := self._running()):
                waited = time.monotonic() - started
                if waited >= self.wait_seconds:
                    raise ResourceError(
                        f"The cluster at {self.address} has had no running worker for "
                        f"{self.wait_seconds:g} s. Start workers, or see in their logs why they "
                        "stopped, then run again."
                    )
                if waited >= _CONNECT_SECONDS and not has_spoken:
                    has_spoken = True
                    log.info("Waiting for workers to join %s", self.address)
                time.sleep(_JOIN_SECONDS)
            if newcomers := {worker.address for worker in workers} - self._checked:
                self._check(newcomers)
        return workers

    def compute(
        self,
        tasks: dict[Any, Any],
        mapped: Sequence[Any],
        outputs: list[Any],
        advance: Callable[[], None],
    ) -> list[Any]:
        """The values of `outputs`, with a call of `advance` for each. `mapped` read the shards."""
        from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

        homes = _homes(mapped, self.workers(), is_reduced=len(outputs) < len(mapped))
        preferred = {"workers": homes.get, "allow_other_workers": True}
        layer = MaterializedLayer(tasks, annotations=preferred if homes else None)
        graph = HighLevelGraph({"semspace": layer}, {"semspace": set()})
        # The model is in the graph on purpose: scattered data would die with its worker.
        quietly = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        with self._failures():
            with dask.config.set(quietly):
                futures = self.client.get(graph, outputs, sync=False)
            try:
                return self._gathered(futures, set(homes.values()), advance)
            finally:  # this also ends the tasks and the gathering of a graph that failed
                for future in futures:
                    future.release()

    def tell_workers(self, function: Callable[[], None]) -> None:
        """Call a function on each worker that can be reached."""
        with self._failures():
            self.client.run(guard(), parcels.pack(function), on_error="ignore")

    def _gathered(
        self, futures: list[Any], homes: set[str], advance: Callable[[], None]
    ) -> list[Any]:
        """Dask would wait for ever without workers, so the cluster is watched meanwhile."""
        gathering = asyncio.run_coroutine_threadsafe(
            self.client.gather(futures, asynchronous=True), self.client.loop.asyncio_loop
        )
        n_told = 0
        while not concurrent.futures.wait([gathering], _LOOK_SECONDS).done:
            if homes - {worker.address for worker in self.workers()}:
                self._rehome()
            for _ in range(n_told, sum(future.done() for future in futures)):
                advance()
                n_told += 1
        return list(gathering.result())

    def _rehome(self) -> None:
        """Once it has had no worker at all, Dask makes a task wait for the one that it prefers."""

        def wake(dask_scheduler: Any) -> None:  # nested, so that it travels by value
            waiting = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
            dask_scheduler.transitions(dict.fromkeys(waiting, "processing"), "semspace-rehome")

        self.client.run_on_scheduler(wake)

    def _running(self) -> list[Worker]:
        if self.client.status != "running":
            raise self._lost()
        identity = self.client.sync(
            self.client.scheduler.identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS
        )
        workers = [
            Worker(address, facts["host"], facts["nthreads"], facts["memory_limit"])
            for address, facts in sorted(identity["workers"].items())
            if facts["status"] == "running"
        ]
        self.tend(workers)
        return workers

    def _check(self, addresses: set[str]) -> None:
        self._check_python()
        if self.address.startswith("tls://"):
            tls.isolate_failures_on(self.client, list(addresses))
        nothing = parcels.pack(tuple)
        answers = self.client.run(guard(), nothing, workers=list(addresses), on_error="return")
        for answer in answers.values():
            if _is_mismatch(answer):
                raise answer
        self._checked |= addresses

    def _check_python(self) -> None:
        """Functions travel as bytecode, which crashes another Python."""
        versions = self.client.get_versions()
        processes = {f"scheduler at {self.address}": versions["scheduler"]}
        processes |= {f"worker at {at}": facts for at, facts in versions["workers"].items()}
        wanted = _python_of(versions["client"])
        for name, facts in processes.items():
            if (found := _python_of(facts)) != wanted:
                raise ResourceError(
                    f"The {name} has Python {found}, and this run has {wanted}. "
                    "Start the scheduler and the workers with the same Python."
                )

    @contextmanager
    def _failures(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm.core import CommClosedError

        try:
            yield
        except KilledWorker as error:
            raise ResourceError(
                f"{error.allowed_failures + 1} workers died while they ran one task, the last at "
                f"{error.last_worker.address}. Most often they lack memory: give each more, or "
                "fewer threads. Their logs have the cause."
            ) from error
        except (Exception, asyncio.CancelledError) as error:
            if _is_mismatch(error):
                _, address, found = error.args
                raise ResourceError(
                    f"The worker at {address} has {found}, and this run has {release()}. "
                    "Install the same semspace everywhere, and restart the workers."
                ) from None
            is_lost = self.client.status != "running" or isinstance(error, CommClosedError)
            if is_lost and not isinstance(error, ResourceError):
                raise self._lost() from error
            raise

    def _lost(self) -> ResourceError:
        return ResourceError(
            f"The Dask scheduler at {self.address} has stopped answering. Start it, then run again."
        )


@contextmanager
def connect(address: str, security: "Security | None" = None) -> Iterator[Connection]:
    """Without `security`, the keys for a tls:// address come from Dask's configuration."""
    from distributed import Client, Security

    security = security or Security()
    keys = security.get_tls_config_for_role("client")
    if address.startswith("tls://") and not (keys["ca_file"] and keys["cert"]):
        raise ResourceError(
            f"There are no keys for {address}. Set ca-file, client.cert and client.key under "
            "distributed.comm.tls in Dask's configuration."
        )
    with ExitStack() as stack:
        stack.enter_context(without_dask_logs())
        try:
            client = Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False, security=security
            )
        except (OSError, ValueError, RuntimeError) as error:
            remedy = "address and the keys" if address.startswith("tls://") else "address"
            raise ResourceError(
                f"No Dask scheduler answers at {address}. Start it, or check the {remedy}."
            ) from error
        yield Connection(stack.enter_context(client))


@contextmanager
def without_dask_logs() -> Iterator[None]:
    """Dask logs tracebacks for the failures that are reported here. Debugging keeps them."""
    with ExitStack() as stack:
        if not log.isEnabledFor(logging.DEBUG):
            for logger in map(logging.getLogger, ("distributed", "distributed.client")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL + 1)
        yield


def active_connection() -> Connection | None:
    """Through the program's own `distributed.Client`, if it has one."""
    if distributed := sys.modules.get("distributed"):  # there is none unless it was imported
        with suppress(ValueError):
            return Connection(distributed.default_client())
    return None


def _homes(keys: Sequence[Any], workers: Sequence[Worker], is_reduced: bool) -> dict[Any, str]:
    """The worker that each task prefers. An idle one may still take it over.

    A run of neighbours for each keeps its shards cached from pass to pass, and most merges local.
    Dask's own queue balances a long map better, but would leave a short one where the model is.
    """
    threads = [worker.address for worker in workers for _ in range(worker.threads)]
    if not is_reduced and len(keys) > 2 * len(threads):
        return {}
    return {key: threads[n * len(threads) // len(keys)] for n, key in enumerate(keys)}


def _python_of(versions: dict[str, Any]) -> str:
    return ".".join(versions["host"]["python"].split(".")[:2])


def _is_mismatch(error: object) -> bool:
    return isinstance(error, ImportError) and error.args[:1] == (MISMATCH,)
