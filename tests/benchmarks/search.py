"""Search beside its peers: python tests/benchmarks/search.py compare WIKIPEDIA"""

import os
import shutil
import statistics
import tempfile
from pathlib import Path

from harness import SEMSPACE, dispatch, measure, row, step, timed

N_QUERIES, REPEATS = 1000, 3


def compare(inputs):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store.zarr"
        build = [SEMSPACE, "build", store, inputs, "--space", "bm25"]
        measure(build)  # fills the cache of kernels
        ours = measure(build, REPEATS, lambda: shutil.rmtree(store))
        row("`semspace build --space bm25`", ours)
        peer = measure(step(bm25s, inputs, store))
        row("bm25s", peer, ours)
        measure([SEMSPACE, "fit", store, "lsa"])

        ours = measure(step(batch, inputs, store, "bm25"))
        row("1,000 queries, BM25", ours)
        row("bm25s, numba", peer | {"seconds": peer["batch"]}, ours)
        ours = measure(step(batch, inputs, store, "lsa"))
        row("1,000 queries, LSA", ours)
        row("A matrix product and `argpartition`", measure(step(bare, inputs, store)), ours)
        row("One query, LSA, warm", measure(step(single, inputs, store, "lsa")))
        row("One query, fused, warm", measure(step(single, inputs, store, "")))
        row("`semspace search`", measure([SEMSPACE, "search", store, "frogs breed"], REPEATS))


def texts_of(inputs):
    import pyarrow.parquet as pq

    return pq.read_table(inputs, columns=["text"])["text"].to_pylist()


def queries_of(inputs):
    """Eight words from the middle of evenly spaced passages."""
    texts = [text for text in texts_of(inputs) if len(text) > 500]
    return [" ".join(text.split()[20:28]) for text in texts[:: len(texts) // N_QUERIES][:N_QUERIES]]


def median_of_warm(function):
    function()
    return statistics.median(timed(function)[0] for _ in range(REPEATS))


def bm25s(inputs, store):
    import bm25s

    import semspace as ss

    stop_words = ss.open(store).spaces["bm25"].geometry.analyser.settings.stop_words
    options = {"stopwords": stop_words, "token_pattern": r"\w+", "show_progress": False}
    peer, queries = bm25s.BM25(backend="numba"), queries_of(inputs)
    seconds, _ = timed(
        lambda: peer.index(bm25s.tokenize(texts_of(inputs), **options), show_progress=False)
    )

    def ask():
        tokens = bm25s.tokenize(queries, **options)
        peer.retrieve(tokens, k=10, n_threads=os.cpu_count(), show_progress=False)

    return {"seconds": seconds, "batch": median_of_warm(ask)}


def batch(inputs, store, space):
    import semspace as ss

    corpus, queries = ss.open(store), queries_of(inputs)
    return {"seconds": median_of_warm(lambda: corpus.search_many(queries, space=space))}


def single(inputs, store, space):
    import semspace as ss

    corpus, queries = ss.open(store), queries_of(inputs)
    seconds = [
        timed(lambda q=query: corpus.search(q, space=space or None))[0] for query in queries[:200]
    ]
    return {"seconds": statistics.median(seconds[100:])}


def bare(inputs, store):
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    from sklearn.preprocessing import normalize
    from threadpoolctl import threadpool_limits

    import semspace as ss

    space = ss.open(store).spaces["lsa"]
    documents, queries = map(
        normalize, (space.document_vectors.compute(), space.transform(queries_of(inputs)))
    )

    def best(block):
        return np.argpartition(block @ documents.T, -10, axis=1)[:, -10:].copy()

    with ThreadPoolExecutor(os.cpu_count()) as pool, threadpool_limits(1):
        return {
            "seconds": median_of_warm(lambda: list(pool.map(best, np.array_split(queries, 10))))
        }


if __name__ == "__main__":
    dispatch(globals())
