"""The space of a fitted Rieger model."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.neighbours import top_of_others
from semspace.pipeline.rieger.geometry import RiegerGeometry
from semspace.pipeline.spaces.changes import Matching
from semspace.pipeline.spaces.space import Space
from semspace.pipeline.spaces.succession import Succession
from semspace.storage.errors import check_choice, check_count
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.estimator import Model


class RiegerSuccession(Succession[RiegerGeometry]):
    """Unreduced axes are terms, and have no signs to keep."""

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        if self._is_reduced and model.get_params()["n_components"]:
            self._align_signs(model, vocabulary)

    def _matching(self, earlier: Self) -> Matching | None:
        return super()._matching(earlier) if self._is_reduced and earlier._is_reduced else None

    @property
    def _is_reduced(self) -> bool:
        return self.entry.parameters["n_components"] is not None


class RiegerSpace(Space):
    """Terms are at their meaning points, and a document at the sum of its words' points."""

    kind = "rieger"
    default_weighting = "counts"
    default_max_terms = 10_000
    geometry: RiegerGeometry
    _geometry_class, _succession_class = RiegerGeometry, RiegerSuccession

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.rieger.model import Rieger

        return Rieger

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

        names, columns = (self.terms, slice(None)) if terms is None else self.geometry.named(terms)
        return pd.Series(self.geometry.array("gamma")[columns], names, name="gamma")

    def similar_terms(self, term: str, n: int = 10, by: str = "delta") -> "pd.DataFrame":
        """The n other terms with the least δ, scored 1 / (1 + δ); or with the highest α."""
        check_count("n", n)
        check_choice("by", by, ("delta", "alpha"))
        columns = np.array([self.geometry.column_of(term)])
        (values,) = self.geometry.rows(by, columns)
        scores = values if by == "alpha" else 1 / (1 + values)
        best = top_of_others(scores, n, columns)
        table = {
            "term": self.geometry.vocabulary.forms.take(best),
            "score": scores[best],
            by: values[best],
        }
        return to_frame(pa.table(table))

    def summary(self) -> str:
        facts = self.entry.facts
        return (
            f"Rieger, {self.entry.n_axes} axes over {facts['n_features_in']:,} terms, "
            f"{self.entry.matrix['weighting']}; {facts['loss']:.1%} of the variance is lost"
        )

    def _table(self, name: str, terms: Iterable[str], is_square: bool) -> "pd.DataFrame":
        import pandas as pd

        names, columns = self.geometry.named(terms)
        rows = self.geometry.rows(name, columns)
        return (
            pd.DataFrame(rows[:, columns], names, names)
            if is_square
            else pd.DataFrame(rows, names, self.terms)
        )
