"""Drift is nothing on a steady corpus, and passes the threshold with a new theme."""

import json

import numpy as np
import pandas as pd
import pytest
from corpora import shared, themed
from msgspec.structs import replace
from sklearn.metrics import f1_score

import semspace as ss
from semspace.pipeline.lsa.residuals import captured_when_left_out
from semspace.pipeline.spaces.drift import DRIFT_THRESHOLD, unknown_shares
from semspace.pipeline.spaces.kinds import open_space
from semspace.storage.shards import Shard
from semspace.storage.store import Store

DOCUMENTS = themed(900, words_per_theme=1500)
OLD = DOCUMENTS.query("labels != 'sky'")
FIRST, STEADY, SKY = OLD[:350], OLD[350:], DOCUMENTS.query("labels == 'sky'")[:60]
MODELS = {
    "lsa": (ss.LSA(40), {}),
    "plsa": (ss.PLSA(3), {}),
    "batch": (ss.PLSA(3, schedule="batch"), {}),
    "ciss": (ss.CISS(), {}),
    "latent": (ss.CISS(), {"on": "lsa"}),
    "rieger": (ss.Rieger(5), {"max_terms": 300}),
    "wordspace": (ss.WordSpace(5), {"min_df": 3}),
    "limited": (ss.BM25(), {"where": {"split": "train"}}),
    "bm25": (ss.BM25(), {}),
}


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """The corpus at its fit, after documents like the first, and after a new theme."""
    path = tmp_path_factory.mktemp("drift") / "store.zarr"
    corpus = ss.ingest(path, FIRST, shard_size=200)
    for name, (model, options) in MODELS.items():
        corpus.fit(model, name=name, **options)
    return corpus, ss.ingest(path, STEADY), ss.ingest(path, SKY)


@pytest.mark.parametrize("name", MODELS)
def test_only_a_new_theme_is_drift(nights, name):
    fitted, steady, changed = (corpus.spaces[name].drift() for corpus in nights)
    assert (fitted["new_documents"], fitted["drift"], fitted["loss"]) == (0, 0, None)
    assert (steady["new_documents"], steady["gone_documents"]) == (len(STEADY), 0)
    assert steady["unknown_share"] == pytest.approx(steady["unknown_baseline"], abs=0.02)
    assert steady["drift"] < DRIFT_THRESHOLD
    assert changed["drift"] == 0 if name == "bm25" else changed["drift"] > DRIFT_THRESHOLD
    assert json.loads(json.dumps(changed, allow_nan=False)) == changed


def test_the_figures_are_those_of_their_definitions(nights):
    corpus, new = nights[2], pd.concat([STEADY, SKY])
    lsa, ciss = corpus.spaces["lsa"], corpus.spaces["ciss"]
    tokens = new["text"].str.split().explode()
    unknown = 1 - tokens.isin(lsa.terms).mean()
    assert lsa.drift()["unknown_share"] == pytest.approx(unknown)
    assert unknown_shares([lsa.geometry], corpus.store.shards()[2:]) == pytest.approx([unknown])

    rows = corpus.matrix(like=lsa).to_scipy()[len(FIRST) :].toarray()
    outside = rows - rows @ lsa.model.components_.T @ lsa.model.components_
    assert lsa.drift()["loss"] == pytest.approx(np.sum(outside**2) / np.sum(rows**2), 1e-4)

    given = pd.get_dummies(new["labels"])[[*ciss.classes, "sky"]]
    taken = np.pad(ciss.transform(new["text"]) > ciss.model.thresholds_, [(0, 0), (0, 1)])
    assert ciss.drift()["loss"] == pytest.approx(1 - f1_score(given, taken, average="micro"))


def test_the_integral_equals_leaving_a_document_out():
    X = np.random.default_rng(0).standard_normal((40, 12)) * np.geomspace(3, 0.3, 12)
    values, axes = np.linalg.eigh(X.T @ X)
    cut, expected = values[6:8].mean(), []
    for x in X:
        left, vectors = np.linalg.eigh(X.T @ X - np.outer(x, x))
        expected.append(np.sum((x @ vectors[:, left > cut]) ** 2))
    captured = captured_when_left_out(values, (X @ axes) ** 2, cut)
    np.testing.assert_allclose(captured, expected, rtol=1e-3)


def test_the_baseline_of_real_text_is_not_the_fit_itself(store):
    texts = pd.read_parquet(shared("cran.docs.parquet")).sample(frac=1, random_state=0)
    model = ss.ingest(store, texts[:700]).fit(ss.LSA(100)).model
    drift = ss.ingest(store, texts[700:]).spaces["lsa"].drift()
    assert (model.reconstruction_error_ / model.frobenius_norm_) ** 2 < drift["loss"] - 0.15
    assert drift["loss_baseline"] == pytest.approx(drift["loss"], abs=0.02)


def test_a_changed_document_is_new_and_gone_and_old_shards_stay_unread(built, store, monkeypatch):
    corpus = ss.ingest(store, themed()[:7].assign(text="sky1 unheard"))
    read, counts = [], Shard.stored_counts
    monkeypatch.setattr(Shard, "stored_counts", lambda s: read.append(s.entry) or counts(s))
    drift = corpus.spaces["lsa"].drift()
    assert (drift["new_documents"], drift["gone_documents"], drift["unknown_share"]) == (7, 7, 0.5)
    assert read == corpus.store.manifest.shards[-1:]


@pytest.mark.parametrize("name", MODELS)
def test_a_space_without_lineage_answers(nights, name):
    store = nights[2].store
    bare = replace(store.manifest.spaces[name], lineage={})
    space = open_space(Store(store.root, replace(store.manifest, spaces={name: bare})), name)
    drift, expected = space.drift(), nights[2].spaces[name].drift()
    for key in ("fitted_version", "new_documents", "gone_documents", "unknown_share", "loss"):
        assert drift[key] == expected[key]
    assert drift["unknown_baseline"] is drift["loss_baseline"] is None
    assert (drift["drift"] > 0) == (name != "bm25")
    assert space.changes().empty


def test_the_command(nights, run):
    store = nights[2].store.root
    (printed,) = json.loads(run("drift", store, "--space", "lsa", "--json").stdout)
    assert printed == nights[2].spaces["lsa"].drift()
    verdicts = {row[0]: row[-1] for row in map(str.split, run("drift", store).stdout.splitlines())}
    assert (verdicts["plsa"], verdicts["bm25"]) == ("yes", "no")
    assert run("drift", store, "--space", "none").exit_code == 2


def test_a_cluster_measures_the_same(nights, run, scheduler):
    command = ("drift", nights[2].store.root, "--json")
    here, there = (json.loads(run(*command, *o).stdout) for o in ((), ("--scheduler", scheduler)))
    assert [row["drift"] for row in there] == pytest.approx([row["drift"] for row in here])
