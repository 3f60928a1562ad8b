"""A store's counts as a weighted matrix. Shards are weighted as they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution import cache, graphs
from semspace.pipeline.execution.resources import Resources, current
from semspace.pipeline.matrices.matrix import Block, ShardedMatrix
from semspace.pipeline.matrices.statistics import term_statistics
from semspace.pipeline.matrices.vocabulary import MatrixOptions, Selection, Vocabulary
from semspace.pipeline.text.analyser import Analyser
from semspace.storage.errors import InputError
from semspace.storage.manifest import Stored
from semspace.storage.objects import Reader, checksum
from semspace.storage.rows import Rows
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tables import contiguous, string_buffers, to_frame

if TYPE_CHECKING:
    import dask.array
    import pandas as pd
    import scipy.sparse

_FEW_ENTRIES = 50_000  # for these SciPy is quicker than loading a kernel
_SHORT_ROW = 600  # entries in the row of the average entry; in longer ones counting is slower


@dataclass(frozen=True)
class WeightedShards:
    """Loads shards over one vocabulary, and keeps them while memory allows."""

    vocabulary: Vocabulary
    owner: str
    map_bytes: int = 0  # room to leave for the maps of all shards, which save more for their size

    def __call__(self, shard: Shard, cache_bytes: int = 0) -> Rows:
        def weighted() -> Rows:
            columns = cache.cached(
                self.owner,
                shard.entry.name,
                lambda: self.vocabulary.columns_of(shard.terms()),
                cache_bytes,
            )
            return self.vocabulary.weigh(shard.counts(), columns)

        key = (shard.entry.name, bool(shard.where))
        return cache.cached(self.owner, key, weighted, cache_bytes - self.map_bytes)


@dataclass(frozen=True, repr=False)
class CorpusMatrix(ShardedMatrix):
    """A lazy, weighted documents × terms matrix. Rows are ordered as in `documents(where=...)`."""

    load: WeightedShards
    store: Store = field(kw_only=True)
    analyser: Analyser = field(kw_only=True)

    @classmethod
    def of(
        cls,
        store: Store,
        analyser: Analyser,
        options: MatrixOptions,
        vocabulary: Vocabulary | None = None,
    ) -> Self:
        resources, shards = current(), store.shards(options.where)
        if options.where:
            n_rows = graphs.map_items(Shard.count_rows, shards, resources)
            if not sum(n_rows):
                raise InputError(f"No document matches {dict(options.where)}. Check the values.")
        else:
            n_rows = [shard.entry.n_live for shard in shards]
        if vocabulary is None and options.weighting == "centrality":
            counts = cls.of(store, analyser, replace(options, weighting="counts"))
            vocabulary = counts.vocabulary.by_centrality(counts.centrality()["gamma"].to_numpy())
        if vocabulary is None:
            selection = _select_terms(store, shards, options, sum(n_rows), resources)
            vocabulary = Vocabulary.choose(selection, options, sum(n_rows))
        blocks = [
            Block(shard, n, shard.entry.nnz * n // shard.entry.n_rows)
            for shard, n in zip(shards, n_rows, strict=True)
            if n
        ]
        map_bytes = 4 * sum(shard.entry.n_terms for shard in shards)
        load = WeightedShards(vocabulary, cache.new_owner(vocabulary), map_bytes)
        return cls(
            blocks,
            len(vocabulary),
            load,
            resources,
            options.partitions,
            store=store,
            analyser=analyser,
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.load.vocabulary

    @property
    def columns_digest(self) -> str:
        content, bounds = string_buffers(contiguous(self.vocabulary.table["term"]))
        terms = checksum(content[bounds[0] : bounds[-1]]) + checksum(bounds - bounds[0])
        return checksum(f"{terms} {self.vocabulary.weighting}".encode())

    @property
    def terms(self) -> list[str]:
        """The term of each column. A stem is shown as its commonest form."""
        return self.vocabulary.shown()

    def centrality(self) -> "pd.DataFrame":
        """Goebl's γ: term and gamma. The work grows with the square of the number of terms."""
        from semspace.pipeline.rieger.alpha import centrality

        return to_frame(pa.table({"term": self.vocabulary.forms, "gamma": centrality(self)}))

    def to_scipy(self) -> "scipy.sparse.csr_matrix":
        """The whole matrix in memory: int64 for `counts`, else float32."""
        import scipy.sparse

        needed = 2 * 12 * self.nnz
        resources = current().reserving(needed, 0, "The whole matrix", ", or use to_dask()")
        parts = graphs.map_items(partial(scipy_rows, self.vocabulary), self.locations, resources)
        return scipy.sparse.vstack(parts, format="csr")

    def to_dask(self) -> "dask.array.Array":
        """A lazy array whose chunks are SciPy CSR matrices, one for each shard."""
        import scipy.sparse

        meta = scipy.sparse.csr_matrix((0, self.n_columns), dtype=_exported_type(self.vocabulary))
        n_rows = [block.n_rows for block in self.blocks]
        return graphs.lazy_rows(partial(scipy_rows, self.vocabulary), self.locations, n_rows, meta)


def scipy_rows(vocabulary: Vocabulary, shard: Shard) -> "scipy.sparse.csr_matrix":
    counts, columns = shard.counts(), vocabulary.columns_of(shard.terms())
    dtype = _exported_type(vocabulary)
    exact = np.float32 if dtype is np.float32 else np.float64  # float32 would round large counts
    rows = vocabulary.weigh(counts, columns, exact)
    return _in_order(rows._replace(data=rows.data.astype(dtype, copy=False))).as_scipy()


def _in_order(rows: Rows) -> Rows:
    """With each row's columns rising, as other libraries expect. Both ways outrun a sort."""
    nnz, lengths = len(rows.data), np.diff(rows.indptr).astype(np.int64)
    if nnz <= _FEW_ENTRIES or lengths @ lengths > _SHORT_ROW * nnz:
        return rows.transposed().transposed()

    from semspace.pipeline.matrices.ordering import ordered_by_counting

    return ordered_by_counting(rows)


def _exported_type(vocabulary: Vocabulary) -> type[np.number]:
    return np.int64 if vocabulary.weighting == "counts" else np.float32


def _select_terms(
    store: Store,
    shards: Sequence[Shard],
    options: MatrixOptions,
    n_documents: int,
    resources: Resources,
) -> Selection:
    merge = partial(Selection.merge, options.max_terms)
    if options.where:
        select = partial(_select_part, options, n_documents)
        return merge(term_statistics(shards, select, store.root, resources)[1])
    read = partial(_select_stored, store.reader, options, n_documents)
    selection: Selection = graphs.map_reduce(read, store.manifest.terms, merge, resources)
    return selection


def _select_part(options: MatrixOptions, n_documents: int, _: int, terms: pa.Table) -> Selection:
    return Selection.of(terms, options, n_documents)


def _select_stored(
    reader: Reader, options: MatrixOptions, n_documents: int, part: Stored
) -> Selection:
    return Selection.of(reader.table(part), options, n_documents)
