from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from corpora import THEMES, themed
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import semspace as ss
from semspace.pipeline.ciss import examples, solver
from semspace.pipeline.execution.resources import Resources


def noisy(n_rows, n_classes, seed=0, n_terms=300, shares=None):
    """Unit rows of overlapping classes, sorted by class."""
    rng = np.random.default_rng(seed)
    y = np.sort(rng.choice(n_classes, n_rows, p=shares))
    topics = np.random.default_rng(0).dirichlet(np.full(n_terms, 2.0), n_classes)
    counts = scipy.sparse.csr_matrix(rng.multinomial(20, topics[y]), dtype=float)
    return normalize(counts), y


def objectives(X, y, weights, biases, loss="squared_hinge", C=1.0):
    signs = np.where(y[:, None] == np.arange(len(weights)), 1, -1)
    slack = np.maximum(1 - signs * (X @ weights.T + biases), 0) ** (1 if loss == "hinge" else 2)
    return (np.sum(weights**2, axis=1) + biases**2) / 2 + C * slack.sum(axis=0)


def liblinear(X, y, **parameters):
    return LinearSVC(dual=True, tol=1e-6, max_iter=100_000, random_state=0, **parameters).fit(X, y)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small corpus take the path of a large one."""
    monkeypatch.setattr(examples, "BLOCK_ROWS", 100)
    monkeypatch.setattr(solver, "_NNZ_FOR_TWO_PARTS", 1)


@pytest.mark.filterwarnings("ignore::semspace.SemspaceWarning")
@parametrize_with_checks([ss.CISS()])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@settings(max_examples=25)
@given(
    st.integers(0, 99),
    st.sampled_from([3, 7, 40]),
    st.sampled_from(["hinge", "squared_hinge"]),
    st.sampled_from([0.1, 1.0, 10.0]),
)
def test_it_reaches_liblinears_objective(seed, n_classes, loss, C):
    X, y = noisy(600, n_classes, seed)
    model, peer = ss.CISS(C, loss=loss, n_folds=0).fit(X, y), liblinear(X, y, C=C, loss=loss)
    ours = objectives(X, y, model.components_, model.intercept_, loss, C)
    best = objectives(X, y, peer.coef_, peer.intercept_, loss, C)
    np.testing.assert_allclose(model.objectives_, ours, 1e-4)
    assert (ours - best <= (model.gaps_ + 1e-4) * ours).all()
    assert model.gaps_.max() <= model.tol


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 4.0}])
def test_class_weights_are_those_of_linear_svc(n_classes, class_weight):
    X, y = noisy(400, n_classes, shares=[0.1, 0.9] if n_classes == 2 else [0.1, 0.3, 0.6])
    model = ss.CISS(class_weight=class_weight, tol=1e-6).fit(X, y)
    expected = liblinear(X, y, class_weight=class_weight).coef_
    np.testing.assert_allclose(model.components_[-len(expected) :], expected, atol=0.01)


def test_it_says_when_it_has_not_converged():
    with pytest.warns(ss.SemspaceWarning, match="not converged"):
        assert ss.CISS(max_passes=1).fit(*noisy(300, 3)).gaps_.min() > 0.01


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_sorted_rows_converge_in_blocks_and_parts(loss):
    X, y = noisy(6000, 3)
    model, peer = ss.CISS(loss=loss).fit(X, y), liblinear(X, y, loss=loss)
    best = objectives(X, y, peer.coef_, peer.intercept_, loss)
    np.testing.assert_allclose(model.objectives_, best, model.tol)
    assert model.n_passes_ < 200


@pytest.mark.usefixtures("small_blocks")
def test_examples_on_disk_give_the_same_model(store, monkeypatch):
    corpus = ss.ingest(store, themed(900).sort_values("labels"), shard_size=100)
    expected = corpus.fit(ss.CISS()).model.components_
    reserving = Resources.reserving

    def without_room(*args):
        return replace(reserving(*args), cache_bytes=0)

    monkeypatch.setattr(Resources, "reserving", without_room)
    np.testing.assert_array_equal(corpus.fit(ss.CISS()).model.components_, expected)
    np.testing.assert_array_equal(ss.CISS().fit(corpus.matrix()).components_, expected)


def test_unlabelled_rows_are_not_negatives():
    X, y = noisy(600, 3)
    lists = [[str(label)] if row % 3 == 0 else [] for row, label in enumerate(y)]
    expected = ss.CISS(tol=1e-6).fit(X[::3], y[::3]).components_
    np.testing.assert_allclose(ss.CISS(tol=1e-6).fit(X, lists).components_, expected, atol=0.01)


def test_thresholds_keep_rare_classes_from_starving():
    shares = np.array([30, 30, 1, 1, 1]) / 63
    train, (X, y) = noisy(3000, 5, 0, shares=shares), noisy(6000, 5, 1, shares=shares)
    tuned, plain = (
        metrics.f1_score(y, ss.CISS(n_folds=n).fit(*train).predict(X), average="macro")
        for n in (3, 0)
    )
    assert tuned > plain + 0.03


@pytest.mark.parametrize("sizes", [(10, 20), (25, 50)])
def test_a_class_of_half_the_size_is_not_starved(sizes):
    X, y = noisy(4000, 2)
    rows = np.r_[: sizes[0], -sizes[1] : 0]
    tuned, plain = (
        np.mean(ss.CISS(n_folds=n).fit(X[rows], y[rows]).predict(X[y == 0]) == 0) for n in (3, 0)
    )
    assert tuned > plain + 0.1


@pytest.mark.parametrize("size", [1, 2, 5])
def test_probabilities_from_few_documents_point_the_right_way(size):
    X, y = noisy(100, 2)
    rows = np.r_[:size, -size:0]
    assert (ss.CISS().fit(X[rows], y[rows]).predict_proba(X[rows]).argmax(axis=1) == y[rows]).all()


def test_balanced_weights_for_several_labels_are_those_of_one_against_the_rest():
    X, y = noisy(300, 3)
    Y = np.column_stack([y == 0, y < 2])
    model = ss.CISS(class_weight="balanced", tol=1e-6).fit(X, Y)
    expected = [liblinear(X, column, class_weight="balanced").coef_[0] for column in Y.T]
    np.testing.assert_allclose(model.components_, expected, atol=0.01)


def test_too_many_classes_for_the_cap_are_refused_before_training(corpus_of, monkeypatch):
    corpus = corpus_of(pd.DataFrame({"text": "word", "labels": np.arange(12_000) % 1000}))
    monkeypatch.delattr(solver.Solver, "solve")
    with ss.resources(memory="480MB"), pytest.raises(ss.SemspaceError, match="1,000 axes"):
        corpus.fit(ss.CISS())


def test_probabilities_are_calibrated():
    model, (X, y) = ss.CISS().fit(*noisy(4000, 2, 0)), noisy(8000, 2, 1)
    chances = model.predict_proba(X)[:, 1]
    for bin_ in np.array_split(np.argsort(chances), 8):
        assert chances[bin_].mean() == pytest.approx(y[bin_].mean(), abs=0.05)


def test_c_is_chosen_by_cross_validation():
    X, y = noisy(900, 3)
    assert ss.CISS("auto").fit(X, y).C_ < 1 < ss.CISS("auto").fit(X / 30, y).C_


def test_a_class_of_one_has_its_axis_and_is_pointed_out(corpus_of):
    table = themed(600).groupby("labels").head(50).sort_values("labels")[49:150]
    with pytest.warns(ss.SemspaceWarning, match="Too few.*'art'"):
        space = corpus_of(table, shard_size=20).fit(ss.CISS())
    assert space.axes()[["name", "documents"]].values.tolist() == [
        ["art", 1],
        ["law", 50],
        ["sea", 50],
    ]
    assert space.predict(table["text"]) == [[label] for label in table["labels"]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "None of the documents"),
        ([None, "", None], "None of the documents"),
        (["a", "a", None], "only one class, 'a'"),
        (["Top ten", "topten", "art"], "case or spaces: 'Top ten', 'topten'"),
    ],
)
def test_labels_that_cannot_be_learnt_get_a_message(corpus_of, labels, message):
    table = pd.DataFrame({"text": ["x", "y", "z"]} | ({"labels": labels} if labels else {}))
    with pytest.raises(ss.SemspaceError, match=message):
        corpus_of(table).fit(ss.CISS())


@pytest.fixture
def mixed():
    """Every third document has two themes."""
    table, others = themed(450), themed(450, seed=1)
    both = np.arange(len(table)) % 3 == 0
    table.loc[both, "text"] += " " + others["text"]
    pairs = zip(table["labels"], others["labels"], both, strict=True)
    return table.assign(labels=[sorted({a, b}) if two else [a] for a, b, two in pairs])


def test_documents_may_have_several_labels(corpus_of, mixed):
    space = corpus_of(mixed, shard_size=100).fit(ss.CISS(), where={"split": "train"})
    test = mixed.query("split == 'test'")
    predicted = space.predict(test["text"])
    assert np.mean([sorted(p) == t for p, t in zip(predicted, test["labels"], strict=True)]) > 0.9
    for chances in space.classify(test, probabilities=True)["probabilities"]:
        assert chances == sorted(chances, reverse=True)
    assert space.evaluate(test).classes["break_even"].min() > 0.9
    with pytest.warns(ss.SemspaceWarning, match="2 of 3 texts hold no known term"):
        space.predict(["", "qwerty", "sky1"])
    assert space.documents_between("sky", "law", 5)["labels"].tolist() == [["law", "sky"]] * 5


def test_evaluation_agrees_with_scikit_learn(corpus_of, mixed):
    mixed["text"] = mixed["text"].str[:15]
    space = corpus_of(mixed, shard_size=100).fit(ss.CISS(), where={"split": "train"})
    test = mixed.query("split == 'test'")
    true, predicted = (
        np.array([[name in labels for name in space.classes] for labels in lists])
        for lists in (test["labels"], space.predict(test["text"]))
    )
    margins = space.transform(test["text"]) - space.model.thresholds_
    for result in (space.evaluate(where={"split": "test"}), space.evaluate(test)):
        assert result.accuracy == metrics.accuracy_score(true, predicted) < 0.9
        assert result.micro_f1 == metrics.f1_score(true, predicted, average="micro")
        assert result.macro_f1 == metrics.f1_score(true, predicted, average="macro")
        expected = true.ravel()[np.argsort(-margins, axis=None)[: true.sum()]].mean()
        assert result.break_even == pytest.approx(expected, abs=0.02)
        assert result.classes["documents"].tolist() == true.sum(axis=0).tolist()
    unknown = space.evaluate(test.assign(labels="new"))
    assert (unknown.accuracy, unknown.break_even) == (0, 0)


def test_a_space_explains_itself(corpus_of):
    table = themed(400)
    wrong = table.query("labels == 'sky'")["id"][:3]
    table.loc[wrong.index, "labels"] = "law"
    space = corpus_of(table, shard_size=100).fit(ss.CISS())
    for axis in space.axes(3).itertuples():
        assert {term[:3] for term in axis.terms} == {axis.name}
        assert f"{axis.name}0" not in axis.opposite_terms
        assert space.typical_documents(axis.name, 3)["labels"].tolist() == [[axis.name]] * 3
    doubtful = space.doubtful_labels(3)
    assert (set(doubtful["id"]), set(doubtful["suggested"])) == (set(wrong), {"sky"})

    text, sea = "sea0 sea1 sea1 art0 any3", space.classes.index("sea")
    words = space.explain(text).set_index("term")["contribution"]
    assert words.sum() + space.model.intercept_[sea] == pytest.approx(space.transform(text)[0, sea])
    assert words["sea1"] > 0 > words["art0"]
    with pytest.raises(ss.SemspaceError, match="no class 'see'"):
        space.explain(text, "see")


@pytest.mark.parametrize("base", [ss.LSA(5), ss.PLSA(4)], ids=["lsa", "plsa"])
def test_the_latent_kernel_learns_from_unlabelled_text(store, base):
    table, test = themed(600), [f"{theme}{rank}" for theme in THEMES for rank in range(30)]
    few = pd.DataFrame({"id": THEMES, "text": [f"{theme}0" for theme in THEMES], "labels": THEMES})
    corpus = ss.ingest(store, pd.concat([table.assign(labels=None), few]), shard_size=200)
    latent = corpus.fit(base, name="base")
    space, expected = corpus.fit(ss.CISS(), on="base"), [[word[:3]] for word in test]
    assert space.predict(test) == expected
    assert space.explain("sky3 any1", n=1)["term"][0] == "sky3"
    assert [terms[0][:3] for terms in space.axes()["terms"]] == space.classes
    assert space.term_vectors.compute().shape == (len(space.terms), 4)
    svc = SVC(kernel=latent.kernel).fit(few["text"].tolist(), THEMES)
    assert svc.predict(test)[:, None].tolist() == expected

    values = space.transform(test)
    corpus.fit(ss.LSA(2), name="base", max_terms=20)
    grown = ss.ingest(store, pd.DataFrame({"id": test, "text": test}))
    np.testing.assert_allclose(
        grown.spaces["ciss"].document_vectors[-len(test) :], values, atol=1e-6
    )
    assert grown.verify()
