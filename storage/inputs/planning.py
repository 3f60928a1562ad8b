"""The pieces that files are cut into, and which reader takes which."""

import re
import urllib.parse
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs import (
    columnar,
    delimited,
    formats,
    json_files,
    matrices,
    text_files,
    workbooks,
)
from semspace.storage.inputs.failures import reading
from semspace.storage.inputs.formats import ARCHIVE_FORMATS, DOCUMENT_FORMATS, MATRIX_FORMATS
from semspace.storage.inputs.grids import typed
from semspace.storage.inputs.locations import InputFile, is_url
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import BATCH_BYTES, Batch, Items, Note, Opened, Piece
from semspace.storage.inputs.unpacking import members, opened
from semspace.storage.tables import TEXT

_READERS: dict[str, Callable[[Opened, ReadOptions], Items]] = {
    "csv": delimited.read,
    "json": json_files.read,
    "parquet": columnar.read_parquet,
    "arrow": columnar.read_arrow,
    "xlsx": workbooks.read,
    "lines": text_files.read_lines,
}
_USUAL_EXPANSION = 3
_NAMES_KEPT = 5


@dataclass(frozen=True)
class WholeFile:
    file: InputFile
    options: ReadOptions

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def size(self) -> int:
        is_packed = formats.compression_of(self.name) or self.file.format in (
            "zip",
            "xlsx",
            "scipy",
        )
        return self.file.size * (_USUAL_EXPANSION if is_packed else 1)

    @property
    def first_row(self) -> int:
        return 0

    @property
    def source(self) -> int:
        return self.file.source

    def items(self) -> Items:
        if self.file.format in MATRIX_FORMATS:
            yield from matrices.read(self.file, self.options)
        elif self.file.format in ARCHIVE_FORMATS:
            yield from _read_archive(self.file, self.options)
        else:
            with opened(self.file) as file:
                items = _READERS[self.file.format](file, self.options)
                yield from _with_partitions(items, self.file.relative)


@dataclass(frozen=True)
class RowGroup(WholeFile):
    index: int
    n_before: int
    n_bytes: int

    @property
    def size(self) -> int:
        return self.n_bytes

    @property
    def first_row(self) -> int:
        return self.n_before

    def items(self) -> Items:
        with self.file.open() if is_url(self.file.path) else pa.OSFile(self.file.path) as stream:
            items = columnar.read_row_groups(stream, self.name, [self.index], self.n_before)
            yield from _with_partitions(items, self.file.relative)


def plan(files: Sequence[InputFile], options: ReadOptions) -> list[Piece]:
    pieces: list[Piece] = []
    for file in files:
        if file.format == "parquet":
            pieces += _row_groups(file, options)
        elif file.format not in DOCUMENT_FORMATS:
            pieces.append(WholeFile(file, options))
    texts = [file for file in files if file.format in DOCUMENT_FORMATS]
    return [*pieces, *text_files.plan(texts, options)]


def _row_groups(file: InputFile, options: ReadOptions) -> list[WholeFile]:
    pieces: list[WholeFile] = []
    with reading(file.name), opened(file) as unpacked:
        if not unpacked.stream.seekable():
            return [WholeFile(file, options)]
        n_before = 0
        for index, (n_rows, n_bytes) in enumerate(columnar.row_groups(unpacked)):
            pieces.append(RowGroup(file, options, index, n_before, n_bytes))
            n_before += n_rows
    return pieces


def _with_partitions(items: Items, relative: str) -> Items:
    """Folders such as year=2024 are columns, as Spark and Arrow write them."""
    partitions = re.findall(r"(?:^|(?<=/))(\w+)=([^/]*)/", relative)
    for item in items:
        if isinstance(item, Batch):
            for name, value in partitions:
                if name not in item.table.column_names:
                    text = (
                        None
                        if value == "__HIVE_DEFAULT_PARTITION__"
                        else urllib.parse.unquote(value)
                    )
                    cell = typed(pa.array([text], TEXT))[0]
                    item = item._replace(
                        table=item.table.append_column(name, pa.repeat(cell, len(item.table)))
                    )
        yield item


def _read_archive(archive: InputFile, options: ReadOptions) -> Items:
    """Its members, as those of a folder. A document's id starts with that of the archive."""
    wholes, notices, left = list[text_files.Whole](), list[text_files.Whole](), list[str]()
    n_bytes, n_left, has_tables = 0, 0, False
    chosen = None if options.format in ARCHIVE_FORMATS else options.format
    for path, stream in members(archive):
        if any(map(formats.is_hidden, path.split("/"))):
            continue
        name, format_ = f"{archive.name}/{path}", formats.format_of(path, chosen)
        if format_ in MATRIX_FORMATS:
            raise InputError(f"{name} is a matrix, which is read more than once. Unpack it first.")
        if stream and format_ in DOCUMENT_FORMATS:
            id_ = f"{archive.relative}/{path}".encode(errors="backslashreplace").decode()
            file = InputFile(name, id_, 0, 0, format_, archive.source)
            whole = text_files.Whole(file, text_files.read_whole(Opened(stream, name)))
            (notices if formats.is_notice(path) else wholes).append(whole)
            n_bytes += len(whole.content)
        elif stream and format_ in _READERS and not formats.is_notice(path):
            has_tables = True
            with reading(name):
                yield from _with_partitions(_READERS[format_](Opened(stream, name), options), path)
        else:
            left, n_left = [*left, path][:_NAMES_KEPT], n_left + 1
        if n_bytes >= BATCH_BYTES or len(wholes) >= text_files.FILES_PER_BATCH:
            yield from text_files.documents(wholes, archive.name, options)
            wholes, n_bytes = [], 0
    if has_tables:
        left += [notice.file.path.removeprefix(f"{archive.name}/") for notice in notices]
        n_left += len(notices)
    yield from text_files.documents(wholes + notices * (not has_tables), archive.name, options)
    if left:
        yield Note(
            f"{n_left:,} that are not documents, such as {listing(left[:_NAMES_KEPT])}",
            archive.name,
            True,
        )
