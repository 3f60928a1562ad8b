"""Checksummed Zarr nodes and Parquet files.

Every array is one chunk. Zarr writes it, and reading decodes the chunk directly: that checks each
byte before it is used, and takes a third of the time, which every pass over a large corpus pays.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from semspace.storage.errors import DamageError, MissingObjectError, StoreError, store_failures
from semspace.storage.folders import Folder
from semspace.storage.manifest import ShardEntry, Stored, stored_objects
from semspace.storage.rows import Array, Rows

_CSR_ARRAYS = ("indptr", "indices", "data")
_closed: set[str] = set()


def checksum(content: Any) -> str:
    return xxhash.xxh3_64_hexdigest(content)


@dataclass(frozen=True)
class Reader:
    """Reads the objects of the store at `root`."""

    root: Folder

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
        with store_failures(self.root, f"read {path} of"):
            try:
                content = self.root.read(path)
            except FileNotFoundError:
                raise MissingObjectError(self.root, f"{path} is missing") from None
        if checksum(content) != stored.checksums[key]:
            raise DamageError(self.root, f"{path} does not match its checksum")
        return content


@dataclass(frozen=True)
class Writer(Reader):
    """Adds objects below `folder`, which belongs to one transaction."""

    folder: str
    attempts: tuple[str, ...] = ()  # the folders of runs that were stopped before their commit

    def close(self) -> None:
        """Stop the tasks that an interrupted run has left going in this process."""
        _closed.add(self.folder)

    def once[Result](self, plan: bytes, make: Callable[[], Result], type_: type[Result]) -> Result:
        """What `make` writes, or what a stopped run wrote for the same plan if that is whole."""
        receipt = f"receipts/{xxhash.xxh3_128_hexdigest(plan)}"
        for folder in self.attempts:
            with suppress(FileNotFoundError, msgspec.DecodeError, DamageError):
                result = msgspec.json.decode(self.root.read(f"{folder}/{receipt}").data, type=type_)
                for stored in stored_objects(result):
                    for key in stored.checksums:
                        self.file(stored, key)
                return result
        result = make()
        self.write_file(receipt, msgspec.json.encode(result))
        return result

    def write_shard(
        self,
        name: str,
        counts: Rows,
        terms: pa.Array,
        ids: pa.Table,
        documents: pa.Table,
        forms: pa.Table | None,
        first_rows: list[int],
    ) -> ShardEntry:
        folder = f"shards/{name}"
        return ShardEntry(
            name=name,
            n_rows=counts.n_rows,
            n_terms=len(terms),
            nnz=len(counts.data),
            columns=documents.column_names,
            counts=self.write_rows(f"{folder}/counts", counts),
            terms=self.write_table(f"{folder}/terms", pa.table({"term": terms})),
            ids=self.write_table(f"{folder}/ids", ids),
            documents=self.write_table(f"{folder}/documents", documents),
            forms=None if forms is None else self.write_table(f"{folder}/forms", forms),
            first_rows=first_rows,
        )

    def write_file(self, name: str, content: Any) -> Stored:
        return self._write(name, {"": content})

    def write_table(self, name: str, table: pa.Table) -> Stored:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="lz4", use_dictionary=False, write_statistics=False)
        return self.write_file(f"{name}.parquet", sink.getvalue())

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
        folder = self.root / self.folder
        if self.folder in _closed:
            raise StoreError(f"The run that wrote to {folder} has ended.")
        try:
            for key, content in files.items():
                folder.write(name + key, content, will_sync=True)
        except FileNotFoundError:
            raise StoreError(
                f"{folder} is gone: the run was stopped, or this worker does not see the store. "
                "Put the store on a disk that all workers share, or on S3."
            ) from None
        checksums = {key: checksum(content) for key, content in files.items()}
        return Stored(f"{self.folder}/{name}", checksums)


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
