"""Finding the input files."""

import glob
import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from semspace.storage.errors import InputError, listing
from semspace.storage.folders import Disk, is_there
from semspace.storage.inputs import formats
from semspace.storage.inputs.failures import reading
from semspace.storage.inputs.formats import DOCUMENT_FORMATS, MATRIX_FORMATS, format_of
from semspace.storage.inputs.locations import InputFile, is_url, list_url, look_up, redacted
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.store import MARKER, PathLike, is_store

log = logging.getLogger(__name__)

_KNOWN = f"Name its --format, one of {', '.join(formats.FORMATS)}."


def find_files(inputs: Sequence[PathLike], options: ReadOptions) -> list[list[InputFile]]:
    """The files that each path, folder, pattern or URL names. None of them names nothing."""
    if not inputs:
        raise InputError("No input was given. Name a file, a folder or a pattern.")
    expanded = []
    for given in (os.fspath(path) for path in inputs):
        with reading(redacted(given)):
            expanded.append((redacted(given), *_expand(given)))
    for _, files, _ in expanded:
        for file in files:
            file.format = format_of(file.name, options.format) or ""
            if file.path.startswith("http") and not formats.suffix_of(file.name):
                file.format = options.format or ""  # a download can be anything
    lists = _lists_of_matrices([file for _, files, _ in expanded for file in files], options)
    found = []
    for given, files, is_named in expanded:
        own = [file for file in files if file.path not in lists] if lists else files
        if is_named and own and not own[0].format:
            raise InputError(f"The format of {given} is not known. {_KNOWN}")
        if own:
            found.append(own if is_named else _readable(own, given, options))
    return found


def distinct_files(found: Sequence[list[InputFile]]) -> list[InputFile]:
    files: dict[str, InputFile] = {}
    for group in found:
        for file in group:
            files.setdefault(file.path, file)
    return list(files.values())


def _expand(given: str) -> tuple[list[InputFile], bool]:
    """The files of one input, and whether it is the name of a file."""
    given = given.removeprefix("file://")
    if is_url(given):
        named = None if given.endswith("/") or "*" in redacted(given) else look_up(given)
        files = [named] if named else _without_hidden(list_url(given))
    else:
        path = os.path.abspath(os.path.expanduser(given))  # noqa: PTH100, PTH111 (links stay)
        named = look_up(path) if is_there(path) and Path(path).is_file() else None
        files = [named] if named else _local_files(path, given)
    if not files:
        raise InputError(
            f"The input {redacted(given)} matches no file or folder, or an empty one. "
            "Check the path."
        )
    return files, bool(named)


def _local_files(path: str, given: str) -> list[InputFile]:
    if is_store(Disk(Path(path))):
        raise InputError(
            f"{given} is a store, not an input: the store comes first, then the inputs."
        )
    if Path(path).is_dir():
        return list(_walk(path, len(path.rstrip("/")) + 1))
    if Path(path).exists():
        raise InputError(f"{given} is a pipe or a device. Save its content as a file.")
    n_base = re.split(r"[*?\[]", path)[0].rindex("/") + 1
    files: list[InputFile] = []
    for match in sorted(glob.glob(path, recursive=True)):  # noqa: PTH207
        if Path(match).is_dir():
            files += _walk(match, n_base)
        else:
            status = Path(match).stat()
            files.append(InputFile(match, match[n_base:], status.st_size, status.st_mtime_ns))
    return files


def _walk(top: str, n_base: int) -> Iterator[InputFile]:
    """The files below a folder, in order, without hidden ones, job markers and stores."""
    entries = {entry.name: entry for entry in os.scandir(top)}
    if MARKER in entries and is_store(Disk(Path(top))):
        return
    for name in sorted(entries):
        if formats.is_hidden(name):
            continue
        entry = entries[name]
        if entry.is_dir():
            if not (
                entry.is_symlink() and Path(top).resolve().is_relative_to(Path(entry).resolve())
            ):
                yield from _walk(entry.path, n_base)
        elif entry.is_file() or entry.is_symlink():  # a broken link must be reported
            status, path = entry.stat(), entry.path
            yield InputFile(path, path[n_base:], status.st_size, status.st_mtime_ns)


def _without_hidden(files: list[InputFile]) -> list[InputFile]:
    stores = tuple(f.path.removesuffix(MARKER) for f in files if f.path.endswith(f"/{MARKER}"))
    return [
        file
        for file in files
        if not (
            file.path.startswith(stores) or any(map(formats.is_hidden, file.relative.split("/")))
        )
    ]


def _lists_of_matrices(files: list[InputFile], options: ReadOptions) -> set[str]:
    lists = {
        file.beside(name)
        for file in files
        if file.format in MATRIX_FORMATS
        for role in ("terms", "ids", "labels")
        for name in formats.companions(file.name, role)
    }
    return lists | (
        {str(Path(options.terms).absolute())} if isinstance(options.terms, str) else set()
    )


def _readable(files: list[InputFile], given: str, options: ReadOptions) -> list[InputFile]:
    found = {file.format for file in files} - {""}
    has_tables = bool(found.difference(DOCUMENT_FORMATS))
    # Beside other documents, a page is more often a report than one of them.
    unwanted = ("",) if options.roles.strip_html or found == {"html"} else ("", "html")
    readable, left = [], []
    for file in files:
        if file.format in unwanted or (has_tables and formats.is_notice(file.relative)):
            left.append(file.relative)
        else:
            readable.append(file)
    if not readable:
        raise InputError(f"{given} holds no file to read, only {listing(left, 3)}. {_KNOWN}")
    if left:
        log.warning("Left out of %s, as not documents: %s", given, listing(left, 5))
    return readable
