"""From bytes in any encoding to UTF-8, with \\n as the line end.

Bytes that are not in the encoding come through as invalid UTF-8, so that their record is found.
"""

import codecs
from collections.abc import Iterator

import numpy as np

from semspace.storage.errors import InputError
from semspace.storage.inputs import limits
from semspace.storage.inputs.pieces import BATCH_BYTES, Opened

NOT_DECODABLE = (
    "is not in the expected encoding. Name the right one, such as --encoding cp1252, or repair it."
)

_SAMPLE_BYTES = 200_000
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
# These would reinterpret the backslashes and plus signs of ASCII text.
_ESCAPE_ENCODINGS = ("utf-7", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext")


def detect_encoding(content: bytes) -> str:
    import chardet

    encoding = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_ESCAPE_ENCODINGS,
        max_bytes=max(len(content), 1),
        compat_names=False,
    )["encoding"]
    return encoding if encoding and encoding != "ascii" else "utf-8"  # which extends ASCII


def telling_part(content: bytes) -> bytes:
    """What shows the encoding: from the first line that is not ASCII, if that comes late."""
    first = int(np.argmax(np.frombuffer(content, np.int8) <= 0))
    start = content.rfind(b"\n", 0, first) + 1 if first > _SAMPLE_BYTES // 2 else 0
    start = max(start, first - _SAMPLE_BYTES // 2)
    return content[start : start + _SAMPLE_BYTES]


def with_newlines(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def count_lines(content: bytes | memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


class Text:
    """A file's text. Its `encoding` is detected where it first matters."""

    def __init__(self, file: Opened, encoding: str | None) -> None:
        self._file, self.encoding = file, encoding

    def chunks(self) -> Iterator[bytes]:
        """They may end anywhere, even inside a character."""
        held, is_first = b"", True
        for chunk in filter(None, self._transcoded()):
            chunk = held + (chunk.removeprefix(codecs.BOM_UTF8) if is_first else chunk)
            held, is_first = b"\r" * chunk.endswith(b"\r"), False
            yield with_newlines(chunk.removesuffix(b"\r"))
        if held:
            yield b"\n"

    def blocks(self, chunks: Iterator[bytes] | None = None) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines, and the number of the first. `chunks` replaces the file's own."""
        line, held, n_held = 1, list[bytes](), 0
        for chunk in chunks or self.chunks():
            end = chunk.rfind(b"\n") + 1
            if n_held + (chunk.index(b"\n") if end else len(chunk)) > limits.MAX_DOCUMENT_BYTES:
                raise InputError(f"Line {line:,} of {self._file.name} {limits.TOO_LARGE}")
            if end:
                block, held, n_held = b"".join([*held, memoryview(chunk)[:end]]), [], 0
                yield line, block
                line += count_lines(block)
            held.append(chunk[end:])
            n_held += len(held[-1])
        if n_held:
            yield line, b"".join([*held, b"\n"])

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered, and without their ends."""
        for first, block in self.blocks():
            for number, line in enumerate(block.split(b"\n")[:-1], first):
                try:
                    yield number, line.decode().removeprefix("\ufeff")
                except UnicodeError:
                    raise InputError(
                        f"Line {number:,} of {self._file.name} {NOT_DECODABLE}"
                    ) from None

    def _transcoded(self) -> Iterator[bytes]:
        decoder, chunk = None, self._file.stream.read(BATCH_BYTES)
        if chunk.startswith(_PACKED):
            raise InputError(
                f"{self._file.name} is compressed, or a workbook. Give it the suffix that says so."
            )
        while True:
            if not self.encoding and (not chunk.isascii() or b"\0" in chunk):
                self.encoding = detect_encoding(telling_part(chunk))
            if codecs.lookup(self.encoding or "utf-8").name.startswith("utf-8"):
                yield chunk
            else:
                decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))(
                    "surrogateescape"
                )
                try:
                    yield decoder.decode(chunk, final=not chunk).encode(errors="surrogatepass")
                except UnicodeError:
                    raise InputError(f"{self._file.name} {NOT_DECODABLE}") from None
            if not chunk:
                return
            chunk = self._file.stream.read(BATCH_BYTES)
