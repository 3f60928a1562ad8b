"""A random sample of a space's documents, for pictures that cannot show them all."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution import graphs
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.placed import Block
from semspace.storage.errors import InputError, check_count
from semspace.storage.rows import Array, Rows, stacked
from semspace.storage.shards import Where
from semspace.storage.tables import concat


@dataclass(frozen=True)
class Sample:
    """In stored order. Documents without a place in the space are left out."""

    documents: pa.Table
    vectors: Array
    rows: Rows  # weighted, over the space's terms
    n_drawn: int
    n_all: int

    @classmethod
    def of(
        cls,
        geometry: Geometry,
        n: int | None,
        columns: list[str],
        where: Where | None = None,
        seed: int = 0,
    ) -> Self:
        """Of n documents, or of all for None."""
        if n is not None:
            check_count("sample", n)
        check_count("seed", seed, least=0)
        compared, resources = geometry.comparing(), geometry.documents.resources
        blocks = geometry.documents.matching(where, columns)
        firsts = np.cumsum([0, *graphs.map_items(_n_kept, blocks, resources)])
        n_all = int(firsts[-1])
        if not n_all:
            raise InputError(f"No document matches {dict(where or {})}. Check the values.")
        rng = np.random.default_rng(seed)
        drawn = np.sort(rng.choice(n_all, min(n or n_all, n_all), replace=False))
        by_block = np.split(drawn, np.searchsorted(drawn, firsts[1:-1]))
        work = [(b, d - f) for b, d, f in zip(blocks, by_block, firsts, strict=False) if len(d)]
        parts = graphs.map_items(partial(_take, columns, geometry.vocabulary), work, resources)
        tables, vectors, rows = zip(*parts, strict=True)
        joined = np.concatenate(vectors)
        is_placed = np.asarray(compared(joined).any(axis=1))
        if not is_placed.any():
            raise InputError(f"None of these documents has a place in the space {geometry.name!r}.")
        documents = concat(tables).filter(is_placed)
        return cls(documents, joined[is_placed], stacked(rows).select(is_placed), len(drawn), n_all)


def _n_kept(block: Block) -> int:
    return len(_kept_rows(block))


def _kept_rows(block: Block) -> Array:
    kept = block[0].kept()
    return np.arange(block[0].entry.n_rows) if kept is None else np.flatnonzero(kept)


def _take(
    columns: list[str], vocabulary: Vocabulary, work: tuple[Block, Array]
) -> tuple[pa.Table, Array, Rows]:
    (shard, stored), rows = work[0], _kept_rows(work[0])[work[1]]
    weighted = vocabulary.weigh(
        shard.stored_counts().take(rows), vocabulary.columns_of(shard.terms())
    )
    return shard.stored_documents(columns).take(rows), shard.reader.array(stored)[rows], weighted
