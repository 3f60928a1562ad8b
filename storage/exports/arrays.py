"""NumPy's files: .npy, SciPy's sparse .npz, and the .npz of pyLDAvis's arguments."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from semspace.storage.exports.parts import Append, Format, Outline, Part
from semspace.storage.rows import Array


@contextmanager
def _open_npy(path: Path, outline: Outline | None = None) -> Iterator[Append]:
    """NumPy pads a header so that the number of rows can grow in place."""
    n_rows = 0

    def append(block: Array) -> None:
        nonlocal n_rows
        block, n_rows = np.ascontiguousarray(block), n_rows + len(block)
        header = npy.header_data_from_array_1_0(block) | {"shape": (n_rows, *block.shape[1:])}
        file.seek(0)
        npy.write_array_header_1_0(file, header)
        file.seek(0, 2)
        file.write(block.ravel().view(np.uint8).data)

    with path.open("wb") as file:
        yield append


@contextmanager
def _open_npz(path: Path) -> Iterator[Append]:
    """Takes blocks by the name of their array. A zip grows at one end, so each waits in a file."""
    members: dict[str, Append] = {}

    def append(blocks: Mapping[str, Array]) -> None:
        for name, block in blocks.items():
            if name not in members:
                members[name] = stack.enter_context(_open_npy(path.with_name(f"{name}.npy")))
            members[name](block)

    with ExitStack() as stack:
        yield append
    with zipfile.ZipFile(path, "w") as archive:
        for name in members:
            archive.write(member := path.with_name(f"{name}.npy"), member.name)
            member.unlink()


def csr_arrays(append: Append) -> Append:
    """Takes CSR blocks, and passes on the data, indices and indptr of them all, piece by piece."""
    nnz = 0

    def append_block(block: Any) -> None:
        nonlocal nnz
        indptr = nnz + block.indptr[1:].astype(np.int64)
        append({"data": block.data, "indices": block.indices, "indptr": indptr})
        nnz += block.nnz

    append({"indptr": np.zeros(1, np.int64)})
    return append_block


@contextmanager
def _open_scipy(path: Path, outline: Outline) -> Iterator[Append]:
    with _open_npz(path) as append:
        append({"shape": np.array(outline.shape)})
        yield csr_arrays(append)
    with zipfile.ZipFile(path, "a") as archive, archive.open("format.npy", "w") as member:
        np.save(member, b"csr")


def _encode_pyldavis(part: Part) -> dict[str, Array]:
    """pyLDAvis refuses a document without topics, and it would weigh nothing."""
    mixtures, counts = part.values
    lengths = np.asarray(counts.sum(axis=1)).ravel()
    has_topics = mixtures.any(axis=1)
    return {
        "doc_topic_dists": mixtures[has_topics],
        "doc_lengths": lengths[has_topics],
        "term_frequency": np.asarray(counts.sum(axis=0)).ravel(),
    }


@contextmanager
def _open_pyldavis(path: Path, outline: Outline) -> Iterator[Append]:
    terms = np.array(outline.columns["term"].to_pylist())
    frequencies = np.zeros(len(terms), np.int64)

    def append_documents(arrays: dict[str, Array]) -> None:
        frequencies[:] += arrays.pop("term_frequency")
        append(arrays)

    with _open_npz(path) as append:
        yield append_documents
        append(
            {"topic_term_dists": outline.components, "vocab": terms, "term_frequency": frequencies}
        )


NPY = Format(attrgetter("values"), _open_npy, holds_names=False)
SCIPY = Format(attrgetter("values"), _open_scipy, holds_names=False)
PYLDAVIS = Format(_encode_pyldavis, _open_pyldavis)
