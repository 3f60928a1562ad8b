"""A stored fit: where it places texts and terms, and how it compares them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from semspace.pipeline.execution.jit import always_compile
from semspace.pipeline.matrices.products import project
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.neighbours import Points, top
from semspace.pipeline.spaces.latent import Latent
from semspace.pipeline.spaces.placed import PlacedDocuments, write_vectors
from semspace.pipeline.text.analyser import Analyser, Text
from semspace.pipeline.text.strings import Index
from semspace.storage.errors import InputError, NotFoundError, suggestion
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.manifest import SpaceEntry, Stored
from semspace.storage.objects import Writer
from semspace.storage.rows import Array, Rows, stacked
from semspace.storage.shards import Shard
from semspace.storage.store import Store
from semspace.storage.tiles import Tiles

if TYPE_CHECKING:
    from semspace.storage.inputs.streaming import Inputs

NAMING_TERMS = 3
_TEXTS_PER_BATCH, _CELLS_PER_BATCH = 10_000, 1_000_000
_WEAKEST_LOADING = 1e-4  # of an axis's strongest; below that a term is no part of it


class Geometry:
    """A text is the weighted sum of its terms' components, and scores are cosines.

    A kind overrides what it does otherwise. Nothing is read until it is needed, and the functions
    that the methods return can be sent to workers.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        entry: SpaceEntry,
        analyser: Analyser,
        base: "Geometry | None" = None,
    ) -> None:
        self.store, self.name, self.entry, self.analyser = store, name, entry, analyser
        self.base = base  # the space that this one learnt in, as it was then
        self._arrays: dict[str, Array] = {}

    def fold_in(self) -> Callable[[Rows], Array]:
        """A function from rows of the model's matrix to their vectors."""
        return partial(project, self.array("components"))

    def comparing(self) -> Callable[[Array], Array]:
        """A function from documents' vectors to the points whose cosines are their scores."""
        return np.asarray

    def sharing(self) -> Callable[[Array], Array]:
        """A function from documents' vectors to how much of each belongs to each axis."""
        raise InputError(f"The axes of {self.name!r} are not shares. Ask a PLSA or CISS space.")

    def loadings(self) -> Array:
        """Terms × axes: the weights by which an axis ranks the terms."""
        return self.array("components")

    def axis_names(self) -> list[str]:
        axes = np.ascontiguousarray(self.loadings().T)
        return [" ".join(self.strongest_terms(axis, NAMING_TERMS)) for axis in axes]

    def term_points(self) -> Array:
        """Terms × axes."""
        return self.array("components")

    def compared_terms(self) -> Array:
        """The points whose cosines are the terms' scores."""
        return self.comparing()(self.term_points())

    def term_scoring(self) -> Callable[[Array], Array]:
        """A function from some columns to their scores with every term. NaN is no score.

        A kind that scores otherwise than by `compared_terms` overrides the next two as well.
        """
        return self._compared_terms.cosines

    def mean_scores(self, columns: Array) -> Array:
        """Every term's mean score with some columns."""
        return self._compared_terms.mean_cosines(columns)

    def pair_scores(self, first: Array, second: Array) -> Array:
        """Of each column with its partner."""
        return self._compared_terms.cosines_of_pairs(first, second)

    def shard_writer(self, writer: Writer, folder: str, load: Any) -> Callable[[Shard], Stored]:
        """A function that writes what the space keeps for a shard, from the rows of `load`."""
        always_compile()
        return partial(write_vectors, load, self.placing(), writer, folder)

    @property
    def knows_every_term(self) -> bool:
        """Whether it takes in new terms without a refit."""
        return False

    def array(self, name: str) -> Array:
        """A fitted array as it is stored: transposed, so that a term's numbers are adjacent."""
        if name not in self._arrays:
            self._arrays[name] = self.store.reader.array(self.entry.arrays[name])
        return self._arrays[name]

    def tiles(self, name: str) -> Tiles:
        return Tiles(self.store.reader, dict(self.entry.tiles[name]))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        table = self.store.reader.table(self.entry.terms).combine_chunks()
        return Vocabulary(table, self.entry.matrix["weighting"], self.entry.matrix["normalise"])

    @cached_property
    def documents(self) -> PlacedDocuments:
        return PlacedDocuments(self.store, self.entry, self.comparing)

    def placing(self) -> Callable[[Rows], Array]:
        """A function from weighted rows to their vectors."""
        return partial(self.base.latent().then, self.fold_in()) if self.base else self.fold_in()

    def latent(self) -> Latent:
        return Latent(self.placing(), self.comparing())

    def strongest_terms(self, axis: Array, n_terms: int) -> list[str]:
        """Of an axis with these loadings."""
        best = top(axis, n_terms)
        return self.vocabulary.shown(best[axis[best] > _WEAKEST_LOADING * np.abs(axis).max()])

    def ends_of_axes(self, n_terms: int) -> tuple[list[list[str]], list[list[str]]]:
        """The strongest terms for each axis, and those against it."""
        axes = np.ascontiguousarray(self.loadings().T)
        strongest = partial(self.strongest_terms, n_terms=n_terms)
        return [strongest(axis) for axis in axes], [strongest(-axis) for axis in axes]

    def weigh(self, texts: list[Text]) -> tuple[Rows, list[str]]:
        """The texts' weighted rows, and their words that the space does not know."""
        counts, terms, forms = self.analyser.count(self.analyser.column(texts))
        columns = self.vocabulary.columns_of(terms)
        unknown = terms.filter(columns < 0)
        if forms is not None:
            unknown = forms["form"].filter(pc.is_in(forms["term"], unknown))
        return self.vocabulary.weigh(counts, columns), unknown.to_pylist()

    def rows_of(self, texts: Iterable[Text]) -> Rows:
        if not (batches := [self.weigh(batch)[0] for batch in _batches(texts)]):
            raise InputError("No text was given. Pass at least one.")
        return stacked(batches)

    def vectors_of(self, texts: Iterable[Text]) -> Array:
        place = self.placing()
        vectors = [place(self.weigh(batch)[0]) for batch in _batches(texts)]
        return np.concatenate([np.empty((0, self.entry.n_axes), np.float32), *vectors])

    def placed(
        self, inputs: "Inputs", reading: dict[str, Any], ids: pa.Array | None = None
    ) -> Iterator[tuple[pa.Table, Array]]:
        """Batches of outside documents, or those with these ids, and their vectors."""
        from semspace.storage.inputs.streaming import stream

        n_rows = min(_TEXTS_PER_BATCH, _CELLS_PER_BATCH // self.entry.n_axes + 1)
        for batch in stream(inputs, ReadOptions.of(**reading), self.store.manifest.roles, n_rows):
            documents = batch if ids is None else batch.filter(pc.is_in(batch["id"], ids))
            yield documents, self.vectors_of(self.analyser.column_of(documents).to_pylist())

    def find_column(self, term: str) -> int:
        """That of a term as it is shown or as a text may spell it, or -1."""
        if (column := self._forms.position(term.encode(errors="replace").decode())) >= 0:
            return column
        whole, terms = self.analyser.whole_term(term), self.vocabulary.table["term"]
        return -1 if whole is None else int(pc.index(terms, whole).as_py())

    def column_of(self, term: object) -> int:
        if (column := self.find_column(str(term))) < 0:
            hint = suggestion(str(term).casefold(), self.vocabulary.shown())
            raise NotFoundError(
                f"The space {self.name!r} has no term {str(term)!r}: it is absent, a stop word, or "
                f"outside the limits on terms.{hint}"
            )
        return column

    def named(self, terms: Iterable[str]) -> tuple[list[str], Array]:
        """Some terms from a caller, and their columns."""
        names = [terms] if isinstance(terms, str) else list(terms)
        if not names:
            raise InputError("No term was given. Name at least one.")
        return names, np.array(list(map(self.column_of, names)))

    @cached_property
    def _forms(self) -> Index:
        return Index(self.vocabulary.forms)

    @cached_property
    def _compared_terms(self) -> Points:
        return Points.of(self.compared_terms())


def _batches(texts: Iterable[Text]) -> Iterator[list[Text]]:
    if hasattr(texts, "columns"):  # iterating a table gives its column names
        raise InputError("Pass the column of texts, such as table['text'], not the whole table.")
    remaining = iter([texts] if isinstance(texts, str) else texts)
    while batch := list(itertools.islice(remaining, _TEXTS_PER_BATCH)):
        yield batch
