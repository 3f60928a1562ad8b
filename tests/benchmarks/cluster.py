"""Worker processes beside threads, and what they move.

python tests/benchmarks/cluster.py speed FOLDER_OF_PARQUET lsa|plsa [REPEATS]
python tests/benchmarks/cluster.py moved FOLDER_OF_PARQUET [PARTITIONS [WORKERS,...]]
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from harness import SEMSPACE, dispatch, measure, row

sys.path.append(str(Path(__file__).parents[1]))

import services

MODELS = {"lsa": ["-k", 100, "--weighting", "tfidf"], "plsa": ["-k", 64, "--max-passes", 3]}


def speed(inputs, kind, repeats=3):
    """A whole `semspace build`. The cluster stands, and has built once before."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        build = [SEMSPACE, "build", folder / "store", inputs, "--language", "none"]
        build += ["--space", kind, *MODELS[kind]]

        def timed(*options, repeats=int(repeats)):
            return measure([*build, *options], repeats, lambda: shutil.rmtree(build[2], True))

        row("2 threads", threads := timed("--workers", 2))
        row("1 thread", timed("--workers", 1), threads)
        with services.dask_cluster(folder, 2) as (address, workers):
            timed("--scheduler", address, repeats=1)
            row("2 worker processes", timed("--scheduler", address), threads)
            workers[0].kill()
            row("1 worker process", timed("--scheduler", address), threads)


def moved(inputs, partitions=16, workers="2,4,8"):
    """The median graph of each fit: an LSA pass, or a PLSA step."""
    import traffic

    import semspace as ss

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        corpus = ss.ingest(folder / "store", inputs, language="none")
        for n_workers in map(int, workers.split(",")):
            with services.dask_cluster(folder / str(n_workers), n_workers) as (address, _):
                for model in (ss.LSA(100, max_passes=6), ss.PLSA(64, max_passes=1)):
                    with ss.resources(scheduler=address), traffic.recording() as log:
                        corpus.fit(model, partitions=int(partitions))
                    passes = [graph for graph in log if graph.name in ("on_partition", "on_tagged")]
                    counts = [(g.n_tasks, g.sent, sum(g.received), g.served) for g in passes]
                    n_tasks, *sizes = map(statistics.median, zip(*counts, strict=True))
                    cells = [type(model).__name__, n_workers, f"{n_tasks:g}"]
                    cells += [f"{size / 1e6:.1f} MB" for size in sizes]
                    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    dispatch(globals())
