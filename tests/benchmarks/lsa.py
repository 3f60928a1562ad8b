"""Ingest and LSA beside their peers: python tests/benchmarks/lsa.py compare FOLDER_OF_PARQUET"""

import os
import shutil
import tempfile
from pathlib import Path

from harness import SEMSPACE, dispatch, measure, row, step, timed

K, MAX_TERMS, REPEATS = 100, 100_000, 3
TOKENS = r"(?u)\b\w+\b"  # the same as ours: the peers' default drops words of one letter


def compare(inputs):
    with tempfile.TemporaryDirectory() as folder:
        store, matrix = Path(folder) / "store.zarr", Path(folder) / "matrix.npz"
        read = [store, inputs, "--language", "none"]
        build = [SEMSPACE, "build", *read, "--space", "lsa", "--weighting", "tfidf"]

        def clear():
            shutil.rmtree(store, ignore_errors=True)

        def worst(result):
            pairs = zip(result["values"], exact["values"], strict=True)
            return max(abs(value / true - 1) for value, true in pairs)

        def error(result):
            return f"worst error {worst(result):.1e}"

        cold = measure(build, before=clear, env={"NUMBA_CACHE_DIR": f"{folder}/kernels"})
        measure(build, before=clear)

        ours = measure([SEMSPACE, "ingest", *read], REPEATS, clear)
        row("`semspace ingest`", ours)
        row("CountVectorizer", measure(step(count_vectorizer, inputs)), ours)
        row("HashingVectorizer, all cores", measure(step(hashing_vectorizer, inputs)), ours)

        measure(step(save_matrix, store, matrix))
        exact = measure(step(truncated_svd, matrix, "arpack"))
        ours = measure(step(fit, store), REPEATS)
        row("`corpus.fit(ss.LSA(100))`", ours, note=error(ours))
        peer = measure(step(truncated_svd, matrix, "randomized"), REPEATS)
        row("TruncatedSVD", peer, ours, error(peer))
        row("TruncatedSVD, ARPACK", exact, ours, "the reference")

        ours = measure(build, REPEATS, clear)
        row("`semspace build`", ours)
        row("The same, first run ever", cold)
        capped = measure([*build, "--memory", "800MB"], REPEATS, clear)
        row("The same, `--memory 800MB`", capped, note=error(measure(step(stored_values, store))))
        rough = measure([*build, "--tol", worst(peer)], REPEATS, clear)
        note = error(measure(step(stored_values, store)))
        row("The same, with TruncatedSVD's error as `--tol`", rough, note=note)
        whole = measure(step(scikit_learn, inputs), REPEATS)
        note = f"{whole['seconds'] / rough['seconds']:.1f}× at its own error"
        row("TfidfVectorizer + TruncatedSVD", whole, ours, note)
        row("gensim", measure(step(gensim, inputs)), ours)
        row("dask-ml", measure(step(dask_ml, inputs)), ours)

        row("`semspace --help`", measure([SEMSPACE, "--help"], REPEATS))
        row("`semspace search`", measure([SEMSPACE, "search", store, "frogs breed"], REPEATS))


def texts_of(path):
    import pyarrow.parquet as pq

    return pq.read_table(path, columns=["text"])["text"].to_pylist()


def count_vectorizer(inputs):
    from sklearn.feature_extraction.text import CountVectorizer

    CountVectorizer(token_pattern=TOKENS, dtype="float32").fit_transform(texts_of(inputs))


def hashed(path, n_features=2**20):
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"norm": None, "alternate_sign": False, "n_features": n_features}
    return HashingVectorizer(token_pattern=TOKENS, dtype="float32", **options).transform(
        texts_of(path)
    )


def hashing_vectorizer(inputs):
    from multiprocessing import Pool

    with Pool(os.cpu_count()) as pool:
        pool.map(hashed, sorted(Path(inputs).glob("*.parquet")), chunksize=1)


def save_matrix(store, path):
    import scipy.sparse

    import semspace as ss

    scipy.sparse.save_npz(path, ss.open(store).matrix("tfidf").to_scipy(), compressed=False)


def truncated_svd(path, algorithm):
    import scipy.sparse
    from sklearn.decomposition import TruncatedSVD

    X, model = scipy.sparse.load_npz(path), TruncatedSVD(K, algorithm=algorithm, random_state=0)
    seconds, _ = timed(lambda: model.fit_transform(X))
    return {"seconds": seconds, "values": model.singular_values_.tolist()}


def fit(store):
    import semspace as ss

    corpus, model = ss.open(store), ss.LSA(K)
    seconds, _ = timed(lambda: corpus.fit(model, weighting="tfidf"))
    return {"seconds": seconds} | stored_values(store)


def stored_values(store):
    import semspace as ss

    return {"values": ss.open(store).spaces["lsa"].model.singular_values_.tolist()}


def scikit_learn(inputs):
    import numpy as np
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectoriser = TfidfVectorizer(
        token_pattern=TOKENS, sublinear_tf=True, max_features=MAX_TERMS, dtype=np.float32
    )
    TruncatedSVD(K, random_state=0).fit_transform(vectoriser.fit_transform(texts_of(inputs)))


def gensim(inputs):
    import re

    import numpy as np
    from gensim.corpora import Dictionary
    from gensim.matutils import corpus2csc
    from gensim.models import LsiModel
    from sklearn.feature_extraction.text import TfidfTransformer  # faster than gensim's own

    words, dictionary = re.compile(TOKENS).findall, Dictionary()
    bags = [dictionary.doc2bow(words(text.lower()), allow_update=True) for text in texts_of(inputs)]
    counts = corpus2csc(bags, len(dictionary), np.float32).T
    del bags
    commonest = np.argsort(-np.asarray(counts.sum(axis=0)).ravel())[:MAX_TERMS]
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, commonest])
    terms = dict(enumerate(commonest))
    model = LsiModel(X.T.tocsc(), K, terms, dtype=np.float32, random_seed=0)
    X @ model.projection.u


def dask_ml(inputs):
    """Hashing in processes, since that is its fastest vectoriser, then its randomized SVD."""
    import dask
    import dask.array as da
    import numpy as np
    import scipy.sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    paths = sorted(Path(inputs).glob("*.parquet"))
    tasks = [dask.delayed(hashed)(path, MAX_TERMS) for path in paths]
    counts = scipy.sparse.vstack(dask.compute(*tasks, scheduler="processes", chunksize=1))
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts).astype(np.float32)
    chunked = da.from_array(X, chunks=(X.shape[0] // len(paths) + 1, -1), asarray=False)
    # What dask_ml.decomposition.TruncatedSVD calls. The class itself fails on sparse chunks.
    left, values, axes = da.linalg.svd_compressed(chunked, K, n_power_iter=5, seed=0)
    dask.compute(left * values, axes)


if __name__ == "__main__":
    dispatch(globals())
