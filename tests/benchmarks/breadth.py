"""Each public method beside its counterpart, with the worst gap first.

python tests/benchmarks/breadth.py compare PARQUET [N_DOCUMENTS]

The file needs the columns text and labels. Both sides run in this process, after a first call on a
few documents, so imports and compiling are left out.
"""

import logging
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from gensim.matutils import Sparse2Corpus
from gensim.models import KeyedVectors, LsiModel, Word2Vec
from harness import dispatch
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import classification_report
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import semspace as ss

MAX_TERMS = 100_000


def jobs(table, folder):
    """Yields a name, our call and the peer's, and is sent both results."""
    texts, labels, store = table["text"].tolist(), table["labels"].str[0], folder / "store"
    few, query = texts[:1000], " ".join(texts[0].split()[:8])
    counter = CountVectorizer(
        token_pattern=r"(?u)\b\w+\b", max_features=MAX_TERMS, dtype=np.float32
    )
    weigher = TfidfTransformer(sublinear_tf=True)

    def weighed(texts):
        return weigher.transform(counter.transform(texts))

    corpus, counts = yield (
        "ingest",
        partial(ss.ingest, store, table, language="none"),
        partial(counter.fit_transform, texts),
    )
    _, X = yield (
        "matrix",
        lambda: corpus.matrix().to_scipy(),
        partial(weigher.fit_transform, counts),
    )
    lsa, svd = yield (
        "fit LSA",
        partial(corpus.fit, ss.LSA(100), weighting="tfidf"),
        lambda: (svd := TruncatedSVD(100), svd.fit_transform(X)),
    )
    svd, vectors = svd[0], normalize(svd[1])
    yield (
        "LSA on SciPy",
        lambda: ss.LSA(100).fit_transform(X),
        lambda: TruncatedSVD(100).fit_transform(X),
    )
    if len(texts) <= 20_000:
        yield (
            "LSA on SciPy, gensim",
            lambda: ss.LSA(100).fit(X),
            lambda: LsiModel(Sparse2Corpus(X, False), 100, dtype=np.float32),
        )
    nmf = NMF(20, beta_loss="kullback-leibler", solver="mu", max_iter=30)
    plsa, _ = yield "fit PLSA", partial(corpus.fit, ss.PLSA(20)), partial(nmf.fit, counts)
    ciss, svm = yield (
        "fit CISS",
        partial(corpus.fit, ss.CISS(n_folds=0)),
        partial(LinearSVC().fit, X, labels),
    )
    split = counter.build_analyzer()
    words, _ = yield (
        "fit WordSpace",
        partial(corpus.fit, ss.WordSpace(100)),
        lambda: Word2Vec(list(map(split, texts)), workers=2),
    )
    yield "fit BM25", partial(corpus.fit, ss.BM25()), None
    yield "fit Rieger", partial(corpus.fit, ss.Rieger(), max_terms=2000), None

    yield "LSA transform", partial(lsa.transform, few), lambda: svd.transform(weighed(few))
    yield (
        "PLSA transform",
        partial(plsa.transform, few),
        lambda: nmf.transform(counter.transform(few)),
    )
    yield "predict", partial(ciss.predict, few), lambda: svm.predict(weighed(few))
    yield "evaluate", ciss.evaluate, lambda: classification_report(labels, svm.predict(X))
    index = NearestNeighbors(n_neighbors=10, metric="cosine").fit(vectors)
    yield (
        "LSA search",
        partial(lsa.search, query),
        lambda: index.kneighbors(svd.transform(weighed([query]))),
    )
    yield (
        "search_many",
        partial(corpus.search_many, few, space="lsa"),
        lambda: index.kneighbors(svd.transform(weighed(few))),
    )
    first = corpus.documents([], limit=1)["id"][0]
    yield (
        "similar_documents",
        partial(lsa.similar_documents, first),
        lambda: index.kneighbors(vectors[:1]),
    )
    keyed = KeyedVectors(words.entry.n_axes)
    keyed.add_vectors(words.terms, words.term_vectors.compute())
    term, seeds = words.terms[100], words.terms[100:103]
    yield "similar_terms", partial(words.similar_terms, term), partial(keyed.most_similar, term)
    yield (
        "similar_terms, again",
        partial(words.similar_terms, term),
        partial(keyed.most_similar, term),
    )
    yield "extend_class", partial(words.extend_class, seeds), partial(keyed.most_similar, seeds)
    yield "cluster_documents", partial(lsa.cluster_documents, 20), partial(KMeans(20).fit, vectors)
    yield (
        "cluster_terms",
        partial(words.cluster_terms, 20),
        lambda: KMeans(20).fit(normalize(keyed.vectors)),
    )
    yield (
        "export",
        partial(corpus.export, "term-vectors", folder / "a.bin"),
        partial(keyed.save_word2vec_format, folder / "b.bin", binary=True),
    )
    for name, ours in {
        "terms": corpus.terms,
        "documents": corpus.documents,
        "search": partial(corpus.search, query),
        "search, feedback": partial(corpus.search, query, feedback=3, expand=2, explain=True),
        "near_duplicates": corpus.near_duplicates,
        "LSA axes": lsa.axes,
        "PLSA axes": plsa.axes,
        "perplexity": partial(plsa.perplexity, few),
        "doubtful_labels": ciss.doubtful_labels,
        "senses": partial(lsa.senses, term),
        "thesaurus": words.thesaurus,
        "drift": lsa.drift,
        "fit_som": partial(corpus.fit_som, "lsa", 30),
        "report": partial(corpus.report, folder / "report.html"),
        "verify": corpus.verify,
        "gc": partial(ss.gc, store),
    }.items():
        yield name, ours, None


def times(table):
    rows, results = [], None
    with tempfile.TemporaryDirectory() as folder:
        remaining = jobs(table, Path(folder))
        while True:
            try:
                name, *calls = remaining.send(results)
            except StopIteration:
                return pd.DataFrame(rows, columns=["job", "ours", "peer"])
            results, seconds = [], []
            for call in calls:
                started = time.perf_counter()
                results.append(call and call())
                seconds.append(call and time.perf_counter() - started)
            rows.append((name, *seconds))


def compare(path, n_documents=None):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    table = pd.read_parquet(path, columns=["text", "labels"]).sample(frac=1, random_state=0)
    times(table[:300])
    result = times(table[: n_documents and int(n_documents)])
    result["ratio"] = result["peer"] / result["ours"]
    print(result.sort_values(["ratio", "ours"]).round(3).to_string(index=False))


if __name__ == "__main__":
    dispatch(globals())
