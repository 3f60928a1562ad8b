"""What an export consists of, and what a format does with it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

Append = Callable[[Any], object]

AS_TEXT = 32
"""The `bytes_per_number` of a format that spells numbers out, in a buffer that grows."""


class Part(NamedTuple):
    """Some rows: a table that describes them, and their numbers, dense or CSR, if they have any."""

    table: pa.Table
    values: Any = None
    first_row: int = 0


class Outline(NamedTuple):
    """What is known of the whole before the first part is read."""

    n_rows: int = 0
    columns: pa.Table = None  # describes the columns of the values
    components: Any = None  # axes × those columns, for formats that hold a model

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)


class Format(NamedTuple):
    """`encode` runs on many parts at once. An open file is given the results in order."""

    encode: Callable[[Part], Any]
    open: Callable[[Path, Outline], AbstractContextManager[Append]]
    holds_names: bool = True  # or else the tables of rows and columns go beside the file
    bytes_per_number: int = 12  # of memory, as it is read, rearranged and encoded


def as_it_is(part: Part) -> Part:
    return part


def distinct_names(
    names: Sequence[str], allowed: Sequence[str] | None = None, taken: Iterable[str] = ()
) -> list[str]:
    """Each name in its allowed spelling, with _ added until it is the only one.

    A name that needs no change has the first claim.
    """
    chosen, used = list(allowed or names), set(taken)
    for place in sorted(range(len(names)), key=lambda p: chosen[p] != names[p] or names[p] in used):
        while chosen[place] in used:
            chosen[place] += "_"
        used.add(chosen[place])
    return chosen


def side_by_side(own: pa.Table, metadata: pa.Table) -> pa.Table:
    """The columns of both. Where names clash, those of the metadata give way."""
    names = distinct_names(metadata.column_names, taken=own.column_names)
    return pa.table([*own.columns, *metadata.columns], [*own.column_names, *names])
