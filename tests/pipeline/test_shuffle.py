import os
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import semspace as ss
from semspace.pipeline import shuffle
from semspace.pipeline.execution.resources import current
from semspace.pipeline.ingest import reconciling
from semspace.storage.folders import Disk

ROWS = 50


@pytest.fixture(autouse=True)
def small_buckets(monkeypatch):
    monkeypatch.setattr(shuffle, "ROWS_PER_BUCKET", ROWS)


def shuffled(folder, n_sources, n_keys=10**6):
    """What went in, and the rows of each bucket."""
    rng = np.random.default_rng(0)
    keys = rng.integers(n_keys, size=(n_sources, ROWS)).astype(str)
    tables = [
        pa.table({"key": pa.array(row, pa.large_string()), "place": ROWS * n + np.arange(ROWS)})
        for n, row in enumerate(keys)
    ]
    notes, buckets = shuffle.shuffle(
        lambda number: (tables[number], number),
        range(n_sources),
        lambda _, rows: rows.to_pylist(),
        key="key",
        n_rows=keys.size,
        near=Disk(folder),
        resources=current(),
        name="Test",
    )
    assert notes == list(range(n_sources))
    return pa.concat_tables(tables).to_pylist(), buckets


@pytest.mark.parametrize("n_keys", [1, 200])
@pytest.mark.parametrize("fan_out", [2, 5, 64])
def test_rows_with_one_key_meet_in_one_bucket_in_order(tmp_path, monkeypatch, fan_out, n_keys):
    in_one_round = shuffled(tmp_path, 23, n_keys)[1]
    monkeypatch.setattr(shuffle, "_FAN_OUT", fan_out)
    rows, buckets = shuffled(tmp_path, 23, n_keys)
    homes = defaultdict(set)
    for number, bucket in enumerate(buckets):
        for row in bucket:
            homes[row["key"]].add(number)
    assert buckets == [[row for row in rows if homes[row["key"]] == {n}] for n in range(23)]
    assert buckets == in_one_round
    assert not any(tmp_path.iterdir())


def test_reads_do_not_grow_with_the_square_of_the_corpus(tmp_path, monkeypatch):
    reads, read = [], Disk.read
    monkeypatch.setattr(Disk, "read", lambda *args: reads.append(1) or read(*args))
    monkeypatch.setattr(shuffle, "_FAN_OUT", 6)
    shuffled(tmp_path, 216)
    assert len(reads) < 1.2 * 3 * 6 * 216  # three rounds, of six reads for each task


def test_a_read_only_store_is_shuffled_by_the_driver(tmp_path, monkeypatch, scheduler):
    """Its scratch folder is then one that workers on other machines would not see."""
    reads, read = [], Disk.read
    monkeypatch.setattr(Disk, "read", lambda *args: reads.append(1) or read(*args))
    with ss.resources(scheduler=scheduler):
        shuffled(tmp_path, 2)
        assert not reads
        monkeypatch.setattr(os, "access", lambda *_: False)
        shuffled(tmp_path, 2)
        assert reads


def test_edits_reach_their_shards_through_many_buckets_and_tasks(corpus_of, monkeypatch):
    monkeypatch.setattr(reconciling, "_ROWS_PER_EDITING_TASK", 2 * ROWS)
    table = pd.DataFrame({"id": np.arange(300).astype(str), "text": "old"})
    root = corpus_of(table, shard_size=20).store.root
    table.loc[::3, "text"] = "new"
    table = pd.concat([table[30:], pd.DataFrame({"id": ["extra"], "text": "new"})])

    documents = ss.ingest(root, table, shard_size=20, prune=True).documents(["text"])
    assert sorted(documents.to_numpy().tolist()) == sorted(table.to_numpy().tolist())

    ids = corpus_of(pd.DataFrame({"text": np.arange(300) % 100}).astype(str), shard_size=20)
    suffixes = ids.documents([])["id"].str[16:]
    assert suffixes.tolist() == [""] * 100 + ["-2"] * 100 + ["-3"] * 100
