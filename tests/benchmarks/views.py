"""Maps, figures and the report: python tests/benchmarks/views.py compare WIKIPEDIA

`prepare WIKIPEDIA STORE`, then `som STORE`, `figures STORE` or `report STORE` run the parts.
"""

import sys
import tempfile
from pathlib import Path

from harness import dispatch, measure, row, step, timed

SIZE, TIMED_POINTS, SCORED_EVERY = 100, 1000, 20
FIGURES = (
    "profile()",
    "singular_values()",
    "convergence()",
    "top_terms()",
    "two_axes(1, 2, 'lsa')",
    "map()",
    "map(of='terms')",
    "neighbourhood('telescope')",
    "alpha()",
    "shares('date')",
    "shares('labels')",
    "confusion()",
    "som(documents=50)",
    "u_matrix()",
    "hits()",
)


def compare(wikipedia):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "w.zarr"
        measure(step(prepare, wikipedia, store))
        for part in (som, figures, report):
            part(store)


def prepare(wikipedia, store):
    """The corpus has no dates or labels, so each article is dealt one of each."""
    import pandas as pd

    import semspace as ss

    table = pd.read_parquet(wikipedia)
    articles = pd.factorize(table["id"].str.partition("/")[0])[0]
    table["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(articles % 2000, "D")
    table["labels"] = (articles % 32).astype(str)
    corpus = ss.ingest(store, table)
    for model in (ss.BM25(), ss.LSA(100), ss.PLSA(64), ss.WordSpace(), ss.Rieger()):
        corpus.fit(model)
    corpus.fit(ss.CISS(n_folds=0))


def som(store):
    ours = measure(step(fit_som, store))
    note = "quantisation error {quantisation:.3f}, topographic error {topographic:.3f}"
    row("`corpus.fit_som('lsa')`", ours, note=note.format(**ours))
    peer = measure(step(minisom, store))
    row("MiniSom, one epoch (scaled)", peer, ours, note.format(**peer))


def figures(store):
    """Each is the first call in a new process, so its imports count."""
    measure(step(draw, store, "map()"))  # fills the cache of kernels
    for call in FIGURES:
        row(f"`{call}`", measure(step(draw, store, call)))


def report(store):
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        result = measure(
            [sys.executable, "-m", "semspace.workflows.cli", "report", store, "-o", page]
        )
        row("`semspace report`", result, note=f"{page.stat().st_size / 1e6:.1f} MB")


def draw(store, call):
    import semspace as ss

    corpus = ss.open(store)
    return {"seconds": timed(lambda: eval(f"corpus.plot.{call}", {"corpus": corpus}).to_json())[0]}


def fit_som(store):
    import semspace as ss

    seconds, fitted = timed(lambda: ss.open(store).fit_som("lsa", SIZE))
    return {"seconds": seconds} | errors(fitted.weights, points_of(store))


def minisom(store):
    """An epoch takes too long to run. It is timed on a sample, and its map comes from a replay."""
    import numpy as np
    from minisom import MiniSom

    points = points_of(store)
    shuffled = np.random.default_rng(0).permutation(points)
    peer = MiniSom(SIZE, SIZE, points.shape[1], random_seed=0)
    start, replay = peer.get_weights().astype(np.float32), compiled_epoch()
    seconds, _ = timed(lambda: peer.train(shuffled[:TIMED_POINTS], TIMED_POINTS))
    replayed = replay(start.copy(), shuffled[:TIMED_POINTS])
    np.testing.assert_allclose(replayed, peer.get_weights(), atol=1e-4)
    scaled = {"seconds": seconds * len(points) / TIMED_POINTS}
    return scaled | errors(replay(start, shuffled), points)


def compiled_epoch():
    """MiniSom's `train` at its defaults. Nodes over 6 steps away would move by less than 1e-10."""
    import numba
    import numpy as np

    @numba.njit(fastmath=True)
    def epoch(weights, points):
        size = len(weights)
        for t in range(len(points)):
            point, least, best_row, best_column = points[t], np.inf, 0, 0
            for r in range(size):
                for c in range(size):
                    square = np.float32(0)
                    for k in range(len(point)):
                        square += (point[k] - weights[r, c, k]) ** 2
                    if square < least:
                        least, best_row, best_column = square, r, c
            decay = 1 / (1 + 2 * t / len(points))
            for r in range(max(best_row - 6, 0), min(best_row + 7, size)):
                for c in range(max(best_column - 6, 0), min(best_column + 7, size)):
                    steps = (r - best_row) ** 2 + (c - best_column) ** 2
                    rate = np.float32(0.5 * decay * np.exp(-steps / (2 * decay**2)))
                    for k in range(len(point)):
                        weights[r, c, k] += rate * (point[k] - weights[r, c, k])
        return weights

    return epoch


def points_of(store):
    from sklearn.preprocessing import normalize

    import semspace as ss

    return normalize(ss.open(store).spaces["lsa"].document_vectors.compute())


def errors(weights, points):
    """Of any map, by scikit-learn's neighbours."""
    import numpy as np
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(weights.reshape(SIZE**2, -1))
    distances, nodes = index.kneighbors(points[::SCORED_EVERY])
    gaps = np.abs(np.diff(np.divmod(nodes, SIZE))).max(axis=0)
    return {"quantisation": float(distances[:, 0].mean()), "topographic": float((gaps > 1).mean())}


if __name__ == "__main__":
    dispatch(globals())
