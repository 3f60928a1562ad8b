"""Every export is loaded by the tool that it is meant for."""

import csv
import datetime
import json
import os
import resource
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from corpora import themed

import semspace as ss
from semspace.pipeline import inspection
from semspace.storage.errors import DamageError, InputError
from semspace.workflows.exporting.results import RESULTS

TEST = {"split": "test"}
EVERY_EXPORT = [(what, suffix) for what in RESULTS for suffix in RESULTS[what] if what != "axes"]


@pytest.fixture(scope="module")
def texts():
    """By id. Two were replaced, so their first rows are masked, and one has no terms."""
    texts = themed().set_index("id")
    texts.loc[["d0", "d77"], "text"] = ["sky1 sky2 " + "sky3 " * 70_000, "!!!"]
    return texts


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("exports") / "store.zarr"
    ss.ingest(path, themed(), shard_size=50)
    corpus = ss.ingest(path, texts.loc[["d0", "d77"]].reset_index())
    for model in (ss.LSA(6), ss.PLSA(4), ss.CISS(), ss.BM25()):
        corpus.fit(model)
    assert sum(shard.n_masked for shard in corpus.store.manifest.shards) == 2
    return corpus


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def read_table(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, keep_default_na=False)


def beside(path, side):
    return pd.read_parquet(f"{path}.{side}.parquet")


def read_dense(path):
    if path.suffix == ".npy":
        return beside(path, "rows"), np.load(path)
    table = read_table(path)
    return table, table.filter(like="axis_").to_numpy(np.float32)


def read_matrix(path):
    if path.suffix == ".h5ad":
        data = pytest.importorskip("anndata").read_h5ad(path)
        return data.X, data.obs.reset_index(), data.var.reset_index()
    is_text = path.suffix == ".mtx"
    values = scipy.io.mmread(path, spmatrix=False) if is_text else scipy.sparse.load_npz(path)
    return values.tocsr(), beside(path, "rows"), beside(path, "columns")


@pytest.mark.parametrize("where", [None, TEST, {"id": "d201"}])
@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".npy"])
def test_each_vector_is_beside_its_id_and_metadata(corpus, texts, out, suffix, where):
    corpus.export("vectors", path := out / f"v{suffix}", where=where)
    rows, vectors = read_dense(path)
    expected, space = corpus.documents(where=where), corpus.spaces["lsa"]
    columns = ["id", "split", "preview"]
    assert rows[columns].to_numpy().tolist() == expected[columns].to_numpy().tolist()
    assert "text" not in rows
    np.testing.assert_allclose(vectors, space.transform(texts["text"][rows["id"]]), atol=1e-6)
    if not where:
        np.testing.assert_array_equal(vectors, space.document_vectors)


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".npy"])
def test_term_vectors(corpus, out, suffix, monkeypatch):
    monkeypatch.setattr("semspace.workflows.exporting.sources._NUMBERS_PER_SLICE", 300)
    monkeypatch.setattr("semspace.workflows.exporting.sources._LEAST_SLICE", 1)
    corpus.export("term-vectors", path := out / f"t{suffix}", "plsa")
    rows, vectors = read_dense(path)
    assert rows["term"].tolist() == corpus.spaces["plsa"].terms
    np.testing.assert_array_equal(vectors, corpus.spaces["plsa"].term_vectors)


@pytest.mark.parametrize("suffix", [".vec", ".bin"])
def test_gensim_reads_terms_with_spaces(corpus_of, out, suffix):
    models = pytest.importorskip("gensim.models")
    words = {"new york": "new_york_", "new_york": "new_york", "a\nb": "a_b", '"né"': '"né"'}
    tokens = [["new york", "new york", "new_york"], ["a\nb", '"né"', "new york"], ["a\nb"]]
    corpus = corpus_of(pd.DataFrame({"id": list("abc"), "tokens": tokens}), tokens="tokens")
    space = corpus.fit(ss.LSA(2))
    corpus.export("term-vectors", path := out / f"t{suffix}")
    loaded = models.KeyedVectors.load_word2vec_format(str(path), binary=suffix == ".bin")
    assert loaded.index_to_key == [words[term] for term in space.terms]
    np.testing.assert_array_equal(loaded.vectors, space.term_vectors)


@pytest.mark.parametrize("name", ["lsa", "plsa", "ciss"])
def test_topics_and_their_loadings(corpus, out, name):
    space = corpus.spaces[name]
    for suffix in (".parquet", ".csv", ".npy"):
        corpus.export("topics", out / f"t{suffix}", name, n=4)
    terms = space.axes(4)["terms"].tolist()
    assert read_table(out / "t.parquet")["terms"].map(list).tolist() == terms
    assert read_table(out / "t.csv")["terms"].map(json.loads).tolist() == terms
    np.testing.assert_array_equal(np.load(out / "t.npy"), space.model.components_)
    assert beside(out / "t.npy", "columns")["term"].tolist() == space.terms


def test_labels_are_those_that_the_space_predicts(corpus_of, out):
    documents = themed(120)
    documents["labels"] = [[t, "wet"] if t in ("sky", "sea") else [t] for t in documents["labels"]]
    corpus = corpus_of(documents, shard_size=50)
    expected = corpus.fit(ss.CISS()).classify(documents[documents["split"] == "test"])
    assert set(expected["labels"].map(len)) == {1, 2}
    corpus.export("labels", out / "l.parquet", where=TEST)
    table = read_table(out / "l.parquet")
    assert table["id"].tolist() == expected["id"].tolist()
    assert table["predicted"].map(list).tolist() == expected["labels"].tolist()
    np.testing.assert_allclose(np.hstack(table["scores"]), np.hstack(expected["scores"]), atol=1e-5)
    corpus.export("labels", out / "l.npy", where=TEST)
    classes = beside(out / "l.npy", "columns")["label"]
    chosen = [set(classes[row]) for row in np.load(out / "l.npy")]
    assert chosen == expected["labels"].map(set).tolist()


@pytest.mark.parametrize("what", ["clusters", "term-clusters"])
def test_clusters_are_those_of_the_space(corpus, out, what):
    space = corpus.spaces["lsa"]
    expected = (space.cluster_documents if what == "clusters" else space.cluster_terms)(4, seed=3)
    for suffix in (".parquet", ".npy"):
        corpus.export(what, out / f"c{suffix}", n=4, seed=3)
    pd.testing.assert_frame_equal(read_table(out / "c.parquet")[expected.columns], expected)
    np.testing.assert_array_equal(np.load(out / "c.npy"), expected["cluster"])


def test_only_the_chosen_documents_are_clustered(corpus, out, monkeypatch):
    monkeypatch.setattr("semspace.pipeline.kmeans._SAMPLE", 1)  # as in a large corpus
    ids = [f"d{number}" for number in range(5, 240, 47)]
    corpus.export("clusters", out / "c.csv", n=5, where={"id": ids})
    assert sorted(read_table(out / "c.csv")["cluster"]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("suffix", [".mtx", ".npz", ".h5ad"])
@pytest.mark.parametrize(
    "options", [{}, {"weighting": "counts", "where": TEST, "min_df": 2, "max_terms": None}]
)
def test_matrices(corpus, out, suffix, options):
    corpus.export("matrix", path := out / f"m{suffix}", **options)
    values, rows, columns = read_matrix(path)
    matrix, documents = corpus.matrix(**options), corpus.documents(where=options.get("where"))
    expected = matrix.to_scipy()
    assert values.dtype.kind == expected.dtype.kind
    assert values.has_canonical_format
    np.testing.assert_array_equal(values.toarray().astype(expected.dtype), expected.toarray())
    assert columns["term"].tolist() == matrix.terms
    assert rows[["id", "split"]].to_numpy().tolist() == documents[["id", "split"]].values.tolist()


def test_a_matrix_can_have_the_terms_and_weights_of_a_space(corpus, out):
    space = corpus.spaces["lsa"]
    corpus.export("matrix", out / "m.npz", "lsa", where=TEST, beside="csv", columns=[])
    corpus.export("vectors", out / "v.npy", where=TEST)
    placed = scipy.sparse.load_npz(out / "m.npz") @ space.model.components_.T
    np.testing.assert_allclose(placed, np.load(out / "v.npy"), atol=1e-6)
    assert read_table(out / "m.npz.columns.csv")["term"].tolist() == space.terms
    assert list(read_table(out / "m.npz.rows.csv")) == ["id"]


def test_pyldavis_prepares_the_topics(corpus, texts, out):
    vis = pytest.importorskip("pyLDAvis")
    corpus.export("pyldavis", out / "vis.npz")
    arrays, space = dict(np.load(out / "vis.npz")), corpus.spaces["plsa"]
    words = texts["text"][corpus.documents()["id"]].drop("d77").str.split()
    assert arrays["doc_lengths"].tolist() == words.map(len).tolist()
    assert arrays["term_frequency"].tolist() == words.explode().value_counts()[space.terms].tolist()
    prepared = vis.prepare(**arrays, sort_topics=False, n_jobs=1, lambda_step=0.5)
    for topic, terms in enumerate(space.axes(3)["terms"], 1):
        assert prepared.sorted_terms(topic)["Term"][:3].tolist() == terms


@pytest.fixture
def mixed(store):
    """Shards whose columns differ, with names and values that formats cannot take as they are."""
    first = {
        "id": ["007", "=1+1"],
        "text": ["a1 b1", "b1 c1"],
        "code": [1, 2],
        "n": [-1, None],
        "size": [1, 2],
        "day": [datetime.date(2026, 1, 2), None],
        "kind": pa.array(["+x", None]).dictionary_encode(),
        "raw": [b"-x", b"y"],
        "nested": [{"a": 1}, None],
    }
    second = {
        "id": ["NA", "-2"],
        "text": ["c1 d1", "@SUM(A1) d1"],
        "code": ["x\0y", " =2"],
        "size": [0.5, None],
        "=a/b": [["=1", "x"], []],
        "axis_0": [True, None],
        "cluster": ["\tmine", "\n＝1"],
        "nested": [{"b": "x"}, None],
    }
    ss.ingest(store, pa.table(first), language="none")
    corpus = ss.ingest(store, pa.table(second))
    corpus.fit(ss.LSA(2))
    return corpus


def test_shards_with_different_columns_make_one_table(mixed, out):
    mixed.export("documents", out / "d.parquet", columns=mixed.store.columns)
    assert pq.read_table(out / "d.parquet").to_pydict() == (
        inspection.documents(mixed.store, None, None, None).to_pydict()
    )
    mixed.export("vectors", out / "v.parquet")
    table = read_table(out / "v.parquet")
    assert table["axis_0_"].tolist() == [None, None, True, None]
    np.testing.assert_array_equal(table[["axis_0", "axis_1"]], mixed.spaces["lsa"].document_vectors)
    mixed.export("clusters", out / "c.parquet", n=2)
    table = read_table(out / "c.parquet")
    assert (set(table["cluster"]), table["cluster_"][2]) == ({0, 1}, "\tmine")


def test_anndata_gets_metadata_of_any_type(mixed, out):
    mixed.export("matrix", out / "m.h5ad")
    rows = read_matrix(out / "m.h5ad")[1]
    assert rows["id"].tolist() == ["007", "=1+1", "NA", "-2"]
    assert rows["code"].tolist() == ["1", "2", "x\ufffdy", " =2"]
    assert rows["n"].tolist() == [-1, pd.NA, pd.NA, pd.NA]
    assert rows["axis_0"].tolist() == [pd.NA, pd.NA, True, pd.NA]
    np.testing.assert_array_equal(rows["size"], [1, 2, 0.5, np.nan])
    assert (rows["day"][0], rows["=a_b"][2]) == ("2026-01-02", '["=1", "x"]')


def test_no_cell_is_a_formula(mixed, out):
    openpyxl = pytest.importorskip("openpyxl")
    mixed.export("documents", out / "d.csv")
    with (out / "d.csv").open(newline="", encoding="utf-8") as file:
        lines = list(csv.reader(file))
    sheet = openpyxl.Workbook().active
    for line in lines:
        sheet.append([cell.replace("\0", "").strip() for cell in line])
    assert not [cell for row in sheet.rows for cell in row if cell.data_type == "f"]
    columns = {name: cells for name, *cells in zip(*lines, strict=True)}
    assert columns["id"] == ["007", "'=1+1", "NA", "'-2"]
    assert columns["'=a/b"][2] == '["=1", "x"]'
    assert columns["cluster"][2:] == ["'\tmine", "'\n＝1"]
    assert (columns["kind"][0], columns["raw"][0]) == ("'+x", "'-x")
    assert columns["preview"][3] == "'@SUM(A1) d1"
    assert columns["n"][0] == "-1"


def test_pandas_reads_all_of_a_csv_cell_with_nul(store, out):
    corpus = ss.ingest(store, [{"id": "a\0b", "text": "frog", "note": "before\0after"}])
    corpus.export("documents", out / "d.csv", columns="note")
    assert pd.read_csv(out / "d.csv").to_numpy().tolist() == [["a\ufffdb", "before\ufffdafter"]]


def test_workers_and_clusters_write_the_same_bytes(corpus, out, scheduler):
    names = {"vectors": "v.csv", "matrix": "m.mtx", "clusters": "c.npy", "labels": "l.parquet"}
    names |= {"term-vectors": "t.bin"}
    written = []
    for resources in ({"workers": 1}, {"workers": 4}, {"scheduler": scheduler}):
        with ss.resources(**resources):
            for what, name in names.items():
                corpus.export(what, out / name)
        written.append({path.name: path.read_bytes() for path in out.iterdir()})
    assert written[0] == written[1] == written[2]


def test_memory_follows_the_shard(corpus_of, out):
    corpus = corpus_of(themed(3000, words_per_theme=500, length=400), shard_size=100)
    corpus.fit(ss.LSA(200, tol=0.1))
    for what, name in (("vectors", "v.npy"), ("matrix", "m.npz"), ("matrix", "m.h5ad")):
        with ss.resources(workers=1):
            corpus.export(what, out / name, "lsa", where={"id": "d1"})  # to load the libraries
            tracemalloc.start()
            corpus.export(what, out / name, "lsa", columns=[])
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert peak < (out / name).stat().st_size / 3


def test_the_consumers_are_not_needed(corpus, out):
    script = (
        "import sys, semspace as ss\n"
        "sys.modules.update(dict.fromkeys(['anndata', 'gensim', 'pyLDAvis', 'openpyxl']))\n"
        f"for what, suffix in {EVERY_EXPORT}:\n"
        "    ss.open(sys.argv[1]).export(what, what + suffix)\n"
    )
    subprocess.run([sys.executable, "-c", script, str(corpus.store.root)], cwd=out, check=True)
    assert all((out / f"{what}{suffix}").stat().st_size for what, suffix in EVERY_EXPORT)


@pytest.mark.parametrize(
    ("what", "name"),
    [("vectors", f"v{suffix}") for suffix in RESULTS["vectors"]]
    + [("matrix", f"m{suffix}") for suffix in RESULTS["matrix"]],
)
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_leaves_the_earlier_export(corpus, out, what, name):
    corpus.export(what, out / name, where=TEST)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(InputError, match=f"Cannot write .*{name}: File too large"):
            corpus.export(what, out / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_the_ids_of_an_earlier_export_do_not_stay(corpus, out):
    corpus.export("vectors", out / "v.npy")
    corpus.export("vectors", out / "v.npy", where=TEST, beside="csv")
    assert {path.name for path in out.iterdir()} == {"v.npy", "v.npy.rows.csv", "v.npy.columns.csv"}


def test_a_damaged_shard_leaves_no_file(built, store, out):
    stored = built.spaces["lsa"].entry.vectors[built.store.manifest.shards[-1].name]
    (store / stored.path / "c.0.0").unlink()
    with pytest.raises(DamageError):
        built.export("vectors", out / "v.npy")
    assert not list(out.iterdir())


def test_nothing_is_written_into_a_store(built, store, out, run):
    inner = next(store.rglob("*.parquet"))
    (out / "link.parquet").symlink_to(inner)
    (out / "folder").symlink_to(store)
    before = {path: path.stat().st_mtime_ns for path in store.rglob("*")}
    for path in (inner, store / "v.csv", out / "link.parquet", out / "folder" / "v.csv"):
        for line in (["export", store, "vectors"], ["cluster", store, "-o"]):
            result = run(*line, path)
            assert (result.exit_code, "is in the store" in result.stderr) == (2, True)
    assert {path: path.stat().st_mtime_ns for path in store.rglob("*")} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("vector v.csv", "must be one of"),
        ("vectors v.mtx", "End it with .parquet or .csv or .npy"),
        ("vectors none/v.csv", "There is no folder"),
        ("vectors s3://bucket/v.csv", "not a URL"),
        ("vectors folder.csv", "is a folder or a device"),
        ("vectors pipe.csv", "is a folder or a device"),
        ("vectors v.csv --space bm25", "has no vectors"),
        ("vectors v.csv --space none", "no space 'none'"),
        ("vectors v.csv --where split=none", "No document matches"),
        ("vectors v.csv --column none", "no column 'none'"),
        ("vectors v.csv --weighting counts", "does not take 'weighting'"),
        ("term-vectors t.bin --where split=test", "does not take 'where'"),
        ("labels l.csv --space lsa", "needs a space of the kind ciss"),
        ("pyldavis v.npz --space lsa", "needs a space of the kind plsa"),
        ("matrix m.npz --space lsa --min-df 2", "Leave out the space, or min_df"),
        ("matrix m.npz --memory 400MB", "Raise --memory"),
    ],
)
def test_a_mistake_is_explained(corpus, out, run, monkeypatch, arguments, message):
    monkeypatch.chdir(out)
    (out / "folder.csv").mkdir()
    os.mkfifo(out / "pipe.csv")
    result = run("export", corpus.store.root, *arguments.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert len(list(out.iterdir())) == 2


def test_the_command_passes_its_options_on(corpus, out, run):
    options = "--where split=test --column text --no-normalise --max-terms 9 --min-df 2"
    assert not run("export", corpus.store.root, "matrix", out / "m.npz", *options.split()).exit_code
    values, rows, _ = read_matrix(out / "m.npz")
    expected = corpus.matrix(where=TEST, normalise=False, max_terms=9).to_scipy()
    np.testing.assert_array_equal(values.toarray(), expected.toarray())
    assert list(rows) == ["id", "text"]
