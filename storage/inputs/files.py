"""Finding the input files."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from semspace.storage.errors import InputError, listing
from semspace.storage.folders import Disk
from semspace.storage.inputs.pieces import InputFile
from semspace.storage.store import MARKER, PathLike, is_store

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
KNOWN_SUFFIXES = (*TABLE_FORMATS, *_TEXT_SUFFIXES)
_KNOWN = f"semspace reads {', '.join(KNOWN_SUFFIXES)} and files without a suffix."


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
    files = []
    for path, base in found.items():
        relative, status = str(path).removeprefix(str(base)).lstrip("/"), path.stat()
        files.append(InputFile(path, relative, status.st_size, status.st_mtime_ns))
    return files


def _expand(given: str) -> tuple[Path, list[Path]]:
    """The files that one input names, and the folder that their ids are relative to."""
    if "://" in given:
        raise InputError("Inputs must be on a local or shared disk. Download the URL first.")
    path = Path(os.path.abspath(given))  # noqa: PTH100 (a link keeps its name and suffix)
    if path.is_file():
        if not format_of(path):
            raise InputError(f"The format of {given} is not known. {_KNOWN}")
        return path.parent, [path]
    if is_store(Disk(path)):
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
    if any(entry.name == MARKER for entry in entries) and is_store(Disk(top)):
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
