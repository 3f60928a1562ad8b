import errno
import json
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
import zarr
from corpora import themed

import semspace as ss
from semspace.storage.errors import DamageError, StoreBusyError
from semspace.storage.folders import Disk
from semspace.storage.transaction import transaction


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_store_can_be_read_with_zarr_and_pyarrow_alone(store, built):
    """Follows docs/store-format.md."""
    corpus = ss.ingest(store, pd.DataFrame({"id": ["d3"], "text": ["sky1 sky1 new"]}))
    manifest = json.loads(max(store.glob("manifests/*.json")).read_text())["manifest"]
    space = manifest["spaces"]["lsa"]
    ids, counts, vectors = [], [], []
    for shard in manifest["shards"]:
        live = np.ones(shard["n_rows"], bool)
        if shard["mask"]:
            live = ~zarr.open_array(store / shard["mask"]["path"], mode="r")[:]
        group = zarr.open_group(store / shard["counts"]["path"], mode="r")
        arrays = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        rows = sp.csr_array(arrays, tuple(group.attrs["shape"])).toarray()
        terms = pq.read_table(store / shard["terms"]["path"])["term"].to_pylist()
        counts.append(pd.DataFrame(rows[live], columns=terms))
        ids += pq.read_table(store / shard["ids"]["path"])["id"].filter(live).to_pylist()
        path = space["vectors"][shard["name"]]["path"]
        vectors.append(zarr.open_array(store / path, mode="r")[:][live])

    matrix, lsa = corpus.matrix("counts"), corpus.spaces["lsa"]
    assert ids == corpus.documents()["id"].tolist()
    table = pd.concat(counts).fillna(0)[matrix.terms]
    np.testing.assert_array_equal(table, matrix.to_scipy().toarray())
    np.testing.assert_array_equal(np.concatenate(vectors), lsa.document_vectors)
    components = zarr.open_array(store / space["arrays"]["components"]["path"], mode="r")[:]
    np.testing.assert_array_equal(components.T, lsa.model.components_)
    assert pq.read_table(store / space["terms"]["path"])["form"].to_pylist() == lsa.terms


def delete(path):
    path.unlink()


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [delete, flip_a_bit])
@pytest.mark.parametrize(
    ("file", "use"),
    [
        ("shards/1-0-2/counts/data/c.0", lambda corpus: corpus.matrix().to_scipy()),
        ("shards/1-0-2/counts/indptr/zarr.json", lambda corpus: corpus.fit(ss.LSA(2))),
        ("shards/1-0-2/documents.parquet", lambda corpus: corpus.documents()),
        ("vectors/0/1-0-2/c.0.0", lambda corpus: corpus.search("sky1")),
    ],
)
def test_damage_is_an_error_that_names_the_shard(store, built, harm, file, use):
    assert built.verify() > 50
    harm(next(store.glob(f"data/*/{file}")))
    for action in (use, ss.Corpus.verify):
        with pytest.raises(DamageError, match=file):
            action(ss.open(store))


def test_a_damaged_manifest_is_an_error(store, built):
    flip_a_bit(max(store.glob("manifests/*")))
    with pytest.raises(DamageError, match=r"0000000002\.json"):
        ss.open(store)


def test_a_later_format_asks_for_an_upgrade(store, built):
    path = max(store.glob("manifests/*"))
    path.write_text(path.read_text().replace('"format":2', '"format":99'))
    with pytest.raises(ss.SemspaceError, match="Upgrade semspace"):
        ss.open(store)


def test_a_moved_read_only_store_answers(tmp_path, store, built):
    expected = built.search("sea2")
    moved = shutil.move(store, tmp_path / "elsewhere")
    for path in [moved, *moved.rglob("*")]:
        path.chmod(0o555)
    before = snapshot(moved)
    pd.testing.assert_frame_equal(ss.open(moved).search("sea2"), expected)
    assert snapshot(moved) == before
    assert not any(str(tmp_path).encode() in content for content in before.values())


def test_a_reader_keeps_its_version(store, built):
    expected = built.search("sea2")
    reader = ss.open(store)
    ss.ingest(store, themed(seed=1)).fit(ss.LSA(3))
    pd.testing.assert_frame_equal(reader.search("sea2"), expected)


def test_a_second_writer_is_turned_away(store, built):
    with transaction(Disk(store)), pytest.raises(StoreBusyError):
        built.fit(ss.LSA(2))
    assert built.fit(ss.LSA(2)).entry.n_axes == 2


@pytest.mark.parametrize("n_writes", [0, 5, 20])
@pytest.mark.parametrize(
    ("fault", "raised", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), ss.SemspaceError, "Free some disk"),
        (KeyboardInterrupt("stop"), KeyboardInterrupt, "stop"),
    ],
)
def test_a_failed_write_changes_nothing(
    store, built, monkeypatch, n_writes, fault, raised, message
):
    before, writes, real = snapshot(store), iter(range(n_writes)), Disk.write

    def write(*args, **options):
        if next(writes, None) is None:
            raise fault
        real(*args, **options)

    monkeypatch.setattr(Disk, "write", write)
    with ss.resources(workers=1), pytest.raises(raised, match=message):
        ss.ingest(store, themed(seed=1), shard_size=50)
    after = snapshot(store)
    if raised is KeyboardInterrupt:  # what it had finished is kept for the next run
        after = {path: data for path, data in after.items() if "0000000003-" not in str(path)}
    assert after == before


def test_a_folder_that_is_not_a_store_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("precious")
    for action in (lambda: ss.ingest(tmp_path, themed(4)), lambda: ss.open(tmp_path)):
        with pytest.raises(ss.SemspaceError, match="not a semspace store"):
            action()
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize("keeps_folder", [True, False])
def test_lost_manifests_do_not_cost_the_data(store, built, keeps_folder):
    shutil.rmtree(store / "manifests")
    if keeps_folder:
        (store / "manifests").mkdir()
    before = snapshot(store / "data")
    with pytest.raises(ss.SemspaceError, match="damaged"):
        ss.ingest(store, themed(4))
    assert snapshot(store / "data") == before
