import logging
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pandas as pd
import pytest
from corpora import themed

import semspace as ss
from semspace.storage.objects import Writer


def write(path, **columns):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def texts_of(corpus):
    return corpus.documents().set_index("id")["preview"].to_dict()


def test_an_overwritten_export_adds_and_updates_but_deletes_nothing(store, tmp_path, caplog):
    ss.ingest(store, write(tmp_path / "export.csv", id=["a", "b", "c"], text=["x", "y", "old"]))
    write(tmp_path / "export.csv", id=["b", "c", "d"], text=["y", "new", "z"])
    with caplog.at_level(logging.INFO, "semspace"):
        corpus = ss.ingest(store, tmp_path / "export.csv")
    assert texts_of(corpus) == {"a": "x", "b": "y", "c": "new", "d": "z"}
    assert sorted(corpus.terms()["term"]) == ["new", "x", "y", "z"]
    assert "1 documents added, 1 updated, 1 unchanged" in caplog.text


def test_unchanged_files_make_no_new_version(store, tmp_path):
    path = write(tmp_path / "a.csv", text=["x"])
    assert ss.ingest(store, path).info() == ss.ingest(store, path).info()


def test_a_moved_folder_doubles_nothing(store, tmp_path):
    write(tmp_path / "in" / "a.csv", text=["same", "same", "other"])
    (tmp_path / "in" / "note.txt").write_text("a file")
    before = texts_of(ss.ingest(store, tmp_path / "in"))
    assert len(before) == 4
    assert texts_of(ss.ingest(store, shutil.move(tmp_path / "in", tmp_path / "out"))) == before


def test_a_text_that_recurs_in_a_new_file_is_a_new_document(store, tmp_path):
    for name in ("a.csv", "b.csv"):
        write(tmp_path / "in" / name, text=["same"])
        corpus = ss.ingest(store, tmp_path / "in")
    assert len(texts_of(corpus)) == 2


def test_later_ingests_use_the_first_analyser(store):
    ss.ingest(store, pd.Series(["the frogs"]), language="english", stem=True)
    assert ss.ingest(store, pd.Series(["a frog"])).terms()["count"].tolist() == [2]
    with pytest.raises(ss.SemspaceError, match="made with language english"):
        ss.ingest(store, pd.Series(["der Frosch"]), language="german")


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_the_store_whole(store, tmp_path, built, stop, status):
    expected = built.search("sky1")
    more = themed(3000, seed=1).assign(id=lambda table: "new-" + table["id"])
    more.to_parquet(tmp_path / "more.parquet")
    command = [sys.executable, "-m", "semspace.workflows.cli", "ingest", store]
    with subprocess.Popen(
        [*command, tmp_path / "more.parquet", "--shard-size", "1"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(store.glob("data/0000000003-*/shards/*")):
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    pd.testing.assert_frame_equal(ss.open(store).search("sky1"), expected)

    assert len(corpus := ss.ingest(store, tmp_path / "more.parquet")) == len(built) + 3000
    assert corpus.verify() > 0.9 * sum(path.is_file() for path in store.glob("data/**/*"))


def test_text_files_of_one_name_are_told_apart_and_keep_their_ids(store, tmp_path):
    for day in ("day1", "day2"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "1.txt").write_text(day)
        ss.ingest(store, tmp_path / day)
    (tmp_path / "day1" / "1.txt").write_text("edited")
    expected = {"1.txt": "edited", "day2/1.txt": "day2"}
    assert texts_of(ss.ingest(store, [tmp_path / "day2", tmp_path / "day1"])) == expected
    copy = shutil.copytree(tmp_path / "day1", tmp_path / "copy")
    assert texts_of(ss.ingest(store, copy)) == expected


def test_the_same_words_from_another_author_replace_nothing(store, tmp_path):
    for name in ("ann", "bob", "ann", "bob"):
        corpus = ss.ingest(store, write(tmp_path / f"{name}.csv", text=["thanks"], user=[name]))
    assert sorted(corpus.documents()["user"]) == ["ann", "bob"]


def test_an_odd_file_does_not_erase_the_chosen_columns(store, tmp_path):
    columns = {"sku": ["s1"], "title": ["the title"], "body": ["the body"]}
    ss.ingest(store, write(tmp_path / "a.csv", **columns), id="sku", text="title")
    ss.ingest(store, write(tmp_path / "odd.csv", body=["other"]))
    texts = texts_of(ss.ingest(store, tmp_path / "a.csv"))
    assert (len(texts), texts["s1"]) == (2, "the title")


def test_keep_text_adds_the_text_of_stored_documents(store, tmp_path):
    ss.ingest(store, path := write(tmp_path / "a.csv", text=["words"]))
    assert ss.ingest(store, path, keep_text=True).documents()["text"].tolist() == ["words"]


def test_a_stopped_run_s_shards_and_vectors_are_reused(store, built, monkeypatch):
    more, written, real = themed(200, seed=1), [], Writer._write

    def write(self, name, files):
        if name.endswith(stop_at):
            raise KeyboardInterrupt
        written.append(name)
        return real(self, name, files)

    monkeypatch.setattr(Writer, "_write", write)
    with ss.resources(workers=1):
        for stop_at in ("3-0-2/counts", "vectors/0/3-0-2"):  # noqa: B007 (`write` reads it)
            with pytest.raises(KeyboardInterrupt):
                ss.ingest(store, more, shard_size=50)
        next(store.glob("data/*/shards/3-0-0/terms.parquet")).write_bytes(b"torn")
        stop_at = "nothing"
        corpus = ss.ingest(store, more, shard_size=50)
    counts = Counter(name for name in written if "vectors" in name or name.endswith("counts"))
    assert (len(counts), [name for name, n in counts.items() if n > 1]) == (
        8,
        ["shards/3-0-0/counts"],
    )
    assert corpus.verify()
