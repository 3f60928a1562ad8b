"""Counting the terms in a window around each term.

The corpus is first turned into streams of column numbers. A task then counts a band of terms over
all streams, so no partial counts have to be merged across tasks.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.intrinsics import prefetch
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.execution.resources import Resources
from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix
from semspace.pipeline.matrices.matrix import balanced
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.texts import Texts
from semspace.storage.checkpoints import Checkpoints, Handle
from semspace.storage.rows import Array, Rows

TOKENS_AT_ONCE = 1_000_000
AXIS_TERMS = 30_000
"""The axes are learnt from these commonest terms. The PMI of rarer ones is mostly noise."""

_BANDS = (2, 64)
_AHEAD = 8


class Band(NamedTuple):
    """The counts of a run of terms."""

    counts: Handle
    context_sums: Array


def count_windows(
    matrix: CorpusMatrix, window: int, n_contexts: int, scratch: Checkpoints, resources: Resources
) -> list[Band]:
    """Terms × the commonest terms. One at distance d counts (window + 1 - d) / window."""
    texts = Texts(matrix.store, matrix.analyser)
    runs = texts.runs(matrix.locations)
    write = partial(_write_streams, texts, matrix.vocabulary, window, scratch)
    [(written, term_counts)] = graphs.map_reduce_groups(
        write, [_grouped(runs)], _joined, resources, "Reading the texts"
    )
    n_bands = np.clip(math.ceil(term_counts.sum() / TOKENS_AT_ONCE), *_BANDS)
    edges = {*itertools.chain(*balanced(term_counts, n_bands)), min(AXIS_TERMS, len(term_counts))}
    bands = list(itertools.starmap(range, itertools.pairwise(sorted(edges))))
    counter = _Counter(written, scratch, window, n_contexts)
    return graphs.map_items(counter.count, bands, resources, "Counting windows")


def _joined(parts: list[tuple[list[Any], Array]]) -> tuple[list[Any], Array]:
    handles, counts = zip(*parts, strict=True)
    return list(itertools.chain(*handles)), np.sum(counts, axis=0)


def _grouped(runs: Sequence[Any]) -> list[list[tuple[int, Any]]]:
    """Few enough tasks that their counts of terms stay small."""
    numbered, step = list(enumerate(runs)), math.ceil(len(runs) / _BANDS[1])
    return [numbered[start : start + step] for start in range(0, len(runs), step)]


def _write_streams(
    texts: Texts,
    vocabulary: Vocabulary,
    window: int,
    scratch: Checkpoints,
    runs: list[tuple[int, Any]],
) -> tuple[list[Handle], Array]:
    receipt = f"streams-{runs[0][0]}"
    if saved := scratch.load(receipt):
        found = [handle for handle in map(scratch.find, saved.facts) if handle is not None]
        if len(found) == len(saved.facts):
            return found, saved.array
    keys, handles, counts = [], [], np.zeros(len(vocabulary), np.int64)
    for number, run in runs:
        for batch, documents in enumerate(texts.read(run)):
            terms, term_of, ids, indptr = texts.analyser.sequence(documents)
            columns = np.append(vocabulary.columns_of(terms), np.int32(-1))[term_of]
            stream = np.empty(len(ids) + window * len(indptr), np.int32)
            end = _fill_stream(ids, indptr, columns, window, stream, counts)
            keys.append(f"stream-{number}-{batch}")
            handles.append(scratch.put(keys[-1], stream[:end].copy()))
    scratch.save(receipt, counts, keys)
    return handles, counts


@kernel
def _fill_stream(
    ids: Array, indptr: Array, columns: Array, window: int, stream: Array, counts: Array
) -> int:
    """Known terms only, with a window's worth of a column past the last around each document."""
    stream[:window] = len(counts)
    end = window
    for document in range(len(indptr) - 1):
        for token in ids[indptr[document] : indptr[document + 1]]:
            column = columns[np.uint32(token)]
            if column >= 0:
                stream[end] = column
                counts[column] += 1
                end += 1
        stream[end : end + window] = len(counts)
        end += window
    return end


@dataclass(frozen=True)
class _Counter:
    streams: list[Handle]
    scratch: Checkpoints
    window: int
    n_contexts: int

    def count(self, terms: range) -> Band:
        key = f"windows-{terms.start}"
        if (handle := self.scratch.find(key)) is None:
            rows = self._counted(terms)
            handle = self.scratch.put(key, rows.packed())
        else:
            rows = Rows.unpacked(self.scratch.get(handle))
        return Band(handle, np.bincount(rows.indices, rows.data, self.n_contexts))

    def _counted(self, terms: range) -> Rows:
        distances = np.abs(np.arange(-self.window, self.window + 1))
        weights = np.where(distances, self.window + 1 - distances, 0).astype(np.float32)
        shape, total = (len(terms), self.n_contexts), None
        for windows in self._windows(terms):
            room = min(windows.size, len(terms) * self.n_contexts) + 1
            indptr, indices = np.zeros(len(terms) + 1, np.int32), np.empty(room, np.int32)
            rows = Rows(indptr, indices, np.empty(room, np.float32), self.n_contexts)
            _tally(windows, terms.start, weights, rows)
            part = scipy.sparse.csr_array((rows.data, indices, indptr), shape)
            total = part if total is None else total.astype(float) + part
        assert total is not None
        data = (total.data / self.window).astype(np.float32)
        return Rows(total.indptr, total.indices, data, self.n_contexts)

    def _windows(self, terms: range) -> Iterator[Array]:
        """The windows around the band's terms, a buffer at a time."""
        buffer, n_filled = np.empty((TOKENS_AT_ONCE, 2 * self.window + 1), np.int32), 0
        for handle in self.streams:
            stream, position = np.require(self.scratch.get(handle), requirements="W"), 0
            while position < len(stream):
                position, n_filled = _gather(
                    stream, position, terms.start, len(terms), buffer, n_filled
                )
                if n_filled == len(buffer):
                    yield buffer
                    n_filled = 0
        yield buffer[:n_filled]


@kernel
def _gather(
    stream: Array, position: int, first: int, n_terms: int, buffer: Array, n_filled: int
) -> tuple[int, int]:
    window, hits = buffer.shape[1] // 2, np.empty(1024, np.int64)
    while position < len(stream) and n_filled < len(buffer):
        end, n_hits = (
            min(position + min(len(hits), len(buffer) - n_filled), len(stream)),
            np.uint64(0),
        )
        for p in range(np.uint64(position), np.uint64(end)):
            hits[n_hits] = p  # without a branch, which could not be predicted
            n_hits += np.uint64(np.uint32(stream[p] - first) < np.uint32(n_terms))
        for hit in hits[:n_hits]:
            for offset in range(buffer.shape[1]):
                buffer[n_filled, offset] = stream[np.uint64(hit - window + offset)]
            n_filled += 1
        position = end
    return position, n_filled


@kernel
def _tally(windows: Array, first: int, weights: Array, rows: Rows) -> None:
    """Sort the windows by their centres, and add up each centre's in a dense row."""
    indptr, indices, data, n_contexts = rows
    centres, flat, width = windows[:, len(weights) // 2], windows.ravel(), len(weights)
    ends = np.zeros(len(indptr), np.int64)
    for centre in centres:
        ends[centre - first + 1] += 1
    ends = np.cumsum(ends)
    order = np.zeros(len(windows) + _AHEAD, np.int64)
    for number in range(len(centres)):
        order[ends[centres[number] - first]] = number * width
        ends[centres[number] - first] += 1

    sums, n, start = np.zeros(n_contexts + 1, np.int64), np.uint64(0), 0
    for term in range(len(indptr) - 1):
        sums[n_contexts] = 1  # the place of all other terms, which must never look new
        for place in range(start, ends[term]):
            prefetch(flat, order[place + _AHEAD])
            prefetch(flat, order[place + _AHEAD] + width - 1)
            for offset in range(width):
                if weights[offset]:
                    context = np.uint32(min(flat[np.uint64(order[place] + offset)], n_contexts))
                    indices[n] = context
                    n += np.uint64(sums[context] == 0)
                    sums[context] += np.int64(weights[offset])
        for p in range(np.uint64(indptr[term]), n):
            data[p], sums[np.uint32(indices[p])] = sums[np.uint32(indices[p])], 0
        indptr[term + 1], start = n, ends[term]
