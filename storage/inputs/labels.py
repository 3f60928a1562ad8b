"""Cells of labels or tokens, as lists of text."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.storage.tables import LABELS, TEXT, as_text, is_list, is_text

_ALWAYS_SEPARATING = ";|"
_IN_CLASS = 0.5


def choose_separators(samples: Sequence[pa.Array]) -> str:
    """A comma may be part of a name. It separates if a part also occurs alone or elsewhere."""
    cells = {c for s in samples if is_text(s.type) for c in s.unique().drop_null().to_pylist()}
    lists = [list(map(str.strip, cell.split(","))) for cell in cells if cell[:1] != "["]
    alone = {parts[0] for parts in lists if len(parts) == 1}
    first = {parts[0] for parts in lists if len(parts) > 1}
    later = {part for parts in lists for part in parts[1:]}
    return _ALWAYS_SEPARATING + "," * bool(alone & (first | later) or first & later)


def label_lists(column: pa.Array, separators: str | None) -> pa.Array:
    """From lists, delimited text, single values, or objects that give each class a score."""
    if pa.types.is_struct(column.type):
        cells = [cell or {} for cell in column.to_pylist()]
        return pa.array([[k for k, v in cell.items() if _is_on(v)] for cell in cells], LABELS)
    if is_text(column.type) and separators not in (None, "none"):
        encoded = column.fill_null("").dictionary_encode()
        lists = [_split(cell, str(separators)) for cell in encoded.dictionary.to_pylist()]
        return pa.array(lists, LABELS).take(encoded.indices)
    if not is_list(column.type):
        column = pa.ListArray.from_arrays(np.arange(len(column) + 1, dtype=np.int32), column)
    return _text_lists(column, LABELS)


def _is_on(score: object) -> bool:
    return score >= _IN_CLASS if isinstance(score, int | float) else bool(score)


def _split(cell: str, separators: str) -> list[str]:
    parts = re.split(f"[{re.escape(separators)}]", cell)
    if cell.startswith("[") and cell.endswith("]"):  # how pandas and JSON write a list in a cell
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            spaced = re.sub(r"(?<=['\"])\s+(?=['\"])", ", ", cell)  # NumPy writes no commas
            parts = list(map(str, ast.literal_eval(spaced)))
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def token_lists(column: pa.Array) -> pa.Array:
    """Lists of tokens as they are; text is split at white space."""
    if not is_list(column.type):
        column = pc.utf8_split_whitespace(as_text(column))
    return _text_lists(column, pa.large_list(TEXT))


def _text_lists(lists: pa.Array, type_: pa.DataType) -> pa.Array:
    """The lists with their items as text, less the null and empty ones."""
    items = as_text(lists.flatten())
    kept = np.asarray(pc.not_equal(items.fill_null(""), ""))
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
    offsets = np.concatenate([[0], np.cumsum(kept)])[np.concatenate([[0], ends])]
    return pa.LargeListArray.from_arrays(offsets, items.filter(kept)).cast(type_)
