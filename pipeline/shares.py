"""How much of each group of documents is about each topic."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline import kmeans
from semspace.pipeline.execution import graphs
from semspace.pipeline.placed import Block, drawn, live_vectors
from semspace.storage.errors import InputError, check_choice
from semspace.storage.rows import Array
from semspace.storage.shards import Where
from semspace.storage.tables import as_text, contiguous, is_list, is_text

if TYPE_CHECKING:
    from semspace.pipeline.space import Space

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}

_MOST_PERIODS, _MOST_VALUES, _N_RANGES = 120, 40, 20
_SURVEYED = 100_000
_ISO_DATE = r"^\d{4}-\d\d-\d\d($|[T ])"


def shares_by(
    space: "Space", column: str, every: str | None = None, where: Where | None = None
) -> pd.DataFrame:
    """Groups × axes: the mean mixture of all documents. `attrs` has each group's `documents`.

    Dates are grouped by period, and many numbers by ranges of about equal size. Of other values
    the commonest are kept, and `attrs["has_others"]` says whether there are more.
    """
    if space.kind not in ("plsa", "ciss"):
        raise InputError(f"The axes of {space.name!r} are not shares. Ask a PLSA or CISS space.")
    if every is not None:
        check_choice("every", every, list(PERIODS))
    blocks, resources = space.documents.matching(where, [column]), space.documents.resources
    share = _SURVEYED / sum(shard.entry.n_live for shard, _ in blocks)
    surveyed = graphs.map_items(partial(_survey, column, share), blocks, resources)
    keys_of, has_others = _grouping([values for values in surveyed if len(values)], column, every)
    mixtures = partial(_mixtures, space.comparing(), space.kind == "ciss")
    task = partial(_block_totals, column, keys_of, mixtures)
    totals = graphs.map_reduce(task, blocks, _add_frames, resources)
    totals = totals.sort_index()
    if totals.empty:
        raise InputError(f"No document with a place in the space has a value for {column!r}.")
    if isinstance(totals.index, pd.DatetimeIndex):
        every = every or _period_for(totals.index)
        totals = totals.groupby(totals.index.to_period(PERIODS[every]).start_time).sum()
    sizes = totals.pop(space.entry.n_axes)
    shares = totals.div(sizes, axis=0).rename_axis(column)
    shares.attrs = {
        "documents": sizes.astype(int).tolist(),
        "every": every,
        "has_others": has_others,
    }
    return shares


def are_dates(values: pa.Array) -> bool:
    """By their type, or for text, which is what CSV gives, by ISO 8601."""
    if is_text(values.type):
        written = values.filter(pc.not_equal(values, ""))
        return bool(pc.all(pc.match_substring_regex(written, _ISO_DATE)).as_py())
    return bool(pa.types.is_timestamp(values.type) or pa.types.is_date(values.type))


def _grouping(
    surveyed: list[pa.Array], column: str, every: str | None
) -> tuple[Callable[[pa.Array], Any], bool]:
    """A function from values to the keys of their groups, and whether it leaves some out."""
    if not surveyed:
        raise InputError(f"No document has a value for {column!r}. Check the column and `where`.")
    if all(map(are_dates, surveyed)):
        return _days, False
    if every:
        raise InputError(f"The column {column!r} does not hold dates. Leave out `every`.")
    texts = pd.concat([as_text(values).to_pandas() for values in surveyed])
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    if np.isfinite(numbers).all() and not texts.str.match(r"0\d").any():
        is_few = numbers.nunique() <= _MOST_PERIODS
        starts = None if is_few else np.unique(numbers.quantile(np.arange(_N_RANGES) / _N_RANGES))
        return partial(_numbers, starts), False
    common = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    return partial(_among, list(common[:_MOST_VALUES])), len(common) > _MOST_VALUES


def _days(values: pa.Array) -> pd.Series:
    days = pc.utf8_slice_codeunits(as_text(values), 0, 10).to_pandas()
    return pd.to_datetime(days, format="%Y-%m-%d", errors="coerce")


def _numbers(starts: Array | None, values: pa.Array) -> pd.Series:
    numbers = pd.to_numeric(as_text(values).to_pandas(), errors="coerce").astype(float)
    if starts is None:
        return numbers
    ranges = np.maximum(np.searchsorted(starts, numbers, side="right") - 1, 0)
    return pd.Series(starts[ranges]).where(numbers.notna())


def _among(kept: list[str], values: pa.Array) -> pd.Series:
    texts = as_text(values).to_pandas()
    return texts.where(texts.isin(kept))


def _period_for(days: pd.DatetimeIndex) -> str:
    for name, code in PERIODS.items():
        if (days.max().to_period(code) - days.min().to_period(code)).n < _MOST_PERIODS:
            return name
    return "year"


def _values(column: str, block: Block) -> tuple[pa.Array, Array]:
    """The values that are given, and the row of each. A row with a list has several."""
    values = contiguous(block[0].documents([column])[column])
    rows = np.arange(len(values))
    if is_list(values.type):
        values, rows = values.flatten(), pc.list_parent_indices(values).to_numpy()
    is_given = (
        pc.not_equal(values, "").fill_null(False) if is_text(values.type) else values.is_valid()
    )
    return values.filter(is_given), rows[np.asarray(is_given)]


def _survey(column: str, share: float, block: Block) -> pa.Array:
    values = _values(column, block)[0]
    return values.filter(drawn(block, len(values), share))


def _mixtures(compared: Callable[[Array], Array], are_decisions: bool, vectors: Array) -> Array:
    """A classified document is wholly about its best class."""
    is_placed = compared(vectors).any(axis=1, keepdims=True)
    if are_decisions:
        vectors = np.arange(vectors.shape[1]) == vectors.argmax(axis=1, keepdims=True)
    return np.multiply(vectors, is_placed, dtype=float)


def _block_totals(
    column: str,
    keys_of: Callable[[pa.Array], Any],
    mixtures: Callable[[Array], Array],
    block: Block,
) -> pd.DataFrame:
    values, rows = _values(column, block)
    own = mixtures(live_vectors(block))[rows]
    is_placed = own.any(axis=1)
    groups, keys = pd.factorize(keys_of(values)[is_placed])
    return pd.DataFrame(kmeans.totals_of(own[is_placed], groups, len(keys)), keys)


def _add_frames(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1]).groupby(level=0).sum()
