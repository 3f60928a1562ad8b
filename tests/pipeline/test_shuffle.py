import os
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest

import semspace as ss
from semspace.pipeline import shuffle
from semspace.pipeline.execution.resources import current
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
