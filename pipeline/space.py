"""A space, with the questions about words and groups that rest on its search."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.pipeline.base_space import BaseSpace
from semspace.pipeline.cards import Row, card
from semspace.pipeline.latent import unit_rows
from semspace.pipeline.neighbours import top
from semspace.pipeline.ranking import Hits
from semspace.pipeline.text.analyser import Text
from semspace.storage.errors import InputError, NotFoundError, check_choice, check_count, listing
from semspace.storage.inputs.options import ReadOptions
from semspace.storage.rows import Array
from semspace.storage.store import PathLike
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.lexicon.clusters import Clusters
    from semspace.pipeline.lexicon.senses import Senses
    from semspace.pipeline.maps.som import SOM
    from semspace.storage.inputs.streaming import Inputs

_SHOWN_AXES, _SHOWN_TERMS = 5, 10


class Space(BaseSpace):
    """Every kind of space answers the same questions. Nothing is read until it is needed."""

    @cached_property
    def som(self) -> "SOM":
        """The self-organising map that `corpus.fit_som` stored."""
        from semspace.pipeline.maps.som import SOM

        if self.entry.som is None:
            raise NotFoundError(
                f"The space {self.name!r} has no self-organising map; a refit drops it. "
                "Train one with `semspace som` or corpus.fit_som()."
            )
        return SOM(self, self.entry.som, self._store.reader)

    def sharing(self) -> Callable[[Array], Array]:
        """A function from documents' vectors to how much of each belongs to each axis."""
        raise InputError(f"The axes of {self.name!r} are not shares. Ask a PLSA or CISS space.")

    def singular_values(self) -> Array:
        if "singular_values" not in self.entry.arrays:
            raise InputError(f"{self.name!r} has no singular values. Ask an LSA or word space.")
        return self.array("singular_values")

    def term_units(self) -> Array:
        """Terms × axes, of length 1 or 0: the points that terms are clustered and mapped by."""
        return unit_rows(self._compared_terms())

    def similarity(self, first: Text, second: Text, measure: str = "cosine") -> float:
        """Two texts' score in this space; or for "matching", how many terms they have in common."""
        check_choice("measure", measure, ("cosine", "matching"))
        if measure == "cosine":
            return float(np.clip(self.kernel([first], [second])[0, 0], -1, 1))
        counts = self.analyser.count(self.analyser.column([first, second])).counts
        return len(counts.indices) - len(np.unique(counts.indices))

    def cosine_by_term(
        self, query: Text, point: Array, hits: Hits
    ) -> tuple[list[str | None], Array]:
        """Split the cosines of a point with some hits among the terms of its query: terms × hits.

        The last row, for None, is what documents have added to the query.
        """
        rows, documents = self._weigh([query])[0], self.documents.points(hits)
        singly = rows._replace(indptr=np.arange(len(rows.data) + 1, dtype=np.int32))
        alone, own = (self.comparing()(self.fold_in()(r)) for r in (singly, rows))
        shares, length = alone @ documents.T, np.linalg.norm(point) or 1
        whole, totals = (unit_rows(own) @ documents.T)[0] / length, shares.sum(axis=0)
        shares *= whole / np.where(totals, totals, np.inf)
        rest = documents @ point / length - shares.sum(axis=0)
        return [*self.vocabulary.forms.take(rows.indices).to_pylist(), None], np.vstack(
            [shares, rest]
        )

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
            return of_terms(self._compared_terms(), self.vocabulary, n, seed)
        blocks, n_axes = self.documents.blocks, self.entry.n_axes
        return of_documents(blocks, self.comparing(), self.vocabulary, n_axes, n, seed)

    def thesaurus(self, n: int = 10) -> "pd.DataFrame":
        """The n nearest terms of every term: term, rank, neighbour and score."""
        from semspace.pipeline.lexicon.thesaurus import thesaurus

        return to_frame(thesaurus(self.term_scoring(), self.vocabulary.forms, self.entry.n_axes, n))

    def extend_class(self, seeds: Iterable[str], n: int = 10) -> "pd.DataFrame":
        """The n other terms with the best mean score with some words of a class: term and score."""
        check_count("n", n)
        names, columns = self._named(seeds)
        by_seed = self.term_scoring()(columns)
        if unplaced := [names[seed] for seed in np.flatnonzero(np.isnan(by_seed).all(axis=1))]:
            raise InputError(f"The space has no place for {listing(unplaced)}. Name other seeds.")
        scores = by_seed.mean(axis=0)
        others = np.setdiff1d(np.flatnonzero(~np.isnan(scores)), columns)
        best = others[top(scores[others], n)]
        return to_frame(pa.table({"term": self.vocabulary.forms.take(best), "score": scores[best]}))

    def senses(
        self,
        word: str,
        n: int = 2,
        examples: Mapping[str, Iterable[Text]] | None = None,
        seed: int = 0,
    ) -> "Senses":
        """Group the documents that hold a word into n senses, or into those of `examples`."""
        from semspace.pipeline.lexicon.senses import Contexts, find_senses

        column, terms = self._column_of(str(word)), self.vocabulary.table["term"]
        held = f" {terms[column].as_py()} "
        holders = [place for place, term in enumerate(terms.to_pylist()) if held in f" {term} "]
        own = np.r_[holders, self._rows_of([word]).indices]
        contexts = Contexts(column, own, self.latent(), self._rows_of)
        return find_senses(contexts, self._store.shards(), self.vocabulary, n, examples, seed)

    def evaluate_word_pairs(self, path: PathLike, **reading: Any) -> dict[str, Any]:
        """Correlate the scores of `similar_terms` with a file of word, word and judgement."""
        from semspace.pipeline.lexicon.judgements import agreement
        from semspace.pipeline.lexicon.thesaurus import blocks_of
        from semspace.storage.inputs.pairs import read_pairs

        pairs, columns, scoring = (
            read_pairs(path, ReadOptions.of(**reading)),
            {},
            self.term_scoring(),
        )
        for word in {word for pair in pairs for word in pair[:2]}:
            if (column := self._find_column(word)) >= 0:
                columns[word] = column

        def score(first: Array, second: Array) -> Array:
            blocks = blocks_of(np.arange(len(first)), len(self.vocabulary))
            return np.concatenate([scoring(first[b])[np.arange(len(b)), second[b]] for b in blocks])

        return agreement(pairs, columns, score)

    def evaluate_document_pairs(
        self, path: PathLike, inputs: "Inputs | None" = None, **reading: Any
    ) -> dict[str, Any]:
        """The same for a file of id, id and judgement. Ids are of `inputs`, or of the store."""
        from semspace.pipeline.lexicon.judgements import agreement
        from semspace.storage.inputs.pairs import read_pairs

        pairs = read_pairs(path, ReadOptions.of(**({} if inputs is not None else reading)))
        wanted = pa.array(sorted({name for pair in pairs for name in pair[:2]}), pa.large_string())
        found = (
            self.documents.with_ids(wanted)
            if inputs is None
            else self._placed(inputs, reading, wanted)
        )
        vectors = {
            id_: v
            for table, block in found
            for id_, v in zip(table["id"].to_pylist(), block, strict=True)
        }

        def score(first: Array, second: Array) -> Array:
            points = unit_rows(self.comparing()(np.array(list(vectors.values()))))
            scores: Array = np.einsum("ij,ij->i", points[first], points[second])
            return scores

        return agreement(pairs, {id_: place for place, id_ in enumerate(vectors)}, score)

    def _repr_html_(self) -> str:
        n_axes, rows = self.entry.n_axes, list[Row]()
        names = self.entry.facts.get("classes", range(n_axes))[:_SHOWN_AXES]
        for name, weights in zip(names, self.loadings().T if n_axes else (), strict=False):
            best = top(weights, _SHOWN_TERMS)
            terms = self.vocabulary.forms.take(best[weights[best] > 0]).to_pylist()
            rows.append((name, ", ".join(terms), {}))
        return card(f"Space {self.name}", self.summary(), rows, n_axes - len(rows))
