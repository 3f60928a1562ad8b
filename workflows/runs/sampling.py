"""A small store that stands for a whole corpus, and what the whole is then likely to be."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from semspace.pipeline.ingest.sharding import SHARD_ROWS, shard_bytes, task_bytes
from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix
from semspace.pipeline.matrices.matrix import Block
from semspace.pipeline.matrices.vocabulary import MatrixOptions
from semspace.storage.errors import InputError
from semspace.storage.inputs.columns import COUNTS, MADE, SOURCE, TOKENS
from semspace.storage.inputs.reading import NO_DOCUMENTS
from semspace.storage.manifest import Totals, stored_files
from semspace.storage.rows import Array
from semspace.storage.store import Store
from semspace.workflows.corpus import Corpus
from semspace.workflows.ingesting import ingest, ingestion
from semspace.workflows.runs.needs import Reservation

SAMPLE_BYTES = 16 << 20

_TOKENS = "ready tokens"
_ANALYSIS = ("language", "stem", "ngrams", "phrases", "split", "keep_text")


@dataclass(frozen=True)
class Sample:
    corpus: Corpus
    scale: float  # how many times larger the whole is
    n_shards: int  # of the whole
    new_share: float  # of the whole, that the next ingest reads
    counting: Reservation

    @classmethod
    def of(cls, settings: dict[str, Any], store: Store, folder: Path) -> Self:
        """Ingest a sample of all the inputs into `folder`."""
        ngrams = settings.get("ngrams") or 1
        documents, text_bytes = ingestion(folder / "all", **settings).sample(SAMPLE_BYTES // ngrams)
        corpus = _ingested(documents, settings, folder)
        of_inputs = text_bytes / documents["text"].nbytes
        scale = max(of_inputs, store.manifest.totals.documents / len(corpus), 1)
        new_bytes = text_bytes
        if store.manifest.version:
            coming = ingestion(str(store.root), **settings)
            new_bytes = coming.sample(SAMPLE_BYTES // 16)[1] if coming.has_work() else 0
        text_bytes = round(text_bytes * scale / of_inputs)

        size = shard_bytes(text_bytes, ngrams)
        by_rows = scale * len(corpus) / (settings.get("shard_size") or SHARD_ROWS)
        n_shards = math.ceil(max(text_bytes / size, by_rows))
        n_tasks = math.ceil(new_bytes / size)
        counting = Reservation(0, task_bytes(size, ngrams), "Counting terms", n_tasks=n_tasks)
        return cls(corpus, scale, n_shards, new_bytes / text_bytes, counting)

    @cached_property
    def totals(self) -> Totals:
        own = msgspec.structs.asdict(self.corpus.store.manifest.totals)
        terms = self._n_terms(self._df(self.corpus.matrix("counts", max_terms=None)), 1, math.inf)
        return Totals(**{name: round(self.scale * n) for name, n in own.items()} | {"terms": terms})

    @property
    def stored_bytes(self) -> int:
        sizes = self.corpus.store.root.sizes()
        return round(
            self.scale * sum(sizes[key] for key in stored_files(self.corpus.store.manifest))
        )

    def matrices(self, options: MatrixOptions) -> tuple[CorpusMatrix, CorpusMatrix]:
        """The sample's own matrix, and one that only has the sizes of the whole's."""
        every = self.corpus.matrix("counts", max_terms=None, where=options.where)
        low, high = options.df_range(round(self.scale * every.shape[0]))
        n_terms = min(self._n_terms(self._df(every), low, high), options.max_terms or math.inf)
        own = self.corpus.matrix(
            options.weighting,
            math.ceil(low / self.scale),
            math.ceil(high / self.scale),
            options.max_terms,
            options.where,
            options.normalise,
        )
        n_rows, nnz = (math.ceil(self.scale * n / self.n_shards) for n in (own.shape[0], own.nnz))
        store = self.corpus.store
        whole = replace(
            own,
            blocks=[Block(own.blocks[0].location, n_rows, nnz)] * self.n_shards,
            n_columns=max(int(n_terms), 1),
            chosen_partitions=options.partitions,
            store=Store(store.root, msgspec.structs.replace(store.manifest, totals=self.totals)),
        )
        return own, whole

    def _df(self, matrix: CorpusMatrix) -> Array:
        return np.bincount(matrix.to_scipy().indices)

    def _n_terms(self, df: Array, low: float, high: float) -> int:
        """How many terms are in `low` to `high` documents of the whole.

        For those too rare to show in the sample this is Heaps' law. Its exponent is the share of
        the sample's terms that are in one document.
        """
        least = max(low, 1) / self.scale
        n_seen = np.count_nonzero((df >= least) & (df <= high / self.scale))
        return int(n_seen / min(least, 1) ** np.mean(df == 1))


def _ingested(documents: pa.Table, settings: dict[str, Any], folder: Path) -> Corpus:
    if not len(documents):
        raise InputError(NO_DOCUMENTS)
    if COUNTS in documents.column_names:
        raise InputError("A plan samples texts, and the inputs are matrices. Run without one.")
    options = {key: settings[key] for key in _ANALYSIS if key in settings}
    documents = documents.drop_columns(list({"id", SOURCE, MADE} & set(documents.column_names)))
    if TOKENS in documents.column_names:
        documents, options["tokens"] = documents.rename_columns({TOKENS: _TOKENS}), _TOKENS
    pq.write_table(documents, folder / "sample.parquet")  # a word space reads it again
    return ingest(folder / "sample", folder / "sample.parquet", text="text", id=False, **options)
