"""Exact top-n in memory."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array

_LONGEST_INSERTION, _STRETCH = 100, 256
_STRIDE = 17


@dataclass(frozen=True)
class Points:
    """Vectors that are ready for cosines. One of length zero has none, and gets NaN."""

    vectors: Array
    inverse_lengths: Array

    @classmethod
    def of(cls, vectors: Array) -> Self:
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        return cls(vectors, 1 / np.where(lengths, lengths, np.float32("nan")))

    def cosines(self, rows: Array) -> Array:
        """Of some with all."""
        cosines: Array = (self.vectors[rows] * self.inverse_lengths[rows, None]) @ self.vectors.T
        cosines *= self.inverse_lengths
        return cosines

    def mean_cosines(self, rows: Array) -> Array:
        """Each one's mean cosine with some."""
        cosines: Array = self.vectors @ (
            self.inverse_lengths[rows] / len(rows) @ self.vectors[rows]
        )
        cosines *= self.inverse_lengths
        return cosines

    def cosines_of_pairs(self, first: Array, second: Array) -> Array:
        products = np.einsum("ij,ij->i", self.vectors[first], self.vectors[second])
        cosines: Array = products * self.inverse_lengths[first] * self.inverse_lengths[second]
        return cosines


def top(scores: Array, n: int) -> Array:
    """The positions of the n highest scores, highest first. Ties go to the earlier one.

    NaN is no score.
    """
    some = scores[::_STRIDE] if len(scores) > _STRIDE**2 * n else scores  # their n-th is no higher
    lowest = np.fmax(-np.partition(-some, n - 1)[n - 1], -np.inf) if len(some) > n else -np.inf
    (candidates,) = (scores >= lowest).nonzero()
    return candidates[(-scores[candidates]).argsort(kind="stable")[:n]]


def top_of_others(scores: Array, n: int, left_out: Array) -> Array:
    """The same without some positions."""
    best, unwanted = top(scores, n + len(left_out)), set(left_out.tolist())
    return best[[place not in unwanted for place in best.tolist()]][:n]


class BestOfRows(NamedTuple):
    """The highest scores so far in each of some rows, highest first. A free place is -1."""

    places: Array
    scores: Array

    @classmethod
    def empty(cls, n_rows: int, n: int, floor: float) -> Self:
        return cls(np.full((n_rows, n), -1), np.full((n_rows, n), floor, np.float32))

    def rows(self, rows: slice) -> BestOfRows:
        return BestOfRows(self.places[rows], self.scores[rows])

    def take_in(self, scores: Array, first: int) -> None:
        """The scores of the places from `first` on, which follow all earlier ones. NaN is none."""
        if len(scores) > 1 and self.scores.shape[1] <= _LONGEST_INSERTION:
            _insert.sized(scores.size)(
                np.ascontiguousarray(scores, np.float32), first, self.places, self.scores
            )
            return
        for row, own in enumerate(scores):
            if len(columns := np.flatnonzero(own > self.scores[row, -1])):
                self._join(row, first + columns, own[columns])

    def merge(self, later: BestOfRows) -> None:
        places, scores = map(np.hstack, zip(self, later, strict=True))
        best = np.argsort(-scores, axis=1, kind="stable")[:, : self.scores.shape[1]]
        self.places[:], self.scores[:] = (np.take_along_axis(a, best, 1) for a in (places, scores))

    def _join(self, row: int, places: Array, scores: Array) -> None:
        scores = np.concatenate([self.scores[row], scores])
        best = top(scores, self.scores.shape[1])
        self.places[row], self.scores[row] = (
            np.concatenate([self.places[row], places])[best],
            scores[best],
        )


@kernel
def _insert(scores: Array, first: int, places: Array, best: Array) -> None:
    """Few scores get into a short sorted list, so stretches without any are skipped with SIMD."""
    last = best.shape[1] - 1
    for row in range(len(scores)):
        for start in range(0, scores.shape[1], _STRETCH):
            stretch = scores[row][start : start + _STRETCH]
            lowest, n_above = best[row, last], 0
            for column in range(len(stretch)):
                n_above += stretch[column] > lowest
            if not n_above:
                continue
            for column, score in enumerate(stretch):
                if score > best[row, last]:
                    place = last
                    while place > 0 and best[row, place - 1] < score:
                        best[row, place] = best[row, place - 1]
                        places[row, place] = places[row, place - 1]
                        place -= 1
                    best[row, place], places[row, place] = score, first + start + column
