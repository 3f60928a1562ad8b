"""`dask scheduler` and `dask worker` processes that share nothing but the store."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import services
import traffic
from corpora import themed

import semspace as ss
from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import current
from semspace.pipeline.spaces.kinds import KINDS
from semspace.workflows.clusters import Cluster, running_on

DOCUMENTS = themed(words_per_theme=200)
SEMSPACE = [sys.executable, "-m", "semspace.workflows.cli"]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with services.moto_s3(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture(scope="module")
def address(tmp_path_factory, s3):
    with services.dask_cluster(tmp_path_factory.mktemp("cluster"), 2, s3) as (address, _):
        yield address


def assert_same(space, expected):
    np.testing.assert_array_equal(space.model.components_, expected.model.components_)
    np.testing.assert_array_equal(space.document_vectors, expected.document_vectors)


def test_relative_paths_give_the_same_model_as_threads(address, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DOCUMENTS.to_csv("documents.csv", index=False)
    for name, options in {"threads": [], "cluster": ["--scheduler", address]}.items():
        result = run("build", name, "documents.csv", "-k", 4, "--shard-size", 50, *options)
        assert result.exit_code == 0, result.output
    assert_same(ss.open("cluster").spaces["lsa"], ss.open("threads").spaces["lsa"])


def test_a_store_and_inputs_on_s3_give_the_same_model(address, s3, store, monkeypatch):
    import s3fs

    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    s3fs.S3FileSystem().pipe_file("bucket/in/documents.parquet", DOCUMENTS.to_parquet())
    expected = ss.ingest(store, DOCUMENTS, shard_size=120).fit(ss.LSA(4))
    with ss.resources(scheduler=address):
        corpus = ss.ingest("s3://bucket/store", "s3://bucket/in/", shard_size=120)
        space = corpus.fit(ss.LSA(4))
    assert_same(space, expected)
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.filterwarnings("ignore::semspace.SemspaceWarning")  # too few passes
@pytest.mark.parametrize("kind", KINDS)
def test_no_model_reaches_the_driver_for_each_shard_or_task(address, tmp_path, kind):
    """Four times the shards and tasks must not bring more results with a number for each term."""
    documents = themed(480, words_per_theme=300)
    model_class = KINDS[kind].model_class()
    model = model_class() if kind in ("ciss", "bm25") else model_class(4)
    if "max_passes" in model.get_params():
        model.set_params(max_passes=3)

    def most_large_results(n_shards):
        corpus = ss.ingest(tmp_path / str(n_shards), documents, shard_size=480 // n_shards)
        with ss.resources(scheduler=address), traffic.recording() as log:
            n_terms = len(corpus.fit(model, partitions=n_shards).terms)
        return {g.name: sum(size >= 4 * n_terms for size in g.received) for g in log}

    few, many = most_large_results(3), most_large_results(12)
    assert many
    for name, n_large in many.items():
        assert n_large <= max(few[name], 2), name  # a sum may arrive in halves


KILLED_IN_PASS_3 = """
import os, signal, sys
from semspace.pipeline.execution.connection import Connection
from semspace.storage.checkpoints import Checkpoints
from semspace.workflows.cli import main

victims, passes = [int(sys.argv.pop(1))], []
save, gathered = Checkpoints.save, Connection._gathered

def lose_a_worker(*args):  # the graph has just been submitted
    if len(passes) == 2 and victims:
        os.kill(victims.pop(), signal.SIGKILL)
    return gathered(*args)

def lose_the_driver(*args):
    if len(passes) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    passes.append(save(*args))

Connection._gathered, Checkpoints.save = lose_a_worker, lose_the_driver
main()
"""


def test_a_worker_and_then_the_driver_killed_in_pass_3_resume(store, tmp_path):
    corpus = ss.ingest(store, DOCUMENTS, shard_size=60)
    expected = corpus.fit(ss.PLSA(6, tol=0, max_passes=5), name="whole", partitions=4)
    with services.dask_cluster(tmp_path, 2) as (address, workers):
        fit = ["fit", store, "plsa", "-k", 6, "--tol", 0, "--max-passes", 5, "--partitions", 4]
        fit += ["--scheduler", address]
        killed = [sys.executable, "-c", KILLED_IN_PASS_3, workers[0].pid, *fit]
        with services.process(killed, tmp_path / "driver") as driver:
            assert driver.wait(60) == workers[0].wait(1) == -signal.SIGKILL
        assert "plsa" not in ss.open(store).spaces
        rerun = subprocess.run([*SEMSPACE, *map(str, fit)], capture_output=True, text=True)
    assert "Resuming from the checkpoint of pass 2" in rerun.stderr
    assert_same(ss.open(store).spaces["plsa"], expected)


@pytest.fixture
def empty(tmp_path):
    """A scheduler without workers, its process, and a function that starts a worker."""
    with services.dask_scheduler(tmp_path) as (address, scheduler), ExitStack() as stack:

        def start(name, environment=None):
            return stack.enter_context(services.dask_worker(address, tmp_path / name, environment))

        yield address, scheduler, start


@pytest.mark.parametrize("event", ["the scheduler dies", "Ctrl-C"])
def test_a_run_that_is_stopped_midway_says_why(empty, store, tmp_path, event):
    address, scheduler, start = empty
    start("worker")
    ss.ingest(store, DOCUMENTS)
    command = [*SEMSPACE, "fit", store, "plsa", "-k", 6, "--tol", 0, "--scheduler", address]
    with services.process(command, tmp_path / "driver") as driver:
        services.until(lambda: any(store.glob("checkpoints/*/topics-*")), "a pass")
        if event == "Ctrl-C":
            driver.send_signal(signal.SIGINT)
            status, message = 130, "Interrupted"
        else:
            scheduler.kill()
            status, message = 2, f"scheduler at {address} has stopped"
        assert driver.wait(30) == status
    said = (tmp_path / "driver" / "log").read_text()
    assert message in said.splitlines()[-1]
    assert "Traceback" not in said


def test_a_cluster_that_has_no_workers_or_loses_them_is_reported(empty):
    address, _, start = empty
    with running_on(Cluster("scheduler", address=address, wait="200ms")):
        with pytest.raises(ss.SemspaceError, match=f"{address} has had no running worker"):
            graphs.map_items(abs, [0], current())
        start("worker")
        current().client.client.wait_for_workers(1)
        with pytest.raises(ss.SemspaceError, match="no running worker"):
            graphs.map_items(os._exit, [1], current())


def test_a_task_that_keeps_killing_workers_is_reported(tmp_path):
    patience = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
    with (
        services.dask_scheduler(tmp_path, patience) as (address, _),
        services.dask_worker(address, tmp_path / "worker", nanny=True),
        ss.resources(scheduler=address),
        pytest.raises(ss.SemspaceError, match=r"2 workers died.*memory"),
    ):
        graphs.map_items(os._exit, [1], current())


def test_work_waits_for_new_workers_when_all_are_lost(empty, tmp_path):
    address, _, start = empty
    first = start("first").pid

    def fatal_at_first(_):
        return os.getpid() if os.getpid() != first else os._exit(1)

    with ss.resources(scheduler=address), ThreadPoolExecutor() as pool:
        work = pool.submit(graphs.map_reduce, fatal_at_first, range(2), max, current())
        services.until(lambda: "Lost all" in (tmp_path / "scheduler/log").read_text(), "the loss")
        assert start("second").pid == work.result(30)


def other_release(folder):
    """The variables of a worker whose semspace differs by a comment."""
    for part in (ss.pipeline, ss.storage):
        shutil.copytree(part.__path__[0], folder / "semspace" / part.__name__.partition(".")[2])
    (folder / "semspace/__init__.py").touch()
    (folder / "semspace/storage/rows.py").write_text(
        Path(ss.storage.rows.__file__).read_text() + "# edited\n"
    )
    return {"PYTHONPATH": str(folder)}


def no_release(folder):
    folder.mkdir()
    (folder / "sitecustomize.py").write_text("import sys\nsys.modules['semspace'] = None\n")
    return {"PYTHONPATH": str(folder)}


def test_a_worker_without_semspace_is_reported_before_work_starts(tmp_path, store):
    bare = no_release(tmp_path / "site")
    with (
        services.dask_scheduler(tmp_path, bare) as (address, _),
        services.dask_worker(address, tmp_path / "worker", bare),
        ss.resources(scheduler=address),
        pytest.raises(ss.SemspaceError, match=r"worker at tcp://127.0.0.1:\d+ has no semspace"),
    ):
        ss.ingest(store, DOCUMENTS)
    assert not any(store.glob("data/*/shards"))


@pytest.mark.parametrize("role", ["scheduler", "worker"])
def test_another_python_is_reported(tmp_path, store, role):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "from distributed import versions\n"
        "versions.get_system_info = lambda: {'python': '3.11.7.final.0'}\n"
    )
    older = {role: {"PYTHONPATH": str(site)}}
    with (
        services.dask_scheduler(tmp_path, older.get("scheduler")) as (address, _),
        services.dask_worker(address, tmp_path / "worker", older.get("worker")),
        ss.resources(scheduler=address),
        pytest.raises(ss.SemspaceError, match=rf"The {role} at \S+ has Python 3.11, and"),
    ):
        ss.ingest(store, DOCUMENTS)


def test_a_late_worker_with_another_semspace_runs_nothing(tmp_path):
    with (
        services.dask_scheduler(tmp_path, no_release(tmp_path / "site")) as (address, _),
        services.dask_worker(address, tmp_path / "early") as early,
        ss.resources(scheduler=address),
        ThreadPoolExecutor() as pool,
    ):
        marks = tmp_path / "marks"
        marks.mkdir()

        def mark(_):
            (marks / str(os.getpid())).touch()
            time.sleep(0.1)

        work = pool.submit(graphs.map_items, mark, range(600), current())
        services.until(lambda: any(marks.iterdir()), "a task")
        with (
            services.dask_worker(address, tmp_path / "late", other_release(tmp_path / "other")),
            pytest.raises(ss.SemspaceError, match=r"has semspace .*code.*this run has semspace"),
        ):
            work.result()
    assert [path.name for path in marks.iterdir()] == [str(early.pid)]
