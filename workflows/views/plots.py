"""`corpus.plot`: one call for each figure."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from semspace.pipeline.ciss.evaluation import evaluate_stored
from semspace.pipeline.ciss.space import CISSSpace
from semspace.pipeline.maps.sample import Sample
from semspace.pipeline.maps.som import SOM
from semspace.pipeline.plsa.space import PLSASpace
from semspace.pipeline.rieger.space import RiegerSpace
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError, check_choice, check_count
from semspace.storage.shards import Where
from semspace.workflows.spaces import map_of, of_kind
from semspace.workflows.views import axes as axis_figures
from semspace.workflows.views import classes, documents, fits, grids
from semspace.workflows.views import terms as term_figures
from semspace.workflows.views.axes import Axis

if TYPE_CHECKING:
    from semspace.workflows.corpus import Corpus


class Plots:
    """Each method returns a Plotly figure. `space` is a name; by default, a space that suits."""

    def __init__(self, corpus: "Corpus") -> None:
        self._store, self._spaces = corpus.store, corpus.spaces

    def profile(self) -> go.Figure:
        """The terms' frequencies by rank (Zipf's plot), and the documents' lengths."""
        return fits.profile(self._store)

    def singular_values(self, space: str | None = None) -> go.Figure:
        """Of an LSA or word space."""
        return fits.singular_values(self._spaces.choose(space, "lsa", "wordspace"))

    def convergence(self, space: str | None = None) -> go.Figure:
        """PLSA's perplexity at each pass of EM."""
        return fits.convergence(self._of_kind(space, PLSASpace))

    def top_terms(
        self, space: str | None = None, axes: Iterable[Axis] | None = None, n_terms: int = 8
    ) -> go.Figure:
        """The strongest terms of some axes, by number or name; by default, of the first 12."""
        return axis_figures.top_terms(self._spaces.choose(space, "plsa", "lsa"), axes, n_terms)

    def two_axes(
        self, x: Axis = 0, y: Axis = 1, space: str | None = None, where: Where | None = None
    ) -> go.Figure:
        """The documents on two axes (Leopold's figure 2): points, or a density if they are many."""
        return axis_figures.two_axes(self._spaces.choose(space, "ciss", "lsa"), x, y, where)

    def map(
        self,
        space: str | None = None,
        of: str = "documents",
        by: str | None = None,
        where: Where | None = None,
        sample: int = 5000,
        seed: int = 0,
    ) -> go.Figure:
        """A random sample of the documents, coloured `by` a column; or the commonest terms."""
        check_choice("of", of, ("documents", "terms"))
        if of == "documents":
            chosen, columns = self._spaces.choose(space).geometry, [by] if by else []
            return documents.DocumentMap.of(chosen, sample, columns, where, seed).figure(by)
        if by or where:
            raise InputError("`by` and `where` are about documents. Leave them out for terms.")
        return documents.term_map(
            self._spaces.choose(space, "wordspace", "lsa").geometry, sample, seed
        )

    def neighbourhood(self, term: str, space: str | None = None, n: int = 24) -> go.Figure:
        """A term's n nearest terms around it, like beside like."""
        return term_figures.neighbourhood(self._spaces.choose(space, "wordspace", "lsa"), term, n)

    def alpha(self, terms: Iterable[str] | None = None, space: str | None = None) -> go.Figure:
        """Rieger's α for each pair of these terms, or of the 30 commonest."""
        return term_figures.alpha(self._of_kind(space, RiegerSpace), terms)

    def shares(
        self,
        by: str,
        space: str | None = None,
        every: str | None = None,
        axes: Iterable[Axis] | None = None,
        where: Where | None = None,
    ) -> go.Figure:
        """The shares of topics or classes by a column. For dates, `every` is "day", "week", ..."""
        return axis_figures.shares(
            self._spaces.choose(space, "plsa", "ciss"), by, every, axes, where
        )

    def confusion(self, space: str | None = None, where: Where | None = None) -> go.Figure:
        """True against predicted labels; by default, of the documents that the fit left out."""
        return classes.confusion(*evaluate_stored(self._of_kind(space, CISSSpace).geometry, where))

    def som(
        self,
        space: str | None = None,
        documents: Iterable[str] | int = (),
        texts: Iterable[str] = (),
        seed: int = 0,
    ) -> go.Figure:
        """Leopold's figure 3. Crosses mark `documents` (ids, or so many at random) and `texts`."""
        som = map_of(self._spaces, space)
        note, texts = _about(som), [texts] if isinstance(texts, str) else list(texts)
        if isinstance(documents, int | np.integer):
            check_count("documents", documents)
            note += " Crosses are documents drawn at random."
            ids = (
                Sample.of(som.geometry, int(documents), ["id"], seed=seed)
                .documents["id"]
                .to_pylist()
            )
        else:
            ids = [documents] if isinstance(documents, str) else list(documents)
        marked = [som.locate(ids).rename(columns={"id": "text"})] if ids else []
        marked += [som.place(texts).assign(text=texts)] if texts else []
        crosses = pd.concat(marked).query("row >= 0") if marked else None
        return grids.regions(som.regions(), note, crosses)

    def u_matrix(self, space: str | None = None) -> go.Figure:
        """How far each node of a self-organising map is from those beside it."""
        som = map_of(self._spaces, space)
        return grids.u_matrix(som.u_matrix(), som.regions(), _about(som))

    def hits(self, space: str | None = None, where: Where | None = None) -> go.Figure:
        """The number of documents at each node of a self-organising map."""
        som = map_of(self._spaces, space)
        return grids.hits(som.hits(where), som.regions(), _about(som))

    def _of_kind[Kind: Space](self, name: str | None, kind: type[Kind]) -> Kind:
        return of_kind(self._spaces, name, kind, "This figure")


def _about(som: SOM) -> str:
    return f"Of {som.geometry.name}: {som.summary()}."
