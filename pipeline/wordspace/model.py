"""The word space as a scikit-learn estimator."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from semspace.pipeline.estimator import Model
from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.jit import kernel
from semspace.pipeline.lsa.geometry import check_exponent
from semspace.pipeline.lsa.svd import truncated_svd
from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix
from semspace.pipeline.matrices.matrix import Block, ShardedMatrix
from semspace.pipeline.matrices.products import project
from semspace.pipeline.wordspace.windows import AXIS_TERMS, TOKENS_AT_ONCE, Band, count_windows
from semspace.storage.checkpoints import Checkpoints, Handle
from semspace.storage.errors import InputError, check_count, check_range
from semspace.storage.rows import Array, Rows

_READING_BYTES = 150_000_000
_MAX_PASSES = 200


class WordSpace(Model):
    """Terms by the terms in a window around them, weighted by PPMI and reduced by the SVD UΣVᵀ.

    Parameters
    ----------
    n_components : the number of axes, k.
    window : how many terms count on each side. Nearer ones count for more.
    max_contexts : how many of the commonest terms serve as contexts.
    exponent : terms are at UΣ^exponent.
    tol : the relative error that any singular value may have.
    random_state : the seed of the SVD.

    Attributes
    ----------
    components_ : axes × terms, float32. A document is the weighted sum of its terms.
    singular_values_ : Σ, largest first.
    n_contexts_, n_pairs_ : the width of the PPMI matrix, and its non-zeros.
    """

    kind = "wordspace"
    _takes_counts = True

    def __init__(
        self,
        n_components: int = 300,
        *,
        window: int = 5,
        max_contexts: int = 50_000,
        exponent: float = 0.125,
        tol: float = 0.03,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.window = window
        self.max_contexts = max_contexts
        self.exponent = exponent
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on the texts behind `corpus.matrix()`, or on a square matrix of co-occurrences."""
        self.check_parameters()
        matrix = self._sharded(X, reset=True)
        if isinstance(matrix, CorpusMatrix):
            self._fit_texts(matrix)
        elif matrix.shape[0] != matrix.n_columns:
            raise InputError(
                "A word space needs the order of words, which documents × terms lacks. "
                "Fit it on a corpus, or on a square matrix of how often terms occur together."
            )
        else:
            counts = matrix.locations
            bands = [Band(r.packed(), np.bincount(r.indices, r.data, r.n_columns)) for r in counts]
            self._fit_bands(bands, Checkpoints(), matrix)
        return self

    def check_parameters(self) -> None:
        for name in ("n_components", "window", "max_contexts"):
            check_count(name, getattr(self, name))
        check_range("window", self.window, 1, 50)
        check_range("tol", self.tol, 1e-12, 0.5)
        check_exponent(self.exponent)

    def _fit_texts(self, matrix: CorpusMatrix) -> None:
        n_contexts, width = min(self.max_contexts, matrix.n_columns), 2 * self.window + 1
        n_tokens = matrix.store.manifest.totals.tokens
        task_bytes = max(_READING_BYTES, 12 * width * min(TOKENS_AT_ONCE, n_tokens))
        work = f"A word space with a window of {self.window}"
        resources = matrix.resources.reserving(0, task_bytes, work, ", or lower --window")
        # The streams, and at worst a new pair for every other context. Half is left for the SVD.
        n_pairs = min(n_tokens * self.window, matrix.n_columns * n_contexts)
        n_bytes = 4 * (n_tokens + self.window * matrix.shape[0]) + 8 * n_pairs
        with matrix.scratch(2 * n_bytes < resources.cache_bytes) as scratch:
            lasting = matrix.checkpoints.behind(scratch)
            bands = count_windows(matrix, self.window, n_contexts, lasting, resources)
            self._fit_bands(bands, scratch, matrix)

    def _fit_bands(self, bands: list[Band], scratch: Checkpoints, matrix: ShardedMatrix) -> None:
        shares = np.sum([band.context_sums for band in bands], axis=0)
        if not shares.any():
            raise InputError("No two terms occur together. A word space needs longer documents.")
        owner = cache.new_owner(self)
        weigh = partial(_weigh_band, scratch, (shares / shares.sum()).astype(np.float32))
        weighed = graphs.map_items(weigh, list(enumerate(bands)), matrix.resources)
        bands.clear()
        ppmi = ShardedMatrix(
            weighed,
            len(shares),
            partial(_load, scratch, owner),
            matrix.resources,
            matrix.chosen_partitions,
            matrix.checkpoints,
        )
        if not ppmi.nnz:
            raise InputError(
                "No two terms occur together more often than by chance. Add documents."
            )
        with graphs.caching(matrix.resources, owner):
            starts = np.cumsum([0, *(block.n_rows for block in weighed)])
            common = replace(ppmi, blocks=weighed[: np.searchsorted(starts, AXIS_TERMS)])
            svd = truncated_svd(common, self.n_components, self.tol, _MAX_PASSES, self._seed())
            axes = svd.axes * (svd.singular_values ** (self.exponent - 1)).astype(np.float32)
            work = f"A word space of {matrix.n_columns:,} terms"
            ppmi = ppmi.reserving(8 * axes.shape[1] * matrix.n_columns, 0, work, ", or lower -k")
            self.components_ = np.concatenate(ppmi.map(partial(project, axes))).T
        self.singular_values_, self.n_passes_ = svd.singular_values, svd.passes
        self.n_contexts_, self.n_pairs_ = ppmi.n_columns, ppmi.nnz
        svd.warn_if_fewer_than(self.n_components)


def _weigh_band(scratch: Checkpoints, shares: Array, numbered: tuple[int, Band]) -> Block:
    """max(0, log p(context | term) / p(context))"""
    number, band = numbered
    counts = Rows.unpacked(scratch.get(band.counts))
    rows = Rows._make([*map(np.empty_like, counts[:3]), counts.n_columns])
    _keep_above_chance(counts, shares, rows)
    nnz = int(rows.indptr[-1])
    rows = rows._replace(indices=rows.indices[:nnz], data=np.log(rows.data[:nnz]))
    return Block(scratch.put(f"ppmi-{number}", rows.packed()), rows.n_rows, nnz)


@kernel
def _keep_above_chance(counts: Rows, shares: Array, out: Rows) -> None:
    out.indptr[0], n = 0, np.uint64(0)
    for row in range(len(counts.indptr) - 1):
        entries, total = (
            range(np.uint64(counts.indptr[row]), np.uint64(counts.indptr[row + 1])),
            0.0,
        )
        for p in entries:
            total += counts.data[p]
        for p in entries:
            ratio = counts.data[p] / (total * shares[np.uint32(counts.indices[p])])
            out.indices[n], out.data[n] = counts.indices[p], ratio
            n += np.uint64(ratio > 1 + 1e-6)
        out.indptr[row + 1] = n


def _load(scratch: Checkpoints, owner: str, handle: Handle, cache_bytes: int) -> Rows:
    return Rows.unpacked(cache.fetched(scratch, handle, owner, cache_bytes))
