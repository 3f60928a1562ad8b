"""Each command's job in scikit-learn or gensim, as a process that keeps its results in a folder."""

import os
import pickle
from pathlib import Path

from harness import dispatch

MAX_TERMS, TOKENS = 100_000, r"(?u)\b\w+\b"


def load(folder, name):
    return pickle.loads(Path(folder, f"{name}.pickle").read_bytes())


def save(folder, **values):
    for name, value in values.items():
        Path(folder, f"{name}.pickle").write_bytes(pickle.dumps(value, 5))


def column(folder, name, rows=None):
    import pyarrow.parquet as pq

    values = pq.read_table(Path(folder, "corpus.parquet"), columns=[name])[name]
    return (values if rows is None else values.take(rows)).to_pylist()


def ingest(folder):
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(token_pattern=TOKENS, max_features=MAX_TERMS, dtype="float32")
    save(folder, counts=counter.fit_transform(column(folder, "text")), counter=counter)


def weighed(folder):
    from sklearn.feature_extraction.text import TfidfTransformer

    X = (weigher := TfidfTransformer(sublinear_tf=True)).fit_transform(load(folder, "counts"))
    save(folder, weigher=weigher)
    return X


def rows_of(folder, texts):
    return load(folder, "weigher").transform(load(folder, "counter").transform(texts))


def lsa(folder):
    from sklearn.decomposition import TruncatedSVD
    from sklearn.preprocessing import normalize

    vectors = (svd := TruncatedSVD(100, random_state=0)).fit_transform(weighed(folder))
    save(folder, svd=svd, vectors=normalize(vectors))


def build(folder):
    ingest(folder)
    lsa(folder)


def plsa(folder):
    from sklearn.decomposition import NMF

    nmf = NMF(20, beta_loss="kullback-leibler", solver="mu", random_state=0)
    save(folder, mixtures=nmf.fit_transform(load(folder, "counts")), nmf=nmf)


def ciss(folder):
    from sklearn.svm import LinearSVC

    X, labels = weighed(folder), [own[0] for own in column(folder, "labels")]
    svm = LinearSVC().fit(X, labels)
    save(folder, svm=svm, classes=svm.classes_, values=svm.decision_function(X))


def calibrated(folder):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import KFold
    from sklearn.svm import LinearSVC

    X, labels = weighed(folder), [own[0] for own in column(folder, "labels")]
    model = CalibratedClassifierCV(LinearSVC(), cv=KFold(3), ensemble=False, n_jobs=-1).fit(
        X, labels
    )
    save(folder, calibrated=model, probabilities=model.predict_proba(X))


def wordspace(folder):
    import re

    from gensim.models import Word2Vec

    texts = [re.findall(TOKENS, text.lower()) for text in column(folder, "text")]
    save(folder, words=Word2Vec(texts, workers=os.cpu_count()).wv)


def transform(folder, text):
    print(*load(folder, "svd").transform(rows_of(folder, [text]))[0])


def nearest(folder, point):
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=10, metric="cosine").fit(load(folder, "vectors"))
    print(*(text[:300] for text in column(folder, "text", index.kneighbors(point)[1][0])))


def search(folder, text):
    nearest(folder, load(folder, "svd").transform(rows_of(folder, [text])))


def similar_documents(folder):
    nearest(folder, load(folder, "vectors")[:1])


def similar_terms(folder, *terms):
    print(*load(folder, "words").most_similar(list(terms)))


def classify(folder):
    print(*load(folder, "svm").predict(rows_of(folder, column(folder, "text"))), sep="\n")


def evaluate(folder):
    from sklearn.metrics import classification_report

    predicted = load(folder, "classes")[load(folder, "values").argmax(axis=1)]
    print(classification_report([own[0] for own in column(folder, "labels")], predicted))


def cluster(folder):
    from sklearn.cluster import KMeans

    KMeans(20, random_state=0).fit(load(folder, "vectors"))


def export(folder):
    load(folder, "words").save_word2vec_format(Path(folder, "peer.vec"))


if __name__ == "__main__":
    dispatch(globals())
