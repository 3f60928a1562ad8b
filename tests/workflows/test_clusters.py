"""The `[cluster]` table, and the clusters that it starts."""

import asyncio
import json
import os
import socket
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import psutil
import pytest
import services
from corpora import themed
from distributed import Security
from distributed.comm.core import CommClosedError
from tornado.iostream import SSLIOStream

import semspace as ss
from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import current
from semspace.workflows.clusters import Cluster, running_on

JOBS = {"kind": "slurm", "jobs": 2, "cores": 1, "memory": "2GB", "host": services.HOST}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "pbs"}, "kind must be one of"),
        ({"wrokers": 2}, "wrokers"),
        ({"workers": 0}, "from 1 up"),
        ({"memory": "lots"}, "amount of memory"),
        ({"address": "tcp://127.0.0.1:1"}, "set kind to 'scheduler'"),
        ({"kind": "scheduler"}, "needs 'address'"),
        ({"kind": "slurm", "jobs": 2}, "needs 'cores', 'memory'"),
        (JOBS | {"workers": 2}, "workers does not apply"),
        (JOBS | {"walltime": "2h"}, "like 02:30:00"),
        (JOBS | {"wait": "long"}, "like 90s"),
        (JOBS | {"interface": "lo"}, "Keep one"),
        (JOBS | {"directives": ["qos=night"]}, "option of sbatch"),
    ],
)
def test_a_wrong_table_is_refused(table, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(table, Cluster)


def test_threads_take_their_limits():
    with running_on(Cluster(workers=3, memory="1GB")):
        assert (current().workers, current().memory, current().client) == (3, 10**9, None)


def test_too_little_memory_for_the_processes_is_refused():
    cluster = Cluster("processes", workers=4, memory="1GB")
    with pytest.raises(ss.SemspaceError, match="lower workers"), running_on(cluster):
        pass


def listeners(*pids):
    sockets = (found for pid in pids for found in psutil.Process(pid).net_connections())
    return {found.laddr for found in sockets if found.status == psutil.CONN_LISTEN}


def worker_pids():
    return set(graphs.map_items(lambda _: os.getpid(), range(2), current()))


def test_processes_stay_on_loopback_and_stop_after_a_failure():
    environment, before, pids = dict(os.environ), listeners(os.getpid()), set()

    def work():
        with running_on(Cluster("processes", workers=2, memory="4GB")):
            pids.update(worker_pids())
            assert {ip for ip, _ in listeners(os.getpid(), *pids)} == {services.HOST}
            graphs.map_items(lambda number: 1 / number, [0], current())

    with pytest.raises(ZeroDivisionError):
        work()
    assert len(pids) == 2
    assert not any(map(psutil.pid_exists, pids))
    assert (dict(os.environ), listeners(os.getpid())) == (environment, before)


def test_a_dropped_connection_is_not_blamed_on_the_store(store, monkeypatch):
    def drop(*args, **kwargs):
        raise CommClosedError

    with running_on(Cluster("processes", workers=1)):
        monkeypatch.setattr(current().client.client, "get", drop)
        with pytest.raises(ss.SemspaceError, match=r"^The Dask scheduler at"):
            ss.ingest(store, themed(), shard_size=50)


def test_writing_to_a_dead_peer_spares_the_other_tls_connections():
    keys = Security.temporary()

    async def read_after_a_broken_pipe():
        server = keys.get_listen_args("worker")["ssl_context"]
        client = keys.get_connection_args("worker")["ssl_context"]

        async def settled_pair():
            near, far = socket.socketpair()
            near = SSLIOStream(client.wrap_socket(near, do_handshake_on_connect=False))
            far = SSLIOStream(server.wrap_socket(far, True, do_handshake_on_connect=False))
            await asyncio.gather(near.wait_for_handshake(), far.wait_for_handshake())
            await asyncio.gather(far.write(b"a"), near.read_bytes(1))
            return near, far

        (healthy, peer), (broken, dead) = await settled_pair(), await settled_pair()
        dead.close()
        writing = broken.write(b"b")
        reading = healthy.read_bytes(1)
        await peer.write(b"c")
        assert isinstance(writing.exception().real_error, BrokenPipeError)
        return await reading

    with running_on(Cluster("processes", workers=1, tls=True)):
        connection = current().client
        assert connection.client.run_on_scheduler(read_after_a_broken_pipe) == b"c"
        connection.workers()
        assert list(connection.client.run(read_after_a_broken_pipe).values()) == [b"c"]


def test_a_standing_cluster_with_tls_is_joined_through_dasks_configuration(tmp_path):
    import dask.config

    keys, settings = Security.temporary(), {"require-encryption": True}
    (tmp_path / "key").write_text(keys.tls_client_key)
    (tmp_path / "cert").write_text(keys.tls_client_cert)
    pair = {name: str(tmp_path / name) for name in ("key", "cert")}
    settings["tls"] = {"ca-file": pair["cert"], "scheduler": pair, "worker": pair, "client": pair}
    (tmp_path / "dask.json").write_text(json.dumps({"distributed": {"comm": settings}}))
    environment = {"DASK_CONFIG": str(tmp_path / "dask.json")}
    with (
        services.dask_scheduler(tmp_path, environment, "tls") as (address, _),
        services.dask_worker(address, tmp_path / "worker", environment) as worker,
    ):
        cluster = Cluster("scheduler", address=address)
        with pytest.raises(ss.SemspaceError, match=r"distributed\.comm\.tls"), running_on(cluster):
            pass
        configured = dask.config.merge(dask.config.config, {"distributed": {"comm": settings}})
        with dask.config.set(configured), running_on(cluster):
            assert worker_pids() == {worker.pid}


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    with services.slurm(tmp_path_factory.mktemp("services")) as environment:
        yield environment


@pytest.fixture
def slurm(controller, monkeypatch, tmp_path):
    """Makes a table for the test's SLURM."""
    monkeypatch.setenv("SLURM_CONF", controller["SLURM_CONF"])
    monkeypatch.setattr("semspace.workflows.slurm._PAUSE_SECONDS", (0.1, 0.1))
    monkeypatch.chdir(tmp_path)
    return lambda **keys: msgspec.convert(JOBS | {"logs": "logs", "wait": 60} | keys, Cluster)


def queue():
    return subprocess.check_output(["squeue", "-h", "-o", "%i"], text=True).split()


def test_slurm_jobs_fit_the_same_model_over_tls_and_are_replaced(slurm, store, tmp_path):
    expected = ss.ingest(tmp_path / "threads", themed(), shard_size=50).fit(ss.LSA(6))
    prologue = ["set -x", "export MARK=set"]
    with running_on(slurm(queue="main", walltime="10:00", prologue=prologue)):
        assert not queue()  # a run with nothing to do takes no place in it
        corpus, connection = ss.ingest(store, themed(), shard_size=50), current().client
        services.until(lambda: len(connection.workers()) == 2, "both workers")
        assert graphs.map_items(lambda _: os.environ["MARK"], [0], current()) == ["set"]
        assert all(worker.address.startswith("tls://") for worker in connection.workers())
        pids = worker_pids()
        nannies = [psutil.Process(pid).ppid() for pid in pids]
        assert {ip for ip, _ in listeners(os.getpid(), *pids, *nannies)} == {services.HOST}

        first = queue()
        subprocess.run(["scancel", *first], check=True)  # the signals of a wall time, but now
        space = corpus.fit(ss.LSA(6))
        assert set(queue()) - set(first)
        key = connection.client.security.tls_worker_key.splitlines()[1].encode()
        for folder in (tmp_path, Path(os.environ["SLURM_CONF"]).parent):
            for path in filter(Path.is_file, folder.rglob("*")):
                with suppress(FileNotFoundError):
                    assert key not in path.read_bytes() or not path.stat().st_mode & stat.S_IROTH
    np.testing.assert_array_equal(space.model.components_, expected.model.components_)
    services.until(lambda: not queue(), "an empty queue", 20)
    assert not any(key in path.read_bytes() for path in tmp_path.glob("logs/*"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"queue": "absent"}, "sbatch failed.*invalid partition"),
        ({"prologue": ["exit 1"], "jobs": 1}, "ended before their workers joined.*logs"),
    ],
)
def test_jobs_that_cannot_start_are_reported(slurm, keys, message):
    with pytest.raises(ss.SemspaceError, match=message), running_on(slurm(**keys)):
        worker_pids()


def test_a_machine_without_slurm_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ss.SemspaceError, match="not on the PATH"), running_on(Cluster(**JOBS)):
        worker_pids()
