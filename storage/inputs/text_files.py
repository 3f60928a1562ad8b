"""Text files, each of which is one document."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from semspace.storage.errors import InputError
from semspace.storage.inputs.columns import SOURCE
from semspace.storage.inputs.decoding import detect_encoding, not_decodable
from semspace.storage.inputs.pieces import (
    BATCH_BYTES,
    MAX_DOCUMENT_BYTES,
    TOO_LARGE,
    InputFile,
    ReadOptions,
)
from semspace.storage.tables import TEXT

log = logging.getLogger(__name__)

_FILES_PER_PIECE = 1000


@dataclass(frozen=True)
class TextFiles:
    files: list[InputFile]
    encoding: str | None
    first_row = 0
    source = None

    @property
    def name(self) -> str:
        return str(self.files[0].path.parent)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def tables(self) -> Iterator[pa.Table]:
        yield pa.table(
            {
                "id": pa.array([file.relative for file in self.files], TEXT),
                "text": pa.array([self._read(file) for file in self.files], TEXT),
                SOURCE: pa.array([file.source for file in self.files], pa.uint64()),
            }
        )

    def _read(self, file: InputFile) -> str:
        content = file.path.read_bytes()
        encoding = self.encoding or detect_encoding(file.path, content)
        if not (self.encoding or encoding.startswith("utf")):
            log.info("Reading %s as %s", file.path, encoding)
        try:
            text = content.decode(encoding)
        except UnicodeError as error:
            raise not_decodable(file.path, error) from None
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def plan(files: Sequence[InputFile], options: ReadOptions) -> list[TextFiles]:
    pieces: list[TextFiles] = []
    size = 0
    for file in files:
        if file.size > MAX_DOCUMENT_BYTES:
            raise InputError(f"{file.path} {TOO_LARGE}")
        size += file.size
        if not pieces or size > BATCH_BYTES or len(pieces[-1].files) == _FILES_PER_PIECE:
            pieces.append(TextFiles([], options.encoding))
            size = file.size
        pieces[-1].files.append(file)
    return pieces
