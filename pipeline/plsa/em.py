"""Passes of EM over a sharded matrix: map the E-step over its blocks, reduce, update the topics."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from semspace.pipeline.execution.buffers import aligned_zeros, recycling
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.matrices.matrix import ShardedMatrix, add_arrays
from semspace.pipeline.matrices.slices import Slice, deal, slices_of
from semspace.pipeline.plsa.inference import LEAST_COUNT, Topics
from semspace.storage.checkpoints import Checkpoints, Handle
from semspace.storage.rows import Array, Rows

_INNER_STEPS = 6


class _Expected(NamedTuple):
    """What some documents add to the topics."""

    ratios: tuple[Array, ...]  # their sum, times the topics' table, is the expected counts
    tokens: float
    log_likelihood: float
    mixtures: dict[int, Handle]


class EM:
    """The expected counts n(w,z), as shares of the corpus's tokens, and the passes that move them.

    Both passes return the mean over tokens of log Σ_z (p(z|d) p(w|z))^β, as they found it.
    """

    def __init__(
        self, matrix: ShardedMatrix, n_tokens: float, counts: Array, n_topics: int
    ) -> None:
        self._matrix, self._unit = matrix, 1 / n_tokens
        self.counts = counts
        self.sums: Array = counts[:, :n_topics].sum(axis=0, dtype=float)
        self.tokens_by_topic = np.zeros(n_topics)  # in the last pass; the counts favour its end

    def topics(self, beta: float) -> Topics:
        return Topics.of(self.counts, self.sums, beta)

    def stepwise_pass(
        self,
        slices: dict[int, Slice],
        n_steps: int,
        step_size: float,
        beta: float,
        prior: Array,
        rng: np.random.Generator,
    ) -> float:
        """Update the topics after each of `n_steps` slices. Nothing is kept about a document."""
        tokens = log_likelihood = 0.0
        self.tokens_by_topic[:] = 0
        with recycling():
            for step in deal(slices, n_steps, rng):
                topics = self.topics(beta)
                expect = partial(_expect_afresh, topics, self._unit)
                share = max(part.high - part.low for part in step.values())
                expected = self._matrix.reduce_tagged(expect, step, _merge, share)
                if expected.tokens:
                    self._update(topics, expected, step_size, prior)
                tokens += expected.tokens
                log_likelihood += expected.log_likelihood
                del topics, expect, expected  # each is as large as the model
        return log_likelihood / tokens

    def batch_pass(
        self, mixtures: Mapping[int, Handle], generation: int, beta: float
    ) -> tuple[float, dict[int, Handle]]:
        """One step of textbook EM from each block's p(z|d). Also returns the new p(z|d)."""
        topics, checkpoints = self.topics(beta), self._matrix.checkpoints
        expect = partial(_expect_onwards, topics, self._unit, checkpoints)
        # Two generations take turns, so a kill leaves that of the last finished pass whole.
        tags = {
            number: (number, mixtures.get(number), f"mixtures-{number}-{generation % 2}")
            for number in slices_of(self._matrix)
        }
        expected = self._matrix.reduce_tagged(expect, tags, _merge)
        self.tokens_by_topic[:] = 0
        self._update(topics, expected, 1.0, np.zeros(len(self.counts), np.float32))
        return expected.log_likelihood / expected.tokens, expected.mixtures

    def _update(self, topics: Topics, expected: _Expected, step_size: float, prior: Array) -> None:
        ratios = tuple(np.require(part, requirements="W") for part in expected.ratios)
        gain = step_size / (expected.tokens * self._unit)
        added = np.maximum(step_size * prior, LEAST_COUNT).astype(np.float32)
        sums = np.zeros(self.counts.shape[1])
        kept = np.float32(1 - step_size)
        _blend(self.counts, kept, topics.table, ratios, np.float32(gain), added, sums)
        gained = sums[: topics.n_topics] - kept * self.sums
        self.tokens_by_topic += np.maximum(gained - added.sum(dtype=float), 0) / gain
        self.sums = sums[: topics.n_topics]


def _expect_afresh(topics: Topics, unit: float, blocks: Iterator[tuple[Rows, Slice]]) -> _Expected:
    out, totals = aligned_zeros(topics.table.shape, topics.table.dtype), np.zeros(2)
    for rows, part in blocks:
        totals += topics.expect(rows, part.rows(), _INNER_STEPS, unit, out)
    return _Expected((out,), totals[0], totals[1], {})


def _expect_onwards(
    topics: Topics,
    unit: float,
    checkpoints: Checkpoints,
    blocks: Iterator[tuple[Rows, tuple[int, Handle | None, str]]],
) -> _Expected:
    out, totals = aligned_zeros(topics.table.shape, topics.table.dtype), np.zeros(2)
    handles = {}
    for rows, (number, earlier, key) in blocks:
        mixtures = (
            topics.uniform_mixtures(rows.n_rows)
            if earlier is None
            else checkpoints.get(earlier).copy()
        )
        totals += topics.expect(rows, np.arange(rows.n_rows), 1, unit, out, mixtures)
        handles[number] = checkpoints.put(key, mixtures)
    return _Expected((out,), totals[0], totals[1], handles)


def _merge(parts: list[_Expected]) -> _Expected:
    ratios = [array for part in parts for array in part.ratios]
    return _Expected(
        tuple(ratios) if len(ratios) <= 2 else (add_arrays(ratios),),  # the update adds two itself
        sum(part.tokens for part in parts),
        sum(part.log_likelihood for part in parts),
        {number: handle for part in parts for number, handle in part.mixtures.items()},
    )


@kernel
def _blend(
    counts: Array,
    kept: np.float32,
    table: Array,
    ratios: tuple[Array, ...],
    gain: np.float32,
    added: Array,
    sums: Array,
) -> None:
    """counts = kept · counts + gain · table · Σ ratios + added, and its column sums."""
    first, last = ratios[0], ratios[-1]
    gain *= np.float32(len(ratios) / 2)
    row = np.empty(len(sums), np.float32)  # the table may be the counts, which would bar SIMD
    for term in range(len(counts)):
        for z in range(len(row)):
            gained = gain * table[term, z] * (first[term, z] + last[term, z])
            row[z] = kept * counts[term, z] + gained + added[term]
        for z in range(len(row)):
            counts[term, z] = row[z]
            sums[z] += row[z]
