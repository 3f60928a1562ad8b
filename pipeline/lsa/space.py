"""The space of a fitted LSA model."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from semspace.pipeline.lsa.geometry import LSAGeometry
from semspace.pipeline.lsa.succession import LSASuccession
from semspace.pipeline.neighbours import Points
from semspace.pipeline.spaces.space import Space
from semspace.pipeline.text.analyser import Text
from semspace.storage.rows import Array
from semspace.storage.shards import Where

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.estimator import Model


class LSASpace(Space):
    """Documents are at xUΣ^exponent, with the model's exponent unless a call names another.

    Terms are at UΣ.
    """

    kind = "lsa"
    default_weighting = "log-entropy"
    geometry: LSAGeometry
    _geometry_class, _succession_class = LSAGeometry, LSASuccession

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.lsa.model import LSA

        return LSA

    def transform(self, texts: Iterable[Text], exponent: float | None = None) -> Array:
        vectors, scale = super().transform(texts), self.geometry.rescaling(exponent)
        return vectors if scale is None else vectors * scale

    def search(
        self, query: Text, n: int = 10, where: Where | None = None, exponent: float | None = None
    ) -> "pd.DataFrame":
        return self._search(query, n, where, self.geometry.rescaling(exponent))

    def similar_documents(
        self, id: str, n: int = 10, exponent: float | None = None
    ) -> "pd.DataFrame":
        return self._similar_documents(id, n, self.geometry.rescaling(exponent))

    def similar_terms(self, term: str, n: int = 10, exponent: float = 1.0) -> "pd.DataFrame":
        """The n other terms nearest to a term, with terms at UΣ^exponent."""
        if exponent == 1:
            return self._similar_terms(term, n, self.geometry.mean_scores)
        points = Points.of(self.geometry.term_points(exponent))
        return self._similar_terms(term, n, points.mean_cosines)

    def reconstruct(self, texts: Iterable[Text]) -> "pd.DataFrame":
        """The rank-k reconstruction xUUᵀ of the texts' weighted rows: texts × terms, dense."""
        import pandas as pd

        rows = self.transform(texts, exponent=0) @ self.geometry.array("components").T
        return pd.DataFrame(rows, columns=self.terms, copy=False)

    def axes(self, n_terms: int = 10) -> "pd.DataFrame":
        """Each axis's singular value, its share of ‖X‖², and the terms at its two ends."""
        values = self.geometry.array("singular_values")
        shares = (values / self.entry.facts["frobenius_norm"]) ** 2
        return self._signed_axes(n_terms, singular_value=values, share=shares)

    def summary(self) -> str:
        facts = self.entry.facts
        return (
            f"LSA, {self.entry.n_axes} axes over {facts['n_features_in']:,} terms, "
            f"{self.entry.matrix['weighting']}; {facts['n_passes']} passes, largest residual "
            f"{self.geometry.array('residuals').max():.1e}, singular values within about "
            f"{facts['error']:.0e}, Frobenius error "
            f"{facts['reconstruction_error']:.4g} of {facts['frobenius_norm']:.4g}"
        )
