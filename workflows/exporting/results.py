"""The results that can be exported. A function's parameters are the options of its result."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.pipeline.ciss.decisions import Rule
from semspace.pipeline.ciss.space import CISSSpace
from semspace.pipeline.matrices.corpus_matrix import scipy_rows
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.plsa.space import PLSASpace
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.placed import Block, live_vectors
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError
from semspace.storage.exports.arrays import NPY, PYLDAVIS, SCIPY
from semspace.storage.exports.h5ad import H5AD
from semspace.storage.exports.matrix_market import MATRIX_MARKET
from semspace.storage.exports.parts import Format, Part
from semspace.storage.exports.tabular import TABLES, WIDE_TABLES
from semspace.storage.exports.word2vec import WORD2VEC, words
from semspace.storage.shards import Shard, Where
from semspace.workflows.exporting.sources import Columns, Documents, Source, in_memory
from semspace.workflows.spaces import of_kind

if TYPE_CHECKING:
    from semspace.workflows.corpus import Corpus

Reading = Callable[..., Source]

_OF_TERMS = ["weighting", "min_df", "max_df", "max_terms", "normalise"]


def documents(corpus: "Corpus", where: Where | None = None, columns: Columns = None) -> Source:
    rows = Documents.of(corpus.store, where, columns)
    return rows.source(_ids, rows.shards, 0)


def vectors(
    corpus: "Corpus", space: str | None = None, where: Where | None = None, columns: Columns = None
) -> Source:
    placed, rows = _geometry(corpus, space), Documents.of(corpus.store, where, columns)
    return rows.source(_vectors, _blocks(placed, rows), _n_cells(placed, rows), _axes(placed))


def term_vectors(corpus: "Corpus", space: str | None = None) -> Source:
    placed = _geometry(corpus, space, "wordspace")
    return in_memory(_terms(placed.vocabulary), placed.term_points(), _axes(placed))


def word2vec(corpus: "Corpus", space: str | None = None) -> Source:
    placed = _geometry(corpus, space, "wordspace")
    return in_memory(
        pa.table({"term": words(placed.vocabulary.shown())}), placed.term_points(), _axes(placed)
    )


def topics(corpus: "Corpus", space: str | None = None, n: int = 10) -> Source:
    return in_memory(_meanings(corpus.spaces.choose(space, "plsa"), n))


def loadings(corpus: "Corpus", space: str | None = None, n: int = 10) -> Source:
    placed = _geometry(corpus, space, "plsa")
    weights = placed.term_points() if placed.entry.base else placed.array("components")
    return in_memory(_meanings(corpus.spaces[placed.name], n), weights.T, _terms(placed.vocabulary))


def labels(
    corpus: "Corpus", space: str | None = None, where: Where | None = None, columns: Columns = None
) -> Source:
    placed = of_kind(corpus.spaces, space, CISSSpace, "An export of labels").geometry
    rows, classes = Documents.of(corpus.store, where, columns), placed.axis_names()
    read, n_cells = partial(_labels, placed.rule, classes), _n_cells(placed, rows)
    return rows.source(read, _blocks(placed, rows), n_cells, pa.table({"label": classes}))


def clusters(
    corpus: "Corpus",
    space: str | None = None,
    n: int = 20,
    seed: int = 0,
    where: Where | None = None,
    columns: Columns = None,
) -> Source:
    from semspace.pipeline.lexicon.clusters import of_documents

    placed, rows = _geometry(corpus, space), Documents.of(corpus.store, where, columns)
    blocks = _blocks(placed, rows)
    found = of_documents(placed, blocks, n, seed)
    read = partial(_members, found.assign)
    return rows.source(read, blocks, _n_cells(placed, rows), found.described())


def term_clusters(corpus: "Corpus", space: str | None = None, n: int = 20, seed: int = 0) -> Source:
    found = corpus.spaces.choose(space).clusters(n, "terms", seed)
    table = pa.concat_tables(found.tables())
    return in_memory(table, table["cluster"].to_numpy(), found.described())


def matrix(
    corpus: "Corpus",
    space: str | None = None,
    where: Where | None = None,
    columns: Columns = None,
    **of_terms: Any,
) -> Source:
    if space and of_terms:
        raise InputError(
            f"With a space, the terms and weights are those of {space!r}. "
            f"Leave out the space, or {' and '.join(of_terms)}."
        )
    rows = Documents.of(corpus.store, where, columns)
    vocabulary = (
        corpus.spaces[space].geometry if space else corpus.matrix(where=where, **of_terms)
    ).vocabulary
    read = partial(_matrix, vocabulary)
    return rows.source(read, rows.shards, _n_entries(rows), _terms(vocabulary))


def pyldavis(corpus: "Corpus", space: str | None = None, where: Where | None = None) -> Source:
    placed = of_kind(corpus.spaces, space, PLSASpace, "An export for pyLDAvis").geometry
    rows, vocabulary = Documents.of(corpus.store, where, []), placed.vocabulary
    unweighted = vocabulary.table.set_column(2, "weight", [np.ones(len(vocabulary))])
    read = partial(_mixtures_and_counts, Vocabulary(unweighted, "counts", False))
    n_numbers, components = _n_cells(placed, rows) + _n_entries(rows), placed.array("components")
    return rows.source(read, _blocks(placed, rows), n_numbers, _terms(vocabulary), components.T)


def _geometry(corpus: "Corpus", name: str | None, kind: str = "lsa") -> Geometry:
    geometry = corpus.spaces.choose(name, kind).geometry
    geometry.comparing()  # an index has no vectors, and says so
    return geometry


def _blocks(geometry: Geometry, rows: Documents) -> list[Block]:
    return [(shard, geometry.entry.vectors[shard.entry.name]) for shard in rows.shards]


def _n_cells(geometry: Geometry, rows: Documents) -> int:
    return geometry.entry.n_axes * max(shard.entry.n_rows for shard in rows.shards)


def _n_entries(rows: Documents) -> int:
    return 2 * max(shard.entry.nnz for shard in rows.shards)  # a column and a value


def _axes(geometry: Geometry) -> pa.Table:
    names = {"name": classes} if (classes := geometry.entry.facts.get("classes")) else {}
    return pa.table({"axis": np.arange(geometry.entry.n_axes)} | names)


def _meanings(space: Space, n: int) -> pa.Table:
    return pa.Table.from_pandas(space.axes(n), preserve_index=False).replace_schema_metadata()


def _terms(vocabulary: Vocabulary) -> pa.Table:
    return pa.table({"term": vocabulary.forms})


def _ids(shard: Shard, values: Any = None) -> Part:
    return Part(shard.documents(["id"]), values)


def _vectors(block: Block) -> Part:
    return _ids(block[0], live_vectors(block))


def _labels(rule: Rule, classes: list[str], block: Block) -> Part:
    """Each document's labels, best first, and their decision values."""
    values = live_vectors(block)
    names, rows, axes = rule.labelled(values, classes)
    scores = pa.ListArray.from_arrays(names.offsets, values[rows, axes])
    table = block[0].documents(["id"]).append_column("predicted", names)
    return Part(table.append_column("scores", scores), rule.choose(values))


def _members(assign: Callable[[Block], pa.Table], block: Block) -> Part:
    table = assign(block)
    return Part(table, table["cluster"].to_numpy())


def _matrix(vocabulary: Vocabulary, shard: Shard) -> Part:
    return _ids(shard, scipy_rows(vocabulary, shard))


def _mixtures_and_counts(vocabulary: Vocabulary, block: Block) -> Part:
    return _ids(block[0], (live_vectors(block), scipy_rows(vocabulary, block[0])))


def options_of(read: Reading) -> list[str]:
    _, *names = inspect.signature(read).parameters
    return names[:-1] + _OF_TERMS if read is matrix else names


def _each(read: Reading, formats: Mapping[str, Format]) -> dict[str, tuple[Reading, Format]]:
    return {suffix: (read, format_) for suffix, format_ in formats.items()}


_ARRAY = {".npy": NPY}

RESULTS: dict[str, dict[str, tuple[Reading, Format]]] = {
    "documents": _each(documents, TABLES),
    "vectors": _each(vectors, WIDE_TABLES | _ARRAY),
    "term-vectors": _each(term_vectors, WIDE_TABLES | _ARRAY) | _each(word2vec, WORD2VEC),
    "topics": _each(topics, TABLES) | _each(loadings, _ARRAY),
    "labels": _each(labels, TABLES | _ARRAY),
    "clusters": _each(clusters, TABLES | _ARRAY),
    "term-clusters": _each(term_clusters, TABLES | _ARRAY),
    "matrix": _each(matrix, {".mtx": MATRIX_MARKET, ".npz": SCIPY, ".h5ad": H5AD}),
    "pyldavis": _each(pyldavis, {".npz": PYLDAVIS}),
}
RESULTS["axes"] = RESULTS["topics"]
