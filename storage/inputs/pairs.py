"""Files for evaluation: judged pairs, judgements of relevance, and queries."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from semspace.storage.errors import InputError
from semspace.storage.inputs import delimited
from semspace.storage.inputs.columns import plain_name
from semspace.storage.inputs.decoding import detect_encoding, lines
from semspace.storage.inputs.files import format_of
from semspace.storage.inputs.pieces import BATCH_ROWS, InputFile, ReadOptions
from semspace.storage.inputs.reading import reading
from semspace.storage.inputs.streaming import stream
from semspace.storage.manifest import ColumnRoles
from semspace.storage.store import PathLike
from semspace.storage.tables import as_text

log = logging.getLogger(__name__)

_MOST_TITLES = 3


class Pair(NamedTuple):
    first: str
    second: str
    judgement: float


def read_pairs(path: PathLike, options: ReadOptions) -> list[Pair]:
    return _read(path, options, list, "just two names and a number")


def read_judgements(path: PathLike) -> dict[str, dict[str, float]]:
    """Query → document → grade, from lines of query, document and perhaps grade, or from TREC's."""

    def fields(cells: list[str]) -> list[str]:
        is_header = len(cells) == 2 and cells[0].casefold().startswith(("query", "qid", "topic"))
        if len(cells) == 2 and not (is_header and not any(map(str.isdigit, cells[0]))):
            return [*cells, "1"]
        return [cells[0], *cells[2:]] if len(cells) == 4 else cells

    judgements: dict[str, dict[str, float]] = {}
    what = "a query's id, a document's id and perhaps a grade"
    for query, document, grade in _read(path, ReadOptions(ColumnRoles()), fields, what):
        judgements.setdefault(query, {})[document] = grade
    return judgements


def read_queries(source: Any, options: ReadOptions) -> Iterator[tuple[object, str]]:
    """A text file has a query on each line, whose number is its id. Tables are as for ingest."""
    if isinstance(source, str | Path) and format_of(path := Path(source).expanduser()) == "text":
        with reading(path):
            numbered = enumerate(lines(path, options.encoding or detect_encoding(path)), 1)
            yield from ((number, line) for number, line in numbered if line.strip())
        return
    for table in stream(source, options, ColumnRoles(), BATCH_ROWS):
        others = (name for name in table.column_names if plain_name(name) in ("queryid", "qid"))
        ids = as_text(table[next(others, "id")])
        yield from zip(ids.to_pylist(), table["text"].to_pylist(), strict=True)


def _read(
    path: PathLike, options: ReadOptions, fields: Callable[[list[str]], list[str]], what: str
) -> list[Pair]:
    """Lines that start with # are comments. Titles and a header may come before the first pair."""
    file, n_index = Path(path).expanduser(), 0
    skipped: list[int] = []
    pairs: list[Pair] = []
    with reading(file):
        (piece,) = delimited.plan(InputFile(file, file.name, file.stat().st_size, 0), options)
        for line, cells in piece.records():
            if cells[0].startswith("#"):
                continue
            cells = cells[0].split() if len(cells) == 1 else [cell.strip() for cell in cells]
            if not pairs and not cells[0]:  # the header of a file that has pandas' index
                n_index = 1
            elif pair := _pair(fields([cell for cell in cells[n_index:] if cell])):
                pairs.append(pair)
            elif pairs or len(skipped) == _MOST_TITLES:
                wrong = line if pairs else skipped[1]
                raise InputError(f"Line {wrong:,} of {file} is not {what}. Put it right.")
            else:
                skipped.append(line)
    if skipped:
        log.info("Taking %s up to line %d as its header", file, skipped[-1])
    return pairs


def _pair(cells: list[str]) -> Pair | None:
    with suppress(ValueError):
        first, second, number = cells
        if math.isfinite(judgement := float(number.replace(",", "."))):
            return Pair(first, second, judgement)
    return None
