import numpy as np
import pytest
from corpora import themed
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

import semspace as ss
from semspace.pipeline.matrices.weighting import SCHEMES


def dense_weights(name, c):
    n = len(c)
    shares = c / c.sum(axis=0)
    entropy = -np.sum(shares * np.log(np.where(c > 0, shares, 1)), axis=0)
    length = c.sum(axis=1, keepdims=True)
    idf = np.log((1 + n) / (1 + np.count_nonzero(c, axis=0))) + 1
    return {
        "counts": c,
        "binary": c > 0,
        "log": np.log(1 + c),
        "relative": c / length,
        "max": c / c.max(),
        "tfidf": np.where(c > 0, 1 + np.log(np.maximum(c, 1)), 0) * idf,
        "log-entropy": np.log(1 + c) * (1 - entropy / np.log(n)),
        "bellegarda": (1 - entropy / np.log(n)) * c / length,
        "redundancy": c * (np.log(n) - entropy),
    }[name].astype(float)


@pytest.mark.parametrize("normalise", [True, False])
@pytest.mark.parametrize("name", sorted(SCHEMES.keys() - {"centrality"}))
def test_weights_equal_their_dense_formulas(corpus_of, name, normalise):
    corpus = corpus_of(themed(50), shard_size=16)
    expected = dense_weights(name, corpus.matrix("counts").to_scipy().toarray())
    if normalise and name in ("tfidf", "log-entropy", "redundancy"):
        expected = normalize(expected)
    weights = corpus.matrix(name, normalise=normalise).to_scipy().toarray()
    np.testing.assert_allclose(weights, expected, rtol=1e-6)


@pytest.mark.parametrize("limits", [{}, {"min_df": 3, "max_df": 0.3}])
def test_tfidf_equals_scikit_learns(corpus_of, limits):
    documents = themed(80)
    matrix = corpus_of(documents, shard_size=30).matrix("tfidf", **limits)
    peer = TfidfVectorizer(sublinear_tf=True, **limits)
    expected = peer.fit_transform(documents["text"]).toarray()
    assert sorted(matrix.terms) == peer.get_feature_names_out().tolist()
    in_our_order = expected[:, [peer.vocabulary_[term] for term in matrix.terms]]
    np.testing.assert_allclose(matrix.to_scipy().toarray(), in_our_order, rtol=1e-6)


@pytest.mark.parametrize("texts", [["a b"], ["a", "", "a b"], ["a", "a", "a"]])
@pytest.mark.parametrize("name", sorted(SCHEMES.keys() - {"centrality"}))
def test_weights_are_finite_on_degenerate_corpora(corpus_of, name, texts):
    assert np.isfinite(corpus_of(texts).matrix(name).to_scipy().data).all()


def test_an_unknown_weighting_lists_the_known(corpus_of):
    with pytest.raises(ss.SemspaceError, match="log-entropy"):
        corpus_of(["a"]).matrix("bm")


@pytest.mark.parametrize("name", ["counts", "tfidf"])
@pytest.mark.parametrize(("n_texts", "longest"), [(20, 50), (2500, 100), (80, 3000)])
def test_rows_come_with_their_columns_in_order(corpus_of, name, n_texts, longest):
    rng = np.random.default_rng(0)
    words = [rng.zipf(1.1, rng.integers(longest)) % 30_000 for _ in range(n_texts)]
    texts = [" ".join(f"w{number}" for number in text) for text in words]
    matrix = corpus_of(texts).matrix(name)
    expected = CountVectorizer(vocabulary=matrix.terms).transform(texts)
    if name == "tfidf":
        expected = TfidfTransformer(sublinear_tf=True).fit_transform(expected)
    ours = matrix.to_scipy()
    assert ours.indices.tolist() == expected.sorted_indices().indices.tolist()
    np.testing.assert_allclose(ours.data, expected.sorted_indices().data, rtol=1e-6)
