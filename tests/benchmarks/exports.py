"""Exports against loading the whole result and saving it with the usual library.

    python tests/benchmarks/exports.py all STORE FOLDER [FILE...]

STORE needs a space called lsa. Both sides are whole processes that read it and write the same
numbers and ids, uncompressed. Only semspace waits until its files are on the disk.
"""

import shutil
import sys
from pathlib import Path

from harness import dispatch, measure, row, step

# By the name of the file: what is exported, and who else can write it.
CASES = {
    "vectors.parquet": ("vectors", "pandas"),
    "vectors.csv": ("vectors", "pandas"),
    "vectors.npy": ("vectors", "NumPy"),
    "matrix.mtx": ("matrix", "SciPy"),
    "matrix.npz": ("matrix", "SciPy"),
    "matrix.h5ad": ("matrix", "anndata"),
    "terms.vec": ("term-vectors", "gensim"),
    "terms.bin": ("term-vectors", "gensim"),
}


def usual(store, path):
    import numpy as np
    import pandas as pd

    import semspace as ss

    corpus, suffix = ss.open(store), Path(path).suffix
    space = corpus.spaces["lsa"]
    if suffix in (".vec", ".bin"):
        from gensim.models import KeyedVectors

        vectors = KeyedVectors(space.entry.n_axes)
        vectors.add_vectors(space.terms, np.asarray(space.term_vectors))
        vectors.save_word2vec_format(path, binary=suffix == ".bin")
        return
    ids = corpus.documents([])
    if suffix in (".parquet", ".csv"):
        frame = ids.join(pd.DataFrame(np.asarray(space.document_vectors)).add_prefix("axis_"))
        (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path, index=False)
    elif suffix == ".npy":
        np.save(path, np.asarray(space.document_vectors))
        ids.to_parquet(f"{path}.rows.parquet")
    else:
        matrix = corpus.matrix()
        save_matrix(path, matrix.to_scipy(), ids, pd.DataFrame({"term": matrix.terms}))


def save_matrix(path, values, ids, terms):
    if path.endswith(".h5ad"):
        import anndata

        anndata.AnnData(values, ids.set_index("id"), terms.set_index("term")).write_h5ad(path)
        return
    import scipy.io
    import scipy.sparse

    if path.endswith(".mtx"):
        scipy.io.mmwrite(path, values)
    else:
        scipy.sparse.save_npz(path, values, compressed=False)
    ids.to_parquet(f"{path}.rows.parquet")
    terms.to_parquet(f"{path}.columns.parquet")


def all(store, folder, *names):
    folder = Path(folder) / "exports"

    def empty():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()

    for name in names or CASES:
        (what, peer), path = CASES[name], folder / name
        line = [sys.executable, "-m", "semspace.workflows.cli", "export", store, what, path]
        ours = measure(line + ["--column", "id"] * (what != "term-vectors"), 3, empty)
        row(f"{name}, semspace", ours, note=f"{path.stat().st_size / 1e6:,.0f} MB file")
        repeats = 3 if ours["seconds"] < 3 else 1
        row(f"{name}, {peer}", measure(step(usual, store, path), repeats, empty), ours)
    shutil.rmtree(folder)


if __name__ == "__main__":
    dispatch(globals())
