"""A refit, warm or cold, is as good as one build, and says what became of each axis."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from corpora import shared, themed

import semspace as ss

DOCUMENTS = themed(500, words_per_theme=300)
OLD, SKY = DOCUMENTS.query("labels != 'sky'"), DOCUMENTS.query("labels == 'sky'")
WARM = pytest.mark.parametrize("warm", [False, True], ids=["cold", "warm"])


def named(space, status):
    return space.changes().query("status == @status")["name"].tolist()


@WARM
def test_ten_appends_and_a_refit_equal_one_build(corpus_of, store, warm):
    documents = DOCUMENTS.sort_values("labels")
    expected = corpus_of(documents).fit(ss.LSA(20, tol=1e-6)).model
    for part in range(10):
        corpus = ss.ingest(store, documents[50 * part : 50 * (part + 1)], language="none")
        if part in (0, 8, 9):
            space = corpus.fit(ss.LSA(20), warm_start=warm)
    np.testing.assert_allclose(space.model.singular_values_, expected.singular_values_, 1e-3)
    assert len(space.terms) == expected.n_features_in_


@pytest.fixture
def abstracts():
    return pd.read_parquet(shared("cran.docs.parquet"))[["id", "text"]]


def copies(n, text="zork frotz gnusto"):
    """An axis with the eigenvalue n, which shares no term with any other."""
    return pd.DataFrame({"id": [f"copy{number}" for number in range(n)], "text": text})


def test_a_warm_start_saves_passes(store, abstracts):
    ss.ingest(store, abstracts[14:]).fit(ss.LSA(50))
    corpus = ss.ingest(store, abstracts[:14])
    warm, cold = (corpus.fit(ss.LSA(50), warm_start=w).model for w in (True, False))
    assert warm.n_passes_ <= 0.8 * cold.n_passes_
    np.testing.assert_allclose(warm.singular_values_, cold.singular_values_, 1e-3)


@pytest.mark.parametrize("change", ["new", "grown", "shrunk"])
def test_a_warm_start_misses_no_axis_that_has_just_got_in(store, abstracts, change):
    values = ss.ingest(store, abstracts).fit(ss.LSA(60), name="wide").model.singular_values_ ** 2
    k = int(np.sum(values > 4)) + (2 if change == "shrunk" else 1)
    before, after = {"new": (0, 4), "grown": (3, 4), "shrunk": (6, 3)}[change]
    if before:
        ss.ingest(store, copies(before))
    ss.open(store).fit(ss.LSA(k))
    corpus = ss.ingest(store, pd.concat([copies(after), copies(before, "")[after:]]))
    warm = corpus.fit(ss.LSA(k), warm_start=True).model
    exact = corpus.fit(ss.LSA(k, tol=1e-6), name="exact").model
    np.testing.assert_allclose(warm.singular_values_, exact.singular_values_, 1e-3)


@WARM
def test_a_new_theme_gets_a_topic_and_the_old_ones_keep_ids_and_names(store, caplog, warm):
    before = ss.ingest(store, OLD).fit(ss.PLSA(3))
    assert before.changes().empty
    with caplog.at_level(logging.INFO, "semspace"):
        after = ss.ingest(store, SKY).fit(ss.PLSA(4), warm_start=warm)
    changes = after.changes()
    assert changes["status"].tolist() == ["same", "same", "same", "new"]
    assert changes["earlier_axis"][:3].tolist() == [0, 1, 2]
    assert after.axes()["name"].tolist() == [*before.axes()["name"], changes["name"][3]]
    assert changes["name"][3].startswith("sky")
    assert "3 same, 0 moved or mixed, 1 new ('sky" in caplog.text


def test_a_warm_start_finds_room_for_a_theme_among_as_many_topics(store):
    before = ss.ingest(store, OLD).fit(ss.PLSA(6)).axes()["name"]
    after = ss.ingest(store, SKY[:40]).fit(ss.PLSA(6), warm_start=True)
    assert [name[:3] for name in named(after, "new")] == ["sky"]
    assert len(named(after, "gone")) == 1
    assert (after.axes()["name"] == before).sum() == 5


def test_a_name_outlasts_its_words_and_later_refits(store):
    names = ss.ingest(store, OLD).fit(ss.PLSA(3)).axes()["name"].tolist()
    corpus = ss.ingest(
        store, OLD.assign(text=OLD["text"].str.replace(r"sea1\b", "brine", regex=True))
    )
    for warm in (True, False):
        space = corpus.fit(ss.PLSA(3), warm_start=warm)
        assert space.axes()["name"].tolist() == named(space, "same") == names
    assert "sea1" in " ".join(names).split()
    assert "sea1" not in space.terms


@WARM
def test_fewer_topics_keep_their_names(store, warm):
    corpus = ss.ingest(store, DOCUMENTS)
    before = corpus.fit(ss.PLSA(6)).axes()["name"]
    changes = corpus.fit(ss.PLSA(4), warm_start=warm).changes()
    assert (changes["status"] == "gone").sum() == 2
    assert changes["name"].tolist() == before[changes["earlier_axis"]].tolist()


@WARM
@pytest.mark.parametrize("kind", [ss.LSA, ss.WordSpace])
def test_the_axis_of_a_new_theme_is_new(store, kind, warm):
    ss.ingest(store, OLD).fit(kind(3))
    space = ss.ingest(store, SKY).fit(kind(4), warm_start=warm)
    assert len(named(space, "new")) == 1
    assert not named(space, "gone")


@WARM
def test_classes_are_matched_by_name(store, warm):
    ss.ingest(store, OLD).fit(ss.CISS())
    documents = DOCUMENTS.assign(labels=DOCUMENTS["labels"].replace("art", "paint"))
    changes = ss.ingest(store, documents).fit(ss.CISS(), warm_start=warm).changes()
    assert changes["name"].tolist() == ["law", "paint", "sea", "sky", "art"]
    assert changes["status"].tolist() == ["moved", "new", "same", "new", "gone"]
    assert changes["earlier_axis"].fillna(-1).tolist() == [1, -1, 2, -1, 0]


@pytest.mark.parametrize("model", [ss.Rieger(3), ss.Rieger(None), ss.BM25(), ss.CISS()], ids=repr)
def test_a_repeated_fit_changes_nothing(built, model):
    for name in ("lsa", "lsa"):  # at first it replaces a space of another kind
        space = built.fit(model, name=name, warm_start=True)
    assert set(space.changes()["status"]) <= {"same"}
    assert space.entry.lineage["version"] == built.store.manifest.version - 1


def test_the_command(store, run):
    ss.ingest(store, OLD).fit(ss.PLSA(3))
    assert json.loads(run("changes", store, "--json").stdout) == []
    ss.ingest(store, SKY).fit(ss.PLSA(4))
    assert json.loads(run("changes", store, "--json").stdout)[3]["earlier_axis"] is None
    assert run("changes", store).stdout.splitlines()[-1].split()[-3:-1] == ["new", "-"]


@pytest.mark.parametrize("seed", range(4))
def test_an_axis_unlike_all_earlier_ones_is_named_by_its_own_terms(store, seed):
    ss.ingest(store, OLD).fit(ss.LSA(5))
    space = ss.ingest(store, copies(30)).fit(ss.LSA(5, random_state=seed))
    assert [sorted(name.split()) for name in named(space, "new")] == [["frotz", "gnusto", "zork"]]
