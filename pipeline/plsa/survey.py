"""PLSA's first pass: the terms' totals, documents to hold out, and documents to start from."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.slices import Slice, slices_of
from semspace.storage.errors import InputError
from semspace.storage.rows import Array, Rows, stacked

SURVEY_BYTES = 30_000_000

_LEAST_DOCUMENTS_TO_HOLD_OUT = 20
_HELD_OUT_LIMITS = (2_000, 1_000_000)  # documents, non-zeros
_SAMPLE_LIMITS = (15_000, 1_500_000)


class Survey(NamedTuple):
    term_counts: Array
    held_out: Rows
    sample: Rows


def held_out_share(matrix: ShardedMatrix, at_most: float) -> float:
    if matrix.shape[0] < _LEAST_DOCUMENTS_TO_HOLD_OUT:
        return 0.0
    return min(at_most, _share_within(matrix, *_HELD_OUT_LIMITS))


def sample_size(matrix: ShardedMatrix) -> int:
    return int(matrix.shape[0] * min(_share_within(matrix, *_SAMPLE_LIMITS), 1))


def survey(matrix: ShardedMatrix, held_out: float) -> Survey:
    """The documents from 0 to `held_out` are held out, and those of the sample follow them."""
    sample_end = held_out + _share_within(matrix, *_SAMPLE_LIMITS)
    step = partial(_survey_partition, matrix.n_columns, sample_end)
    found: Survey = matrix.reduce_tagged(step, slices_of(matrix, 0, held_out), _merge)
    if not found.term_counts.any():
        raise InputError("Every count in the matrix is zero, so there are no topics to find.")
    return found


def _share_within(matrix: ShardedMatrix, n_documents: int, nnz: int) -> float:
    return min(n_documents / matrix.shape[0], nnz / max(matrix.nnz, 1))


def _survey_partition(
    n_terms: int, sample_end: float, blocks: Iterator[tuple[Rows, Slice]]
) -> Survey:
    counts, held_out, sample = np.zeros(n_terms), [], []
    for rows, held in blocks:
        counts += np.bincount(rows.indices, rows.data, n_terms)
        held_out.append(rows.take(held.rows()))
        sample.append(rows.take(held._replace(low=held.high, high=sample_end).rows()))
    return Survey(counts, stacked(held_out), stacked(sample))


def _merge(parts: list[Survey]) -> Survey:
    counts, held_out, sample = zip(*parts, strict=True)
    return Survey(np.sum(counts, axis=0), stacked(held_out), stacked(sample))
