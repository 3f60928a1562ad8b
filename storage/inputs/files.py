"""Finding the input files, and telling which of them a store has read before."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import xxhash

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs.pieces import InputFile
from semspace.storage.store import MARKER, PathLike, Store, is_store
from semspace.storage.tables import TEXT

log = logging.getLogger(__name__)

TABLE_FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "delimited",
    ".tsv": "delimited",
}
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst")
_KNOWN = (
    f"semspace reads {', '.join([*TABLE_FORMATS, *_TEXT_SUFFIXES])} and files without a suffix."
)


def format_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix in _TEXT_SUFFIXES or not suffix or suffix[1:].isdigit():
        return "text"
    return TABLE_FORMATS.get(suffix)


def find_files(inputs: Sequence[PathLike]) -> list[InputFile]:
    """The files that the paths, folders and patterns name, each once."""
    found: dict[Path, Path] = {}
    for given in inputs:
        base, paths = _expand(os.path.expanduser(given))  # noqa: PTH111 (Path would tidy a URL)
        for path in paths:
            found.setdefault(path, base)
    if not found:
        raise InputError("No input was given. Name a file, a folder or a pattern.")
    relative = {path: str(path).removeprefix(str(base)).lstrip("/") for path, base in found.items()}
    if len(set(relative.values())) < len(relative):  # a/1.txt and b/1.txt need their folders
        shared = os.path.commonpath(list(found))
        relative = {path: path.relative_to(shared).as_posix() for path in found}
    return [
        InputFile(path, relative[path], (status := path.stat()).st_size, status.st_mtime_ns)
        for path in found
    ]


def _expand(given: str) -> tuple[Path, list[Path]]:
    """The files that one input names, and the folder that their ids are relative to."""
    if "://" in given:
        raise InputError("Inputs must be on a local or shared disk. Download the URL first.")
    path = Path(os.path.abspath(given))  # noqa: PTH100 (a link keeps its name and suffix)
    if path.is_file():
        if not format_of(path):
            raise InputError(f"The format of {given} is not known. {_KNOWN}")
        return path.parent, [path]
    if is_store(path):
        raise InputError(
            f"{given} is a store, not an input: the store comes first, then the inputs."
        )
    if path.is_dir():
        return path, _readable(list(_walk(path)), given)
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not matches:
        raise InputError(f"The input {given} matches no file or folder. Check the path.")
    base = Path(re.split(r"[*?\[]", str(path))[0] + "_").parent
    paths = [file for match in matches for file in (_walk(match) if match.is_dir() else [match])]
    return base, _readable(paths, given)


def _walk(top: Path) -> Iterator[Path]:
    """The files below a folder, in order, without hidden ones, job markers and stores."""
    entries = sorted(os.scandir(top), key=lambda entry: entry.name)
    if any(entry.name == MARKER for entry in entries) and is_store(top):
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "_SUCCESS", "_metadata"):
            continue
        if not entry.is_dir():
            yield top / entry.name
        elif not (entry.is_symlink() and top.resolve().is_relative_to(Path(entry).resolve())):
            yield from _walk(top / entry.name)


def _readable(paths: list[Path], given: str) -> list[Path]:
    formats = {path: format_of(path) for path in paths}
    if set(formats.values()) & set(TABLE_FORMATS.values()):  # a README describes a data set
        formats |= {p: None for p in paths if formats[p] == "text" and _is_notice(p)}
    readable = [path for path, format_ in formats.items() if format_]
    if not readable:
        raise InputError(f"{given} holds no file to read. {_KNOWN}")
    if left := [path.name for path, format_ in formats.items() if not format_]:
        log.warning("Left out of %s, as not documents: %s", given, listing(left, 5))
    return readable


def _is_notice(path: Path) -> bool:
    return path.stem.lower() in ("readme", "license", "licence", "_common_metadata")


class Sources:
    """The files that a store has read. Each has a number made of its path, state and options."""

    def __init__(self, store: Store) -> None:
        self._root = store.root
        self._numbers: dict[str, int] = {}
        if store.manifest.sources:
            columns = store.reader.table(store.manifest.sources).to_pydict()
            self._numbers = dict(zip(columns["path"], columns["source"], strict=True))

    def register(
        self, files: Sequence[InputFile], options: object
    ) -> tuple[list[InputFile], list[int]]:
        """Number the files. Returns those to read, and the numbers of the unchanged ones."""
        to_read, unchanged = [], []
        settings = repr(options)
        for file in files:
            path = os.path.relpath(file.path, self._root).encode(errors="replace").decode()
            state = f"{path}\0{file.size}\0{file.modified}\0{settings}"
            number = xxhash.xxh3_64_intdigest(state.encode())
            if self._numbers.get(path) == number:
                unchanged.append(number)
            else:
                to_read.append(replace(file, source=number))
                self._numbers[path] = number
        return to_read, unchanged

    def table(self) -> pa.Table:
        paths, numbers = list(self._numbers), list(self._numbers.values())
        return pa.table({"path": pa.array(paths, TEXT), "source": pa.array(numbers, pa.uint64())})
