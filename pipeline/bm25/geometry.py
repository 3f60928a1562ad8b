"""BM25's view of a store: an index in place of vectors."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.bm25.index import Index, Matches, idf, write_index
from semspace.pipeline.execution import cache
from semspace.pipeline.spaces.geometry import Geometry
from semspace.storage.errors import InputError
from semspace.storage.manifest import Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.tables import TEXT, digests, distinct


class BM25Geometry(Geometry):
    def shard_writer(self, writer: Writer, folder: str, load: Any) -> Callable[[Shard], Stored]:
        return partial(write_index, writer, folder)

    def idf(self, terms: pa.Array) -> Array:
        """0 for a term that no document holds, or that the fit's limits on terms left out."""
        df = self._index.df(self.store.shards(), digests(terms), self.documents.resources)
        if not self.knows_every_term:
            df *= np.asarray(pc.is_in(terms, self.vocabulary.table["term"]))
        return np.where(df, idf(df, self.store.manifest.totals.documents), 0)

    def scorer(self, queries: Sequence[Mapping[str, float]]) -> Matches:
        """For queries that give each of their terms a weight."""
        terms, columns = distinct(pa.array([term for query in queries for term in query], TEXT))
        weights = self.idf(terms)[columns] * [w for q in queries for w in q.values()]
        indptr = np.cumsum([0, *map(len, queries)], dtype=np.int32)
        rows = Rows(indptr, columns, weights.astype(np.float32), len(terms))
        return Matches(self._index, digests(terms), rows)

    @property
    def knows_every_term(self) -> bool:
        options = self.entry.matrix
        is_all = isinstance(options["max_df"], float) and options["max_df"] == 1
        return is_all and options["min_df"] == 1 and not (options["where"] or options["max_terms"])

    @property
    def _index(self) -> Index:
        totals, parameters = self.store.manifest.totals, self.entry.parameters
        settings = (parameters["k1"], parameters["b"], totals.tokens / totals.documents)
        return Index(
            self.entry.vectors, *settings, self._owner, self.documents.resources.cache_bytes
        )

    @cached_property
    def _owner(self) -> str:
        return cache.new_owner(self)

    def _has_no_vectors(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(f"The index {self.name!r} has no vectors. Ask another space, such as lsa.")

    fold_in = term_points = loadings = comparing = _has_no_vectors
