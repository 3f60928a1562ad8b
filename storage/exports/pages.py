"""A web page, which is written as one part."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from semspace.storage.exports.parts import Append, Format, Outline, as_it_is
from semspace.storage.exports.target import Target, by_suffix
from semspace.storage.store import PathLike


@contextmanager
def _open(path: Path, outline: Outline) -> Iterator[Append]:
    with path.open("wb") as file:
        yield file.write


PAGES = dict.fromkeys((".html", ".htm"), Format(as_it_is, _open))


def page_at(path: PathLike) -> Target:
    return Target.of(path, by_suffix(path, PAGES))
