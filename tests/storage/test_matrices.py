"""Ready matrices keep their counts, however they are written."""

import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import semspace as ss
from semspace.storage.inputs import triples

TERMS = ["Moon", "new york", "007", "sun"]
COUNTS = np.array([[1, 0, 70_000, 0], [0, 0, 0, 0], [2, 3, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]])
MATRIX = sp.csr_array(COUNTS)


def write_uci(path):
    entries = sp.coo_array(MATRIX)
    lines = [*MATRIX.shape, MATRIX.nnz]
    lines += [f"{d + 1} {t + 1} {c}" for d, t, c in zip(*entries.coords, entries.data, strict=True)]
    path.write_bytes(gzip.compress("\r\n".join(map(str, lines)).encode()))


WRITERS = {
    "docword.m.txt.gz": write_uci,
    "m.mtx": lambda path: scipy.io.mmwrite(path, MATRIX),
    "m.mm": lambda path: (
        scipy.io.mmwrite(f"{path}.mtx", MATRIX.T.tocsr()),
        path.with_suffix(".mm.mtx").rename(path),
    ),
    "m.npz": lambda path: sp.save_npz(path, MATRIX.T),
    "m.svm": lambda path: dump_svmlight_file(COUNTS, range(5), str(path)),
    "m.libsvm": lambda path: dump_svmlight_file(COUNTS, range(5), str(path), zero_based=False),
}


def counts_of(corpus):
    matrix = corpus.matrix("counts")
    return pd.DataFrame(matrix.to_scipy().toarray(), columns=matrix.terms)[TERMS].values


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("band", [8, 10**6])
def test_a_matrix_file_gives_its_counts(store, tmp_path, monkeypatch, name, band):
    monkeypatch.setattr(triples, "_ENTRIES_PER_BAND", band)
    WRITERS[name](tmp_path / name)
    terms = tmp_path / ("vocab.m.txt" if "docword" in name else "m.terms")
    terms.write_text("\n".join(TERMS) + "\n\n")
    np.testing.assert_array_equal(counts_of(ss.ingest(store, [tmp_path / name, terms])), COUNTS)


def test_a_matrix_in_memory_makes_a_space(store):
    corpus = ss.ingest(store, MATRIX, terms=TERMS)
    np.testing.assert_array_equal(counts_of(corpus), COUNTS)
    assert corpus.fit(ss.LSA(2)).search("Moon 007", 1)["id"][0] == corpus.documents()["id"][0]
    with pytest.raises(ss.SemspaceError, match="order of words"):
        corpus.fit(ss.WordSpace(2))
    with pytest.raises(ss.SemspaceError, match="not both"):
        ss.ingest(store, ["some text"])


def test_a_changed_count_is_an_update(store, tmp_path):
    for factor in (1, 2):
        scipy.io.mmwrite(tmp_path / "m.mtx", factor * MATRIX, comment="x" * factor)
        corpus = ss.ingest(store, tmp_path / "m.mtx", terms=TERMS)
    assert (len(corpus), corpus.info()["tokens"]) == (5, 2 * COUNTS.sum())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.mtx", "2 4 2\n1 1 1\n", "1 entries, and its header says 2"),
        ("m.mtx", "2 4 2\n1 1 1\n\n3 1 1\n", "Line 4 "),
        ("m.mtx", "2 4 1\n1 1 x\n", "Line 2 "),
        ("m.mtx", "2 4 1\n2 1 0.5\n", "Document 2 .* 0.5"),
        ("m.mtx", "2 3 1\n1 1 1\n", "needs 3 terms"),
        ("m.mtx", "4 4 1\n1 1 1\n", "--transposed"),
        ("m.mtx", "99999999999 4 1\n1 1 1\n", "claims"),
        ("m.svm", "1 1:1\n1 2:x\n", "Line 2 "),
        ("m.svm", "1 1:1 2:1\n", "--zero-based"),
    ],
)
def test_a_doubtful_matrix_is_refused(store, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ss.SemspaceError, match=message):
        ss.ingest(store, tmp_path / name, terms=TERMS)


@pytest.mark.parametrize("name", ["m.mtx", "m.npz"])
def test_an_exported_matrix_comes_back(store, tmp_path, name):
    first = ss.ingest(store, MATRIX, terms=TERMS)
    first.export("matrix", tmp_path / name, weighting="counts")
    second = ss.ingest(tmp_path / "second.zarr", tmp_path / name)
    np.testing.assert_array_equal(counts_of(second), COUNTS)
    assert second.documents()["id"].tolist() == first.documents()["id"].tolist()
