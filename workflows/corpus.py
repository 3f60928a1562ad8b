"""The corpus that `ingest` and `open` return."""

import logging
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from semspace.pipeline import inspection
from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix
from semspace.pipeline.matrices.vocabulary import DEFAULT_MAX_TERMS, MatrixOptions
from semspace.pipeline.spaces.cards import Row, card
from semspace.pipeline.spaces.fit_options import fit_options
from semspace.pipeline.spaces.kinds import kind_of
from semspace.pipeline.spaces.space import Space
from semspace.pipeline.text.analyser import Analyser, AnalyserFunction, Text
from semspace.storage.shards import Where
from semspace.storage.store import PathLike, Store
from semspace.storage.tables import to_frame
from semspace.workflows import searching
from semspace.workflows.spaces import Spaces
from semspace.workflows.terminal import working

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.estimator import Model
    from semspace.pipeline.maps.som import SOM
    from semspace.workflows.views.plots import Plots

log = logging.getLogger(__name__)


class Corpus:
    """One version of a store. `fit` moves it on to the version that it commits."""

    def __init__(self, store: Store, analyser: AnalyserFunction | None = None) -> None:
        self.store, self._analyser = store, analyser
        self.spaces = Spaces(store, analyser)

    def __len__(self) -> int:
        return self.store.manifest.totals.documents

    def __repr__(self) -> str:
        return (
            f"<Corpus {str(self.store.root)!r}: {len(self):,} documents, "
            f"{self.store.manifest.totals.terms:,} terms, spaces {list(self.spaces)}>"
        )

    def _repr_html_(self) -> str:
        """From the manifest alone."""
        manifest, totals = self.store.manifest, self.store.manifest.totals
        sizes = f"{len(self):,} documents, {totals.terms:,} terms, {totals.tokens:,} tokens"
        rows: list[Row] = [("columns", ", ".join(self.store.columns), {})]
        for name, entry in manifest.spaces.items():
            parts = [entry.kind, f"{entry.n_axes:,} axes" * bool(entry.n_axes)]
            parts += [entry.matrix["weighting"], "self-organising map" * bool(entry.som)]
            rows.append((name, ", ".join(filter(None, parts)), {}))
        return card(f"Corpus {self.store.root}", f"{sizes}; version {manifest.version}", rows)

    @property
    def plot(self) -> "Plots":
        """Figures, such as `corpus.plot.map()`. docs/figures.md lists them."""
        from semspace.workflows.views.plots import Plots

        return Plots(self)

    def terms(self) -> "pd.DataFrame":
        """Every term, commonest first: term, df (polytexty), count (frequency) and entropy."""
        return to_frame(inspection.terms(self.store))

    def documents(
        self,
        columns: Sequence[str] | None = None,
        where: Where | None = None,
        limit: int | None = None,
    ) -> "pd.DataFrame":
        """The documents in stored order: id, then the columns. Refuses what would not fit."""
        return to_frame(inspection.documents(self.store, columns, where, limit))

    def matrix(
        self,
        weighting: str = "tfidf",
        min_df: float = 1,
        max_df: float = 1.0,
        max_terms: int | None = DEFAULT_MAX_TERMS,
        where: Where | None = None,
        normalise: bool = True,
        partitions: int | None = None,
        like: Space | CorpusMatrix | None = None,
    ) -> CorpusMatrix:
        """A lazy, weighted matrix of the rows that match `where`.

        Its terms and weights come from those rows, or else are those of `like`.
        """
        options = MatrixOptions(weighting, min_df, max_df, max_terms, where, normalise, partitions)
        source = like.geometry if isinstance(like, Space) else like
        vocabulary = source.vocabulary if source else None
        with working():
            analyser = Analyser(self.store.manifest.analyser, self._analyser)
            return CorpusMatrix.of(self.store, analyser, options, vocabulary)

    def fit(
        self,
        model: "Model",
        *,
        name: str | None = None,
        on: str | None = None,
        warm_start: bool = False,
        **options: Any,
    ) -> Space:
        """Fit a copy of the model, place every document, and store the space.

        Takes the options of `matrix`. A space of the same name is replaced.
        `on` names a space in which CISS is to learn, in place of the terms.
        With `warm_start`, the solver begins at the space that it replaces.
        """
        from semspace.pipeline.spaces.fitting import fit_space

        started, kind = time.perf_counter(), kind_of(model)
        name = name or kind.kind
        own = fit_options(kind, options | {"on": on})
        # A space that learns in another has the terms and weights of that one.
        matrix = MatrixOptions(**(self.spaces[on].entry.matrix if on else {}) | own)
        with working():
            self.store = fit_space(self.store.root, model, name, matrix, self._analyser, warm_start)
            self.spaces = Spaces(self.store, self._analyser)
            space = self.spaces[name]
            log.info(
                "Fitted %r in %.1f s: %s.", name, time.perf_counter() - started, space.summary()
            )
        return space

    def fit_som(
        self,
        space: str | None = None,
        size: int = 100,
        *,
        radius: float | None = None,
        metric: str | None = None,
        passes: int = 2,
        seed: int = 0,
    ) -> "SOM":
        """Train and store a self-organising map of size × size nodes: `spaces[space].som`.

        `radius` is that of the last neighbourhood, in nodes. `metric` is "cosine" or "euclidean".
        `passes` is how many read all documents. docs/som.md has the details.
        """
        from semspace.pipeline.maps.fitting import fit_som

        started = time.perf_counter()
        name = self.spaces.choose(space, "ciss").name
        with working():
            self.store = fit_som(self.store, name, size, radius, metric, passes, seed)
            self.spaces = Spaces(self.store, self._analyser)
            som = self.spaces[name].som
            log.info("Mapped %r in %.1f s: %s.", name, time.perf_counter() - started, som.summary())
        return som

    def search(
        self,
        query: Text,
        n: int = 10,
        where: Where | None = None,
        space: str | Sequence[str] | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """Search the named spaces, or fuse the BM25, LSA and PLSA ones: id, score, preview, ...

        Takes `relevant` and `irrelevant` ids, `feedback`, `expand` and `explain`.
        The result's `attrs` have the `spaces` and `added_terms`. docs/search.md has the details.
        """
        return searching.searcher(self.spaces, space).search(query, n, where, **options)

    def search_many(
        self,
        queries: Any,
        n: int = 10,
        where: Where | None = None,
        space: str | Sequence[str] | None = None,
        feedback: int = 0,
        expand: int = 0,
        **reading: Any,
    ) -> "pd.DataFrame":
        """For a list, dict, table or file of queries: query, rank, id and score."""
        named = searching.named_queries(queries, reading)
        search = searching.searcher(self.spaces, space)
        return searching.run(search, named, n, where=where, feedback=feedback, expand=expand)

    def evaluate_search(
        self,
        queries: Any,
        judgements: PathLike,
        where: Where | None = None,
        space: str | Sequence[str] | None = None,
        feedback: int = 0,
        expand: int = 0,
        **reading: Any,
    ) -> "pd.DataFrame":
        """MAP, nDCG@10, P@10 and interpolated precision, for each space and for their fusion."""
        options = {"where": where, "feedback": feedback, "expand": expand}
        with working():
            named = searching.named_queries(queries, reading)
            return searching.evaluate(self.spaces, space, named, judgements, **options)

    def near_duplicates(self, threshold: float = 0.8) -> "pd.DataFrame":
        """The documents that share this much of their terms with an earlier one."""
        from semspace.pipeline.search.duplicates import near_duplicates

        with working():
            return to_frame(near_duplicates(self.store, threshold))

    def export(self, what: str, path: PathLike, space: str | None = None, **options: Any) -> None:
        """Write results for another tool. docs/exports.md lists what there is, and the formats."""
        from semspace.workflows.exporting import export

        with working():
            export(self, what, path, space, **options)

    def report(
        self,
        path: PathLike,
        *,
        title: str | None = None,
        space: str | None = None,
        by: str | None = None,
        sample: int = 10_000,
        seed: int = 0,
        since: int | None = None,
        where: Where | None = None,
        word_pairs: PathLike | None = None,
        queries: PathLike | None = None,
        judgements: PathLike | None = None,
    ) -> None:
        """Write one HTML file that shows the corpus and its spaces, and needs no network.

        The map is of `sample` documents in `space`. Topics' shares are `by` a column, and changes
        `since` a version. The rest are for evaluations. docs/report.md has the details.
        """
        from semspace.workflows.report.options import ReportOptions
        from semspace.workflows.report.page import write_report

        options = ReportOptions(
            title, space, by, sample, seed, since, where, word_pairs, queries, judgements
        )
        with working():
            write_report(self, path, options)

    def info(self) -> dict[str, Any]:
        """Sizes, settings and spaces, as plain data."""
        return inspection.describe(self.store)

    def verify(self) -> int:
        """Check every file of this version against its checksum. Returns how many there are."""
        with working():
            return inspection.verify(self.store)
