"""CISS beside its peers: python tests/benchmarks/ciss.py compare WIKIPEDIA REUTERS"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import dispatch, measure, row, step, timed

REPEATS = 3
PEER_TOLERANCE = 1.0  # very loose, and still within 1% of the least objective
LABEL_RANKS = range(500, 1780, 40)  # 32 words of middling frequency


def compare(wikipedia, reuters):
    with tempfile.TemporaryDirectory() as folder:
        store, matrix, out = (Path(folder) / name for name in ("w.zarr", "w.npz", "out.npy"))

        def scored(*command, repeats=1):
            result = measure(step(*command, out), repeats)
            return result, f"objective {measure(step(objective, store, matrix, out))['sum']:,.0f}"

        measure(step(label_by_words, wikipedia, store, matrix))
        measure(step(fit, store, out))  # fills the cache of kernels
        ours, note = scored(fit, store, repeats=REPEATS)
        row("`corpus.fit(ss.CISS(n_folds=0))`", ours, note=note)
        for name, *command in (
            ("LinearSVC, a process for each core", linear_svc, store, matrix),
            ("liblinear-multicore", multicore, store, matrix),
        ):
            peer, note = scored(*command)
            row(name, peer, ours, note)

        def clear():
            shutil.rmtree(store, ignore_errors=True)

        measure(step(from_raw_files, reuters, store), before=clear)
        ours = measure(step(from_raw_files, reuters, store), 5, clear)
        row("Reuters, raw files to predictions", ours)
        row("TfidfVectorizer + LinearSVC", measure(step(scikit_learn, reuters), 5), ours)


def label_by_words(inputs, store, matrix):
    """A document has a class if it holds the class's word, which is then removed."""
    import re

    import pandas as pd
    import scipy.sparse

    import semspace as ss

    terms = ss.ingest(f"{store}-plain", inputs).terms()["term"]
    words = re.compile(rf"\b(?:{'|'.join(terms[LABEL_RANKS])})\b")
    texts = pd.read_parquet(inputs)["text"].str.lower()
    # A row without a label is not learnt from, so those without a word make up a class too.
    labels = [sorted(set(words.findall(text)) - {terms[LABEL_RANKS[0]]}) or ["-"] for text in texts]
    table = pd.DataFrame({"text": [words.sub("", text) for text in texts], "labels": labels})
    X = ss.ingest(store, table, keep_text=False).matrix().to_scipy()
    scipy.sparse.save_npz(matrix, X.astype(float), compressed=False)


def fit(store, out):
    """From the store, with every document placed."""
    import numpy as np

    import semspace as ss

    corpus, model = ss.open(store), ss.CISS(n_folds=0)
    seconds, space = timed(lambda: corpus.fit(model))
    np.save(out, np.column_stack([space.model.components_, space.model.intercept_]))
    return {"seconds": seconds}


def problem(store, matrix):
    import scipy.sparse
    from sklearn.preprocessing import MultiLabelBinarizer

    import semspace as ss

    labels = ss.open(store).documents(["labels"])["labels"]
    return scipy.sparse.load_npz(matrix), MultiLabelBinarizer().fit_transform(labels)


def objective(store, matrix, weights):
    import numpy as np

    (X, Y), weights = problem(store, matrix), np.load(weights).astype(float)
    slack = np.maximum(1 - (2 * Y - 1) * (X @ weights[:, :-1].T + weights[:, -1]), 0)
    return {"sum": np.sum(weights**2) / 2 + np.sum(slack**2)}


def linear_svc(store, matrix, out):
    import numpy as np
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.svm import LinearSVC

    X, Y = problem(store, matrix)
    model = OneVsRestClassifier(LinearSVC(dual=True, tol=PEER_TOLERANCE), n_jobs=-1)
    seconds, _ = timed(lambda: model.fit(X, Y))
    np.save(out, [np.append(svm.coef_, svm.intercept_) for svm in model.estimators_])
    return {"seconds": seconds}


def multicore(store, matrix, out):
    """Converting the matrix is left out."""
    import numpy as np
    from liblinear import liblinearutil as liblinear

    X, Y = problem(store, matrix)
    converted, weights, seconds = liblinear.problem(Y[:, 0], X), [], 0
    options = liblinear.parameter(f"-s 1 -B 1 -q -e {PEER_TOLERANCE} -m {os.cpu_count()}")
    for column in Y.T:
        np.ctypeslib.as_array(converted.y, (len(Y),))[:] = 2 * column - 1
        taken, model = timed(lambda: liblinear.train(converted, options))
        seconds += taken
        weights.append(np.append(*model.get_decfun(model.get_labels().index(1))))
    np.save(out, weights)
    return {"seconds": seconds}


def from_raw_files(inputs, store):
    import warnings

    import pyarrow.parquet as pq

    import semspace as ss

    warnings.simplefilter("ignore", ss.SemspaceWarning)
    space = ss.ingest(store, inputs).fit(ss.CISS(), where={"split": "train"})
    texts = pq.read_table(inputs, filters=[("split", "==", "test")])["text"].to_pylist()
    print(len(space.predict(texts)), "predictions", file=sys.stderr)


def scikit_learn(inputs):
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    table = pd.read_parquet(inputs)
    train, test = (table[table["split"] == split] for split in ("train", "test"))
    model = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC()))
    model.fit(train["text"], MultiLabelBinarizer().fit_transform(train["labels"]))
    print(len(model.predict(test["text"])), "predictions", file=sys.stderr)


if __name__ == "__main__":
    dispatch(globals())
