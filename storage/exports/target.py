"""Where an export goes: a file, and the tables beside it. They appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import pyarrow as pa

from semspace.storage.errors import InputError, check_choice
from semspace.storage.exports.parts import Format, Outline, Part
from semspace.storage.exports.tabular import TABLES
from semspace.storage.folders import hand_to_disk, is_there
from semspace.storage.store import PathLike, is_store, store_root


def by_suffix[Choice](path: PathLike, choices: Mapping[str, Choice]) -> Choice:
    if (suffix := Path(path).suffix.lower()) not in choices:
        raise InputError(
            f"{path} names no format for this result. End it with {' or '.join(choices)}."
        )
    return choices[suffix]


@dataclass(frozen=True)
class Target:
    path: Path
    format: Format
    beside: Format  # of the tables of rows and columns
    places: dict[str, Path]  # by the name of the draft; the main file is the last

    @classmethod
    def of(cls, path: PathLike, format_: Format | None = None, beside: str = "parquet") -> Self:
        """Refuses a bad place before any work is done. The default is a table, by the suffix."""
        check_choice("beside", beside, [suffix[1:] for suffix in TABLES])
        if "://" in str(path):
            raise InputError("An export goes to a local or shared disk, not a URL. Name a file.")
        path, format_ = Path(path).expanduser(), format_ or by_suffix(path, TABLES)
        main = Path(os.path.realpath(path))
        sides = () if format_.holds_names else ("rows", "columns")
        places = {side: main.with_name(f"{main.name}.{side}.{beside}") for side in sides}
        target = cls(path, format_, TABLES[f".{beside}"], places | {"main": main})
        with target._explaining():
            for place in target.places.values():
                _check_place(place)
        return target

    def encode(self, part: Part) -> list[Any]:
        """The slow half of writing, which tasks can share: a piece for each file that grows."""
        names = [] if self.format.holds_names else [self.beside.encode(Part(part.table))]
        return [self.format.encode(part), *names]

    def write(self, outline: Outline, encoded: Iterable[list[Any]]) -> None:
        """Takes at least one part."""
        folder = self.places["main"].parent
        with self._explaining(), TemporaryDirectory(".part", ".semspace-", folder) as name:
            drafts = Path(name)
            with ExitStack() as stack:
                files = [stack.enter_context(self.format.open(drafts / "main", outline))]
                if not self.format.holds_names:
                    files.append(stack.enter_context(self.beside.open(drafts / "rows", outline)))
                    with self.beside.open(drafts / "columns", outline) as append:
                        append(self.beside.encode(Part(outline.columns)))
                for pieces in encoded:
                    for append, piece in zip(files, pieces, strict=True):
                        append(piece)
                    # Or it would fill the page cache, and wait for the disk only at the end.
                    for draft in self.places:
                        if (drafts / draft).exists():
                            hand_to_disk(drafts / draft)
            self._publish(drafts)

    def write_tables(self, tables: Iterable[pa.Table]) -> None:
        self.write(Outline(), map(self.encode, map(Part, tables)))

    def _publish(self, drafts: Path) -> None:
        for draft in self.places:
            with (drafts / draft).open("r+b") as file:
                os.fsync(file.fileno())
        *sides, main = self.places.values()
        if sides:  # so that one export's numbers never stand beside another's ids
            for earlier in (main, *(side.with_suffix(end) for side in sides for end in TABLES)):
                earlier.unlink(missing_ok=True)
        for draft, place in self.places.items():
            (drafts / draft).replace(place)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise InputError(
                f"Cannot write {self.path}: {cause}. Check the folder and its space."
            ) from error


def _check_place(place: Path) -> None:
    for folder in (place, *place.parents):
        if folder.is_dir() and is_store(store_root(folder)):
            raise InputError(f"{place} is in the store {folder}. Export to a place outside it.")
    if is_there(place) and not place.is_file():
        raise InputError(f"{place} is a folder or a device. Name a file.")
    if not place.parent.is_dir():
        raise InputError(f"There is no folder {place.parent}. Make it, or check the path.")
