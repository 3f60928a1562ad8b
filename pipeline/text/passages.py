"""Splitting documents into passages that remember their parent."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import regex

from semspace.pipeline.text.characters import UNSPACED_PATTERN
from semspace.storage.errors import InputError
from semspace.storage.inputs.columns import PARENT, TOKENS
from semspace.storage.tables import TEXT, as_text, contiguous, join

Split = str | int
"""Where to split: at each "paragraph", at each "line", or after so many words."""

_MOST_WORDS = 1_000_000
_BREAKS = {"paragraph": r"(?:\r\n|\r(?!\n)|\n)\s*[\r\n]|\u2029", "line": r"[\r\n\u2028\u2029]"}


def check_split(split: object) -> None:
    if split not in _BREAKS and not (type(split) is int and 0 < split <= _MOST_WORDS):
        raise InputError(
            f'split must be "paragraph", "line" or up to {_MOST_WORDS:,} words, not {split!r}.'
        )


def passages(documents: pa.Table, split: Split | None) -> pa.Table:
    """A row for each passage, with its parent's columns, and an id such as parent#2."""
    if not split:
        return documents
    if TOKENS in documents.column_names:
        raise InputError("Ready tokens cannot be split. Leave out --split or --tokens.")
    cut = _cutter(split)
    parts = [
        [part for part in map(str.strip, cut(text)) if part] or [""]
        for text in documents["text"].to_pylist()
    ]
    texts = pa.array(parts, pa.large_list(TEXT))
    rows = texts.value_parent_indices().to_numpy()
    numbers = as_text(pa.array(np.arange(len(rows)) - texts.offsets.to_numpy()[rows] + 1))
    table = documents.drop_columns("text").take(rows)
    parents = contiguous(table["id"])
    table = table.set_column(0, "id", join([parents, numbers], "#"))
    return table.append_column("text", texts.flatten()).append_column(PARENT, parents)


@functools.cache
def _cutter(split: Split) -> Callable[[str], list[str]]:
    word = rf"(?:{UNSPACED_PATTERN}\p{{M}}*|[\S--{UNSPACED_PATTERN}]+)\s*"
    pattern = regex.compile(_BREAKS.get(str(split), f"(?:{word}){{1,{split}}}"), regex.V1)
    cut: Callable[[str], list[str]] = pattern.split if split in _BREAKS else pattern.findall
    return cut
