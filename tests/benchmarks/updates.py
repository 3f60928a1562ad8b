"""What a warm start saves: python tests/benchmarks/updates.py compare WIKIPEDIA"""

import shutil
import tempfile
from pathlib import Path

from harness import dispatch, measure, row, step, timed


def compare(wikipedia):
    with tempfile.TemporaryDirectory() as folder:
        store, copy = Path(folder) / "w.zarr", Path(folder) / "copy.zarr"
        measure(step(grow, wikipedia, store))

        def fresh_copy():
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(store, copy)

        for kind in ("lsa", "plsa"):
            result = measure(step(drift, store, kind))
            row(f"`drift()` of {kind}", result, note=result["note"])
            for start in ("cold", "warm"):
                result = measure(step(refit, copy, kind, start), before=fresh_copy)
                row(f"{kind}, {start}", result, note=result["note"])


def grow(inputs, store):
    """Fit on all but the last passages, and then add those: 1% more."""
    import pyarrow.parquet as pq

    import semspace as ss

    table = pq.read_table(inputs)
    n_first = len(table) * 100 // 101
    corpus = ss.ingest(store, table[:n_first], keep_text=False)
    corpus.fit(ss.LSA())
    corpus.fit(ss.PLSA())
    ss.ingest(store, table[n_first:], keep_text=False)


def drift(store, kind):
    import semspace as ss

    seconds, measured = timed(ss.open(store).spaces[kind].drift)
    return {"seconds": seconds, "note": f"drift {measured['drift']:.4f}"}


def refit(store, kind, start):
    import semspace as ss

    corpus, model = ss.open(store), getattr(ss, kind.upper())()
    seconds, space = timed(lambda: corpus.fit(model, warm_start=start == "warm"))
    statuses = space.changes()["status"].value_counts().to_dict()
    return {"seconds": seconds, "note": f"{space.summary()}; {statuses}"}


if __name__ == "__main__":
    dispatch(globals())
