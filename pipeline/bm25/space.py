"""The index of a fitted BM25 model."""

from typing import TYPE_CHECKING, Self

from semspace.pipeline.bm25.geometry import BM25Geometry
from semspace.pipeline.search.fusion import Search
from semspace.pipeline.spaces.space import Space
from semspace.pipeline.spaces.succession import Succession
from semspace.pipeline.text.analyser import Text
from semspace.storage.shards import Where

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.estimator import Model


class BM25Succession(Succession[BM25Geometry]):
    def _matching(self, earlier: Self) -> None:
        """An index has no axes."""


class BM25Space(Space):
    """It ranks documents by the terms that they share with a query, and has no vectors."""

    kind = "bm25"
    default_weighting = "counts"
    default_max_terms = None
    _geometry_class, _succession_class = BM25Geometry, BM25Succession

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.bm25.model import BM25

        return BM25

    def search(self, query: Text, n: int = 10, where: Where | None = None) -> "pd.DataFrame":
        return Search([self.geometry]).search(query, n, where)

    def similar_documents(self, id: str, n: int = 10) -> "pd.DataFrame":
        """Those that match its most telling terms."""
        return Search([self.geometry]).like(id, n)

    def summary(self) -> str:
        parameters = self.entry.parameters
        n_terms = self.entry.facts["n_features_in"]
        if self.geometry.knows_every_term:
            n_terms = self.geometry.store.manifest.totals.terms
        return f"BM25 over {n_terms:,} terms; k1 {parameters['k1']:g}, b {parameters['b']:g}"
