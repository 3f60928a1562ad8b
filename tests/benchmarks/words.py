"""Word spaces and Rieger's beside their peers: python tests/benchmarks/words.py compare DATA

DATA holds wikipedia/, wordsim353.tsv, men3000.tsv and simlex999.tsv.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from harness import SEMSPACE, dispatch, measure, row, step, timed

REPEATS = 3
PAIRS = ("wordsim353.tsv", "men3000.tsv", "simlex999.tsv")


def compare(data):
    with tempfile.TemporaryDirectory() as folder:
        inputs, store = Path(data) / "wikipedia", Path(folder) / "store.zarr"
        build = [SEMSPACE, "build", store, inputs, "--space", "wordspace"]

        def clear():
            shutil.rmtree(store, ignore_errors=True)

        def note(result):
            return "Spearman " + ", ".join(f"{value:.3f}" for value in result["spearman"])

        measure(build)  # fills the cache of kernels
        ours = measure(build, REPEATS, clear)
        row(
            "`semspace build --space wordspace`",
            ours,
            note=note(measure(step(judged, store, data))),
        )
        peer = measure(step(word2vec, inputs, data, Path(folder) / "corpus.txt"))
        row("gensim word2vec", peer, ours, note(peer))

        ours = measure(step(rieger, store), REPEATS)
        row("`corpus.fit(ss.Rieger())`", ours)
        peer = measure(step(scipy_rieger, store))
        row("SciPy and BLAS in memory", peer, ours)
        row("Its δ product alone", peer | {"seconds": peer["product"]}, ours)
        wide = [SEMSPACE, "fit", store, "rieger", "--max-terms", 30_000, "--memory", "2GB"]
        row("30,000 terms, `--memory 2GB`", measure(wide))


def judged(store, data):
    import semspace as ss

    space = ss.open(store).spaces["wordspace"]
    return {
        "spearman": [space.evaluate_word_pairs(Path(data) / name)["spearman"] for name in PAIRS]
    }


def word2vec(inputs, data, scratch):
    """From a file of tokens, which is its fastest input. Scoring it is left out."""
    import pyarrow.parquet as pq
    from gensim.models import Word2Vec

    def train():
        words = re.compile(r"\w+").findall
        with Path(scratch).open("w") as file:
            for text in pq.read_table(inputs)["text"].to_pylist():
                print(" ".join(words(text.lower())), file=file)
        return Word2Vec(
            corpus_file=scratch, vector_size=300, max_final_vocab=100_000, workers=os.cpu_count()
        )

    seconds, model = timed(train)
    scores = [model.wv.evaluate_word_pairs(Path(data) / name)[1].statistic for name in PAIRS]
    return {"seconds": seconds, "spearman": scores}


def rieger(store):
    import semspace as ss

    corpus, model = ss.open(store), ss.Rieger()
    return {"seconds": timed(lambda: corpus.fit(model))[0]}


def scipy_rieger(store):
    """The same formulas and reduction in float32, on every core, with nothing read or written."""
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np
    from sklearn.utils.extmath import randomized_svd

    import semspace as ss

    X = ss.open(store).matrix("counts", max_terms=10_000).to_scipy().astype(np.float32)

    def run():
        by_term, n_cores = X.T.tocsr(), os.cpu_count()
        alpha = np.empty((X.shape[1],) * 2, np.float32)

        def fill(first):
            alpha[first::n_cores] = (by_term[first::n_cores] @ X).toarray()

        with ThreadPoolExecutor(n_cores) as pool:
            list(pool.map(fill, range(n_cores)))
        shares, with_lengths = np.ravel(X.sum(axis=0)) / X.sum(), alpha.sum(axis=1)
        offsets = with_lengths - with_lengths.sum() * shares / 2
        alpha -= np.column_stack([shares, offsets]) @ np.array([offsets, shares])
        scales = alpha.diagonal() ** -0.5
        alpha *= scales
        alpha *= scales[:, None]
        centred = alpha - alpha.mean(axis=1, keepdims=True)
        np.einsum("ij,ij,ij->i", centred, centred, centred)
        seconds, delta = timed(lambda: alpha @ alpha.T)
        squares = delta.diagonal().copy()
        delta *= -2
        delta += squares
        delta += squares[:, None]
        np.sqrt(np.maximum(delta, 0, out=delta), out=delta)
        left, values, _ = randomized_svd(delta, 100, n_iter=2, random_state=0)
        X @ (left * values)
        return seconds

    seconds, product = timed(run)
    return {"seconds": seconds, "product": product}


if __name__ == "__main__":
    dispatch(globals())
