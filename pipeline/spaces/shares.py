"""How much of each group of documents is about each topic."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline import kmeans
from semspace.pipeline.execution import graphs
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.placed import Block, drawn, live_vectors
from semspace.storage.errors import InputError, check_choice
from semspace.storage.rows import Array
from semspace.storage.shards import Where
from semspace.storage.tables import as_text, contiguous, is_list, is_text

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}

_MOST_PERIODS, _MOST_VALUES, _N_RANGES = 120, 40, 20
_SURVEYED = 100_000
_ISO_DATE = r"^\d{4}-\d\d-\d\d($|[T ])"


def shares_by(
    geometry: Geometry, column: str, every: str | None = None, where: Where | None = None
) -> pd.DataFrame:
    """Groups × axes: the mean shares of all documents. `attrs` has each group's `documents`.

    Dates are grouped by period, and many numbers by ranges of about equal size. Of other values
    the commonest are kept, and `attrs["has_others"]` says whether there are more.
    """
    shares_of = geometry.sharing()
    if every is not None:
        check_choice("every", every, list(PERIODS))
    blocks, resources = geometry.documents.matching(where, [column]), geometry.documents.resources
    n_values = sum(graphs.map_items(partial(_n_values, column), blocks, resources))
    if not n_values:
        raise InputError(f"No document has a value for {column!r}. Check the column and `where`.")
    surveyed = graphs.map_items(partial(_survey, column, _SURVEYED / n_values), blocks, resources)
    keys_of, has_others = _grouping([values for values in surveyed if len(values)], column, every)
    task = partial(_block_totals, column, keys_of, geometry.comparing(), shares_of)
    totals = graphs.map_reduce(task, blocks, _add_frames, resources)
    totals = totals.sort_index()
    if totals.empty:
        raise InputError(f"No document with a place in the space has a value for {column!r}.")
    if isinstance(totals.index, pd.DatetimeIndex):
        every = every or _period_for(totals.index)
        totals = totals.groupby(totals.index.to_period(PERIODS[every]).start_time).sum()
    sizes = totals.pop(geometry.entry.n_axes)
    shares = totals.div(sizes, axis=0).rename_axis(column)
    shares.attrs = {
        "documents": sizes.astype(int).tolist(),
        "every": every,
        "has_others": has_others,
    }
    return shares


def are_dates(values: pa.Array) -> bool:
    """By their type, or for text, which is what CSV gives, by ISO 8601. There must be some."""
    if is_text(values.type):
        return bool(pc.all(pc.match_substring_regex(values, _ISO_DATE)).as_py())
    return bool(
        len(values) and (pa.types.is_timestamp(values.type) or pa.types.is_date(values.type))
    )


def as_numbers(texts: pd.Series) -> pd.Series | None:
    """None unless all are numbers. Codes such as 007 are not."""
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    return numbers if np.isfinite(numbers).all() and not texts.str.match(r"0\d").any() else None


def as_days(values: pa.Array) -> pd.Series:
    days = pc.utf8_slice_codeunits(as_text(values), 0, 10).to_pandas()
    return pd.to_datetime(days, format="%Y-%m-%d", errors="coerce")


def given_values(column: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """Those that are not missing, empty or infinite, and the row of each. A list has several."""
    values, rows = contiguous(column), np.arange(len(column))
    if is_list(values.type):
        values, rows = values.flatten(), pc.list_parent_indices(values).to_numpy()
    if is_text(values.type):
        is_given = pc.not_equal(values, "").fill_null(False)
    elif pa.types.is_floating(values.type):
        is_given = pc.is_finite(values.cast(pa.float64())).fill_null(False)
    else:
        is_given = values.is_valid()
    return values.filter(is_given), rows[np.asarray(is_given)]


def _grouping(
    surveyed: list[pa.Array], column: str, every: str | None
) -> tuple[Callable[[pa.Array], Any], bool]:
    """A function from values to the keys of their groups, and whether it leaves some out."""
    if all(map(are_dates, surveyed)):
        return as_days, False
    if every:
        raise InputError(f"The column {column!r} does not hold dates. Leave out `every`.")
    texts = pd.concat(map(_texts, surveyed))
    if (numbers := as_numbers(texts)) is not None:
        is_few = numbers.nunique() <= _MOST_PERIODS
        starts = None if is_few else np.unique(numbers.quantile(np.arange(_N_RANGES) / _N_RANGES))
        return partial(_numbers, starts), False
    if texts.nunique() <= _MOST_VALUES:
        return _texts, False  # also those that are too rare for the survey
    common = texts.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    return partial(_among, list(common[:_MOST_VALUES])), True


def _texts(values: pa.Array) -> pd.Series:
    return as_text(values).to_pandas()


def _numbers(starts: Array | None, values: pa.Array) -> pd.Series:
    numbers = pd.to_numeric(_texts(values), errors="coerce").astype(float)
    if starts is None:
        return numbers
    ranges = np.maximum(np.searchsorted(starts, numbers, side="right") - 1, 0)
    return pd.Series(starts[ranges]).where(numbers.notna())


def _among(kept: list[str], values: pa.Array) -> pd.Series:
    texts = _texts(values)
    return texts.where(texts.isin(kept))


def _period_for(days: pd.DatetimeIndex) -> str:
    for name, code in PERIODS.items():
        if (days.max().to_period(code) - days.min().to_period(code)).n < _MOST_PERIODS:
            return name
    return "year"


def _values(column: str, block: Block) -> tuple[pa.Array, Array]:
    return given_values(block[0].documents([column])[column])


def _n_values(column: str, block: Block) -> int:
    return len(_values(column, block)[0])


def _survey(column: str, share: float, block: Block) -> pa.Array:
    values = _values(column, block)[0]
    return values.filter(drawn(block, len(values), share))


def _block_totals(
    column: str,
    keys_of: Callable[[pa.Array], Any],
    compared: Callable[[Array], Array],
    shares_of: Callable[[Array], Array],
    block: Block,
) -> pd.DataFrame:
    (values, rows), vectors = _values(column, block), live_vectors(block)
    is_placed = np.asarray(compared(vectors).any(axis=1))[rows]
    groups, keys = pd.factorize(keys_of(values)[is_placed])
    shares = shares_of(vectors)[rows[is_placed]].astype(float)
    return pd.DataFrame(kmeans.totals_of(shares, groups, len(keys)), keys)


def _add_frames(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1]).groupby(level=0).sum()
