"""word2vec's text and binary formats."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from semspace.storage.exports.parts import AS_TEXT, Append, Format, Outline, Part, distinct_names
from semspace.storage.exports.tabular import axis_columns, lines

_ENDS_A_WORD = re.compile(r"[\s\x00]")


def words(terms: list[str]) -> list[str]:
    """The formats end a word at a space. They write new york as new_york."""
    return distinct_names(terms, [_ENDS_A_WORD.sub("_", term) or "_" for term in terms])


def _encode_text(part: Part) -> bytes:
    vectors = lines(axis_columns(part.values), " ").to_pybytes()
    return _entries(part, vectors.splitlines())


def _encode_binary(part: Part) -> bytes:
    return _entries(part, [vector.tobytes() for vector in part.values.astype("<f4")])


def _entries(part: Part, vectors: list[bytes]) -> bytes:
    entries = zip(part.table["term"].to_pylist(), vectors, strict=True)
    return b"".join(b"%b %b\n" % (word.encode(), vector) for word, vector in entries)


@contextmanager
def _open(path: Path, outline: Outline) -> Iterator[Append]:
    with path.open("wb") as file:
        file.write(b"%d %d\n" % outline.shape)
        yield file.write


_TEXT = Format(_encode_text, _open, bytes_per_number=AS_TEXT)
WORD2VEC = {".vec": _TEXT, ".txt": _TEXT, ".bin": Format(_encode_binary, _open)}
