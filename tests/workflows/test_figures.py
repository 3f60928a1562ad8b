import pickle
import shutil

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from corpora import THEMES, themed
from sklearn.metrics import confusion_matrix

import semspace as ss
from semspace.pipeline.ciss import evaluation
from semspace.pipeline.spaces import shares
from semspace.pipeline.spaces.shares import shares_by
from semspace.workflows.views import axes


@pytest.fixture(scope="module")
def table():
    table = themed(length=8)
    table.loc[::7, "labels"] = "sky"  # so that there are mistakes
    days = pd.date_range("2026-01-01", periods=240)
    return table.assign(day=days, written=days.astype(str), year=2000 + table.index % 3)


@pytest.fixture(scope="module")
def corpus(table, tmp_path_factory):
    """Its first rows were replaced, so every figure meets a mask."""
    path = tmp_path_factory.mktemp("figures") / "store.zarr"
    ss.ingest(path, table.assign(text=table["text"].mask(table.index < 9, "old")), shard_size=50)
    corpus = ss.ingest(path, table)
    for model in (ss.BM25(), ss.LSA(6), ss.PLSA(4), ss.Rieger(5)):
        corpus.fit(model)
    corpus.fit(ss.CISS(), where={"split": "train"})
    corpus.fit_som(size=12)
    return corpus


def note(figure):
    return figure.layout.title.subtitle.text.replace("<br>", " ")


def test_the_profile_is_exact(corpus, table):
    zipf, lengths = corpus.plot.profile().data
    words = table["text"].str.split()
    np.testing.assert_array_equal(zipf.y, words.explode().value_counts().iloc[zipf.x - 1])
    np.testing.assert_array_equal(lengths.y, np.bincount(words.str.len()))


def test_the_figures_of_fits_show_the_models(corpus):
    lsa, plsa, rieger = (corpus.spaces[name] for name in ("lsa", "plsa", "rieger"))
    values = corpus.plot.singular_values().data[0].y
    np.testing.assert_array_equal(values, lsa.model.singular_values_)
    np.testing.assert_array_equal(corpus.plot.convergence().data[0].y, plsa.history["perplexity"])
    (bars,) = corpus.plot.top_terms(axes=np.int64(2), n_terms=5).data
    np.testing.assert_array_equal(bars.x, np.sort(plsa.model.components_[2])[:-6:-1])
    terms = ["sky0", "sea0", "sky1"]
    expected = rieger.alpha(terms).mask(np.eye(3, dtype=bool))
    np.testing.assert_array_equal(corpus.plot.alpha(terms).data[0].z, expected)
    shown = [text.split()[0] for text in corpus.plot.neighbourhood("sky0", n=7).data[1].text]
    assert shown == lsa.similar_terms("sky0", 7)["term"].tolist()


def test_two_axes_become_a_density(corpus, monkeypatch):
    vectors = corpus.spaces["ciss"].document_vectors.compute()
    (points,) = corpus.plot.two_axes("sea", "art").data
    np.testing.assert_array_equal([points.x, points.y], vectors[:, [2, 0]].T)
    monkeypatch.setattr(axes, "_MOST_POINTS", 100)
    (cells,) = corpus.plot.two_axes("sea", "art").data
    expected, _, _ = np.histogram2d(vectors[:, 2], vectors[:, 0], [cells.x, cells.y])
    np.testing.assert_array_equal(cells.customdata, expected.T)
    assert expected.sum() == 240


def test_a_map_says_when_it_samples(corpus):
    assert note(corpus.plot.map()).startswith("All 240 documents")
    figure = corpus.plot.map(sample=100, by="split", where={"labels": ["sea", "art", "law"]})
    assert note(figure).startswith("A random sample of 100 of")
    assert [trace.name for trace in figure.data] == ["test", "train"]
    assert sum(len(trace.x) for trace in figure.data) == 100
    assert {tag.text[:3] for tag in figure.layout.annotations} - {"any"} == {"sea", "art", "law"}
    assert note(corpus.plot.map(of="terms", sample=50)).startswith("The 50 commonest")


@pytest.mark.parametrize(
    ("by", "every", "keys"),
    [
        ("day", None, lambda d: d["day"].dt.to_period("W").dt.start_time),
        ("written", "month", lambda d: d["day"].dt.to_period("M").dt.start_time),
        ("year", None, lambda d: d["year"]),
        ("labels", None, lambda d: d["labels"].str[0]),
    ],
)
def test_shares_are_the_means_of_groups(corpus, by, every, keys):
    space = corpus.spaces["plsa"]
    vectors = pd.DataFrame(space.document_vectors.compute())
    expected, means = (
        vectors.groupby(keys(corpus.documents())).mean(),
        shares_by(space.geometry, by, every),
    )
    assert means.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(means, expected, atol=1e-6)
    trace = corpus.plot.shares(by, every=every, axes=[3]).data[0]
    np.testing.assert_allclose(trace.z[0] if by == "labels" else trace.y, expected[3], atol=1e-6)


def test_shares_by_many_values_keep_the_commonest(corpus):
    figure = corpus.plot.shares("id", "ciss")
    assert figure.data[0].z.shape == (4, 40)
    assert "40 commonest values" in note(figure)


def test_the_colours_of_shares_start_at_zero(corpus):
    (cells,) = corpus.plot.shares("split").data
    assert (cells.zmin, cells.zmax) == (0, cells.z.max())


def test_shares_of_classes_are_those_of_the_predicted_labels(corpus_of):
    table = themed(120, length=8)
    table["labels"] = [[own, "wet"] if own == "sea" else [own] for own in table["labels"]]
    space = corpus_of(table).fit(ss.CISS())
    predicted = pd.Series(space.predict(table["text"])).str.join("|").str.get_dummies()
    expected = predicted.groupby(table["split"]).mean()
    assert (expected.sum(axis=1) > 1).all()
    np.testing.assert_allclose(shares_by(space.geometry, "split"), expected[space.classes])


def test_shares_miss_no_rare_value_and_skip_infinite_ones(corpus_of, monkeypatch):
    table = themed(length=8).assign(sparse=None, skewed="usual", size=np.arange(240.0))
    table.loc[[3, 4], ["sparse", "skewed", "size"]] = ["rare", "rare", np.inf]
    space = corpus_of(table).fit(ss.PLSA(2))
    by_size = shares_by(space.geometry, "size")
    assert (len(by_size), sum(by_size.attrs["documents"])) == (20, 238)
    monkeypatch.setattr(shares, "_SURVEYED", 10)
    assert shares_by(space.geometry, "sparse").attrs["documents"] == [2]
    assert shares_by(space.geometry, "skewed").attrs["documents"] == [2, 238]


def test_a_map_puts_many_dates_or_numbers_on_a_scale(corpus_of):
    days = pd.date_range("2026-01-01", periods=41)
    table = themed(41).assign(day=days, size=[np.nan, *range(40)], year=2000 + days.day % 2)
    corpus = corpus_of(table)
    corpus.fit(ss.LSA(4))
    (marker,) = (dots.marker for dots in corpus.plot.map(by="day").data)
    np.testing.assert_array_equal(marker.color, np.arange(41))
    assert (marker.colorbar.tickvals[1], marker.colorbar.ticktext[1]) == (10, "2026-01-11")
    missing, sizes = corpus.plot.map(by="size").data
    assert missing.hovertext[0].startswith("<b>d0<")
    np.testing.assert_array_equal(sizes.marker.color, np.arange(40))
    assert [dots.name for dots in corpus.plot.map(by="year").data] == ["2000", "2001"]


def test_a_map_says_what_it_leaves_out(corpus_of):
    corpus = corpus_of(["moon star", "moon sun", "", "sun sea"])
    corpus.fit(ss.LSA(2))
    figure = corpus.plot.map()
    assert note(figure).startswith("All 4 documents, but for 1 without a place")
    assert (len(figure.data[0].x), figure.layout.annotations) == (3, ())


def test_the_confusion_matrix_is_of_held_out_documents(corpus, table, monkeypatch):
    test = table[table["split"] == "test"]
    predicted = [labels[0] for labels in corpus.spaces["ciss"].predict(test["text"])]
    figure = corpus.plot.confusion()
    expected = confusion_matrix(test["labels"], predicted, normalize="true")
    np.testing.assert_allclose(figure.data[0].z, expected)
    assert expected.trace() < 4
    assert "60 documents that the fit left out" in note(figure)
    assert "flatters" in note(corpus.plot.confusion(where={"split": "train"}))
    monkeypatch.setattr(evaluation, "_MOST_CELLS", 120)
    assert "a random sample of" in note(corpus.plot.confusion())


def test_the_som_has_labels_and_crosses(corpus):
    som = corpus.spaces["ciss"].som
    figure = corpus.plot.som(documents=["d1", "d2"], texts=["sea0 sea1", "unheard"])
    assert {tag.text for tag in figure.layout.annotations} == set(THEMES)
    expected = pd.concat([som.locate(["d1", "d2"]), som.place(["sea0 sea1"])])
    np.testing.assert_array_equal(
        [figure.data[2].y, figure.data[2].x], expected[["row", "column"]].T
    )
    assert len(corpus.plot.som(documents=np.int64(50)).data[2].x) == 50
    np.testing.assert_array_equal(corpus.plot.hits().data[0].customdata, som.hits())
    np.testing.assert_allclose(corpus.plot.u_matrix().data[0].z, som.u_matrix(), rtol=1e-6)
    assert isinstance(figure.update_layout(template="plotly_dark"), go.Figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plot: plot.convergence("lsa"), "of the kind plsa"),
        (lambda plot: plot.singular_values("plsa"), "no singular values"),
        (lambda plot: plot.map("bm25"), "no vectors"),
        (lambda plot: plot.map(by="colour"), "no column 'colour'"),
        (lambda plot: plot.map(where={"split": "none"}), "No document matches"),
        (lambda plot: plot.two_axes("skye", 0), "Did you mean 'sky'"),
        (lambda plot: plot.two_axes(where={"split": "none"}), "None of these"),
        (lambda plot: plot.shares("day", "lsa"), "not shares"),
        (lambda plot: plot.shares("split", every="day"), "does not hold dates"),
        (lambda plot: plot.som("lsa"), "semspace som"),
        (lambda plot: plot.som(documents=["d999"]), "No document has the id"),
    ],
)
def test_a_mistake_gets_a_remedy(corpus, call, message):
    with pytest.raises(ss.SemspaceError, match=message):
        call(corpus.plot)


def test_showing_a_corpus_reads_only_the_manifest(corpus, tmp_path):
    shutil.copytree(str(corpus.store.root), tmp_path / "<b>", ignore=shutil.ignore_patterns("data"))
    shown = ss.open(tmp_path / "<b>")._repr_html_()
    assert "240 documents" in shown
    assert "self-organising map" in shown
    assert "&lt;b&gt;" in shown


def test_spaces_and_hits_show_as_text(corpus, corpus_of):
    for space in corpus.spaces.values():
        assert space.summary() in space._repr_html_()
    assert "sky0" in corpus.spaces["ciss"]._repr_html_()
    text = "moon <img src=x> " + "and so on " * 20
    hits = corpus_of([text, "sun"]).fit(ss.BM25()).search("moon")
    assert text.replace("<", "&lt;").replace(">", "&gt;") in hits._repr_html_()
    assert "dataframe" in hits[["id"]]._repr_html_()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(hits)), hits)
