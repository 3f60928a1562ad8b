"""AnnData's HDF5 file, as https://anndata.readthedocs.io/en/stable/fileformat-prose.html has it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from semspace.storage.exports.arrays import csr_arrays
from semspace.storage.exports.parts import Append, Format, Outline, Part, as_it_is, distinct_names
from semspace.storage.exports.tabular import text_without_nul
from semspace.storage.rows import Array

_NOT_IN_A_NAME = re.compile(r"[/\x00]|^\.?$")
_CHUNK_LENGTHS = (2**10, 2**18)


@contextmanager
def _open(path: Path, outline: Outline) -> Iterator[Append]:
    import h5py

    def append(part: Part) -> None:
        append_block(part.values)
        _extend_frame(file.require_group("obs"), part.table)

    # With a cache of chunks, a full disk would be met in a finaliser, which cannot raise.
    with path.open("w+b") as raw, _plain_errors(), h5py.File(raw, "w", rdcc_nbytes=0) as file:
        _mark(file, "anndata")
        _extend_frame(file.create_group("var"), outline.columns)
        matrix = file.create_group("X")
        _mark(matrix, "csr_matrix")
        matrix.attrs["shape"] = outline.shape
        append_block = csr_arrays(partial(_extend, matrix))
        yield append


@contextmanager
def _plain_errors() -> Iterator[None]:
    """When closing fails too, h5py buries the disk's error in one of the interpreter's."""
    try:
        yield
    except SystemError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, OSError):
            cause = cause.__cause__ or cause.__context__
        raise cause or error from None


def _mark(node: Any, encoding: str, version: str = "0.1.0") -> None:
    node.attrs.update({"encoding-type": encoding, "encoding-version": version})


def _extend(group: Any, blocks: Mapping[str, Array]) -> None:
    import h5py

    for name, block in blocks.items():
        if name not in group:
            is_text = block.dtype == object
            dtype = h5py.string_dtype() if is_text else block.dtype
            shortest, longest = _CHUNK_LENGTHS
            chunks = (min(max(len(block), shortest), longest),)
            group.create_dataset(name, (0,), dtype, maxshape=(None,), chunks=chunks)
            _mark(group[name], "string-array" if is_text else "array", "0.2.0")
        start = len(dataset := group[name])
        dataset.resize((start + len(block),))
        dataset[start:] = block


def _extend_frame(group: Any, table: pa.Table) -> None:
    """The first column is the index."""
    import h5py

    allowed = [_NOT_IN_A_NAME.sub("_", name) for name in table.column_names]
    names = distinct_names(table.column_names, allowed, taken=["_index"])
    _mark(group, "dataframe", "0.2.0")
    group.attrs["_index"] = names[0]
    group.attrs.create("column-order", names[1:], dtype=h5py.string_dtype())
    for name, column in zip(names, table.columns, strict=True):
        is_boolean = pa.types.is_boolean(column.type)
        if is_boolean or pa.types.is_integer(column.type):
            nullable = group.require_group(name)
            _mark(nullable, "nullable-boolean" if is_boolean else "nullable-integer")
            values = column.fill_null(False if is_boolean else 0)
            _extend(nullable, {"values": values.to_numpy(), "mask": column.is_null().to_numpy()})
        elif pa.types.is_floating(column.type):
            _extend(group, {name: column.to_numpy()})
        else:
            texts = text_without_nul(column).fill_null("")
            _extend(group, {name: texts.to_numpy(zero_copy_only=False)})


H5AD = Format(as_it_is, _open)
