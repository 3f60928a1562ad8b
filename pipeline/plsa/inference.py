"""The E-step, fused with the documents' M-step: p(z|d), and what it adds to the topics.

The responsibilities p(z|d,w) are never stored. With r = n(d,w) / Σ_z p(z|d) p(w|z),
    p(z|d) ← p(z|d) Σ_w r p(w|z) / n(d)     and     n(w,z) = p(w|z) Σ_d r p(z|d).
Tempered EM raises both p(z|d) and p(w|z) on the right to the power β.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from semspace.pipeline.execution.buffers import LANES, aligned_zeros
from semspace.pipeline.execution.intrinsics import (
    LN_2,
    add_product,
    add_scaled,
    load_lanes,
    log2,
    power,
    prefetch_lanes,
    store_lanes,
    store_sums,
    zero_lanes,
)
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array, Rows

FOLD_IN_STEPS = 30

# Products of these stay above float32's subnormal numbers, on which CPUs are many times slower.
LEAST_COUNT = 1e-25
_LEAST_MIXTURE = 1e-10

_WIDEST_UNROLLED = 2 * LANES
_NONE = np.empty(0, np.float32)


def padded_width(n_topics: int) -> int:
    return LANES * math.ceil(n_topics / LANES)


def padded(columns: Array) -> Array:
    """Terms × topics, laid out for the kernel."""
    table = aligned_zeros((len(columns), padded_width(columns.shape[1])), np.dtype(np.float32))
    np.maximum(columns, LEAST_COUNT, out=table[:, : columns.shape[1]])
    return table


class Topics(NamedTuple):
    """p(w|z)^β = table[w, z] · scale[z]. Leaving the scale apart saves a sweep in every update."""

    table: Array
    scale: Array  # zero in the padding
    n_topics: int
    beta: float

    @classmethod
    def of(cls, counts: Array, sums: Array, beta: float) -> Self:
        """From a padded table of counts, and the sum of each topic's."""
        table, scale = counts, np.zeros(counts.shape[1], np.float32)
        scale[: len(sums)] = sums**-beta
        if beta != 1:
            table = aligned_zeros(counts.shape, counts.dtype)
            _raise(counts.ravel(), np.float32(beta), table.ravel())
        return cls(table, scale, len(sums), float(beta))

    @classmethod
    def from_probabilities(cls, probabilities: Array, beta: float) -> Self:
        """From p(w|z) as terms × topics."""
        return cls.of(padded(probabilities), np.ones(probabilities.shape[1]), beta)

    def uniform_mixtures(self, n_rows: int) -> Array:
        return np.full((n_rows, self.n_topics), 1 / self.n_topics, np.float32)

    def fold_in(self, rows: Rows) -> Array:
        """p(z|d) for each row, or zeros for a row without terms."""
        mixtures = self.uniform_mixtures(rows.n_rows)
        self._infer(rows, np.arange(rows.n_rows), FOLD_IN_STEPS, mixtures, 0, _NONE)
        return mixtures

    def expect(
        self,
        rows: Rows,
        chosen: Array,
        n_steps: int,
        unit: float,
        out: Array,
        mixtures: Array = _NONE,
    ) -> tuple[float, float]:
        """Take steps on the chosen rows, and add unit · Σ_d r p(z|d)^β scale to `out`.

        Steps start from `mixtures` and update them, or else start from uniform ones.
        Returns the rows' tokens, and Σ n(d,w) log Σ_z (p(z|d) p(w|z))^β before the last step.
        """
        return self._infer(rows, chosen, n_steps, mixtures, unit, out)

    def _infer(
        self,
        rows: Rows,
        chosen: Array,
        n_steps: int,
        mixtures: Array,
        unit: float,
        out: Array,
    ) -> tuple[float, float]:
        # Arrays that crossed a network are read-only, which would be another signature.
        table, scale = (np.require(array, requirements="W").ravel() for array in self[:2])
        topics = self._replace(table=table, scale=scale)
        # A tuple's length is part of its type, so narrow tables get loops that are unrolled.
        panels = (0,) * (len(scale) // LANES if len(scale) <= _WIDEST_UNROLLED else 0)
        flat = (mixtures.ravel(), out.ravel())
        return _infer(rows, chosen, topics, panels, n_steps, float(unit), *flat)


@kernel
def _raise(values: Array, exponent: np.float32, out: Array) -> None:
    for p in range(len(values)):
        out[p] = power(values[p], exponent)


@kernel
def _infer(
    rows: Rows,
    chosen: Array,
    topics: Topics,
    panels: tuple[int, ...],
    n_steps: int,
    unit: float,
    mixtures: Array,
    out: Array,
) -> tuple[float, float]:
    table, scale, n_topics, beta = topics
    width, longest = len(panels) * LANES if len(panels) else len(scale), 0
    for row in chosen:
        longest = max(longest, rows.indptr[row + 1] - rows.indptr[row])
    places = np.empty(longest + 4, np.int64)
    shares = np.empty(longest + 4, np.float32)
    sums = np.empty(longest + 4, np.float32)
    ratios = np.empty(longest + 4, np.float32)
    mixture = np.empty(width, np.float32)
    weights = np.empty(width, np.float32)
    evidence = np.empty(width, np.float32)
    tokens, bits, fetches_per_group = 0.0, 0.0, -(-5 // n_steps)

    for number in range(len(chosen)):
        row = chosen[number]
        entries = slice(rows.indptr[row], rows.indptr[row + 1])
        terms, counts = rows.indices[entries], rows.data[entries]
        n, length = len(terms), 0.0
        for p in range(n):
            length += counts[p]
        n_padded = (n + 3) // 4 * 4  # terms are taken four at a time
        for p in range(n):
            places[p], shares[p] = np.int64(terms[p]) * width, counts[p] * (1 / (length or 1))
        for p in range(n, n_padded):
            places[p], shares[p] = places[0], 0
        mixture[:] = 1 / n_topics
        if len(mixtures):
            for z in range(n_topics):
                mixture[z] = mixtures[row * n_topics + z]

        # What the next rows need is fetched bit by bit, while this one's steps keep the CPU busy.
        following, last = chosen[min(number + 1, len(chosen) - 1)], len(rows.indices) - 1
        ahead, n_fetched = rows.indptr[following], 0
        n_wanted = max(n, rows.indptr[following + 1] - ahead)
        later = chosen[min(number + 2, len(chosen) - 1)]
        for p in range(rows.indptr[later], rows.indptr[later + 1], LANES):
            prefetch_lanes(rows.indices, p)
            prefetch_lanes(rows.data, p)

        for _ in range(n_steps):
            if beta != 1:
                for z in range(width):
                    mixture[z] = power(mixture[z], np.float32(beta))
            for z in range(width):
                weights[z] = max(mixture[z], np.float32(_LEAST_MIXTURE)) * scale[z]
            for p in range(0, n_padded, 4):
                for _ in range(min(fetches_per_group, n_wanted - n_fetched)):
                    wanted = np.int64(rows.indices[min(ahead + n_fetched, last)]) * width
                    for lane in range(0, width, LANES):
                        prefetch_lanes(table, wanted + lane)
                        if len(out):
                            prefetch_lanes(out, places[min(n_fetched, n - 1)] + lane)
                    n_fetched += 1
                a = b = c = d = zero_lanes(table)
                for lane in range(0, width, LANES):
                    lanes = load_lanes(weights, lane)
                    a = add_product(a, lanes, load_lanes(table, places[p] + lane))
                    b = add_product(b, lanes, load_lanes(table, places[p + 1] + lane))
                    c = add_product(c, lanes, load_lanes(table, places[p + 2] + lane))
                    d = add_product(d, lanes, load_lanes(table, places[p + 3] + lane))
                store_sums(sums, p, a, b, c, d)
            for p in range(n_padded):
                ratios[p] = shares[p] / sums[p]
            for lane in range(0, width, LANES):
                a = b = zero_lanes(table)
                for p in range(0, n_padded, 2):
                    a = add_scaled(a, ratios[p], load_lanes(table, places[p] + lane))
                    b = add_scaled(b, ratios[p + 1], load_lanes(table, places[p + 1] + lane))
                store_lanes(evidence, lane, add_scaled(a, np.float32(1), b))
            for z in range(width):
                mixture[z] = weights[z] * evidence[z]

        if len(mixtures):
            for z in range(n_topics):
                mixtures[row * n_topics + z] = mixture[z]
        if len(out):
            for z in range(width):
                weights[z] *= np.float32(length * unit)
            for p in range(n_padded):
                sums[p] = log2(sums[p])
            tokens += length
            for p in range(n):
                bits += np.float64(counts[p]) * sums[p]
                at, ratio = places[p], ratios[p]
                for lane in range(0, width, LANES):
                    total = add_scaled(load_lanes(out, at + lane), ratio, load_lanes(weights, lane))
                    store_lanes(out, at + lane, total)
    return tokens, bits * LN_2
