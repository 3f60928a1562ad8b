"""Versions, pruning and gc."""

import json

import numpy as np
import pandas as pd
import pytest
from corpora import themed

import semspace as ss
from semspace.storage.errors import StoreBusyError
from semspace.storage.folders import Disk
from semspace.storage.transaction import transaction


@pytest.fixture
def export(tmp_path):
    """Write a file of the inputs, with a document for each id."""
    (folder := tmp_path / "in").mkdir()

    def write(name, ids):
        rows = [{"id": id_, "text": f"word of{id_}"} for id_ in ids.split()]
        pd.DataFrame(rows, columns=["id", "text"]).to_csv(folder / name, index=False)
        return folder

    return write


def ids_of(corpus):
    return " ".join(sorted(corpus.documents()["id"]))


def n_files(store):
    return sum(path.is_file() for path in store.glob("data/**/*"))


def test_earlier_versions_stay_readable_and_can_come_back(store, built, run):
    expected = built.search("sky1")
    ss.ingest(store, themed(seed=1)).fit(ss.LSA(3))
    pd.testing.assert_frame_equal(ss.open(store, version=2).search("sky1"), expected)
    assert run("rollback", store, 2).exit_code == 0
    ss.gc(store, keep_days=0)
    pd.testing.assert_frame_equal(ss.open(store).search("sky1"), expected)
    assert "no version 2" in run("rollback", store, 2).stderr


def test_gc_keeps_recent_versions_and_frees_the_rest(store, export, run):
    for ids in ("a b", "c", "d"):
        ss.ingest(store, export("x.csv", ids)).fit(ss.BM25())
    assert ss.gc(store)["removed_versions"] == []
    assert ss.gc(store, keep_days=0, keep=2)["kept_versions"] == [5, 6]
    assert ss.open(store, version=5).verify()
    assert json.loads(run("gc", store, "--keep-days", 0, "--json").stdout)["freed_bytes"] > 0
    assert ss.open(store).verify() == n_files(store)
    assert [row["note"] for row in json.loads(run("versions", store, "--json").stdout)] == [
        "fit bm25"
    ]


def test_compaction_changes_no_answer(store, tmp_path):
    for number in range(6):
        part = themed(40, seed=number).assign(id=[f"d{25 * number + n}" for n in range(40)])
        part.assign(**{f"extra{number}": number}).to_csv(tmp_path / f"{number}.csv", index=False)
        corpus = ss.ingest(store, tmp_path / f"{number}.csv", language="english", stem=True)
    for model in (ss.LSA(4), ss.BM25(), ss.WordSpace(3)):
        corpus.fit(model)
    ss.gc(store)
    after = ss.open(store)
    assert (corpus.info()["shards"], after.info()["shards"]) == (6, 1)
    for ask in (ss.Corpus.documents, ss.Corpus.terms, lambda c: c.search("sky1 sea2", 30)):
        pd.testing.assert_frame_equal(ask(after), ask(corpus))
    again = after.fit(ss.WordSpace(3), name="again").model.singular_values_
    np.testing.assert_allclose(again, corpus.spaces["wordspace"].model.singular_values_, 1e-5)


def test_gc_beside_a_writer_spares_its_work(store, built):
    ss.ingest(store, themed(seed=1))
    with transaction(Disk(store)) as writing:
        stored = writing.writer.write_array("unfinished", np.ones(3))
        assert ss.gc(store, keep_days=0)["removed_versions"] == [1, 2]
        assert writing.writer.array(stored).sum() == 3
        with pytest.raises(StoreBusyError):
            ss.gc(store, forget_pruned=True)
        writing.commit(writing.base.manifest)
    assert ss.open(store).verify() == n_files(store)


def test_prune_leaves_what_the_inputs_hold_now(store, export):
    export("1.csv", "a b")
    ss.ingest(store, folder := export("2.csv", "c d")).fit(ss.BM25())
    ss.ingest(store, export("3.csv", "a e"))  # a is in two files now
    assert ids_of(ss.ingest(store, export("2.csv", "c"))) == "a b c d e"
    assert ids_of(ss.ingest(store, folder, prune=True)) == "a b c e"
    (folder / "3.csv").unlink()
    corpus = ss.ingest(store, folder, prune=True)
    assert ids_of(corpus) == "a b c"
    assert sorted(corpus.terms()["term"]) == ["ofa", "ofb", "ofc", "word"]
    assert ss.ingest(store, folder, prune=True).info() == corpus.info()


def test_prune_refuses_an_input_without_documents(store, export, tmp_path):
    ss.ingest(store, folder := export("1.csv", "a b"))
    (tmp_path / "empty").mkdir()
    for other in ("absent/*.csv", "empty"):
        with pytest.raises(ss.SemspaceError, match="matches no file"):
            ss.ingest(store, [folder, tmp_path / other], prune=True)
    export("2.csv", "c")
    with pytest.raises(ss.SemspaceError, match="nothing was pruned"):
        ss.ingest(store, [export("1.csv", "") / "1.csv", folder / "2.csv"], prune=True)
    assert ids_of(ss.open(store)) == "a b"


def test_pruned_documents_can_be_removed_for_good(store, export):
    ss.ingest(store, export("1.csv", "a"), keep_text=True)
    ss.ingest(store, export("2.csv", "b c d e secret")).fit(ss.LSA(1), min_df=2, weighting="tfidf")
    ss.ingest(store, export("2.csv", "b c d e"), prune=True)
    assert ss.gc(store)["versions_with_pruned"] == [2, 3, 4]
    result = ss.gc(store, forget_pruned=True)
    assert (result["kept_versions"], result["versions_with_pruned"]) == ([1, 5], [])
    tables = [pd.read_parquet(path).to_csv() for path in store.rglob("*.parquet")]
    assert "ofb" in "".join(tables)
    assert "secret" not in "".join(tables)


@pytest.mark.parametrize("stem", [False, True])
def test_appending_gives_the_terms_of_one_ingest(corpus_of, store, stem):
    texts = [f"{text} {'cats' if n < 100 else 'cat'}" for n, text in enumerate(themed()["text"])]
    options = {"language": "english", "stem": stem}
    for start in range(0, len(texts), 80):
        corpus = ss.ingest(store, texts[start : start + 80], **options)
    whole = corpus_of(texts, **options)
    pd.testing.assert_frame_equal(corpus.terms(), whole.terms())
    assert corpus.store.manifest.totals == whole.store.manifest.totals
