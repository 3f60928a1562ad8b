"""The space of a fitted Rieger model."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.changes import Matching
from semspace.pipeline.neighbours import top
from semspace.pipeline.rieger.tables import alpha_rows, delta_rows
from semspace.pipeline.space import Space
from semspace.pipeline.vocabulary import Vocabulary
from semspace.storage.errors import check_choice, check_count
from semspace.storage.rows import Array
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.estimator import Model


class RiegerSpace(Space):
    """Terms are at their meaning points, and a document at the sum of its words' points."""

    kind = "rieger"
    default_weighting = "counts"
    default_max_terms = 10_000

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.rieger.model import Rieger

        return Rieger

    def comparing(self) -> Callable[[Array], Array]:
        """Distances are all positive, so meaning points share a direction. It is taken out."""
        mean = self.array("components").mean(axis=0, dtype=float)
        return partial(_without_direction, mean / (np.linalg.norm(mean) or 1))

    def alpha(self, terms: Iterable[str]) -> "pd.DataFrame":
        """The syntagmatic affinity (above 0) or repugnancy (below) of each pair of these terms."""
        return self._table("alpha", terms, is_square=True)

    def delta(self, terms: Iterable[str]) -> "pd.DataFrame":
        """The paradigmatic distance of each pair of these terms."""
        return self._table("delta", terms, is_square=True)

    def meaning_points(self, terms: Iterable[str]) -> "pd.DataFrame":
        """Unreduced: each term's δ to every term."""
        return self._table("delta", terms, is_square=False)

    def gamma(self, terms: Iterable[str] | None = None) -> "pd.Series":
        """Goebl's centrality of these terms, or of all."""
        import pandas as pd

        names, columns = (self.terms, slice(None)) if terms is None else self._named(terms)
        return pd.Series(self.array("gamma")[columns], names, name="gamma")

    def similar_terms(self, term: str, n: int = 10, by: str = "delta") -> "pd.DataFrame":
        """The n other terms with the least δ, scored 1 / (1 + δ); or with the highest α."""
        check_count("n", n)
        check_choice("by", by, ("delta", "alpha"))
        column = self._column_of(str(term))
        (values,) = self._rows(by, np.array([column]))
        scores = values if by == "alpha" else 1 / (1 + values)
        best = top(scores, n + 1)
        best = best[best != column][:n]
        table = {"term": self.vocabulary.forms.take(best), "score": scores[best], by: values[best]}
        return to_frame(pa.table(table))

    def loadings(self) -> Array:
        points = self.array("components")
        centred: Array = points - points.mean(axis=0)
        return centred

    def summary(self) -> str:
        facts = self.entry.facts
        return (
            f"Rieger, {self.entry.n_axes} axes over {facts['n_features_in']:,} terms, "
            f"{self.entry.matrix['weighting']}; {facts['loss']:.1%} of the variance is lost"
        )

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        if self._is_reduced and model.get_params()["n_components"]:
            self._align_signs(model, vocabulary)

    def _matching(self, earlier: Self) -> Matching | None:
        return super()._matching(earlier) if self._is_reduced and earlier._is_reduced else None

    @property
    def _is_reduced(self) -> bool:
        return self.entry.parameters["n_components"] is not None

    def term_scoring(self) -> Callable[[Array], Array]:
        delta = self._tiles("delta")
        return partial(_closeness, partial(delta_rows, delta, self.entry.facts["band_size"]))

    def _rows(self, name: str, columns: Array) -> Array:
        read = alpha_rows if name == "alpha" else delta_rows
        return read(self._tiles(name), self.entry.facts["band_size"], columns)

    def _table(self, name: str, terms: Iterable[str], is_square: bool) -> "pd.DataFrame":
        import pandas as pd

        names, columns = self._named(terms)
        rows = self._rows(name, columns)
        return (
            pd.DataFrame(rows[:, columns], names, names)
            if is_square
            else pd.DataFrame(rows, names, self.terms)
        )


def _without_direction(unit: Array, vectors: Array) -> Array:
    rest: Array = vectors - (vectors @ unit)[..., None] * unit
    return rest.astype(np.float32)


def _closeness(read: Callable[[Array], Array], columns: Array) -> Array:
    scores: Array = 1 / (1 + read(columns))
    return scores
