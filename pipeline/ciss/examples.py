"""The labelled rows, dealt into blocks that each look like the whole.

Dual coordinate descent all but stalls on blocks that hold one class each, as a sorted corpus has.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from semspace.pipeline.ciss.labels import Labels, labelled_rows
from semspace.pipeline.execution import graphs
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.checkpoints import Checkpoints, Handle
from semspace.storage.rows import Array, Rows, stacked

BLOCK_NNZ, BLOCK_ROWS = 1_500_000, 50_000

_MOST_PIECES = 32  # of a block; enough to mix, and few enough files


class Examples(NamedTuple):
    rows: Rows
    labels: Rows
    ranks: Array  # by rarest label, so that every n-th row makes a stratified fold

    def packed(self) -> Array:
        """As one array, which is what can be set aside."""
        rows, labels, ranks = self
        header = [rows.n_rows, rows.n_columns, labels.n_columns]
        arrays = (rows.indptr, labels.indptr, ranks, rows.indices, rows.data.view(np.int32))
        return np.concatenate([header, *arrays, labels.indices], dtype=np.int32)

    @classmethod
    def unpacked(cls, packed: Array) -> Self:
        packed = np.require(packed, requirements="W")  # one signature, also after a transfer
        n, n_terms, n_classes = packed[:3].tolist()
        indptr, label_indptr, ranks, rest = np.split(packed[3:], [n + 1, 2 * n + 2, 3 * n + 2])
        indices, data, classes = np.split(rest, [indptr[-1], 2 * indptr[-1]])
        labels = Rows(label_indptr, classes, np.ones(len(classes), np.float32), n_classes)
        return cls(Rows(indptr, indices, data.view(np.float32), n_terms), labels, ranks)


def labelled_nnz(matrix: ShardedMatrix, labels: Labels) -> int:
    """An estimate."""
    blocks = zip(matrix.blocks, labels.n_labelled, strict=True)
    return sum(block.nnz * n // block.n_rows for block, n in blocks)


def count_blocks(matrix: ShardedMatrix, labels: Labels, n_parts: int) -> int:
    """As many as can be shared evenly among the parts of a round."""
    n_blocks = max(labelled_nnz(matrix, labels) / BLOCK_NNZ, sum(labels.n_labelled) / BLOCK_ROWS)
    return n_parts * math.ceil(n_blocks / n_parts)


def mix(
    matrix: ShardedMatrix, labels: Labels, n_blocks: int, scratch: Checkpoints, seed: int
) -> list[Handle]:
    keys = [f"examples-{number}" for number in range(n_blocks)]
    if scratch.has(keys[-1]) and all(graphs.map_items(scratch.has, keys, matrix.resources)):
        return list(keys)  # from an earlier run
    sources = [number for number, n in enumerate(labels.n_labelled) if n]
    n_pieces = max(min(n_blocks, _MOST_PIECES), math.ceil(n_blocks / len(sources)))
    tags = {number: (number, labels.readers[number]) for number in sources}
    cut = partial(_cut, labels.blank_is_negative, n_pieces, scratch, seed)
    pieces = matrix.reduce_tagged(cut, tags, _chained)
    groups = [(number, pieces[number::n_blocks]) for number in range(n_blocks)]
    return graphs.map_items(partial(_join, scratch, labels.sizes), groups, matrix.resources)


def _cut(
    blank_is_negative: bool,
    n_pieces: int,
    scratch: Checkpoints,
    seed: int,
    blocks: Iterator[tuple[Rows, tuple[int, Callable[[], Rows]]]],
) -> list[Handle]:
    handles = []
    for rows, (number, read_labels) in blocks:
        labels, rng = read_labels(), np.random.default_rng([seed, number])
        shuffled = rng.permutation(labelled_rows(labels, blank_is_negative))
        for piece in rng.permutation(n_pieces):
            chosen = shuffled[piece::n_pieces]
            packed = Examples(rows.take(chosen), labels.take(chosen), chosen).packed()
            handles.append(scratch.put(f"piece-{number}-{piece}", packed))
    return handles


def _chained(parts: list[list[Handle]]) -> list[Handle]:
    return [handle for part in parts for handle in part]


def _join(scratch: Checkpoints, class_sizes: Array, group: tuple[int, list[Handle]]) -> Handle:
    number, handles = group
    pieces = [Examples.unpacked(scratch.get(handle)) for handle in handles]
    rows, labels = stacked([p.rows for p in pieces]), stacked([p.labels for p in pieces])
    del pieces
    rarest = np.full(rows.n_rows, np.iinfo(np.int64).max)
    owners = np.repeat(np.arange(rows.n_rows), np.diff(labels.indptr))
    np.minimum.at(rarest, owners, class_sizes[labels.indices] * len(class_sizes) + labels.indices)
    ranks = np.argsort(np.argsort(rarest, kind="stable")) + number
    return scratch.put(f"examples-{number}", Examples(rows, labels, ranks).packed())
