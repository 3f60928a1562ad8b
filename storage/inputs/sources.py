"""The files that a store has read, so that it can skip them and keep their ids."""

import filecmp
import os
from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import xxhash

from semspace.storage.inputs.files import format_of
from semspace.storage.inputs.pieces import InputFile
from semspace.storage.store import Store
from semspace.storage.tables import TEXT

_SCHEMA = pa.schema({"path": TEXT, "source": pa.uint64(), "id": TEXT})


class Sources:
    """Each file has a number made of its path, state and options. A text file also has an id."""

    def __init__(self, store: Store) -> None:
        self._root, stored = store.root, store.manifest.sources
        columns = (store.reader.table(stored) if stored else _SCHEMA.empty_table()).to_pydict()
        self._numbers: dict[str, int] = dict(zip(columns["path"], columns["source"], strict=True))
        self._ids: dict[str, str | None] = dict(zip(columns["path"], columns["id"], strict=True))
        self._owners = {id_: path for path, id_ in self._ids.items() if id_}

    @property
    def numbers(self) -> list[int]:
        return list(self._numbers.values())

    def register(
        self, files: Sequence[InputFile], options: object
    ) -> tuple[list[InputFile], list[int]]:
        """Number the files. Returns those to read, and the numbers of the unchanged ones."""
        to_read, unchanged = [], []
        settings = repr(options)
        named = {_storable(os.path.relpath(file.path, self._root)): file for file in files}
        for path, file in named.items():
            state = f"{path}\0{file.size}\0{file.modified}\0{settings}"
            number = xxhash.xxh3_64_intdigest(state.encode())
            if self._numbers.get(path) == number:
                unchanged.append(number)
                continue
            self._numbers[path] = number
            if format_of(file.path) == "text":
                file = replace(file, relative=self._ids.get(path) or self._claim(path, file, named))
            to_read.append(replace(file, source=number))
        return to_read, unchanged

    def table(self) -> pa.Table:
        paths = list(self._numbers)
        return pa.table([paths, self.numbers, list(map(self._ids.get, paths))], schema=_SCHEMA)

    def _claim(self, path: str, file: InputFile, named: Collection[str]) -> str:
        """A new text file's id. It gains folders while it is that of another file."""
        id_ = _storable(file.relative)
        folders = list(file.path.parts[1 : -len(id_.split("/"))])
        while (owner := self._owners.get(id_)) and not self._succeeds(file, owner, named):
            id_ = f"{_storable(folders.pop()) if folders else ''}/{id_}"
        if owner:
            del self._numbers[owner], self._ids[owner]
        self._owners[id_], self._ids[path] = path, id_
        return id_

    def _succeeds(self, file: InputFile, earlier: str, named: Collection[str]) -> bool:
        """Whether a file is an earlier one that was moved or copied."""
        path = self._root / earlier
        return earlier not in named and (not path.exists() or filecmp.cmp(path, file.path, False))


def _storable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
