"""The files that a store has read, so that it can skip them and keep their ids."""

import filecmp
import functools
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
import xxhash

from semspace.storage.inputs.files import format_of
from semspace.storage.inputs.pieces import InputFile, ReadOptions
from semspace.storage.manifest import ColumnRoles
from semspace.storage.store import Store
from semspace.storage.tables import TEXT

_SCHEMA = pa.schema({"path": TEXT, "state": pa.uint64(), "id": TEXT, "options": TEXT})


class Unread(NamedTuple):
    """The source numbers of the files that an ingest does not read."""

    unchanged: list[int]  # they are part of its input
    absent: list[int]


class Origin(NamedTuple):
    """A file as it is now, and how it was read."""

    file: InputFile
    options: ReadOptions
    roles: ColumnRoles


class Sources:
    """Each file has a state made of its size, time and options. A text file also has an id."""

    def __init__(self, store: Store) -> None:
        self._root, stored = Path(str(store.root)), store.manifest.sources
        columns = (store.reader.table(stored) if stored else _SCHEMA.empty_table()).to_pydict()
        self._states: dict[str, int] = dict(zip(columns["path"], columns["state"], strict=True))
        self._ids: dict[str, str | None] = dict(zip(columns["path"], columns["id"], strict=True))
        self._options: dict[str, str] = dict(zip(columns["path"], columns["options"], strict=True))
        self._owners = {id_: path for path, id_ in self._ids.items() if id_}

    def register(
        self, files: Sequence[InputFile], options: object
    ) -> tuple[list[InputFile], Unread]:
        """Note the files' states. Returns those to read, each with its path's hash as source."""
        to_read, unchanged = [], []
        settings = repr(options)
        named = {_storable(os.path.relpath(file.path, self._root)): file for file in files}
        for path, file in named.items():
            state = _hash(f"{file.size}\0{file.modified}\0{settings}")
            if self._states.get(path) == state:
                unchanged.append(_hash(path))
                continue
            self._states[path] = state
            self._options.pop(path, None)
            if format_of(file.path) == "text":
                file = replace(file, relative=self._ids.get(path) or self._claim(path, file, named))
            to_read.append(replace(file, source=_hash(path)))
        return to_read, Unread(unchanged, [_hash(p) for p in self._states if p not in named])

    def table(self, options: ReadOptions, roles: ColumnRoles) -> pa.Table:
        """All files. Those that were to be read have been, with these options."""
        paths, used = list(self._states), msgspec.json.encode([options, roles]).decode()
        columns = [list(map(self._ids.get, paths)), [self._options.get(p, used) for p in paths]]
        return pa.table([paths, list(self._states.values()), *columns], schema=_SCHEMA)

    def origins(self) -> dict[int, Origin]:
        """By source number."""
        decode = functools.cache(msgspec.json.Decoder(tuple[ReadOptions, ColumnRoles]).decode)
        origins = {}
        for name, options in self._options.items():
            path = Path(os.path.normpath(self._root / name))
            size = path.stat().st_size if path.is_file() else 0
            origins[_hash(name)] = Origin(InputFile(path, name, size, 0), *decode(options))
        return origins

    def _claim(self, path: str, file: InputFile, named: Collection[str]) -> str:
        """A new text file's id. It gains folders while it is that of another file."""
        id_ = _storable(file.relative)
        folders = list(file.path.parts[1 : -len(id_.split("/"))])
        while (owner := self._owners.get(id_)) and not self._succeeds(file, owner, named):
            id_ = f"{_storable(folders.pop()) if folders else ''}/{id_}"
        if owner:
            del self._states[owner], self._ids[owner]
        self._owners[id_], self._ids[path] = path, id_
        return id_

    def _succeeds(self, file: InputFile, earlier: str, named: Collection[str]) -> bool:
        """Whether a file is an earlier one that was moved or copied."""
        path = self._root / earlier
        return earlier not in named and (not path.exists() or filecmp.cmp(path, file.path, False))


def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def _storable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
