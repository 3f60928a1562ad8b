"""From bytes to lines of text."""

from collections.abc import Iterator
from pathlib import Path

from semspace.storage.errors import InputError
from semspace.storage.inputs.pieces import MAX_DOCUMENT_BYTES, TOO_LARGE

_SAMPLE_BYTES = 200_000
# These would reinterpret the backslashes and plus signs of ASCII text.
_ESCAPE_ENCODINGS = ("utf-7", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext")


def detect_encoding(path: Path, content: bytes | None = None) -> str:
    import chardet

    if content is None:
        with path.open("rb") as file:
            content = file.read(_SAMPLE_BYTES)
    encoding = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_ESCAPE_ENCODINGS,
        max_bytes=max(len(content), 1),
        compat_names=False,
    )["encoding"]
    return encoding if encoding and encoding != "ascii" else "utf-8"  # which extends ASCII


def not_decodable(path: Path, error: UnicodeError) -> InputError:
    return InputError(
        f"{path} is not in the expected encoding ({error}). "
        "Name the right one, such as --encoding cp1252, or repair the file."
    )


def lines(path: Path, encoding: str) -> Iterator[str]:
    """The lines of a file, each ending in \\n whatever the file has."""
    try:
        with path.open(encoding=encoding) as file:
            number = 0
            while line := file.readline(MAX_DOCUMENT_BYTES + 1):
                number += 1
                if len(line) > MAX_DOCUMENT_BYTES:
                    raise InputError(f"Line {number:,} of {path} {TOO_LARGE}")
                yield line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise not_decodable(path, error) from None
