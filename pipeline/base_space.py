"""A space: a fitted model with its analyser, terms and weights frozen, and its document vectors."""

import itertools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.changes import SAME_COSINE, SCHEMA, Matching
from semspace.pipeline.drift import Loss, drift_of, shards_since
from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.jit import always_compile
from semspace.pipeline.latent import Latent, unit_rows
from semspace.pipeline.neighbours import Points, cosines_with_all, top
from semspace.pipeline.placed import PlacedDocuments, live_vectors, write_vectors
from semspace.pipeline.products import project
from semspace.pipeline.ranking import Hits
from semspace.pipeline.text.analyser import Analyser, Text
from semspace.pipeline.vocabulary import DEFAULT_MAX_TERMS, Vocabulary
from semspace.storage.errors import (
    InputError,
    NotFoundError,
    SemspaceWarning,
    check_count,
    listing,
    suggestion,
)
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.manifest import SpaceEntry, Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array, Rows, stacked
from semspace.storage.shards import Shard, Where
from semspace.storage.store import Store
from semspace.storage.tables import contiguous, to_frame
from semspace.storage.tiles import Tiles

if TYPE_CHECKING:
    import dask.array
    import pandas as pd

    from semspace.pipeline.corpus_matrix import CorpusMatrix
    from semspace.pipeline.estimator import Model
    from semspace.pipeline.matrix import ShardedMatrix
    from semspace.storage.inputs.streaming import Inputs

_TEXTS_PER_BATCH, _CELLS_PER_BATCH = 10_000, 1_000_000
_WEAKEST_LOADING = 1e-4  # of an axis's strongest; below that a term is no part of it

KINDS: dict[str, Any] = {}
"""Each kind of space, once its module is imported."""


class BaseSpace(ABC):
    """Placing texts, and search.

    A kind supplies its model class and its summary, and its fold-in unless that is linear.
    """

    kind: ClassVar[str]
    default_weighting: ClassVar[str]
    default_max_terms: ClassVar[int | None] = DEFAULT_MAX_TERMS
    loss_name: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def __init__(
        self, store: Store, name: str, analyser: Analyser, entry: SpaceEntry | None = None
    ) -> None:
        self.name = name
        self.entry: SpaceEntry = entry or store.manifest.spaces[name]
        self._store, self.analyser = store, analyser
        self._arrays: dict[str, Array] = {}

    @staticmethod
    @abstractmethod
    def model_class() -> "type[Model]":
        """Imported on request: scikit-learn takes longer to load than a search takes to run."""

    def _fold_in(self) -> Callable[[Rows], Array]:
        """A function from rows of the model's matrix to their vectors."""
        return partial(project, self.array("components"))

    def axes(self, n_terms: int = 10) -> "pd.DataFrame":
        """What each axis means: its name, its top terms, and what the kind adds."""
        return self._signed_axes(n_terms)

    def loadings(self) -> Array:
        """Terms × axes: the weights by which `axes` ranks the terms."""
        return self.array("components")

    @abstractmethod
    def summary(self) -> str:
        """One line on the fit and its quality."""

    def drift(self) -> dict[str, Any]:
        """How the documents since the fit compare with fresh ones like those that it learnt from.

        Refit when `drift` passes a threshold, such as DRIFT_THRESHOLD. See docs/updates.md.
        """
        return drift_of(self, self._store)

    def changes(self) -> "pd.DataFrame":
        """Each axis against the space that this one replaced. A first fit has no rows.

        The columns are axis, name, status (same, moved, new or gone), earlier_axis and similarity.
        """
        frame = to_frame(pa.Table.from_pylist(self.entry.lineage.get("changes", []), SCHEMA))
        return frame.astype({"axis": "Int64", "earlier_axis": "Int64"})

    @property
    def knows_every_term(self) -> bool:
        """Whether it takes in new terms without a refit."""
        return False

    def loss(self) -> Loss | None:
        """How the kind measures its fit to documents, if it can."""
        return None

    def expected_loss(self, matrix: "ShardedMatrix", scales: Array) -> float | None:
        """The loss of fresh documents, given the matrix of the fit.

        `scales` is the factor on each term's weight if one of its documents were left out.
        """
        return None

    def warm_start(self, matrix: "CorpusMatrix", options: dict[str, Any]) -> dict[str, Any]:
        """Arguments with which a model's `fit` starts from this space, if that saves passes."""
        return {}

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:  # noqa: B027 (it is optional)
        """Change a refitted model, in ways that keep its quality, to resemble this space."""

    def descent_from(self, earlier: Self | None) -> dict[str, Any]:
        """What its lineage keeps about its axes."""
        if not earlier or not (matching := self._matching(earlier)):
            return {}
        return {"changes": matching.records(self._axis_names(), earlier._axis_names())}

    def _new_blocks(self, matrix: "CorpusMatrix") -> list[int]:
        """The blocks of a later matrix that this space did not learn from."""
        new = {shard.entry.name for shard in shards_since(self.entry, self._store.shards())}
        return [n for n, block in enumerate(matrix.blocks) if block.location.entry.name in new]

    def _matching(self, earlier: Self) -> Matching | None:
        return Matching.of_subspaces(earlier._cosines(self.array("components"), self.vocabulary))

    def _axis_names(self) -> list[str]:
        return list(self.axes(3)["name"])

    def _cosines(self, components: Array, vocabulary: Vocabulary) -> Array:
        """Of other axes, which are terms × axes over another vocabulary, with this space's."""
        own = self._components_over(vocabulary)
        lengths = [np.sqrt(np.einsum("ta,ta->a", axes, axes)) for axes in (components, own)]
        cosines: Array = components.T @ own / np.maximum(np.outer(*lengths), 1e-30)
        return cosines

    def _align_signs(self, model: "Model", vocabulary: Vocabulary) -> Array:
        """Give each new axis the sign of the old one that it is most like. Tells which mixed."""
        cosines = self._cosines(model.components_.T, vocabulary)
        best = cosines[np.arange(len(cosines)), np.abs(cosines).argmax(axis=1)]
        model.components_ *= np.where(best < 0, -1, 1).astype(np.float32)[:, None]
        is_mixed: Array = np.abs(best) < SAME_COSINE
        return is_mixed

    def term_points(self) -> Array:
        """Terms × axes."""
        return self.array("components")

    def _compared_terms(self) -> Array:
        """The points whose cosines are the terms' scores."""
        return self.comparing()(self.term_points())

    def term_scoring(self) -> Callable[[Array], Array]:
        """A function from some columns to their scores with every term. NaN is no score."""
        return partial(cosines_with_all, unit_rows(self._compared_terms()))

    def comparing(self) -> Callable[[Array], Array]:
        """A function from documents' vectors to the points whose cosines are their scores."""
        return np.asarray

    def fold_in(self) -> Callable[[Rows], Array]:
        """A function from weighted rows to their vectors. Both can be sent to workers."""
        return partial(self._base.latent().then, self._fold_in()) if self._base else self._fold_in()

    def shard_writer(self, writer: Writer, folder: str, load: Any) -> Callable[[Shard], Stored]:
        """A function that writes what the space keeps for a shard, from the rows of `load`."""
        always_compile()
        return partial(write_vectors, load, self.fold_in(), writer, folder)

    def latent(self) -> Latent:
        return Latent(self.fold_in(), self.comparing())

    @cached_property
    def model(self) -> "Model":
        """The fitted scikit-learn estimator."""
        model = self.model_class()(**self.entry.parameters)
        fitted = self.entry.facts | {name: self.array(name).T for name in self.entry.arrays}
        fitted |= {name: self._tiles(name) for name in self.entry.tiles}
        for name, value in fitted.items():
            setattr(model, f"{name}_", np.array(value, object) if name == "classes" else value)
        return model

    @cached_property
    def vocabulary(self) -> Vocabulary:
        table = self._store.reader.table(self.entry.terms).combine_chunks()
        return Vocabulary(table, self.entry.matrix["weighting"], self.entry.matrix["normalise"])

    @cached_property
    def terms(self) -> list[str]:
        """The terms, commonest first. A stem is shown as its commonest form."""
        terms: list[str] = self.vocabulary.forms.to_pylist()
        return terms

    @property
    def term_vectors(self) -> "dask.array.Array":
        """Terms × axes, lazy, in the order of `terms`."""
        read = partial(_read_term_points, type(self), self._store, self.name)
        return self._lazy(read, [self.analyser.settings], [len(self.vocabulary)])

    @property
    def document_vectors(self) -> "dask.array.Array":
        """Documents × axes, lazy, in the order of the corpus's `documents()`."""
        n_rows = [entry.n_live for entry in self._store.manifest.shards]
        return self._lazy(live_vectors, self.documents.blocks, n_rows)

    def transform(self, texts: Iterable[Text]) -> Array:
        """The vector of each text."""
        fold_in = self.fold_in()
        vectors = [fold_in(self._weigh(batch)[0]) for batch in _batches(texts)]
        return np.concatenate([np.empty((0, self.entry.n_axes), np.float32), *vectors])

    def search(self, query: Text, n: int = 10, where: Where | None = None) -> "pd.DataFrame":
        """The n documents nearest to a text: id, score, preview and the other columns."""
        return self._search(query, n, where, None)

    def similar_documents(self, id: str, n: int = 10) -> "pd.DataFrame":
        """The n other documents nearest to one of the corpus."""
        return self._similar_documents(id, n, None)

    def similar_terms(self, term: str, n: int = 10) -> "pd.DataFrame":
        """The n other terms nearest to a term: term and score."""
        return self._similar_terms(term, n, self._compared_terms())

    def kernel(self, first: Iterable[Text], second: Iterable[Text]) -> Array:
        """The score of each text of `first` with each of `second`. `SVC` takes it as its kernel."""
        compared = self.comparing()
        left, right = (unit_rows(compared(self.transform(texts))) for texts in (first, second))
        scores: Array = left.astype(float) @ right.T
        return scores

    def __repr__(self) -> str:
        return f"<Space {self.name!r}: {self.summary()}>"

    def array(self, name: str) -> Array:
        """A fitted array as it is stored: transposed, so that a term's numbers are adjacent."""
        if name not in self._arrays:
            self._arrays[name] = self._store.reader.array(self.entry.arrays[name])
        return self._arrays[name]

    def _tiles(self, name: str) -> Tiles:
        return Tiles(self._store.reader, dict(self.entry.tiles[name]))

    def _signed_axes(self, n_terms: int, **columns: Any) -> "pd.DataFrame":
        """The axes with the terms at their two ends."""
        check_count("n_terms", n_terms)

        def strongest(axis: Array) -> list[str]:
            weakest = _WEAKEST_LOADING * np.abs(axis).max()
            return [self.terms[term] for term in top(axis, n_terms) if axis[term] > weakest]

        axes = np.ascontiguousarray(self.loadings().T)
        terms = [strongest(axis) for axis in axes]
        table = {"axis": np.arange(len(axes)), "name": [" ".join(words[:3]) for words in terms]}
        table |= columns | {"terms": terms, "opposite_terms": [strongest(-axis) for axis in axes]}
        return to_frame(pa.table(table))

    @cached_property
    def documents(self) -> PlacedDocuments:
        return PlacedDocuments(self._store, self.entry, self.comparing)

    @cached_property
    def _base(self) -> "BaseSpace | None":
        """The space that this one learnt in, as it was then."""
        base = self.entry.base
        return KINDS[base.kind](self._store, self.name, self.analyser, base) if base else None

    def _lazy(
        self, read: Callable[[Any], Array], items: Any, n_rows: list[int]
    ) -> "dask.array.Array":
        return graphs.lazy_rows(read, items, n_rows, np.empty((0, self.entry.n_axes), np.float32))

    def _weigh(self, texts: list[Text]) -> tuple[Rows, list[str]]:
        """The texts' weighted rows, and their words that the space does not know."""
        counts, terms, forms = self.analyser.count(self.analyser.column(texts))
        columns = self.vocabulary.columns_of(terms)
        unknown = terms.filter(columns < 0)
        if forms is not None:
            unknown = forms["form"].filter(pc.is_in(forms["term"], unknown))
        return self.vocabulary.weigh(counts, columns), unknown.to_pylist()

    def _rows_of(self, texts: Iterable[Text]) -> Rows:
        if not (batches := [self._weigh(batch)[0] for batch in _batches(texts)]):
            raise InputError("No text was given. Pass at least one.")
        return stacked(batches)

    def _placed(
        self, inputs: "Inputs", reading: dict[str, Any], ids: pa.Array | None = None
    ) -> Iterator[tuple[pa.Table, Array]]:
        """Batches of outside documents, or those with these ids, and their vectors."""
        from semspace.storage.inputs.streaming import stream

        n_rows = min(_TEXTS_PER_BATCH, _CELLS_PER_BATCH // self.entry.n_axes + 1)
        for batch in stream(inputs, ReadOptions.of(**reading), self._store.manifest.roles, n_rows):
            documents = batch if ids is None else batch.filter(pc.is_in(batch["id"], ids))
            yield documents, self.transform(self.analyser.column_of(documents).to_pylist())

    def _search(
        self, query: Text, n: int, where: Where | None, scale: Array | None
    ) -> "pd.DataFrame":
        check_count("n", n)
        rows, unknown = self._weigh([query])
        point = self.comparing()(self.fold_in()(rows)[0])
        if not point.any():
            cause = (
                f"the space does not know {listing(unknown)}"
                if unknown
                else "the query is empty, or holds only stop words or words without weight"
            )
            warnings.warn(f"No hits: {cause}.", SemspaceWarning, stacklevel=3)
        return self.documents.frame(self.documents.nearest(point, n, scale, where))

    def _similar_documents(self, id: str, n: int, scale: Array | None) -> "pd.DataFrame":
        check_count("n", n)
        own = self.documents.locate(id)
        point = self.comparing()(self.documents.stored_vectors(own)[0])
        if not point.any():
            notice = f"No hits: the document {id!r} has no terms in this space."
            warnings.warn(notice, SemspaceWarning, stacklevel=3)
        hits = self.documents.nearest(point, n + 1, scale)
        others = np.flatnonzero((hits.shards != own.shards) | (hits.rows != own.rows))[:n]
        return self.documents.frame(Hits(*(column[others] for column in hits)))

    def _similar_terms(self, term: str, n: int, points: Array) -> "pd.DataFrame":
        check_count("n", n)
        column = self._column_of(str(term))
        if not points[column].any():
            notice = f"No hits: the term {term!r} has no place in this space."
            warnings.warn(notice, SemspaceWarning, stacklevel=3)
        others = Points.of(points, np.arange(len(points)) != column)
        columns, scores = others.nearest(points[column], n)
        return to_frame(pa.table({"term": self.vocabulary.forms.take(columns), "score": scores}))

    def _components_over(self, vocabulary: Vocabulary) -> Array:
        """Terms × axes for another vocabulary's terms, with zeros for those that are new."""
        return self._over(vocabulary, self._store.reader.array(self.entry.arrays["components"]))

    def _over(self, vocabulary: Vocabulary, by_term: Array) -> Array:
        rows = self.vocabulary.columns_of(contiguous(vocabulary.table["term"]))
        taken: Array = by_term[rows]
        taken[rows < 0] = 0
        return taken

    def _name_mixed_axes(self, model: "Model", is_mixed: Array) -> None:
        model.mixed_axes_ = np.flatnonzero(is_mixed).tolist()

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {form: column for column, form in enumerate(self.terms)}

    def _find_column(self, term: str) -> int:
        if term in self._columns:
            return self._columns[term]
        whole = self.analyser.whole_term(term)
        return -1 if whole is None else int(pc.index(self.vocabulary.table["term"], whole).as_py())

    def _named(self, terms: Iterable[str]) -> tuple[list[str], Array]:
        """Some terms from a caller, and their columns."""
        names = [terms] if isinstance(terms, str) else list(terms)
        if not names:
            raise InputError("No term was given. Name at least one.")
        return names, np.array([self._column_of(str(term)) for term in names])

    def _column_of(self, term: str) -> int:
        if (column := self._find_column(term)) < 0:
            raise NotFoundError(
                f"The space {self.name!r} has no term {term!r}: it is absent, a stop word, or "
                f"outside the limits on terms.{suggestion(term.casefold(), self.terms)}"
            )
        return column


def _batches(texts: Iterable[Text]) -> Iterator[list[Text]]:
    if hasattr(texts, "columns"):  # iterating a table gives its column names
        raise InputError("Pass the column of texts, such as table['text'], not the whole table.")
    remaining = iter([texts] if isinstance(texts, str) else texts)
    while batch := list(itertools.islice(remaining, _TEXTS_PER_BATCH)):
        yield batch


def _read_term_points(kind: type[BaseSpace], store: Store, name: str, settings: Any) -> Array:
    return kind(store, name, Analyser(settings)).term_points()
