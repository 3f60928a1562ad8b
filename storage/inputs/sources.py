"""The files that a store has read, so that it can skip them and keep their ids."""

import filecmp
import functools
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
import xxhash

from semspace.storage.folders import Disk, is_there
from semspace.storage.inputs import formats
from semspace.storage.inputs.failures import reading
from semspace.storage.inputs.locations import InputFile, is_url, look_up
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.manifest import ColumnRoles
from semspace.storage.store import Store
from semspace.storage.tables import TEXT

_SCHEMA = pa.schema({"path": TEXT, "state": pa.uint64(), "id": TEXT, "options": TEXT})
_WITH_IDS = frozenset(
    (*formats.DOCUMENT_FORMATS, *formats.ARCHIVE_FORMATS, *formats.MATRIX_FORMATS)
)


class Unread(NamedTuple):
    """The source numbers of the files that an ingest does not read."""

    unchanged: list[int]  # they are part of its input
    absent: list[int]


class Origin(NamedTuple):
    """Where a file was, and how it was read."""

    path: str
    options: ReadOptions
    roles: ColumnRoles

    def file(self) -> InputFile | None:
        if file := look_up(self.path):
            file.format = formats.format_of(self.path, self.options.format) or ""
        return file


class Sources:
    """Each file has a state made of its size, time and options. They are in the order of reading.

    A file that gives its documents their ids also has an id.
    """

    def __init__(self, store: Store) -> None:
        stored, root = store.manifest.sources, store.root
        self._root = str(root) if isinstance(root, Disk) else None
        columns = (store.reader.table(stored) if stored else _SCHEMA.empty_table()).to_pydict()
        self._states: dict[str, int] = dict(zip(columns["path"], columns["state"], strict=True))
        self._ids: dict[str, str | None] = dict(zip(columns["path"], columns["id"], strict=True))
        self._options: dict[str, str] = dict(zip(columns["path"], columns["options"], strict=True))
        self._owners = {id_: path for path, id_ in self._ids.items() if id_}
        self._from_root = functools.cache(lambda folder: os.path.relpath(folder or "/", self._root))
        self._named: dict[str, InputFile] = {}
        self.has_lost_rows = False
        """Whether a file that was read before has changed or moved."""

    def register(
        self, files: Sequence[InputFile], options: object
    ) -> tuple[list[InputFile], Unread]:
        """Note the files' states, and give them their ids and sources. Returns those to read."""
        to_read, unchanged = [], []
        settings = _hash(msgspec.json.encode(options).decode())
        self._named = named = {self._key(file): file for file in files}
        for path, file in named.items():
            file.source = _hash(path)
            lists = _stamps_of_lists(file) if file.format in formats.MATRIX_FORMATS else ""
            state = _hash(f"{file.size} {file.modified} {settings} {lists}")
            if file.format in _WITH_IDS:
                file.relative = self._ids.get(path) or self._claim(path, file, named)
            if self._states.get(path) == state:
                unchanged.append(file.source)
                continue
            if self._states.pop(path, None) is not None:
                self.has_lost_rows = True
                self._options.pop(path, None)
            self._states[path] = state
            to_read.append(file)
        return to_read, Unread(unchanged, [_hash(p) for p in self._states if p not in named])

    def only_registered(self) -> list[InputFile]:
        """Forget all other files. Returns these, the one that changed last at the end."""
        self._states = {path: state for path, state in self._states.items() if path in self._named}
        self._options.clear()
        return [self._named[path] for path in self._states]

    def table(self, options: ReadOptions, roles: ColumnRoles) -> pa.Table:
        """All files. Those that were to be read have been, with these options."""
        options = msgspec.structs.replace(options, terms=None)  # no matrix is read again
        paths, used = list(self._states), msgspec.json.encode([options, roles]).decode()
        columns = [list(map(self._ids.get, paths)), [self._options.get(p, used) for p in paths]]
        return pa.table([paths, list(self._states.values()), *columns], schema=_SCHEMA)

    def origins(self) -> dict[int, Origin]:
        """By source number."""
        decode = functools.cache(msgspec.json.Decoder(tuple[ReadOptions, ColumnRoles]).decode)
        return {
            _hash(key): Origin(self._path(key), *decode(options))
            for key, options in self._options.items()
        }

    def _key(self, file: InputFile) -> str:
        """Relative to the store, so that both can move together."""
        if not self._root or is_url(file.path):
            return _storable(file.name)
        folder, _, name = file.path.rpartition("/")
        return _storable(f"{self._from_root(folder)}/{name}")

    def _path(self, key: str) -> str:
        return key if is_url(key) else os.path.normpath(Path(self._root or "/", key))

    def _claim(self, path: str, file: InputFile, named: Collection[str]) -> str:
        """A new file's id. It gains folders while it is that of another file."""
        id_ = _storable(file.relative)
        while (owner := self._owners.get(id_)) and not self._succeeds(file, owner, named):
            folders = file.name.split("/")[: -len(id_.split("/"))]
            id_ = f"{_storable(folders[-1]) if folders else ''}/{id_}"
        if owner:
            self.has_lost_rows = True
            del self._states[owner], self._ids[owner]
        self._owners[id_], self._ids[path] = path, id_
        return id_

    def _succeeds(self, file: InputFile, earlier: str, named: Collection[str]) -> bool:
        """Whether a file is an earlier one that was moved or copied."""
        if earlier in named:
            return False
        path = self._path(earlier)
        if is_url(path) or is_url(file.path):
            return False
        with reading(path):
            return not is_there(path) or filecmp.cmp(path, file.path, False)


def _stamps_of_lists(matrix: InputFile) -> str:
    names = (
        n for role in ("terms", "ids", "labels") for n in formats.companions(matrix.name, role)
    )
    return str([(f.size, f.modified) for name in names if (f := look_up(matrix.beside(name)))])


def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def _storable(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")
