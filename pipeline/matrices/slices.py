"""Slices of a matrix that each look like the whole, however its documents are sorted.

Document d sits at the fraction of d·φ, with φ the golden ratio. Any interval of [0, 1) then holds
an even share of every run of documents, and of every periodic pattern in them.
"""

import math
from typing import NamedTuple

import numpy as np

from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.rows import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / φ
_BITS = 53  # of a position, as many as a float has
_BLOCKS_PER_STEP = 32  # enough to span a sorted corpus; more would only repeat reads


class Slice(NamedTuple):
    """The rows of one block that sit from `low` up to `high`."""

    first_row: int
    n_rows: int
    low: float
    high: float

    def rows(self) -> Array:
        positions = np.arange(self.first_row, self.first_row + self.n_rows, dtype=np.uint64)
        positions *= _GOLDEN
        positions >>= 64 - _BITS
        low, high = (math.ceil(min(end, 1) * 2**_BITS) for end in (self.low, self.high))
        return np.flatnonzero((positions >= low) & (positions < high))


def slices_of(matrix: ShardedMatrix, low: float = 0.0, high: float = 1.0) -> dict[int, Slice]:
    """The same interval of every block, by the block's number."""
    slices, first_row = {}, 0
    for number, block in enumerate(matrix.blocks):
        slices[number] = Slice(first_row, block.n_rows, low, high)
        first_row += block.n_rows
    return slices


def deal(
    slices: dict[int, Slice], n_steps: int, rng: np.random.Generator
) -> list[dict[int, Slice]]:
    """Share the rows out among steps, each with parts of blocks from all over the corpus.

    A block is read once for each of its parts, so the more blocks, the less they are cut.
    """
    n_parts = min(n_steps, math.ceil(n_steps * _BLOCKS_PER_STEP / len(slices)))
    steps: list[dict[int, Slice]] = [{} for _ in range(n_steps)]
    order, turn = rng.permutation(n_steps), 0
    for number, whole in slices.items():
        edges = np.linspace(whole.low, whole.high, n_parts + 1).tolist()
        for part in rng.permutation(n_parts):
            steps[order[turn % n_steps]][number] = whole._replace(
                low=edges[part], high=edges[part + 1]
            )
            turn += 1
    return steps
