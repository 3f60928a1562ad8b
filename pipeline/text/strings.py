"""Matching long lists of strings. The tokeniser's table is several times faster than Arrow's."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage import tables
from semspace.storage.rows import Array

_FEW = 10_000  # for these Arrow is quicker than loading the compiled table


def distinct(strings: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The distinct strings in order of appearance, and the place of each string among them."""
    strings = tables.contiguous(strings)
    if not _suits_the_table(strings):
        return tables.distinct(strings)
    numbers, firsts = _numbered(strings)
    return strings if len(firsts) == len(strings) else strings.take(firsts), numbers


def positions(wanted: pa.Array, among: pa.Array) -> Array:
    """The position of each wanted string, or -1. Both lists are distinct."""
    if _suits_the_table(wanted) and _suits_the_table(among):
        numbers = _numbered(pa.concat_arrays([among, wanted]))[0][len(among) :]
        return np.where(numbers < len(among), numbers, np.int32(-1))
    if len(among) <= len(wanted):  # the table is built from the shorter list
        return np.array(pc.index_in(wanted, among).fill_null(-1), np.int32)
    places = pc.index_in(among, wanted)
    found = np.full(len(wanted), -1, np.int32)
    found[places.drop_null().to_numpy()] = np.flatnonzero(places.is_valid())
    return found


def _suits_the_table(strings: pa.Array) -> bool:
    """It has no place for the empty string, and its offsets have 32 bits."""
    if len(strings) <= _FEW or strings.type != tables.TEXT or strings.null_count:
        return False
    bounds = tables.string_buffers(strings)[1]
    return bool(bounds[-1] < 2**31 and np.diff(bounds).all())


def _numbered(strings: pa.Array) -> tuple[Array, Array]:
    from semspace.pipeline.text.interning import number_tokens

    content, bounds = tables.string_buffers(strings)
    edges = np.repeat(bounds.astype(np.uint32), 2)[1:-1]
    return number_tokens(content, edges, 3 * len(strings) // 2)
