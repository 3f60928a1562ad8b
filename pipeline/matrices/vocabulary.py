"""Choosing a matrix's terms, and weighing any counts over them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.matrices.weighting import scheme
from semspace.pipeline.text.strings import Index
from semspace.storage.errors import InputError, check_count
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Where
from semspace.storage.tables import contiguous

log = logging.getLogger(__name__)

DEFAULT_MAX_TERMS = 100_000


@dataclass(frozen=True)
class MatrixOptions:
    """As in scikit-learn, an int limit is a number of documents and a float is a share of them."""

    weighting: str
    min_df: float = 1
    max_df: float = 1.0
    max_terms: int | None = DEFAULT_MAX_TERMS
    where: Where | None = None
    normalise: bool = True
    partitions: int | None = None
    on: str | None = None

    def __post_init__(self) -> None:
        scheme(self.weighting)
        for name, limit in (("min_df", self.min_df), ("max_df", self.max_df)):
            if not (isinstance(limit, Real) and limit >= 0) or (
                limit > 1 and not isinstance(limit, Integral)
            ):
                raise InputError(
                    f"{name} must be a whole number of documents, or a share of them from 0.0 to "
                    f"1.0, not {limit!r}."
                )
        for name, number in (("max_terms", self.max_terms), ("partitions", self.partitions)):
            if number is not None:
                check_count(name, number)

    def df_range(self, n_documents: int) -> tuple[float, float]:
        low, high = (
            limit if isinstance(limit, Integral) else round(limit * n_documents, 6)
            for limit in (self.min_df, self.max_df)
        )
        return low, high


class Selection(NamedTuple):
    """The terms that pass the limits, and how many each limit removed."""

    terms: pa.Table
    below_min_df: int
    above_max_df: int
    beyond_max_terms: int

    @classmethod
    def of(cls, terms: pa.Table, options: MatrixOptions, n_documents: int) -> Self:
        low, high = options.df_range(n_documents)
        df = terms["df"].to_numpy()
        is_rare, is_common = df < low, (df >= low) & (df > high)
        is_out = is_rare | is_common
        passing = terms.filter(~is_out) if is_out.any() else terms
        top = _commonest(passing, options.max_terms)
        return cls(top, int(is_rare.sum()), int(is_common.sum()), len(passing) - len(top))

    @classmethod
    def merge(cls, max_terms: int | None, parts: Iterable[Self]) -> Self:
        tables, below, above, beyond = zip(*parts, strict=True)
        terms = pa.concat_tables(tables)
        top = _commonest(terms, max_terms)
        return cls(top, sum(below), sum(above), sum(beyond) + len(terms) - len(top))

    def describe(self, options: MatrixOptions) -> str:
        return (
            f"min_df={options.min_df} removed {self.below_min_df:,}, "
            f"max_df={options.max_df} removed {self.above_max_df:,}, "
            f"max_terms={options.max_terms} removed {self.beyond_max_terms:,}"
        )


def by_count(terms: pa.Table) -> pa.Table:
    return terms.sort_by([("count", "descending"), ("term", "ascending")])


def _commonest(terms: pa.Table, n: int | None) -> pa.Table:
    """The first n by count, in no order. Only those that tie for the last place are sorted."""
    if n is None or len(terms) <= n:
        return terms
    counts = terms["count"].to_numpy()
    last = np.partition(counts, -n)[-n]
    sure = terms.filter(counts > last)
    return pa.concat_tables([sure, by_count(terms.filter(counts == last))[: n - len(sure)]])


@dataclass(frozen=True)
class Vocabulary:
    """The columns of a matrix: term, the form that is shown for it, and its weight.

    The commonest terms come first, so that the hot rows of a model share the CPU's cache.
    """

    table: pa.Table
    weighting: str
    normalise: bool

    @classmethod
    def choose(cls, selection: Selection, options: MatrixOptions, n_documents: int) -> Self:
        if not len(selection.terms):
            raise InputError(
                f"No term is left: {selection.describe(options)}. Loosen the limits; "
                "1 is one document, and 1.0 is all of them."
            )
        terms = by_count(selection.terms)
        log.info("Keeping %s terms: %s", f"{len(terms):,}", selection.describe(options))
        columns = {
            "term": terms["term"],
            "form": terms["form" if "form" in terms.column_names else "term"],
            "weight": scheme(options.weighting).of_term(terms, n_documents),
        }
        return cls(pa.table(columns).combine_chunks(), options.weighting, options.normalise)

    def by_centrality(self, gamma: Array) -> Self:
        """γ can be negative, so a term weighs its rank. Ties share the highest of theirs."""
        rounded = gamma.round(9)
        ranks = np.searchsorted(np.sort(rounded), rounded, side="right") / len(gamma)
        return type(self)(self.table.set_column(2, "weight", [ranks]), "centrality", self.normalise)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def forms(self) -> pa.Array:
        return contiguous(self.table["form"])

    def shown(self, columns: Array | None = None) -> list[str]:
        """The forms of some columns, or of all."""
        forms: list[str] = (self.forms if columns is None else self.forms.take(columns)).to_pylist()
        return forms

    def columns_of(self, terms: pa.Array) -> Array:
        """The column of each of some distinct terms, or -1."""
        return self._index.positions(terms)

    def weigh(self, counts: Rows, columns: Array, dtype: type[np.floating] = np.float32) -> Rows:
        weights = self.table["weight"].to_numpy()
        return scheme(self.weighting).weigh(counts, columns, weights, self.normalise, dtype)

    @cached_property
    def _index(self) -> Index:
        return Index(contiguous(self.table["term"]))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker builds the index sooner than it would receive it."""
        return type(self), (self.table, self.weighting, self.normalise)
