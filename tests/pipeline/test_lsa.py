import logging

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from corpora import themed
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import semspace as ss
from semspace.pipeline.lsa import solver
from semspace.pipeline.matrices import matrix

ignore_rank = pytest.mark.filterwarnings("ignore:The matrix has rank")


def text_like(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, n_columns + 1)
    return sp.csr_array(rng.poisson(30 * zipf / zipf.sum(), (n_rows, n_columns)), dtype=np.float32)


def exact_values(X):
    return np.linalg.svd(X.toarray().astype(float), compute_uv=False)


@ignore_rank
@parametrize_with_checks([ss.LSA(2)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("tol", [1e-2, 1e-3, 1e-6])
@pytest.mark.parametrize("shape", [(900, 1500), (1500, 700), (300, 50)])
def test_the_tolerance_is_met_and_the_residuals_are_true(shape, tol):
    X = text_like(*shape)
    model = ss.LSA(20, tol=tol).fit(X)
    values, axes = model.singular_values_, model.components_.T.astype(float)
    np.testing.assert_allclose(values, exact_values(X)[:20], rtol=tol)
    np.testing.assert_allclose(axes.T @ axes, np.eye(20), atol=1e-5)
    residuals = np.linalg.norm(X.T @ (X @ axes) - axes * values**2, axis=0) / (2 * values**2)
    np.testing.assert_allclose(model.residuals_, residuals, atol=3e-5)
    assert model.error_ <= tol


@ignore_rank
@settings(max_examples=25)
@given(st.integers(1, 80), st.integers(1, 900), st.integers(1, 40), st.integers(0, 99))
def test_any_shape_matches_the_dense_svd(n_rows, n_columns, k, seed):
    X = text_like(n_rows, n_columns, seed)
    expected = exact_values(X)[:k]
    expected = expected[expected > 1e-6 * expected[0]]
    np.testing.assert_allclose(ss.LSA(k).fit(X).singular_values_, expected, rtol=1e-3)


def test_a_small_basis_restarts_to_the_same_answer(monkeypatch):
    monkeypatch.setattr(solver, "_BASIS_MEMORY_SHARE", 0)
    X = sp.random_array((1200, 1500), density=0.02, rng=0)
    model = ss.LSA(40).fit(X)
    assert model.n_passes_ > 10
    np.testing.assert_allclose(model.singular_values_, exact_values(X)[:40], rtol=1e-3)


@pytest.mark.parametrize("basis_share", [0.4, 0])
@pytest.mark.parametrize("top", [[], [1.01, 1.005]])
def test_slow_progress_on_a_flat_spectrum_is_not_taken_for_the_end(monkeypatch, basis_share, top):
    monkeypatch.setattr(solver, "_BASIS_MEMORY_SHARE", basis_share)
    diagonal = np.concatenate([top, np.linspace(1, 0.5, 5000)])
    values = ss.LSA(100).fit(sp.diags_array(diagonal).tocsr()).singular_values_
    np.testing.assert_allclose(values, diagonal[:100], rtol=1e-3)


def test_more_repeats_of_a_value_than_the_block_is_wide():
    diagonal = np.concatenate([np.full(50, 3.0), np.linspace(2, 0.1, 1450)])
    values = ss.LSA(60).fit(sp.diags_array(diagonal).tocsr()).singular_values_
    np.testing.assert_allclose(values, diagonal[:60], rtol=1e-3)


def test_one_huge_count_does_not_drown_the_other_axes():
    X = text_like(400, 1200).tolil()
    X[0, 5] = 70_000
    values = ss.LSA(20).fit(X).singular_values_
    np.testing.assert_allclose(values, exact_values(X)[:20], rtol=1e-3)


def test_k_falls_to_the_rank_with_a_notice(corpus_of):
    corpus = corpus_of(["a b", "a b", "a b", "c d", "e a"])
    with pytest.warns(ss.SemspaceWarning, match="from 100 to 3"):
        space = corpus.fit(ss.LSA(100))
    assert space.document_vectors.shape == (5, 3)


def test_running_out_of_passes_is_said():
    with pytest.warns(ss.SemspaceWarning, match="Raise max_passes"):
        ss.LSA(20, max_passes=3).fit(text_like(500, 1500))


def test_the_reconstruction_and_its_error():
    X = text_like(200, 900)
    model = ss.LSA(10, exponent=-1, tol=1e-6).fit(X)
    left, values, right = np.linalg.svd(X.toarray().astype(float), full_matrices=False)
    best = left[:, :10] * values[:10] @ right[:10]
    np.testing.assert_allclose(model.inverse_transform(model.transform(X)), best, atol=1e-3)
    assert model.reconstruction_error_ == pytest.approx(np.linalg.norm(X - best), rel=1e-5)


def test_a_space_has_term_vectors_and_reconstructs(built):
    space = built.spaces["lsa"]
    model, X = space.model, built.matrix("log-entropy").to_scipy()
    expected = model.components_.T * model.singular_values_
    np.testing.assert_allclose(space.term_vectors.compute(), expected, rtol=1e-6)
    rows = space.reconstruct(themed()["text"])
    assert np.linalg.norm(X - rows.to_numpy()) == pytest.approx(model.reconstruction_error_, 1e-4)


def test_a_model_too_large_is_refused_before_any_pass(monkeypatch):
    monkeypatch.setattr(matrix.ShardedMatrix, "reduce", lambda *_: pytest.fail("a pass began"))
    refusal = r"300 axes on 2,000,000 terms needs [\d.]+ GB.*--max-terms"
    with ss.resources(memory="1GB"), pytest.raises(ss.SemspaceError, match=refusal):
        ss.LSA(300).fit(sp.eye_array(1000, 2_000_000, format="csr"))


def test_signs_do_not_depend_on_shards_or_seed(corpus_of):
    documents = themed(words_per_theme=300)
    one = corpus_of(documents).fit(ss.LSA(4, tol=1e-5))
    other = corpus_of(documents, shard_size=13).fit(ss.LSA(4, tol=1e-5, random_state=7))
    np.testing.assert_allclose(one.model.components_, other.model.components_, atol=1e-3)


def test_a_refit_keeps_the_signs_and_names_the_axes_that_mixed(store, caplog):
    before = ss.ingest(store, themed(400)).fit(ss.LSA(30))
    more = themed(4, seed=1).assign(id=lambda table: "new-" + table["id"])
    with caplog.at_level(logging.INFO, "semspace"):
        after = ss.ingest(store, more).fit(ss.LSA(30))
    old, new = (pd.DataFrame(s.model.components_, columns=s.terms) for s in (before, after))
    cosines = new[old.columns].to_numpy() @ old.to_numpy().T
    closest = cosines[np.arange(30), np.abs(cosines).argmax(axis=1)]
    assert (closest > 0).all()
    assert after.model.mixed_axes_ == np.flatnonzero(closest < 0.9).tolist() != []
    assert "mixed" in caplog.text


def test_it_works_in_a_pipeline():
    train, test = themed(), themed(seed=1)
    pipeline = make_pipeline(TfidfVectorizer(), ss.LSA(5), LinearSVC())
    assert pipeline.fit(train["text"], train["labels"]).score(test["text"], test["labels"]) > 0.95


@pytest.mark.parametrize("wrong", [{"n_components": 0}, {"tol": 0}, {"exponent": np.nan}])
def test_wrong_parameters_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        ss.LSA(**wrong).fit(np.eye(3))


@pytest.mark.filterwarnings("ignore:After")
@pytest.mark.parametrize(("tol", "max_passes"), [(1e-10, 200), (1e-6, 9), (1e-5, 9), (1e-5, 11)])
def test_a_strict_tolerance_never_gives_a_worse_model(tol, max_passes):
    X = text_like(900, 1500)
    values = ss.LSA(5, tol=tol, max_passes=max_passes).fit(X).singular_values_
    np.testing.assert_allclose(values, exact_values(X)[:5], rtol=1e-3)


@pytest.mark.parametrize("exponent", [40, np.nan])
def test_an_exponent_that_would_overflow_is_refused(built, exponent):
    space = built.spaces["lsa"]
    for ask in (space.search, space.similar_terms):
        with pytest.raises(ss.SemspaceError, match="exponent"):
            ask("sky1", exponent=exponent)


@pytest.mark.parametrize(
    ("n_rows", "repeats", "first_scale"),
    [(40, 1, 1), (5, 3, 1), (600, 1, 1), (40, 1, 1e4), (600, 1, 50)],
)
@pytest.mark.filterwarnings("ignore:The matrix has rank")
def test_a_wide_matrix_has_the_axes_and_residuals_of_its_dense_svd(n_rows, repeats, first_scale):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 2000)) * (rng.random((n_rows, 2000)) < 0.02)
    X *= 0.9 ** np.arange(n_rows).clip(max=30)[:, None]
    X[0] *= first_scale
    X = np.tile(X, (repeats, 1)).astype(np.float32).astype(float)
    model, k = ss.LSA(10, tol=1e-5).fit(sp.csr_array(X)), min(n_rows, 10)

    _, values, axes = np.linalg.svd(X, full_matrices=False)
    np.testing.assert_allclose(model.singular_values_, values[:k], rtol=1e-5)
    np.testing.assert_allclose(np.abs(model.components_ @ axes[:k].T), np.eye(k), atol=2e-3)
    assert model.frobenius_norm_ == pytest.approx(np.linalg.norm(X))
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(k), atol=1e-5)
    assert model.residuals_.max() < 1e-3
    lengths = np.linalg.norm(X @ model.components_.T, axis=0)
    np.testing.assert_allclose(lengths, model.singular_values_, rtol=1e-6)
    if first_scale == 1:
        U, squares = model.components_.T, model.singular_values_**2
        residuals = np.linalg.norm(X.T @ (X @ U) - U * squares, axis=0) / (2 * squares)
        np.testing.assert_allclose(model.residuals_, residuals, atol=1e-6)


def test_narrower_blocks_are_used_where_only_they_fit(monkeypatch):
    monkeypatch.setattr(solver, "_AXES_PER_PANEL", 5)  # so that k = 20 wants blocks of 128
    X = sp.random_array((3000, 5000), density=0.01, rng=0, format="csr") * 0.99 ** np.arange(5000)
    ample = ss.LSA(20).fit(X)
    with ss.resources(memory="440MB"):
        tight = ss.LSA(20).fit(X)
    assert tight.n_passes_ > ample.n_passes_
    np.testing.assert_allclose(tight.singular_values_, ample.singular_values_, rtol=2e-3)


@pytest.mark.parametrize("scale", [1e-22, 1e20])
def test_a_wide_matrix_may_have_any_scale(scale):
    X = sp.random_array((30, 2000), density=0.02, rng=0, format="csr")
    usual, scaled = (ss.LSA(5).fit(X * factor) for factor in (1, scale))
    np.testing.assert_allclose(scaled.singular_values_, scale * usual.singular_values_, 1e-5)
    np.testing.assert_allclose(scaled.components_, usual.components_, atol=1e-4)
    assert scaled.residuals_.max() < 1e-5
