"""What one task does for a panel of SVMs: passes over some blocks of examples, or a check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semspace.pipeline.ciss.decisions import N_BINS, bins_of
from semspace.pipeline.ciss.descent import Panel, sweep
from semspace.pipeline.ciss.examples import Examples
from semspace.pipeline.execution import cache
from semspace.pipeline.execution.buffers import LANES, aligned_zeros
from semspace.storage.checkpoints import Checkpoints, Handle
from semspace.storage.rows import Array

BLOCKS_AT_ONCE = 4
"""Their rows are interleaved. Blocks that took turns would each pull the weights their own way."""

_SHARED_RELAXATION = 1.5  # wins back some of the step that parts lose to each other
_NO_SCORES = np.empty(0, np.float32)


class Job(NamedTuple):
    panel: Panel
    tolerance: float
    number: int
    slot: int  # among the panels in work; it names their files, which later panels then reuse


class Work(NamedTuple):
    job: Job
    blocks: dict[int, Handle]
    duals: dict[int, Handle]
    weights: Array | None
    passes: int
    generation: int  # two take turns, so a task that runs again finds its input whole
    is_check: bool


class Outcome(NamedTuple):
    """After passes: the new weights. After a check: histograms of the scores of left-out rows."""

    array: Array
    duals: dict[int, Handle]
    passes: int
    sums: Array


def gaps(sums: Array) -> Array:
    """Primal less dual objective, as a share of the primal. Σ α·margin is ‖w‖² + b²."""
    loss, square, gain = sums.reshape(3, LANES)
    shares: Array = (loss + square - gain) / np.maximum(loss + square / 2, np.finfo(float).tiny)
    return shares


@dataclass(frozen=True)
class Tasks:
    scratch: Checkpoints
    owner: str
    cache_bytes: int
    n_terms: int
    n_parts: int
    passes_at_once: int  # between checkpoints
    max_passes: int
    seed: int

    def run(self, work: Work) -> Outcome:
        weights = aligned_zeros(((self.n_terms + 1) * LANES,), np.dtype(np.float32))
        if work.weights is not None:
            weights[:] = work.weights
        return self._check(work, weights) if work.is_check else self._learn(work, weights)

    def seems_done(self, job: Job, sums: Array, passes: int) -> bool:
        return passes >= self.max_passes or bool(gaps(sums).max() <= job.tolerance)

    def _learn(self, work: Work, weights: Array) -> Outcome:
        """One pass. A task that has all the blocks goes on until it seems done, or must save."""
        job, duals, passes = work.job, dict(work.duals), work.passes
        while True:
            sums = np.zeros(3 * LANES)
            rng = np.random.default_rng([self.seed, job.number, passes, min(work.blocks)])
            n_groups = math.ceil(len(work.blocks) / BLOCKS_AT_ONCE)
            for group in np.array_split(rng.permutation(list(work.blocks)), n_groups):
                loaded = [self._load(work.blocks[n], duals.get(n)) for n in group]
                order = rng.permutation(sum(block.rows.n_rows for block, _ in loaded))
                self._sweep(job.panel, loaded, order, weights, sums, _NO_SCORES)
                for number, (_, alphas) in zip(group.tolist(), loaded, strict=True):
                    key = f"duals-{self.owner}-{job.slot}-{number}-{work.generation}"
                    duals[number] = self.scratch.put(key, alphas)
                del loaded
            passes += 1
            is_due = passes % self.passes_at_once == 0
            if self.n_parts > 1 or is_due or self.seems_done(job, sums, passes):
                return Outcome(weights, duals, passes, sums)

    def _check(self, work: Work, weights: Array) -> Outcome:
        """The sums are exact only while the weights stand still."""
        panel, sums = work.job.panel, np.zeros(3 * LANES)
        histograms = np.zeros(LANES * 2 * N_BINS, np.int64)
        for number, handle in work.blocks.items():
            block, alphas = loaded = self._load(handle, work.duals[number])
            scores = np.empty_like(alphas)
            self._sweep(panel, [loaded], np.arange(block.rows.n_rows), weights, sums, scores)
            rows, lanes = np.nonzero(block.ranks[:, None] % panel.n_folds == panel.folds)
            if len(rows):
                is_positive = block.labels.to_scipy()[:, panel.classes].toarray()[rows, lanes] > 0
                cells = (2 * lanes + is_positive) * N_BINS + bins_of(scores[rows * LANES + lanes])
                histograms += np.bincount(cells, minlength=len(histograms))
        return Outcome(histograms.reshape(LANES, 2, N_BINS), work.duals, work.passes, sums)

    def _load(self, block: Handle, duals: Handle | None) -> tuple[Examples, Array]:
        examples = Examples.unpacked(
            cache.fetched(self.scratch, block, self.owner, self.cache_bytes)
        )
        alphas = aligned_zeros((examples.rows.n_rows * LANES,), np.dtype(np.float32))
        if duals is not None:
            alphas[:] = self.scratch.get(duals)
        return examples, alphas

    def _sweep(
        self,
        panel: Panel,
        loaded: Sequence[tuple[Examples, Array]],
        order: Array,
        weights: Array,
        sums: Array,
        scores: Array,
    ) -> None:
        sizes = np.array([block.rows.n_rows for block, _ in loaded])
        owners = np.repeat(np.arange(len(sizes)), sizes)[order]
        rows = order - (np.cumsum(sizes) - sizes)[owners]
        # The kernel has one signature: tuples of one length, and arrays that are writable.
        blocks, duals = zip(*(list(loaded) * BLOCKS_AT_ONCE)[:BLOCKS_AT_ONCE], strict=True)
        panel = Panel._make([*map(np.array, panel[:4]), *panel[4:]])
        coupling = np.float32(self.n_parts)
        relaxation = np.float32(_SHARED_RELAXATION if self.n_parts > 1 else 1)
        sweep(blocks, owners, rows, panel, coupling, relaxation, weights, duals, sums, scores)
