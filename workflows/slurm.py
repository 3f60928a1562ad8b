"""Workers as SLURM jobs. dask-jobqueue writes their script, and `Jobs` keeps them in the queue."""

import logging
import shlex
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

import dask.config

from semspace.pipeline.execution.connection import Worker
from semspace.storage.errors import InputError, ResourceError

if TYPE_CHECKING:
    from distributed import Security

log = logging.getLogger(__name__)

_PAUSE_SECONDS = (1, 30)  # between looks at the queue: after a change, and at most
_TRIES = 2  # jobs for each place, without any worker joining


def job_script(
    scheduler: str,
    security: "Security",
    config: Mapping[str, Any],
    variables: Mapping[str, str],
    **options: Any,
) -> str:
    """The script of a job with one worker. `options` are those of dask-jobqueue's `SLURMJob`.

    The keys are in the script, so no file holds them, and a killed run leaves none behind.
    """
    try:
        from dask_jobqueue.slurm import SLURMJob
    except ImportError:
        raise InputError("SLURM needs an extra. Install semspace with [slurm].") from None

    if security.require_encryption:
        keys = security.get_tls_config_for_role("worker")
        config = {
            **config,
            "distributed.comm.require-encryption": True,
            "distributed.comm.tls.ca-file": keys["ca_file"],
            "distributed.comm.tls.worker.cert": keys["cert"],
            "distributed.comm.tls.worker.key": keys["key"],
        }
    variables = {**variables, **{_variable(key): str(value) for key, value in config.items()}}
    exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    site = dask.config.get("jobqueue.slurm")
    prologue = options.pop("job_script_prologue") or site["job-script-prologue"] or []
    private = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    if ip_address(urlsplit(scheduler).hostname or "").is_loopback and not options["interface"]:
        private += ["--host", "127.0.0.1"]  # or the worker would listen on every interface
    job = SLURMJob(
        scheduler,
        name="$SLURM_JOB_ID",
        processes=1,  # kernels release the GIL, and threads share one copy of the model
        protocol=scheduler.partition(":")[0],
        worker_extra_args=[*site["worker-extra-args"], *private],
        job_name="semspace",
        job_script_prologue=[*prologue, "set +x", *exports],  # a trace would log the keys
        **options,
    )
    return str(job.job_script())


class Jobs:
    """Keeps `n_jobs` in the queue from the first task on, and cancels them at the end."""

    def __init__(self, script: str, n_jobs: int, logs: str | None) -> None:
        self._script, self._n_jobs, self._logs = script, n_jobs, logs
        self._name = f"semspace-{uuid.uuid4().hex[:12]}"
        self._seen: set[str] = set()
        self._n_fruitless = 0  # jobs submitted since a worker last joined
        self._is_started = False
        self._pause, self._next_look = _PAUSE_SECONDS[0], 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_started:
            try:
                _slurm("scancel", f"--name={self._name}")
            except ResourceError as error:
                log.warning("%s Jobs named %s end when they miss this run.", error, self._name)

    def tend(self, workers: Sequence[Worker]) -> None:
        """Replace the jobs that have ended, as they do at their wall time."""
        if newcomers := {worker.address for worker in workers} - self._seen:
            self._seen |= newcomers
            self._n_fruitless, self._pause = 0, _PAUSE_SECONDS[0]
        if len(workers) >= self._n_jobs or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _PAUSE_SECONDS[1])
        try:
            n_queued = self._refill()
        except ResourceError as error:
            if not self._seen:
                raise
            log.warning("%s", error)  # a busy controller must not end a run that is under way
            return
        if not n_queued and not workers:
            raise ResourceError(
                f"{self._n_fruitless} SLURM jobs ended before their workers joined. See why in "
                f"their logs in {self._logs or 'the working folder'}. Check the prologue, and that "
                "the nodes can reach this machine by its host or interface."
            )

    def _refill(self) -> int:
        """Submit what is missing, unless that has been in vain. Returns the jobs in the queue."""
        queued = _slurm("squeue", "--noheader", "--format=%i", f"--name={self._name}")
        n_queued = len(queued.split())
        n_new = min(self._n_jobs - n_queued, _TRIES * self._n_jobs - self._n_fruitless)
        for _ in range(n_new):
            self._is_started = True
            _slurm("sbatch", f"--job-name={self._name}", script=self._script)
            self._n_fruitless += 1
        if n_new > 0:
            log.info("Submitted SLURM jobs: %d, named %s", n_new, self._name)
        return n_queued + max(n_new, 0)


def _variable(key: str) -> str:
    return "DASK_" + key.upper().replace(".", "__").replace("-", "_")


def _slurm(*command: str, script: str = "") -> str:
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    except FileNotFoundError:
        raise ResourceError(
            f"{command[0]} is not on the PATH. Run this where SLURM jobs can be submitted."
        ) from None
    except subprocess.CalledProcessError as error:
        raise ResourceError(
            f"{command[0]} failed: {error.stderr.strip().rstrip('.')}. "
            "Check SLURM and the cluster's settings."
        ) from None
    return done.stdout
