"""Files for evaluation: judged pairs, judgements of relevance, and queries."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from semspace.storage.errors import InputError, listing
from semspace.storage.inputs import delimited
from semspace.storage.inputs.columns import MADE, SOURCE
from semspace.storage.inputs.decoding import Text
from semspace.storage.inputs.failures import reading
from semspace.storage.inputs.formats import format_of
from semspace.storage.inputs.locations import InputFile
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.inputs.pieces import BATCH_ROWS, Opened
from semspace.storage.inputs.roles import plain_name
from semspace.storage.inputs.streaming import stream
from semspace.storage.inputs.unpacking import opened
from semspace.storage.manifest import ColumnRoles
from semspace.storage.store import PathLike
from semspace.storage.tables import as_text

log = logging.getLogger(__name__)

_QUERY_COLUMNS = ("q", "qid", "query", "queryid", "topic", "topicid")


class Pair(NamedTuple):
    first: str
    second: str
    judgement: float


def read_pairs(path: PathLike, options: ReadOptions) -> list[Pair]:
    return _read(path, options, list, "just two names and a number")


def read_judgements(path: PathLike) -> dict[str, dict[str, float]]:
    """Query → document → grade, from lines of query, document and perhaps grade, or from TREC's."""

    def fields(cells: list[str]) -> list[str]:
        if len(cells) == 2 and plain_name(cells[0]) not in _QUERY_COLUMNS:
            return [*cells, "1"]
        return [cells[0], *cells[2:]] if len(cells) == 4 else cells

    judgements: dict[str, dict[str, float]] = {}
    what = "a query's id, a document's id and perhaps a grade, as the other lines are"
    for query, document, grade in _read(path, ReadOptions.of(), fields, what):
        judgements.setdefault(query, {})[document] = grade
    return judgements


def read_queries(source: Any, options: ReadOptions) -> Iterator[tuple[object, str]]:
    """A text file has a query on each line, after an id and a tab or else known by its number."""
    if isinstance(source, str | Path) and format_of(str(source), options.format) == "text":
        with _opened(source) as file:
            numbered = Text(file, options.encoding).lines()
            filled = [
                (number, line.strip().partition("\t")) for number, line in numbered if line.strip()
            ]
        has_ids = all(tab for _, (_, tab, _) in filled)
        yield from ((parts[0], parts[2]) if has_ids else (n, "".join(parts)) for n, parts in filled)
        return
    for table in stream(source, options, ColumnRoles(), BATCH_ROWS):
        others = [name for name in table.column_names if name not in ("id", "text", SOURCE, MADE)]
        named = [name for name in others if plain_name(name) in _QUERY_COLUMNS] or others
        is_unnamed = table[MADE][0].as_py() and options.roles.id is not False and named
        if is_unnamed and len(named) > 1:
            raise InputError(
                f"Name the queries' ids, one of {listing(named)}, with --id; or pass --no-id."
            )
        ids = as_text(table[named[0] if is_unnamed else "id"])
        yield from zip(ids.to_pylist(), table["text"].to_pylist(), strict=True)


def _read(
    path: PathLike, options: ReadOptions, fields: Callable[[list[str]], list[str]], what: str
) -> list[Pair]:
    """Lines that start with # are comments. Titles and a header may come before the first pair."""
    if not isinstance(path, str | os.PathLike) or format_of(str(path)) in ("parquet", "json"):
        raise InputError(f"Name a CSV or text file in which each line is {what}.")
    n_index, width = 0, 0
    pairs: list[Pair] = []
    with _opened(path) as file:
        for line, record in delimited.records(file, options):
            cells = record[0].split() if len(record) == 1 else [cell.strip() for cell in record]
            n_index = n_index or int(not (width or cells[0]))  # the header of pandas' index
            cells = list(filter(None, cells[n_index:]))
            is_title = not width and len(record) == 1 and not _pair(fields(cells))
            if record[0].startswith("#") or (not width and len(cells) == 1):
                continue
            if (pair := _pair(fields(cells))) and len(cells) == (width or len(cells)):
                pairs.append(pair)
            elif width or any(map(_is_value, cells)):
                raise InputError(f"Line {line:,} of {file.name} is not {what}. Put it right.")
            else:
                log.info("Taking line %d of %s as its header", line, file.name)
            width = 0 if is_title else len(cells)
    return pairs


@contextmanager
def _opened(path: PathLike) -> Iterator[Opened]:
    file = InputFile(os.path.expanduser(path), "", 0, 0)  # noqa: PTH111 (a Path would tidy a URL)
    with reading(file.name), opened(file) as unpacked:
        yield unpacked


def _is_value(cell: str) -> bool:
    return cell.isdigit() or cell.casefold() in ("na", "n/a", "nan", "inf") or cell.startswith("#")


def _pair(cells: list[str]) -> Pair | None:
    with suppress(ValueError):
        first, second, number = cells
        if math.isfinite(judgement := float(number.replace(",", "."))):
            return Pair(first, second, judgement)
    return None
