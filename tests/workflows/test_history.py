"""Versions, pruning and gc."""

import errno
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from corpora import themed

import semspace as ss
from semspace.storage.errors import StoreBusyError
from semspace.storage.folders import Disk
from semspace.storage.spill import spill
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


def test_gc_frees_the_scratch_of_a_dead_reader_alone(store, built):
    die = (
        "import os, sys; from semspace.storage import spill, store\n"
        "with spill.spill(store.store_root(sys.argv[1]), False) as files:\n"
        "    files.folder.write('rows', bytes(5000)); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", die, store], check=True)
    with spill(Disk(store), is_shared=False) as living:
        living.folder.write("rows", b"1")
        assert ss.gc(store)["freed_bytes"] == 5000
        assert list(store.glob("scratch-*")) == [living.folder.path]


def test_gc_frees_what_was_being_made_or_discarded_at_a_kill(store, built):
    left = [store / "checkpoints-0123abcd", store / "data" / "0000000002-0123abcd"]
    for folder in (*left, store / "checkpoints-of-mine", store / "scratch-notes"):
        folder.mkdir()
    (store / "scratch-notes" / "file").touch()
    ss.gc(store)
    assert not any(folder.exists() for folder in left)
    assert (store / "checkpoints-of-mine").exists()
    assert (store / "scratch-notes" / "file").exists()


def test_gc_makes_room_on_a_full_disk(store, built, monkeypatch):
    ss.ingest(store, themed(100, seed=1), shard_size=20).fit(ss.LSA(3))
    write, used = Disk.write, lambda: sum(Disk(store).sizes().values())
    capacity = used()

    def write_if_it_fits(self, key, *parts, **options):
        if used() + sum(memoryview(part).nbytes for part in parts) > capacity:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, key, *parts, **options)

    monkeypatch.setattr(Disk, "write", write_if_it_fits)
    result = ss.gc(store, keep_days=0)
    assert (result["removed_versions"], result["kept_versions"]) == ([1, 2, 3], [4])
    assert ss.open(store).verify() == n_files(store)


def test_a_reader_whose_version_is_deleted_is_told_to_open_it_again(store, built):
    ss.open(store).fit(ss.LSA(3))
    ss.gc(store, keep_days=0)
    with pytest.raises(ss.SemspaceError, match="open the store again"):
        built.search("sky1")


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


def test_a_store_with_masked_rows_and_no_other_columns_has_a_report(store, export, tmp_path):
    ss.ingest(store, export("1.csv", "a b c"))
    corpus = ss.ingest(store, export("1.csv", "a b"), prune=True)
    corpus.fit(ss.BM25())
    assert corpus.store.shards()[0].documents([]).num_columns == 0
    corpus.report(tmp_path / "r.html")
    assert (tmp_path / "r.html").exists()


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
