"""A space: the questions that people ask of a fitted model."""

import itertools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from semspace.pipeline.execution import graphs
from semspace.pipeline.matrices.vocabulary import DEFAULT_MAX_TERMS
from semspace.pipeline.neighbours import top_of_others
from semspace.pipeline.spaces import changes
from semspace.pipeline.spaces.cards import Row, card
from semspace.pipeline.spaces.drift import drift_of
from semspace.pipeline.spaces.geometry import NAMING_TERMS, Geometry
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.placed import live_vectors
from semspace.pipeline.spaces.ranking import Hits
from semspace.pipeline.spaces.succession import Succession
from semspace.pipeline.text.analyser import Analyser, Text
from semspace.storage.errors import (
    InputError,
    NotFoundError,
    SemspaceWarning,
    StoreError,
    check_choice,
    check_count,
    listing,
)
from semspace.storage.manifest import SpaceEntry
from semspace.storage.rows import Array
from semspace.storage.shards import Where
from semspace.storage.store import PathLike, Store
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import dask.array
    import pandas as pd

    from semspace.pipeline.estimator import Model
    from semspace.pipeline.lexicon.clusters import Clusters
    from semspace.pipeline.lexicon.senses import Senses
    from semspace.pipeline.maps.som import SOM
    from semspace.storage.inputs.streaming import Inputs

_SHOWN_AXES, _SHOWN_TERMS = 5, 10

KINDS: dict[str, "type[Space]"] = {}
"""Each kind of space, once its module is imported."""


class Space(ABC):
    """Every kind of space answers the same questions. Nothing is read until it is needed."""

    kind: ClassVar[str]
    default_weighting: ClassVar[str]
    default_max_terms: ClassVar[int | None] = DEFAULT_MAX_TERMS
    _geometry_class: ClassVar[type[Geometry]] = Geometry
    _succession_class: ClassVar[type[Succession[Any]]] = Succession

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def __init__(self, store: Store, name: str, analyser: Analyser) -> None:
        self.name, self.entry = name, store.manifest.spaces[name]
        self.geometry = _geometry_of(store, name, self.entry, analyser)
        self.succession = self._succession_class(self.geometry)

    @staticmethod
    @abstractmethod
    def model_class() -> "type[Model]":
        """Imported on request: scikit-learn takes longer to load than a search takes to run."""

    @abstractmethod
    def summary(self) -> str:
        """One line on the fit and its quality."""

    @cached_property
    def model(self) -> "Model":
        """The fitted scikit-learn estimator."""
        entry, model = self.entry, self.model_class()(**self.entry.parameters)
        fitted = entry.facts | {name: self.geometry.array(name).T for name in entry.arrays}
        fitted |= {name: self.geometry.tiles(name) for name in entry.tiles}
        for name, value in fitted.items():
            setattr(model, f"{name}_", np.array(value, object) if name == "classes" else value)
        return model

    @cached_property
    def terms(self) -> list[str]:
        """The terms, commonest first. A stem is shown as its commonest form."""
        return self.geometry.vocabulary.shown()

    @property
    def term_vectors(self) -> "dask.array.Array":
        """Terms × axes, lazy, in the order of `terms`."""
        store = self.geometry.store  # without what has been read, or a user's own analyser
        unread = _geometry_of(store, self.name, self.entry, Analyser(store.manifest.analyser))
        return self._lazy(_term_points, [unread], [len(self.geometry.vocabulary)])

    @property
    def document_vectors(self) -> "dask.array.Array":
        """Documents × axes, lazy, in the order of the corpus's `documents()`."""
        blocks = self.geometry.documents.blocks
        return self._lazy(live_vectors, blocks, [shard.entry.n_live for shard, _ in blocks])

    @cached_property
    def som(self) -> "SOM":
        """The self-organising map that `corpus.fit_som` stored."""
        from semspace.pipeline.maps.som import SOM

        if self.entry.som is None:
            raise NotFoundError(
                f"The space {self.name!r} has no self-organising map; a refit drops it. "
                "Train one with `semspace som` or corpus.fit_som()."
            )
        return SOM(self.geometry, self.entry.som)

    def axes(self, n_terms: int = 10) -> "pd.DataFrame":
        """What each axis means: its name, its top terms, and what the kind adds."""
        return self._signed_axes(n_terms)

    def transform(self, texts: Iterable[Text]) -> Array:
        """The vector of each text."""
        return self.geometry.vectors_of(texts)

    def search(self, query: Text, n: int = 10, where: Where | None = None) -> "pd.DataFrame":
        """The n documents nearest to a text: id, score, preview and the other columns."""
        return self._search(query, n, where, None)

    def similar_documents(self, id: str, n: int = 10) -> "pd.DataFrame":
        """The n other documents nearest to one of the corpus."""
        return self._similar_documents(id, n, None)

    def similar_terms(self, term: str, n: int = 10) -> "pd.DataFrame":
        """The n other terms nearest to a term: term and score."""
        return self._similar_terms(term, n, self.geometry.mean_scores)

    def kernel(self, first: Iterable[Text], second: Iterable[Text]) -> Array:
        """The score of each text of `first` with each of `second`. `SVC` takes it as its kernel."""
        compared = self.geometry.comparing()
        left, right = (unit_rows(compared(self.transform(texts))) for texts in (first, second))
        scores: Array = left.astype(float) @ right.T
        return scores

    def similarity(self, first: Text, second: Text, measure: str = "cosine") -> float:
        """Two texts' score in this space; or for "matching", how many terms they have in common."""
        check_choice("measure", measure, ("cosine", "matching"))
        if measure == "cosine":
            return float(np.clip(self.kernel([first], [second])[0, 0], -1, 1))
        analyser = self.geometry.analyser
        counts = analyser.count(analyser.column([first, second])).counts
        return len(counts.indices) - len(np.unique(counts.indices))

    def cluster_documents(self, n: int, seed: int = 0) -> "pd.DataFrame":
        """Each document's id, cluster, the cluster's label, and its cosine to the centre."""
        return self.clusters(n, "documents", seed).assignments()

    def cluster_terms(self, n: int, seed: int = 0) -> "pd.DataFrame":
        """The same for each term."""
        return self.clusters(n, "terms", seed).assignments()

    def clusters(self, n: int, of: str = "documents", seed: int = 0) -> "Clusters":
        """Clusters with a `summary()`, and their `assignments()` whole or as `tables()`."""
        from semspace.pipeline.lexicon.clusters import of_documents, of_terms

        check_choice("of", of, ("documents", "terms"))
        if of == "terms":
            return of_terms(self.geometry, n, seed)
        return of_documents(self.geometry, self.geometry.documents.blocks, n, seed)

    def thesaurus(self, n: int = 10) -> "pd.DataFrame":
        """The n nearest terms of every term: term, rank, neighbour and score."""
        from semspace.pipeline.lexicon.thesaurus import thesaurus

        return to_frame(thesaurus(self.geometry, n))

    def extend_class(self, seeds: Iterable[str], n: int = 10) -> "pd.DataFrame":
        """The n other terms with the best mean score with some words of a class: term and score."""
        check_count("n", n)
        names, columns = self.geometry.named(seeds)
        scores = self.geometry.mean_scores(columns)
        if np.isnan(scores[columns]).any():
            is_unplaced = np.isnan(self.geometry.pair_scores(columns, columns))
            unplaced = listing(itertools.compress(names, is_unplaced))
            raise InputError(f"The space has no place for {unplaced}. Name other seeds.")
        return self._best_terms(scores, n, columns)

    def senses(
        self,
        word: str,
        n: int = 2,
        examples: Mapping[str, Iterable[Text]] | None = None,
        seed: int = 0,
    ) -> "Senses":
        """Group the documents that hold a word into n senses, or into those of `examples`."""
        from semspace.pipeline.lexicon.senses import find_senses

        return find_senses(self.geometry, word, n, examples, seed)

    def evaluate_word_pairs(self, path: PathLike, **reading: Any) -> dict[str, Any]:
        """Correlate the scores of `similar_terms` with a file of word, word and judgement."""
        from semspace.pipeline.lexicon.judgements import of_words

        return of_words(self.geometry, path, reading)

    def evaluate_document_pairs(
        self, path: PathLike, inputs: "Inputs | None" = None, **reading: Any
    ) -> dict[str, Any]:
        """The same for a file of id, id and judgement. Ids are of `inputs`, or of the store."""
        from semspace.pipeline.lexicon.judgements import of_documents

        return of_documents(self.geometry, path, inputs, reading)

    def drift(self) -> dict[str, Any]:
        """How the documents since the fit compare with fresh ones like those that it learnt from.

        Refit when `drift` passes a threshold, such as 0.02. See docs/updates.md.
        """
        return drift_of(self.succession)

    def changes(self) -> "pd.DataFrame":
        """Each axis against the space that this one replaced. A first fit has no rows.

        The columns are axis, name, status (same, moved, new or gone), earlier_axis and similarity.
        """
        table = pa.Table.from_pylist(self.entry.lineage.get("changes", []), changes.SCHEMA)
        return to_frame(table).astype({"axis": "Int64", "earlier_axis": "Int64"})

    def __repr__(self) -> str:
        return f"<Space {self.name!r}: {self.summary()}>"

    def _repr_html_(self) -> str:
        n_axes, rows = self.entry.n_axes, list[Row]()
        names = self.entry.facts.get("classes", range(n_axes))[:_SHOWN_AXES]
        for name, weights in zip(names, self.geometry.loadings().T if n_axes else (), strict=False):
            rows.append((name, ", ".join(self.geometry.strongest_terms(weights, _SHOWN_TERMS)), {}))
        return card(f"Space {self.name}", self.summary(), rows, n_axes - len(rows))

    def _signed_axes(self, n_terms: int, **columns: Any) -> "pd.DataFrame":
        """The axes with the terms at their two ends."""
        check_count("n_terms", n_terms)
        terms, opposite = self.geometry.ends_of_axes(n_terms)
        names = [" ".join(words[:NAMING_TERMS]) for words in terms]
        table = {"axis": np.arange(len(terms)), "name": names} | columns
        return to_frame(pa.table(table | {"terms": terms, "opposite_terms": opposite}))

    def _lazy(
        self, read: Callable[[Any], Array], items: Any, n_rows: list[int]
    ) -> "dask.array.Array":
        self.geometry.comparing()  # an index has no vectors, and says so
        return graphs.lazy_rows(read, items, n_rows, np.empty((0, self.entry.n_axes), np.float32))

    def _search(
        self, query: Text, n: int, where: Where | None, scale: Array | None
    ) -> "pd.DataFrame":
        check_count("n", n)
        geometry, documents = self.geometry, self.geometry.documents
        rows, unknown = geometry.weigh([query])
        point = geometry.comparing()(geometry.placing()(rows)[0])
        if not point.any():
            _warn_of_no_hits(
                f"the space does not know {listing(unknown)}"
                if unknown
                else "the query is empty, or holds only stop words or words without weight"
            )
        return documents.frame(documents.nearest(point, n, scale, where))

    def _similar_documents(self, id: str, n: int, scale: Array | None) -> "pd.DataFrame":
        check_count("n", n)
        documents = self.geometry.documents
        own = documents.locate(id)
        point = documents.points(own)[0]
        if not point.any():
            _warn_of_no_hits(f"the document {id!r} has no terms in this space")
        hits = documents.nearest(point, n + 1, scale)
        others = np.flatnonzero((hits.shards != own.shards) | (hits.rows != own.rows))[:n]
        return documents.frame(Hits(*(column[others] for column in hits)))

    def _similar_terms(
        self, term: str, n: int, scoring: Callable[[Array], Array]
    ) -> "pd.DataFrame":
        check_count("n", n)
        columns = np.array([self.geometry.column_of(term)])
        scores = scoring(columns)
        if np.isnan(scores[columns]):
            _warn_of_no_hits(f"the term {term!r} has no place in this space")
        return self._best_terms(scores, n, columns)

    def _best_terms(self, scores: Array, n: int, left_out: Array) -> "pd.DataFrame":
        import pandas as pd

        best = top_of_others(scores, n, left_out)
        terms = self.geometry.vocabulary.forms.take(best).to_numpy(zero_copy_only=False)
        return pd.DataFrame({"term": terms, "score": scores[best].clip(-1, 1)}, copy=False)


def kind_named(kind: str, name: str) -> type[Space]:
    if kind not in KINDS:
        raise StoreError(
            f"The space {name!r} is of the unknown kind {kind!r}. Import the module that defines "
            "it, or upgrade semspace."
        )
    return KINDS[kind]


def _geometry_of(store: Store, name: str, entry: SpaceEntry, analyser: Analyser) -> Geometry:
    base = _geometry_of(store, name, entry.base, analyser) if entry.base else None
    return kind_named(entry.kind, name)._geometry_class(store, name, entry, analyser, base)


def _term_points(geometry: Geometry) -> Array:
    return geometry.term_points()


def _warn_of_no_hits(cause: str) -> None:
    warnings.warn(f"No hits: {cause}.", SemspaceWarning, stacklevel=4)
