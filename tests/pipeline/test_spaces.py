"""What every kind of space must do."""

import numpy as np
import pandas as pd
import pytest
from corpora import THEMES, themed
from distributed import Client

import semspace as ss
from semspace.pipeline.spaces.kinds import KINDS

DOCUMENTS = themed(words_per_theme=200)


@pytest.fixture(params=[kind for kind in KINDS if kind != "bm25"])
def model(request):
    model_class = KINDS[request.param].model_class()
    return model_class() if request.param == "ciss" else model_class(4)  # there are four labels


@pytest.fixture
def corpus(store):
    return ss.ingest(store, DOCUMENTS, shard_size=50)


@pytest.fixture
def space(corpus, model):
    return corpus.fit(model)


def test_shapes_agree(space):
    assert space.model.components_.shape == (4, len(space.terms))
    assert space.term_vectors.compute().shape == (len(space.terms), 4)
    assert space.document_vectors.compute().shape == (len(DOCUMENTS), 4)
    assert space.transform([]).shape == (0, 4)


def test_a_training_document_folds_in_to_its_stored_vector(corpus, space):
    stored = space.document_vectors.compute()
    np.testing.assert_allclose(
        space.transform(DOCUMENTS["text"]), stored, atol=1e-6 * abs(stored).max()
    )
    np.testing.assert_allclose(space.transform([DOCUMENTS["text"][77]])[0], stored[77], atol=1e-6)
    matrix = corpus.matrix(space.default_weighting).to_scipy()
    np.testing.assert_allclose(space.model.transform(matrix), stored, atol=1e-6 * abs(stored).max())


@pytest.mark.parametrize("theme", THEMES)
def test_neighbours_share_the_theme(space, theme):
    hits = space.search(f"{theme}1 {theme}5", n=20)
    assert hits.columns[:3].tolist() == ["id", "score", "preview"]
    assert hits["labels"].tolist() == [[theme]] * 20
    assert hits["score"].is_monotonic_decreasing
    assert hits["preview"][0] == DOCUMENTS.set_index("id")["text"][hits["id"][0]][:300]

    similar = space.similar_documents(hits["id"][0], n=5)
    assert similar["labels"].tolist() == [[theme]] * 5
    assert hits["id"][0] not in set(similar["id"])

    terms = space.similar_terms(f"{theme}1", n=5)["term"]
    assert terms.str.startswith(theme).tolist() == [True] * 5
    assert f"{theme}1" not in set(terms)


def test_the_top_hits_are_the_head_of_the_whole_ranking(space):
    everything = space.search("sky1 sea2", n=10_000)
    assert sorted(everything["id"]) == sorted(DOCUMENTS["id"])
    pd.testing.assert_frame_equal(space.search("sky1 sea2", n=7), everything.head(7))


def test_axes_have_names_and_terms(space):
    axes = space.axes(5)
    assert len(axes) == 4
    assert all(len(terms) == 5 and set(terms) <= set(space.terms) for terms in axes["terms"])
    assert axes["name"].str.len().min() > 0


def test_a_query_of_unknown_words_has_no_hits_and_names_them(space):
    with pytest.warns(ss.SemspaceWarning, match="'qwerty', 'zxcv'"):
        assert space.search("qwerty zxcv").empty
    with pytest.warns(ss.SemspaceWarning, match="empty"):
        assert space.search("").empty


def test_unknown_terms_and_ids_are_errors(space):
    with pytest.raises(ss.SemspaceError, match=r"Did you mean.*'sky1'"):
        space.similar_terms("skyy1")
    with pytest.raises(ss.SemspaceError, match="'nobody'"):
        space.similar_documents("nobody")


def test_documents_without_terms_are_kept_but_never_found(corpus_of, model):
    blanks = ["", None, "!!!", "the and of"]
    corpus = corpus_of(
        DOCUMENTS[:44].assign(text=[*blanks, *DOCUMENTS["text"][4:44]]),
        language="english",
        shard_size=4,
    )
    assert (len(corpus), corpus.info()["empty_documents"]) == (44, 4)
    space = corpus.fit(model)
    assert np.isfinite(space.document_vectors.compute()).all()
    assert set(space.search("sky0", n=100)["id"]) == {f"d{n}" for n in range(4, 44)}


def test_where_learns_from_some_rows_and_places_all(corpus, corpus_of, model):
    space = corpus.fit(model, where={"labels": ["sky", "sea"]})
    assert {term[:3] for term in space.terms} == {"sky", "sea", "any"}
    np.testing.assert_allclose(
        space.document_vectors.compute(), space.transform(DOCUMENTS["text"]), atol=1e-6
    )


def test_a_matrix_of_other_terms_is_refused_though_it_is_as_wide(corpus, model):
    space = corpus.fit(model, where={"split": "train"}, max_terms=100)
    test = {"split": "test"}
    with pytest.raises(ss.SemspaceError, match="like="):
        space.model.transform(corpus.matrix(space.default_weighting, where=test, max_terms=100))
    expected = space.transform(DOCUMENTS.query("split == 'test'")["text"])
    np.testing.assert_allclose(
        space.model.transform(corpus.matrix(like=space, where=test)), expected, atol=1e-6
    )


def test_a_reopened_space_answers_alike(store, space):
    reopened = ss.open(store).spaces[space.kind]
    pd.testing.assert_frame_equal(reopened.search("law3"), space.search("law3"))
    assert reopened.model.get_params() == space.model.get_params()


def test_new_documents_are_placed_in_the_space(store, space):
    new = pd.DataFrame({"id": ["new", "d0"], "text": ["art1 art2 unseen", "law1 law2"]})
    corpus = ss.ingest(store, new)
    grown = corpus.spaces[space.kind]
    assert grown.terms == space.terms
    assert corpus.documents()["id"].tolist()[-2:] == ["new", "d0"]
    vectors = grown.document_vectors.compute()
    assert len(vectors) == len(DOCUMENTS) + 1
    np.testing.assert_allclose(vectors[-2:], space.transform(new["text"]), atol=1e-6)
    assert grown.search("law1", n=1000)["id"].is_unique


@pytest.mark.parametrize("engine", [{"workers": 2}, {"workers": 4}, "address", "client"])
def test_workers_do_not_change_the_model(tmp_path, model, scheduler, engine):
    def build(name):
        corpus = ss.ingest(tmp_path / name, DOCUMENTS, shard_size=20)
        space = corpus.fit(model, partitions=6)
        return space, space.search("sea3 law1")

    if isinstance(model, ss.CISS):
        model.set_params(tol=0.1)  # a pass on a cluster is slow, and a few would show a difference
    with ss.resources(workers=1):
        expected, expected_hits = build("one")
    if engine == "client":
        context = Client(scheduler)
    else:
        context = ss.resources(**({"scheduler": scheduler} if engine == "address" else engine))
    with context:
        space, hits = build("other")
    np.testing.assert_allclose(space.model.components_, expected.model.components_, atol=1e-6)
    np.testing.assert_allclose(space.document_vectors, expected.document_vectors, 1e-5, 1e-5)
    assert hits["id"].tolist() == expected_hits["id"].tolist()
