import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from corpora import THEMES, themed
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from sklearn.utils.estimator_checks import parametrize_with_checks

import semspace as ss
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.slices import deal, slices_of
from semspace.pipeline.plsa.quality import halves
from semspace.pipeline.plsa.schedule import Schedule


def planted(n_documents, n_terms, n_topics, length=60, seed=0):
    """Counts that follow the aspect model, sorted by their main topic; and the topics."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(n_terms, 0.05), n_topics)
    mixtures = rng.dirichlet(np.full(n_topics, 0.1), n_documents)
    mixtures = mixtures[np.argsort(mixtures.argmax(axis=1), kind="stable")]
    return scipy.sparse.csr_array(rng.multinomial(length, mixtures @ topics)), topics


def worst_distance(found, topics):
    """The largest total variation between a topic and its match."""
    distances = np.abs(found[:, None] - topics).sum(axis=2) / 2
    return distances[linear_sum_assignment(distances)].max()


def textbook(counts, topics, n_steps, beta=1.0, learns=True):
    """Leopold's equations 16 to 18. Returns p(w|z), p(z|d) and the perplexity before each step."""
    mixtures, history = np.full((len(counts), len(topics)), 1 / len(topics)), []
    for _ in range(n_steps):
        history.append(np.exp(-(counts * np.log(mixtures @ topics)).sum() / counts.sum()))
        joint = (mixtures[:, :, None] * topics) ** beta
        expected = counts[:, None] * joint / joint.sum(axis=1, keepdims=True)
        mixtures = expected.sum(axis=2) / counts.sum(axis=1, keepdims=True)
        if learns:
            topics = expected.sum(axis=0) / expected.sum(axis=(0, 2))[:, None]
    return topics, mixtures, history


@parametrize_with_checks([ss.PLSA(3)])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n_topics", "beta"), [(1, 1), (5, 1), (40, 1), (5, 0.8)])
def test_batch_em_is_the_textbook_one(n_topics, beta):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.5, (70, 45)).astype(float)
    start = rng.dirichlet(np.ones(45), n_topics)
    topics, _, history = textbook(counts, start, 15, beta)
    model = ss.PLSA(n_topics, schedule="batch", beta=beta, tol=0, max_passes=15)
    model.fit(counts, topics=start)
    assert worst_distance(model.components_, topics) < 1e-5
    if beta == 1:
        np.testing.assert_allclose([row["perplexity"] for row in model.history_], history, 1e-5)
    mixtures = textbook(counts, model.components_.astype(float), 30, beta, learns=False)[1]
    np.testing.assert_allclose(model.transform(counts), mixtures, atol=1e-4)


@given(st.integers(0, 1000), st.integers(1, 35), st.sampled_from([1e-6, 1, 1e6]))
def test_batch_em_never_lowers_the_likelihood(seed, n_topics, scale):
    counts = scale * np.random.default_rng(seed).poisson(0.3, (12, 20))
    model = ss.PLSA(n_topics, schedule="batch", tol=0, max_passes=12).fit(counts)
    perplexities = np.array([row["perplexity"] for row in model.history_])
    assert (perplexities[1:] <= perplexities[:-1] * (1 + 1e-6)).all()
    np.testing.assert_allclose(model.components_.sum(axis=1), 1, 1e-5)
    np.testing.assert_allclose(model.transform(counts).sum(axis=1), counts.any(axis=1), 1e-5)


def test_batch_em_in_a_store_equals_that_in_memory(store):
    corpus = ss.ingest(store, themed(), shard_size=30)
    model = ss.PLSA(4, schedule="batch", tol=0, max_passes=8)
    stored = corpus.fit(model, partitions=5).model
    model.fit(corpus.matrix("counts").to_scipy())
    np.testing.assert_allclose(stored.components_, model.components_, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("schedule", ["stepwise", "batch"])
def test_planted_topics_are_recovered_from_a_sorted_corpus(schedule, seed):
    counts, topics = planted(8000, 500, 12, seed=seed)
    model = ss.PLSA(12, schedule=schedule, random_state=seed).fit(counts)
    assert worst_distance(model.components_, topics) < 0.08


@pytest.mark.parametrize("texts", [["a"], ["a b", "a b"], ["a b", "c d e", ""], ["a"] * 80])
def test_a_tiny_corpus_gets_distributions(corpus_of, texts):
    space = corpus_of(texts).fit(ss.PLSA(5))
    np.testing.assert_allclose(space.model.components_.sum(axis=1), 1, 1e-5)
    np.testing.assert_allclose(space.document_vectors.sum(axis=1), list(map(bool, texts)), 1e-5)
    assert np.isfinite(space.axes()["coherence"]).all()


def test_tempering_keeps_a_small_corpus_from_overfitting():
    counts, _ = planted(900, 2000, 10, length=30)
    train, test = counts[::3], counts[1::3]
    tempered, plain = (ss.PLSA(40, beta=beta).fit(train) for beta in (None, 1))
    assert tempered.beta_ < tempered.history_[0]["beta"] < 1
    assert tempered.perplexity(test) < 0.98 * plain.perplexity(test)


def test_passes_stop_when_the_held_out_perplexity_rises():
    schedule = Schedule.first(1, n_steps=1, may_temper=False, tolerance=0.002)
    for training, held_out in [(900, 1000), (800, 950), (700, 970)]:
        assert not schedule.is_done
        schedule.advance(training, held_out)
    assert schedule.is_done


def test_held_out_documents_are_not_learnt_from_before_the_end():
    counts = planted(400, 100, 4)[0].toarray()
    (block,) = slices_of(ShardedMatrix.from_scipy(scipy.sparse.csr_array(counts)), 0, 0.1).values()
    other = counts.copy()
    other[block.rows()] = other[block.rows(), ::-1]
    first, second = (
        pd.DataFrame(ss.PLSA(4, tol=0, max_passes=4).fit(X).history_) for X in (counts, other)
    )
    np.testing.assert_allclose(first["perplexity"][:3], second["perplexity"][:3], 1e-6)
    assert (second["held_out_perplexity"][:3] > 2 * first["held_out_perplexity"][:3]).all()


def test_shares_count_the_tokens_of_long_documents():
    counts, topics = planted(8000, 300, 6)
    long = np.random.default_rng(0).multinomial(counts.sum(), topics[0])
    model = ss.PLSA(6).fit(scipy.sparse.vstack([counts, scipy.sparse.csr_array([long])]))
    assert model.shares_[0] == pytest.approx((1 + 1 / 6) / 2, abs=0.03)


def test_the_best_of_several_starts_is_kept():
    counts, _ = planted(300, 200, 10)
    model = ss.PLSA(6, schedule="batch", n_starts=4, tol=0, max_passes=30).fit(counts)
    ends = pd.DataFrame(model.history_).groupby("start")["perplexity"].last()
    assert ends.nunique() == 4
    fewer = model.set_params(n_starts=int(ends.idxmin()) + 1)
    kept = model.components_
    np.testing.assert_array_equal(fewer.fit(counts).components_, kept)
    assert not np.allclose(
        model.set_params(n_starts=1, random_state=1).fit(counts).components_, kept
    )


def test_held_out_documents_are_learnt_from_in_the_end(corpus_of):
    texts = [f"{text} only{number}" for number, text in enumerate(themed()["text"])]
    space = corpus_of(texts).fit(ss.PLSA(4))
    assert space.history["held_out_perplexity"].notna().any()
    own_words = [space.terms.index(f"only{number}") for number in range(len(texts))]
    assert space.term_vectors.compute()[own_words].max(axis=1).min() > 0.4


def test_completion_scores_no_token_that_it_folded_in():
    rows = ShardedMatrix.from_scipy(planted(50, 40, 3)[0]).blocks[0].location
    known, unseen = (half.to_scipy() for half in halves(rows))
    assert (known + unseen != rows.to_scipy()).nnz == 0
    assert 0.45 < known.sum() / rows.data.sum() < 0.55

    # With a topic for each term, scoring a folded-in token would give a perplexity near 1.
    model = ss.PLSA(20, schedule="batch", tol=0, max_passes=1).fit(np.eye(20), topics=np.eye(20))
    assert model.perplexity(np.tile(np.eye(20), (20, 1))) == pytest.approx(20)


def test_comparing_sizes_finds_the_planted_one():
    table = ss.PLSA().compare(planted(1500, 300, 8)[0], [2, 4, 8])
    assert table["k"].tolist() == [2, 4, 8]
    assert table["perplexity"].is_monotonic_decreasing


def test_coherence_is_the_mean_npmi_of_the_top_terms():
    counts, _ = planted(300, 100, 4)
    model = ss.PLSA(4).fit(counts)
    holds = counts.toarray() > 0

    def npmi(a, b):
        joint = (holds[:, a] & holds[:, b]).mean()
        return np.log(joint / holds[:, a].mean() / holds[:, b].mean()) / -np.log(joint)

    tops = np.argsort(-model.components_)[:, :10]
    expected = [np.mean([npmi(*pair) for pair in itertools.combinations(top, 2)]) for top in tops]
    np.testing.assert_allclose(model.coherence_, expected)

    holds[:, tops[0, 0]] = False
    assert -1 < model.coherence(holds.astype(float))[0] < model.coherence_[0]


def test_memory_does_not_follow_non_zeros_times_topics():
    counts = scipy.sparse.random_array((400, 1000), density=0.5, rng=0, dtype=np.float32).tocsr()
    ss.PLSA(2, tol=0, max_passes=2).fit(counts[:60])  # compiles

    def peak(n_topics):
        tracemalloc.start()
        ss.PLSA(n_topics, tol=0, max_passes=2).fit(counts)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(500) - peak(10) < 10 * 4 * 500 * sum(counts.shape) < 4 * 500 * counts.nnz / 10


@pytest.mark.parametrize(
    ("value", "message"), [(-1, "Negative values"), (np.nan, "NaN"), (np.inf, "infinity")]
)
def test_values_that_are_not_counts_are_refused(value, message):
    model = ss.PLSA(2).fit(np.ones((3, 3)))
    wrong = scipy.sparse.csr_array([[1, 2, value]])
    for method in (model.transform, model.perplexity, model.fit):
        with pytest.raises(ValueError, match=message):
            method(wrong)


@pytest.mark.parametrize("wrong", [{"beta": 2}, {"schedule": "x"}, {"n_starts": 0}, {"tol": -1}])
def test_wrong_parameters_are_named(wrong):
    with pytest.raises(ss.SemspaceError, match=next(iter(wrong))):
        ss.PLSA(**wrong).fit(np.ones((3, 3)))


@pytest.mark.parametrize("n_blocks", [1, 5, 100, 600])
def test_steps_take_each_row_once_and_span_the_corpus(n_blocks):
    block = ShardedMatrix.from_scipy(scipy.sparse.csr_array(np.ones((6000 // n_blocks, 1))))
    matrix = ShardedMatrix(block.blocks * n_blocks, 1, block.load, block.resources)
    steps = [
        np.concatenate([part.first_row + part.rows() for part in step.values()])
        for step in deal(slices_of(matrix), 16, np.random.default_rng(0))
    ]
    assert sorted(np.concatenate(steps)) == list(range(6000))
    assert all(len(set(rows // 600)) == 10 for rows in steps)


@pytest.mark.parametrize("workers", [2, 4])
def test_workers_do_not_change_a_fit_of_many_steps(workers):
    counts, _ = planted(5000, 300, 6)
    with ss.resources(workers=1):
        expected = ss.PLSA(6).fit(counts).components_
    with ss.resources(workers=workers):
        np.testing.assert_array_equal(ss.PLSA(6).fit(counts).components_, expected)


def test_topics_can_be_read(store):
    documents = themed()
    space = ss.ingest(store, documents, shard_size=50).fit(ss.PLSA(4))
    axes, labels = space.axes(4, relevance=0.3), documents.set_index("id")["labels"]
    assert axes["share"].sum() == pytest.approx(1)
    assert sorted(name[:3] for name in axes["name"]) == sorted(THEMES)
    for axis in axes.itertuples():
        assert "any0" in axis.terms
        assert {term[:3] for term in axis.relevant_terms} == {axis.name[:3]}
        assert set(labels[axis.typical_documents]) == {axis.name[:3]}
        assert space.typical_documents(axis.axis, 3)["id"].tolist() == axis.typical_documents
    assert 1 < space.perplexity(themed(seed=1)["text"]) < len(space.terms) / 4


def test_scores_are_bhattacharyya_coefficients(store):
    space = ss.ingest(store, themed()).fit(ss.PLSA(4))
    overlaps = np.sqrt(space.document_vectors.compute() * space.transform("sky1 sea1")).sum(axis=1)
    np.testing.assert_allclose(space.search("sky1 sea1")["score"], -np.sort(-overlaps)[:10], 1e-5)


def test_a_refit_keeps_the_numbers_of_topics_and_flags_a_new_one(store):
    documents = themed(400)
    old = ss.ingest(store, documents[documents["labels"] != "sky"]).fit(ss.PLSA(3))
    new = ss.ingest(store, documents).fit(ss.PLSA(4, random_state=1))
    themes = [[name[:3] for name in space.axes(relevance=0.3)["name"]] for space in (old, new)]
    assert themes[1] == [*themes[0], "sky"]
    assert new.model.mixed_axes_ == [3]
