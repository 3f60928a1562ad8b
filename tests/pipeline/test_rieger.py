import numpy as np
import pytest
from corpora import themed
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

import semspace as ss
from semspace.pipeline.rieger import alpha as bands

SHUTTLE = ["shuttle moon car", "astronaut moon", "shuttle", "car truck", "car", "truck"]
WORDS = ["shuttle", "astronaut", "moon", "car", "truck"]


def dense(counts):
    """Leopold's equations 4, 6 and 7."""
    centred = counts - np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    units = normalize(centred.round(9), axis=0)
    alpha = units.T @ units
    return alpha, cdist(alpha, alpha), np.sum((alpha - alpha.mean(axis=1)[:, None]) ** 3, axis=1)


@pytest.fixture(autouse=True, scope="module")
def small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bands, "_LARGEST_BAND", 64)
        yield


@parametrize_with_checks([ss.Rieger(2)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_shuttle_and_car(corpus_of):
    space = corpus_of(SHUTTLE).fit(ss.Rieger())
    figures = {
        "alpha": (space.alpha(WORDS)["shuttle"], [1, -0.4082, 0, -0.1667, -0.4330]),
        "delta": (space.delta(WORDS)["shuttle"], [0, 2.1410, 1.8058, 1.8109, 2.1644]),
        "gamma": (space.gamma()[WORDS], [0.8527, 0.5234, 0.2371, 0.8498, 0.8964]),
    }
    for name, (found, printed) in figures.items():
        np.testing.assert_allclose(found, printed, atol=5e-5, err_msg=name)
    assert space.similar_terms("shuttle")["term"].tolist() == ["moon", "car", "astronaut", "truck"]
    assert space.similar_terms("moon", 1, by="alpha")["term"].tolist() == ["astronaut"]


@settings(max_examples=25)
@given(st.integers(0, 99), st.integers(2, 60), st.integers(2, 300))
def test_tiles_equal_the_dense_formulas(seed, n_documents, n_terms):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.exponential(1, n_terms), (n_documents, n_terms)).astype(float)
    counts[:, 0] += 1
    counts[:, -1] = 100 * counts[:, 1]
    counts[0, -1] += 1  # nearly the same term, where float32 would lose δ
    model, (alpha, delta, gamma) = ss.Rieger(None).fit(counts), dense(counts)
    order = rng.permutation(n_terms)
    np.testing.assert_allclose(model.alpha(order), alpha[order], atol=1e-6)
    np.testing.assert_allclose(model.delta(order), delta[order], atol=5e-5)
    np.testing.assert_allclose(model.gamma_, gamma, atol=1e-6)
    np.testing.assert_allclose(model.transform(counts), counts @ delta, rtol=1e-4, atol=1e-2)


def test_a_term_that_follows_the_length_is_related_to_none(corpus_of):
    space = corpus_of(["the a", "the the b c", "the the the a a c"]).fit(ss.Rieger())
    assert not space.alpha(space.terms)["the"].any()
    assert np.isfinite(space.document_vectors.compute()).all()


def test_the_reduction_reports_what_it_loses(store):
    corpus = ss.ingest(store, themed(), shard_size=50)
    space = corpus.fit(ss.Rieger(5))
    points = dense(corpus.matrix("counts").to_scipy().toarray())[1]
    np.testing.assert_allclose(space.meaning_points(space.terms), points, atol=5e-5)
    lost = 1 - space.term_vectors.compute().var(axis=0).sum() / points.var(axis=0).sum()
    assert space.model.loss_ == pytest.approx(lost, abs=1e-3)
    best = points @ np.linalg.svd(points)[2][:5].T
    assert lost == pytest.approx(1 - best.var(axis=0).sum() / points.var(axis=0).sum(), abs=0.01)
    assert corpus.verify()


def test_centrality_is_a_statistic_and_a_weighting(store):
    corpus = ss.ingest(store, themed(60), shard_size=20)
    counts = corpus.matrix("counts").to_scipy().toarray()
    gamma = dense(counts)[2]
    np.testing.assert_allclose(corpus.matrix("counts").centrality()["gamma"], gamma, atol=1e-6)
    expected = normalize(counts * rankdata(gamma.round(6), "max"))
    np.testing.assert_allclose(
        corpus.matrix("centrality").to_scipy().toarray(), expected, atol=1e-6
    )


def test_too_many_terms_are_refused_with_disk_and_time(corpus_of):
    corpus = corpus_of([" ".join(f"w{number}" for number in range(60_000)), "w1"])
    with pytest.raises(ss.SemspaceError, match=r"GB of disk and about \d+ minutes"):
        corpus.fit(ss.Rieger(), max_terms=None)
