"""Checksummed Zarr nodes and Parquet files.

Zarr encodes to and decodes from memory here. That way every byte is checked before it is used,
and a missing chunk is an error, where Zarr itself would return zeros.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
import zarr
from zarr.codecs import BloscCodec
from zarr.core.buffer import default_buffer_prototype
from zarr.storage import MemoryStore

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

    def files(self, stored: Stored) -> dict[str, bytes]:
        """The verified content of each file of an object."""
        return {
            key: self._verified(stored.path + key, expected)
            for key, expected in stored.checksums.items()
        }

    def table(self, stored: Stored, columns: Sequence[str] | None = None) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(self.files(stored)[""]))
        return file.read(columns, use_threads=False)

    def array(self, stored: Stored) -> Array:
        return np.asarray(zarr.open_array(self._node(stored), mode="r", zarr_format=3)[...])

    def rows(self, stored: Stored, n_columns: int) -> Rows:
        node = self._node(stored)
        indptr, indices, data = (
            np.asarray(zarr.open_array(node, path=name, mode="r", zarr_format=3)[...])
            for name in _CSR_ARRAYS
        )
        return Rows(indptr, indices, data, n_columns)

    def _node(self, stored: Stored) -> MemoryStore:
        wrap = default_buffer_prototype().buffer.from_bytes
        files = {key[1:]: wrap(content) for key, content in self.files(stored).items()}
        return MemoryStore(files, read_only=True)

    def _verified(self, path: str, expected: str) -> bytes:
        try:
            content = (self.root / path).read_bytes()
        except FileNotFoundError:
            raise DamageError(self.root, f"{path} is missing") from None
        except OSError as error:
            raise StoreError(f"Cannot read {self.root / path}: {error.strerror}.") from error
        if checksum(content) != expected:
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
        _encode_array(MemoryStore(node), None, array)
        return self._write_node(name, node)

    def write_rows(self, name: str, rows: Rows) -> Stored:
        """Write CSR rows in AnnData's encoding."""
        node: dict[str, Any] = {}
        store = MemoryStore(node)
        attributes: dict[str, Any] = {
            "encoding-type": "csr_matrix",
            "encoding-version": "0.1.0",
            "shape": [rows.n_rows, rows.n_columns],
        }
        zarr.create_group(store, attributes=attributes)
        for member in _CSR_ARRAYS:
            _encode_array(store, member, getattr(rows, member))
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
            target = self.root / (path + key)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
        return Stored(path, {key: checksum(content) for key, content in files.items()})


def _encode_array(store: MemoryStore, name: str | None, array: Array) -> None:
    compressible = array.dtype.kind in "iub"  # floats shrink too little to repay the time
    zarr.create_array(
        store,
        name=name,
        shape=array.shape,
        dtype=array.dtype,
        chunks=tuple(max(length, 1) for length in array.shape),
        compressors=BloscCodec(cname="lz4", shuffle="shuffle") if compressible else None,
        chunk_key_encoding={"name": "default", "separator": "."},
        config={"write_empty_chunks": True},
    )[...] = array
