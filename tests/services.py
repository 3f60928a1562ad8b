"""Real services on loopback. Each is a context manager that stops what it started."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

HOST = "127.0.0.1"
BUCKET = "bucket"
PRIVATE = ("--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0")


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def until(condition, what, seconds=60):
    """Wait for a condition, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"no sign of {what} in {seconds} s"
        time.sleep(0.05)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def program(name):
    """The path of a system program. Without it the test is skipped, except in CI."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


@contextmanager
def process(command, folder, environment=None):
    """A process with `folder` as its own working and temporary folder. Its output is in `log`."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"TMPDIR": str(folder)} | (environment or {})
    with (folder / "log").open("ab") as log:
        child = psutil.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=log, stderr=log
        )
    try:
        yield child
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in (child, *child.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        child.wait()


@contextmanager
def moto_s3(folder):
    """An S3 server with the empty bucket s3://bucket. Yields its clients' variables."""
    port = free_port()
    endpoint = f"http://{HOST}:{port}"
    with process([sys.executable, "-m", "moto.server", "-H", HOST, "-p", port], folder / "moto"):
        until(lambda: listens(port), "moto")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(urllib.request.Request(f"{endpoint}/{BUCKET}", method="PUT")).close()
        yield {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "dummy-key-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": HOST,
            "no_proxy": HOST,
        }


@contextmanager
def dask_scheduler(folder, environment=None, protocol="tcp"):
    """`dask scheduler`. Yields its address and its process."""
    port = free_port()
    command = [sys.executable, "-m", "dask", "scheduler", "--port", port, "--protocol", protocol]
    with process([*command, *PRIVATE], folder / "scheduler", environment) as child:
        until(lambda: listens(port), "the scheduler")
        yield f"{protocol}://{HOST}:{port}", child


def dask_worker(address, folder, environment=None, nanny=False):
    """`dask worker` with one thread. Yields its process, which may not have joined yet."""
    command = [sys.executable, "-m", "dask", "worker", address, "--nthreads", 1, *PRIVATE]
    options = ["--protocol", address.partition(":")[0], "--nanny" if nanny else "--no-nanny"]
    one_thread = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}  # as a nanny sets them
    return process([*command, *options], folder, one_thread | (environment or {}))


@contextmanager
def dask_cluster(folder, n_workers, environment=None):
    """A scheduler whose workers have joined. Yields its address and their processes."""
    from distributed import Client

    with dask_scheduler(folder) as (address, _), ExitStack() as stack:
        workers = [
            stack.enter_context(dask_worker(address, folder / f"worker-{number}", environment))
            for number in range(n_workers)
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(n_workers, timeout=60)
        yield address, workers


@contextmanager
def slurm(folder):
    """SLURM with one node of 8 CPUs in the partition `main`. Yields its clients' variables."""
    munged, slurmctld, slurmd = map(program, ("munged", "slurmctld", "slurmd"))
    folder = folder / "slurm"
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def ask(*command):
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        return done.stdout.strip()

    with ExitStack() as stack:
        munge = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # a socket's path is short
        munge.chmod(0o755)
        (munge / "key").touch(0o600)
        (munge / "key").write_bytes(secrets.token_bytes(128))
        files = [f"--{name}-file={munge / name}" for name in ("key", "pid", "seed")]
        stack.enter_context(process([munged, "-F", f"--socket={munge}/socket", *files], folder))
        until((munge / "socket").exists, "munged")

        ports = free_port(), free_port()
        (folder / "slurm.conf").write_text(_slurm_conf(folder, munge / "socket", *ports))
        stack.enter_context(process([slurmctld, "-D"], folder, environment))
        until(lambda: listens(ports[0]), "slurmctld")
        stack.enter_context(process([slurmd, "-D", "-N", "node"], folder, environment))
        until(lambda: ask("sinfo", "-h", "-o", "%t") == "idle", "an idle node")
        try:
            yield environment
        finally:  # jobs are not children of slurmd
            ask("scancel", "--partition=main")
            until(lambda: not ask("squeue", "-h"), "an empty queue")


def _slurm_conf(folder, munge_socket, controller_port, node_port):
    return f"""\
ClusterName=test
SlurmctldHost={socket.gethostname().partition(".")[0]}({HOST})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={getpass.getuser()}
SlurmdUser={getpass.getuser()}
AuthInfo=socket={munge_socket}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeAddr={HOST} CPUs=8 RealMemory=64000
PartitionName=main Nodes=node Default=YES State=UP
"""
