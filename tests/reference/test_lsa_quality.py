"""LSA on public benchmarks. `pytest -s` prints the figures."""

import numpy as np
import pandas as pd
from corpora import shared
from scipy.stats import pearsonr, spearmanr
from sklearn.preprocessing import normalize

import semspace as ss


def test_retrieval_on_med(store):
    corpus = ss.ingest(store, shared("med.docs.parquet"), stem=True)
    space = corpus.fit(ss.LSA(100))
    queries = pd.read_parquet(shared("med.queries.parquet")).set_index("id")["text"]
    judged = pd.read_csv(shared("med.qrels.tsv"), sep="\t", dtype=str)
    precisions = []
    for query, relevant in judged.groupby("query_id")["doc_id"]:
        ranks = 1 + np.flatnonzero(space.search(queries[query], len(corpus))["id"].isin(relevant))
        precisions.append(np.sum(np.arange(1, len(ranks) + 1) / ranks) / len(relevant))
    print(f"MAP on MED: {np.mean(precisions):.3f}")
    assert np.mean(precisions) >= 0.68


def test_document_similarity_on_lee(store):
    space = ss.ingest(store, shared("lee_background.parquet"), stem=True).fit(ss.LSA(200))
    texts = pd.read_parquet(shared("lee.parquet"))
    vectors = pd.DataFrame(normalize(space.transform(texts["text"])), texts["id"])
    pairs = pd.read_csv(shared("lee.similarities.tsv"), sep="\t", dtype=str)
    first, second = (vectors.loc[pairs[side]].to_numpy() for side in ("doc_id1", "doc_id2"))
    r = pearsonr(np.sum(first * second, axis=1), pairs["score"].astype(float)).statistic
    print(f"Pearson r on Lee: {r:.3f}")
    assert r >= 0.60


def test_word_similarity_from_wikipedia(store):
    corpus = ss.ingest(store, shared("wikipedia"), language="none")
    space = corpus.fit(ss.LSA(300), weighting="tfidf")
    pairs = pd.read_csv(shared("wordsim353.tsv"), sep="\t")
    words = pairs[["word1", "word2"]].map(str.lower)
    known = words.isin(space.terms).all(axis=1)
    assert known.sum() >= 350
    correlations = {}
    for exponent in (0.5, 1):
        points = space.model.components_.T * space.model.singular_values_**exponent
        vectors = pd.DataFrame(normalize(points), space.terms)
        first, second = (vectors.loc[words[side][known]].to_numpy() for side in words)
        correlations[exponent] = spearmanr(np.sum(first * second, axis=1), pairs["score"][known])[0]
    print(f"Spearman on WordSim-353, by exponent: {correlations}")
    assert correlations[0.5] >= 0.66
