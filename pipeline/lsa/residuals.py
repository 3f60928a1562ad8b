"""The share of documents that lies outside an LSA space, and what it would be for fresh ones."""

import math
from collections.abc import Iterator

import numpy as np

from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.products import project
from semspace.pipeline.matrices.slices import Slice, slices_of
from semspace.storage.rows import Array, Rows, stacked
from semspace.storage.shards import Shard

_SAMPLE_BLOCKS, _SAMPLE_DOCUMENTS, _SAMPLE_NNZ = 8, 500, 200_000
_QUANTILES = (np.arange(16) + 0.5) / 16
_LOG_STEP, _LOG_REACH = 0.4, 12


def residual_sums(axes: Array, shard: Shard, rows: Rows) -> Array:
    """Σ‖x‖² and Σ‖x - xUUᵀ‖²."""
    whole = np.square(rows.data).sum(dtype=float)
    return np.array([whole, max(whole - np.square(project(axes, rows)).sum(dtype=float), 0)])


def fresh_to_fitted(matrix: ShardedMatrix, axes: Array, eigenvalues: Array, scales: Array) -> float:
    """The share of a fresh document that the axes capture, over that of one that they learnt from.

    Each document of a sample is left out in turn. `scales` is what that does to each term's weight.
    """
    rows = _sample(matrix)
    sample, scores = rows.to_scipy().astype(float), project(axes, rows).astype(float)
    products = (sample @ sample.T).toarray()
    whole, known = products.trace(), (sample.power(2) @ scales**2).sum()
    if rows.n_rows < 2 or not known or not scores.any():
        return 0.0
    products -= scores @ scores.T
    residuals = np.maximum(products.diagonal(), 0)
    # Of the spectrum that a residual lies in, its end and its mean are known. A power law has both.
    np.fill_diagonal(products, 0)
    others = (
        np.sum(products**2) * (matrix.shape[0] - 1) / (rows.n_rows - 1) / (residuals.sum() or 1)
    )
    mean = np.clip((others + residuals.mean()) / eigenvalues[-1], 1e-3, 0.9)
    rest = eigenvalues[-1] * _QUANTILES ** (1 / mean - 1)
    squares = np.column_stack([scores**2, np.outer(residuals, np.ones(len(rest)) / len(rest))])
    cut = (eigenvalues[-1] + rest[-1]) / 2
    captured = captured_when_left_out(np.r_[eigenvalues, rest], squares, cut).sum()
    return float(max(captured, 0) / known / (np.sum(scores**2) / whole))


def captured_when_left_out(spectrum: Array, squares: Array, cut: float) -> Array:
    """For each row z² of `squares`, how much of z lies above `cut` in diag(spectrum) - zzᵀ.

    That is a contour integral of zᵀ(t - diag + zzᵀ)⁻¹z = f / (1 + f), with f = Σ z² / (t - λ).
    """
    logs = np.arange(np.log(cut) - _LOG_REACH, np.log(spectrum.max()) + _LOG_REACH, _LOG_STEP)
    heights = np.exp(logs)
    f = squares @ (1 / (cut + 1j * heights - spectrum[:, None]))
    captured: Array = squares.sum(axis=1) / 2 - (f / (1 + f)).real @ heights * _LOG_STEP / np.pi
    return captured


def _sample(matrix: ShardedMatrix) -> Rows:
    numbers = range(0, len(matrix.blocks), math.ceil(len(matrix.blocks) / _SAMPLE_BLOCKS))
    n_rows, nnz = np.sum([matrix.blocks[number][1:] for number in numbers], axis=0)
    share = min(_SAMPLE_DOCUMENTS / n_rows, max(_SAMPLE_NNZ / (nnz + 1), 20 / n_rows), 1)
    slices = slices_of(matrix, 0, share)
    return matrix.reduce_tagged(_take, {number: slices[number] for number in numbers}, stacked)


def _take(blocks: Iterator[tuple[Rows, Slice]]) -> Rows:
    return stacked([rows.take(part.rows()) for rows, part in blocks])
