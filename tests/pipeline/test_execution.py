import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from functools import partial

import filelock
import numpy as np
import pytest
from corpora import themed

import semspace as ss
from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.buffers import aligned_zeros, recycling
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.spaces import placed


def test_a_scheduler_runs_tasks_in_other_processes(scheduler):
    with ss.resources(scheduler=scheduler):
        processes = graphs.map_items(lambda _: os.getpid(), range(4), current())
    assert os.getpid() not in processes


def test_an_error_on_a_worker_keeps_its_message(scheduler, built, store):
    next(store.glob("data/*/shards/*/counts/data/c.0")).unlink()
    with ss.resources(scheduler=scheduler), pytest.raises(ss.SemspaceError, match="is missing"):
        built.fit(ss.LSA(2))


def test_a_scheduler_that_is_down_is_named_within_seconds():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        started = time.monotonic()
        with pytest.raises(ss.SemspaceError, match=address), ss.resources(scheduler=address):
            pass
    assert time.monotonic() - started < 30


@pytest.mark.parametrize("workers", [1, 3])
def test_results_are_merged_in_a_fixed_tree(workers):
    with ss.resources(workers=workers):
        tree = graphs.map_reduce(str, range(6), lambda parts: f"({' '.join(parts)})", current())
    assert tree == "((0 1 2 3) (4 5))"


def test_tight_memory_runs_fewer_tasks_at_once():
    resources = Resources(workers=8, memory=10**9)
    shared_out = resources.reserving(resources.spare - 250, 100, "Work")
    assert (shared_out.workers, shared_out.cache_bytes) == (2, 50)


def test_the_cache_keeps_what_fits_and_loads_the_rest_again():
    loads = []

    def load():
        loads.append(1)
        return np.zeros(100, np.uint8)

    for _ in range(2):
        for key in range(3):
            cache.cached("owner", key, load, 250)
    cache.forget("owner")
    assert len(loads) == 4


@pytest.mark.parametrize("wrong", [{"memory": "lots"}, {"memory": "-1GB"}, {"workers": 0}])
def test_wrong_resources_are_refused(wrong):
    with pytest.raises(ss.SemspaceError), ss.resources(**wrong):
        pass


def test_a_kernel_is_compiled_under_the_lock_of_its_cache(monkeypatch):
    held = []
    monkeypatch.setattr(filelock.FileLock, "__enter__", lambda lock: held.append(lock.lock_file))
    doubled = kernel(double)
    assert [doubled(1), doubled(2), doubled(0.5)] == [2, 4, 1]
    assert len(held) == 2


def double(number):
    return 2 * number


KERNELS = """
import sys
from semspace.pipeline.execution.jit import kernel

@kernel
def double(number):
    return 2 * number

numbers = [3, 0.25, 2j, True]
for number in numbers[int(sys.argv[1]) :] + numbers:
    assert double(number) == 2 * number
print(sum(double._dispatcher.stats.cache_misses.values()))
"""


def test_processes_that_start_together_compile_each_signature_once(tmp_path):
    (script := tmp_path / "kernels.py").write_text(KERNELS)
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, script, str(n)], **options) for n in range(4)]
    assert sum(int(racer.communicate()[0]) for racer in racers) == 4


def test_a_crowded_process_caches_no_more(monkeypatch):
    owner, loads = cache.new_owner(monkeypatch), []
    for ceiling in (0, 0, 10**15, 10**15):
        monkeypatch.setattr(cache, "_ceiling", ceiling)
        cache.cached(owner, "key", lambda: loads.append(1) or np.zeros(1), 10**6)
    assert len(loads) == 3


def test_stored_vectors_do_not_depend_on_what_the_process_has_run(store, built, tmp_path):
    themed(2, seed=1).to_csv(path := tmp_path / "more.csv")
    other = shutil.copytree(store, tmp_path / "other.zarr")
    subprocess.run(
        [sys.executable, "-m", "semspace.workflows.cli", "ingest", other, path], check=True
    )
    here, there = ss.ingest(store, path).spaces["lsa"], ss.open(other).spaces["lsa"]
    np.testing.assert_array_equal(here.document_vectors, there.document_vectors)


def test_memory_is_recycled_once_no_view_of_it_is_left():
    def zeros():
        return aligned_zeros((1000, 1000), np.dtype(np.float32))

    with recycling():
        view = zeros()[:5].ravel()
        view += 1
        address = view.ctypes.data
        assert (other := zeros()).ctypes.data != address
        assert view.all()
        del view
        again = zeros()
    assert again.ctypes.data == address
    assert not again.any()
    assert not np.shares_memory(again, other)


def test_a_process_caches_nothing_until_its_second_search(store, built, monkeypatch):
    built.fit(ss.BM25())
    monkeypatch.setattr(placed, "_has_answered", threading.Event())
    monkeypatch.setattr(cache, "_bytes", {})
    monkeypatch.setattr(cache, "_blocks", {})
    search = partial(ss.open(store).search, built.spaces["lsa"].terms[0], feedback=2, explain=True)
    first = search()
    assert len(first) == 10
    assert not cache._bytes
    assert search().equals(first)
    assert cache._bytes


def test_a_process_that_has_grown_gives_up_its_latest_blocks(monkeypatch):
    for name, value in (("_bytes", {}), ("_blocks", {}), ("_ceiling", 1000)):
        monkeypatch.setattr(cache, name, value)
    monkeypatch.setattr(cache, "resident_bytes", lambda: 1000)
    for key in range(5):
        cache.cached("owner", key, partial(np.zeros, 100, np.uint8), 10**6)
    cache.set_ceiling(850)
    assert (list(cache._blocks["owner"]), cache._bytes) == ([0, 1, 2], {"owner": 300})
