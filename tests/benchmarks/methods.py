"""Each public method beside its counterpart, with the worst gap first.

python tests/benchmarks/methods.py compare PARQUET [N_DOCUMENTS]

The file needs the columns text and labels. Both sides run in this process, after a first call on a
small corpus, so imports and compiling are left out.
"""

import itertools
import logging
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from commands import WORKFLOW
from gensim.matutils import Sparse2Corpus
from gensim.models import KeyedVectors, LsiModel, Word2Vec
from harness import dispatch, gaps, timed
from peers import MAX_TERMS, TOKENS
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import classification_report
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import semspace as ss

WARM_UP = 3000  # documents; on fewer, some kernels would not be loaded
CACHING = {"LSA search", "similar_documents"}  # our first turn reads the store, and has its own row
REPEATED = CACHING | {  # close calls, which get the median of five turns
    *("matrix", "to_scipy", "to_scipy, the peer in memory", "similar_terms, from the disk"),
    *("similar_terms, 1,000 times", "extend_class, 1,000 times"),
}
RIEGER = ("alpha", "delta", "gamma", "meaning_points")
SOM = ("u_matrix", "hits", "regions", "assignments")
FIGURES = (
    *("profile", "singular_values", "convergence", "top_terms", "two_axes", "map", "alpha"),
    *("confusion", "som", "u_matrix", "hits"),
)


def jobs(table, folder):
    """Yields a name, our call and the peer's, and is sent both results."""
    texts, labels, store = table["text"].tolist(), table["labels"].str[0], folder / "store"
    few, query = texts[:1000], " ".join(texts[0].split()[:8])
    weigher = TfidfTransformer(sublinear_tf=True)

    def weighed(texts):
        return weigher.transform(counter.transform(texts))

    def commonest_weighed():
        totals = np.asarray(all_counts.sum(axis=0)).ravel()
        kept = np.sort(np.argsort(-totals)[:MAX_TERMS])
        return kept, weigher.fit_transform(all_counts[:, kept])

    # Both sides count every term, and choose the commonest when they make the matrix.
    counter = CountVectorizer(token_pattern=TOKENS, dtype=np.float32)
    corpus, all_counts = yield (
        "ingest",
        partial(ss.ingest, store, table, language="none"),
        partial(counter.fit_transform, texts),
    )
    _, (kept, X) = yield "matrix", lambda: corpus.matrix().to_scipy(), commonest_weighed
    counts, matrix = all_counts[:, kept], corpus.matrix()
    counter = clone(counter).set_params(vocabulary=counter.get_feature_names_out()[kept]).fit(few)
    scipy.sparse.save_npz(saved := folder / "counts.npz", counts, compressed=False)
    yield "to_scipy", matrix.to_scipy, lambda: weigher.transform(scipy.sparse.load_npz(saved))
    yield "to_scipy, the peer in memory", matrix.to_scipy, partial(weigher.transform, counts)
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
    nmf = NMF(20, beta_loss="kullback-leibler", solver="mu")
    plsa, _ = yield "fit PLSA", partial(corpus.fit, ss.PLSA(20)), partial(nmf.fit, counts)
    ciss, svm = yield (
        "fit CISS",
        partial(corpus.fit, ss.CISS(n_folds=0)),
        partial(LinearSVC().fit, X, labels),
    )
    split = counter.build_analyzer()
    words, _ = yield (
        "fit WordSpace",
        partial(corpus.fit, ss.WordSpace(100), min_df=5),
        lambda: Word2Vec(list(map(split, texts)), workers=2),
    )
    yield "fit BM25", partial(corpus.fit, ss.BM25()), None
    rieger, _ = yield "fit Rieger", partial(corpus.fit, ss.Rieger(), max_terms=2000), None

    yield "LSA transform", partial(lsa.transform, few), lambda: svd.transform(weighed(few))
    yield (
        "PLSA transform",
        partial(plsa.transform, few),
        lambda: nmf.transform(counter.transform(few)),
    )
    yield (
        "kernel",
        partial(lsa.kernel, few, few),
        lambda: cosine_similarity(svd.transform(weighed(few)), svd.transform(weighed(few))),
    )
    yield (
        "reconstruct",
        partial(lsa.reconstruct, few[:100]),
        lambda: svd.inverse_transform(svd.transform(weighed(few[:100]))),
    )
    yield "classify", partial(ciss.classify, table), lambda: svm.predict(weighed(texts))
    yield "predict", partial(ciss.predict, few), lambda: svm.predict(weighed(few))
    predicted = svm.predict(X)
    yield "evaluate", ciss.evaluate, partial(classification_report, labels, predicted)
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
    keyed.save(saved := str(folder / "keyed"))
    yield (
        "similar_terms, from the disk",
        lambda: ss.open(store).spaces["wordspace"].similar_terms(term),
        lambda: KeyedVectors.load(saved).most_similar(term),
    )
    spread = np.random.default_rng(0).choice(words.terms, (1000, 3)).tolist()
    yield (
        "similar_terms, 1,000 times",
        lambda: [words.similar_terms(some[0]) for some in spread],
        lambda: [keyed.most_similar(some[0]) for some in spread],
    )
    pairs, ids = folder / "words.tsv", corpus.documents([], limit=200)["id"].tolist()
    for path, names in ((pairs, words.terms[100:400]), (folder / "ids.tsv", ids)):
        lines = (f"{a}\t{b}\t{n % 7}\n" for n, (a, b) in enumerate(itertools.pairwise(names)))
        path.write_text("".join(lines))
    yield (
        "evaluate_word_pairs",
        partial(words.evaluate_word_pairs, pairs),
        partial(keyed.evaluate_word_pairs, pairs),
    )
    yield (
        "extend_class, 1,000 times",
        lambda: list(map(words.extend_class, spread)),
        lambda: list(map(keyed.most_similar, spread)),
    )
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
    (folder / "qrels").write_text("".join(f"{n}\t{id_}\t1\n" for n, id_ in enumerate(ids, 1)))
    (workflow := folder / "workflow.toml").write_text(WORKFLOW)
    table.to_parquet(folder / "corpus.parquet")
    calibrated = CalibratedClassifierCV(LinearSVC(), cv=KFold(3), ensemble=False, n_jobs=-1)
    folded, _ = yield (
        "fit CISS, with folds",
        partial(corpus.fit, ss.CISS(), name="folded"),
        partial(calibrated.fit, X, labels),
    )
    yield (
        "predict_proba",
        partial(folded.predict_proba, few),
        lambda: calibrated.predict_proba(weighed(few)),
    )
    som, _ = yield "fit_som", partial(corpus.fit_som, "lsa", 30), None
    plot = corpus.plot
    for name, ours in {
        "open": partial(ss.open, store),
        "info": corpus.info,
        "model": lambda: lsa.model,
        "document_vectors": lambda: lsa.document_vectors.compute(),
        "term_vectors": lambda: lsa.term_vectors.compute(),
        "to_dask": lambda: corpus.matrix().to_dask().compute(),
        "similarity": partial(lsa.similarity, *few[:2]),
        "evaluate_search": partial(corpus.evaluate_search, few[:200], folder / "qrels"),
        "evaluate_document_pairs": partial(lsa.evaluate_document_pairs, folder / "ids.tsv"),
        "PLSA compare": lambda: ss.PLSA().compare(corpus.matrix("counts"), [10, 20]),
        "PLSA coherence": lambda: plsa.model.coherence(corpus.matrix(like=plsa)),
        "typical_documents": partial(plsa.typical_documents, 0),
        "explain": partial(ciss.explain, texts[0]),
        "documents_between": partial(ciss.documents_between, *ciss.classes[:2]),
        **{name: partial(getattr(rieger, name), seeds) for name in RIEGER},
        "som.place": partial(som.place, few),
        "som.locate": partial(som.locate, ids),
        "som.documents": partial(som.documents, 0, 0),
        **{f"som.{name}": getattr(som, name) for name in SOM},
        **{f"plot.{name}": getattr(plot, name) for name in FIGURES},
        "plot.neighbourhood": partial(plot.neighbourhood, term),
        "plot.shares": partial(plot.shares, "labels"),
        "changes": lsa.changes,
        "plan": partial(ss.plan, workflow),
        "run": partial(ss.run, workflow),
        "versions": partial(ss.versions, store),
        "rollback": partial(ss.rollback, store, 7),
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
                return rows
            turns = []
            for _ in range(5 if name in REPEATED else 1):
                results = None  # or memory would grow with each turn
                turn = (timed(call) if call else (0, None) for call in calls)
                seconds, results = zip(*turn, strict=True)
                turns.append(seconds)
            rows.append((name, *np.median(turns, axis=0)))
            if name in CACHING:
                rows.append((f"{name}, first turn", *turns[0]))


def compare(path, n_documents=None):
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    table = pd.read_parquet(path, columns=["text", "labels"]).sample(frac=1, random_state=0)
    times(table[-WARM_UP:])
    gaps(times(table[: n_documents and int(n_documents)]))


if __name__ == "__main__":
    dispatch(globals())
