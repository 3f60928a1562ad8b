"""Plain text and HTML: a document in each file, or on each line."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.errors import InputError
from semspace.storage.inputs import limits
from semspace.storage.inputs.columns import SOURCE
from semspace.storage.inputs.decoding import NOT_DECODABLE, Text, detect_encoding, with_newlines
from semspace.storage.inputs.formats import compression_of
from semspace.storage.inputs.locations import InputFile, is_url
from semspace.storage.inputs.markup import without_html
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import BATCH_BYTES, Bad, Batch, Items, Note, Opened
from semspace.storage.inputs.unpacking import opened, read_up_to
from semspace.storage.tables import LABELS, TEXT

FILES_PER_BATCH = 1000


class Whole(NamedTuple):
    """A file that is one document."""

    file: InputFile
    content: bytes


@dataclass(frozen=True)
class TextFiles:
    files: list[InputFile]
    options: ReadOptions
    size: int
    first_row = source = 0

    @property
    def name(self) -> str:
        return self.files[0].name.rpartition("/")[0]

    def items(self) -> Items:
        held, n_bytes = [], 0
        for file in self.files:
            held.append(Whole(file, _content(file)))
            if (n_bytes := n_bytes + len(held[-1].content)) > BATCH_BYTES:  # they were compressed
                yield from documents(held, self.name, self.options)
                held, n_bytes = [], 0
        yield from documents(held, self.name, self.options)


def plan(files: Sequence[InputFile], options: ReadOptions) -> list[TextFiles]:
    pieces, first, size = [], 0, 0
    for end, file in enumerate(files, 1):
        if file.size > limits.MAX_DOCUMENT_BYTES:
            raise too_large(file.name)
        size += file.size
        if size >= BATCH_BYTES or end - first == FILES_PER_BATCH or end == len(files):
            pieces.append(TextFiles(list(files[first:end]), options, size))
            first, size = end, 0
    return pieces


def too_large(name: str) -> InputError:
    return InputError(f"{name} {limits.TOO_LARGE} If each line is a document, pass --format lines.")


def read_whole(file: Opened) -> bytes:
    if (content := read_up_to(file.stream, limits.MAX_DOCUMENT_BYTES)) is None:
        raise too_large(file.name)
    return content


def _content(file: InputFile) -> bytes:
    if not (is_url(file.path) or compression_of(file.path)):
        descriptor = os.open(file.path, os.O_RDONLY)  # with many small files, every call counts
        try:
            if len(content := os.read(descriptor, file.size + 1)) == file.size:
                return content
        finally:
            os.close(descriptor)
    with opened(file) as unpacked:
        return read_whole(unpacked)


def documents(wholes: list[Whole], name: str, options: ReadOptions) -> Items:
    # Detection takes ten times as long as all the rest, and UTF-8 needs none.
    texts = None if options.encoding else _as_utf8([whole.content for whole in wholes])
    if texts is None:
        decoded = []
        for file, content in wholes:
            encoding = options.encoding or detect_encoding(content)
            try:
                decoded.append(Whole(file, content.decode(encoding).encode()))
            except UnicodeError:
                yield Bad(file.name, "Line", 1, NOT_DECODABLE, "")
            if not encoding.startswith("utf"):
                yield Note(encoding, file.name)
        wholes = decoded
        texts = pa.array([_tidied(whole.content) for whole in wholes], TEXT)
    files = [whole.file for whole in wholes]
    if any(is_html := [file.format == "html" for file in files]) and not options.roles.strip_html:
        texts = pc.replace_with_mask(texts, pa.array(is_html), without_html(texts.filter(is_html)))
    columns = {"id": pa.array([file.relative for file in files], TEXT), "text": texts}
    if options.labels_from_folders:
        columns["labels"] = pa.array([[folder_of(file.name)] for file in files], LABELS)
    columns[SOURCE] = pa.array([file.source for file in files], pa.uint64())
    yield Batch(
        pa.table(columns), name, lambda: range(1, len(files) + 1), "File", is_documents=True
    )


def folder_of(path: str) -> str:
    return os.fsencode(path.rsplit("/", 2)[-2]).decode(errors="backslashreplace")


def _as_utf8(contents: list[bytes]) -> pa.Array | None:
    if any(b"\0" in content for content in contents):  # as in UTF-16
        return None
    try:
        return pa.array(list(map(_tidied, contents)), pa.large_binary()).cast(TEXT)
    except pa.ArrowInvalid:
        return None


def _tidied(content: bytes) -> bytes:
    return with_newlines(content.removeprefix(codecs.BOM_UTF8))


def read_lines(file: Opened, options: ReadOptions) -> Items:
    """Each line that is not blank is a document."""
    text = Text(file, options.encoding)
    for first, block in text.blocks():
        lines = {}
        for number, line in enumerate(block.split(b"\n"), first):
            try:
                if (decoded := line.decode().removeprefix("\ufeff")).strip():
                    lines[number] = decoded
            except UnicodeError:
                raw = line.decode(errors="backslashreplace")
                yield Bad(file.name, "Line", number, NOT_DECODABLE, raw)
        table = pa.table({"id": pa.nulls(len(lines), TEXT), "text": pa.array(lines.values(), TEXT)})
        if options.labels_from_folders:
            label = pa.scalar([folder_of(file.name)], LABELS)
            table = table.append_column("labels", pa.repeat(label, len(lines)))
        yield Batch(table, file.name, list(lines).copy, "Line", is_documents=True)
    yield Note(f"{text.encoding or 'utf-8'}, a document on each line", file.name)
