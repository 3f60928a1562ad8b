"""A first block for the SVD from an earlier fit's axes, and from the documents added since.

The block is narrower than the axes are many, so it mixes them. A few products sort them out again.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from semspace.pipeline.lsa.gram import gram_product
from semspace.pipeline.matrices.matrix import Block, ShardedMatrix
from semspace.storage.checkpoints import Checkpoints
from semspace.storage.rows import Array

_POWER_STEPS = 3
_NOISE = 0.15  # with less, the solver may stop before it has found an axis that the mix lacks


class Earlier(NamedTuple):
    axes: Array  # terms × axes, with zeros for the terms that are new
    eigenvalues: Array  # one for each axis but the runners-up, which come last
    new_blocks: Sequence[Block]


def warm_block(
    earlier: Earlier, matrix: ShardedMatrix, noise: Array, rng: np.random.Generator
) -> Array:
    """Products favour the strong axes, so the weak ones weigh most here."""
    axes, last, width = earlier.axes, earlier.eigenvalues[-1], noise.shape[1]
    weights = np.ones(axes.shape[1])
    weights[: len(earlier.eigenvalues)] = (last / earlier.eigenvalues) ** 2
    block = axes @ (weights[:, None] * rng.standard_normal((len(weights), width))).astype(
        axes.dtype
    )
    if earlier.new_blocks:  # a new theme may share no term with any earlier axis
        added = replace(matrix, blocks=earlier.new_blocks, checkpoints=Checkpoints())
        directions, gains = _strongest_outside(axes, added, noise)
        mixing = np.sqrt(np.minimum(gains / last, 1))[:, None] * rng.standard_normal((width, width))
        block += directions @ mixing.astype(axes.dtype)
    block += noise * np.float32(_NOISE * np.linalg.norm(block) / np.linalg.norm(noise))
    warm: Array = block.astype(noise.dtype, copy=False)
    return warm


def _strongest_outside(axes: Array, matrix: ShardedMatrix, block: Array) -> tuple[Array, Array]:
    """Rough eigenpairs of XᵀX, in the space that the axes leave."""
    for _ in range(_POWER_STEPS):
        block = gram_product(matrix, block.astype(axes.dtype, copy=False))
        block -= axes @ (axes.T @ block)
        scale = float(np.abs(block).max()) or 1.0
        block /= scale
        squares, rotation = np.linalg.eigh((block.T @ block).astype(float))
        lengths = np.sqrt(np.maximum(squares, 1e-6 * squares[-1] or 1))
        block = block @ (rotation / lengths).astype(axes.dtype)
    return block, scale * lengths
