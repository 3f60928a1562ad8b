"""Checksummed Zarr nodes and Parquet files.

Every array is one chunk. Zarr writes it, and reading decodes the chunk directly: that checks each
byte before it is used, and takes a third of the time, which every pass over a large corpus pays.
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from semspace.storage.errors import DamageError, StoreError
from semspace.storage.manifest import Stored
from semspace.storage.rows import Array, Rows

_CSR_ARRAYS = ("indptr", "indices", "data")


def checksum(content: Any) -> str:
    return xxhash.xxh3_64_hexdigest(content)


@dataclass(frozen=True)
class Reader:
    """Reads the objects of the store at `root`."""

    root: Path

    def table(self, stored: Stored, columns: Sequence[str] | None = None) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(self.file(stored, "")))
        return file.read(columns, use_threads=False)

    def array(self, stored: Stored, member: str = "") -> Array:
        metadata = json.loads(self.file(stored, f"{member}/zarr.json").tobytes())
        shape, dtype = metadata["shape"], np.dtype(metadata["data_type"])
        if 0 in shape:  # Zarr writes no chunk then
            return np.empty(shape, dtype)
        chunk = self.file(stored, f"{member}/c" + ".0" * len(shape))
        if metadata["codecs"][-1]["name"] != "blosc":
            return np.ndarray(shape, dtype, chunk)

        from numcodecs import blosc

        blosc.decompress(chunk, array := np.empty(shape, dtype))
        return array

    def rows(self, stored: Stored, n_columns: int) -> Rows:
        indptr, indices, data = (self.array(stored, f"/{member}") for member in _CSR_ARRAYS)
        return Rows(indptr, indices, data, n_columns)

    def file(self, stored: Stored, key: str) -> Array:
        """The verified bytes of one of an object's files."""
        path = stored.path + key
        try:
            content = np.fromfile(self.root / path, np.uint8)
        except FileNotFoundError:
            raise DamageError(self.root, f"{path} is missing") from None
        except OSError as error:
            raise StoreError(f"Cannot read {self.root / path}: {error.strerror}.") from error
        if checksum(content) != stored.checksums[key]:
            raise DamageError(self.root, f"{path} does not match its checksum")
        return content


@dataclass(frozen=True)
class Writer(Reader):
    """Adds objects below `folder`, which belongs to one transaction."""

    folder: str

    def write_table(self, name: str, table: pa.Table) -> Stored:
        sink = pa.BufferOutputStream()
        pq.write_table(
            table, sink, compression="snappy", use_dictionary=False, write_statistics=False
        )
        return self._write(f"{name}.parquet", {"": sink.getvalue()})

    def write_array(self, name: str, array: Array) -> Stored:
        node: dict[str, Any] = {}
        _encode_array(node, None, array)
        return self._write_node(name, node)

    def write_rows(self, name: str, rows: Rows) -> Stored:
        """Write CSR rows in AnnData's encoding."""
        attributes = {
            "encoding-type": "csr_matrix",
            "encoding-version": "0.1.0",
            "shape": [rows.n_rows, rows.n_columns],
        }
        return self.write_group(name, {key: getattr(rows, key) for key in _CSR_ARRAYS}, attributes)

    def write_group(self, name: str, arrays: Mapping[str, Array], attributes: Any = None) -> Stored:
        import zarr

        node: dict[str, Any] = {}
        zarr.create_group(node, attributes=attributes)
        for member, array in arrays.items():
            _encode_array(node, member, array)
        return self._write_node(name, node)

    def _write_node(self, name: str, node: Mapping[str, Any]) -> Stored:
        return self._write(name, {f"/{key}": node[key].as_numpy_array() for key in sorted(node)})

    def _write(self, name: str, files: Mapping[str, Any]) -> Stored:
        # This is what stops the tasks that an interrupted run leaves behind.
        if not (self.root / self.folder).is_dir():
            raise StoreError(
                f"{self.root / self.folder} is gone: the run was stopped, or this worker does not "
                "see the store. Put the store on a disk that all workers share."
            )
        path = f"{self.folder}/{name}"
        for key, content in files.items():
            _write_file(self.root / (path + key), content)
        return Stored(path, {key: checksum(content) for key, content in files.items()})


def _write_file(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        if hasattr(os, "posix_fadvise"):  # starts the disk now, so that the commit need not wait
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _encode_array(node: dict[str, Any], name: str | None, array: Array) -> None:
    import zarr
    from zarr.codecs import BloscCodec

    compressible = array.dtype.kind in "iub"  # floats shrink too little to repay the time
    zarr.create_array(
        node,
        name=name,
        shape=array.shape,
        dtype=array.dtype,
        chunks=tuple(max(length, 1) for length in array.shape),
        compressors=BloscCodec(cname="lz4", shuffle="shuffle") if compressible else None,
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )[...] = array
