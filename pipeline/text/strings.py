"""Matching long lists of strings. The tokeniser's table is several times faster than Arrow's."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage import tables
from semspace.storage.rows import Array

if TYPE_CHECKING:
    from semspace.pipeline.text.interning import Table

_FEW = 10_000  # for these Arrow is quicker than loading the compiled table
_SCANS_PER_DICT = 50  # they take as long as making one


def distinct(strings: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The distinct strings in order of appearance, and the place of each string among them."""
    strings = tables.contiguous(strings)
    if not _suits_the_table(strings):
        return tables.distinct(strings)
    numbers, table = _numbered(strings)
    return strings if len(table.first) == len(strings) else strings.take(table.first), numbers


@dataclass
class Index:
    """Finds strings in a list of distinct ones. It builds tables once they are worth it."""

    strings: pa.Array
    _n_scans: int = 0

    def position(self, wanted: str) -> int:
        """Or -1."""
        if self._n_scans >= _SCANS_PER_DICT:
            return self._dict.get(wanted, -1)
        self._n_scans += 1
        return int(pc.index(self.strings, wanted).as_py())

    def positions(self, wanted: pa.Array) -> Array:
        """The position of each of some distinct strings, or -1."""
        if _suits_the_table(wanted) and self._table:
            return self._table.find(*_as_tokens(wanted))
        if len(self.strings) <= len(wanted):  # Arrow's table is built from the shorter list
            return np.array(pc.index_in(wanted, self.strings).fill_null(-1), np.int32)
        places = pc.index_in(self.strings, wanted)
        found = np.full(len(wanted), -1, np.int32)
        found[places.drop_null().to_numpy()] = np.flatnonzero(places.is_valid())
        return found

    @cached_property
    def _dict(self) -> dict[str, int]:
        return dict(zip(self.strings.to_numpy(zero_copy_only=False), itertools.count()))

    @cached_property
    def _table(self) -> "Table | None":
        return _numbered(self.strings)[1] if _suits_the_table(self.strings) else None


def _suits_the_table(strings: pa.Array) -> bool:
    """It has no place for the empty string, and its offsets have 32 bits."""
    if len(strings) <= _FEW or strings.type != tables.TEXT or strings.null_count:
        return False
    bounds = tables.string_buffers(strings)[1]
    return bool(bounds[-1] < 2**31 and np.diff(bounds).all())


def _numbered(strings: pa.Array) -> "tuple[Array, Table]":
    from semspace.pipeline.text.interning import number_tokens

    return number_tokens(*_as_tokens(strings), 3 * len(strings) // 2)


def _as_tokens(strings: pa.Array) -> tuple[Array, Array]:
    content, bounds = tables.string_buffers(strings)
    return content, np.repeat(bounds.astype(np.uint32), 2)[1:-1]
