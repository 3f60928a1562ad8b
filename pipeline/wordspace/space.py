"""The space of a fitted word space model."""

from typing import TYPE_CHECKING

from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.spaces.geometry import Geometry
from semspace.pipeline.spaces.space import Space
from semspace.pipeline.spaces.succession import Succession

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.estimator import Model


class WordSpaceSuccession(Succession[Geometry]):
    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        self._align_signs(model, vocabulary)


class WordSpaceSpace(Space):
    """Terms are at UΣ^exponent, and a document at the weighted sum of its terms."""

    kind = "wordspace"
    default_weighting = "tfidf"
    _succession_class = WordSpaceSuccession

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.wordspace.model import WordSpace

        return WordSpace

    def axes(self, n_terms: int = 10) -> "pd.DataFrame":
        """Each axis's singular value, and the terms at its two ends."""
        return self._signed_axes(n_terms, singular_value=self.geometry.array("singular_values"))

    def summary(self) -> str:
        facts = self.entry.facts
        return (
            f"word space, {self.entry.n_axes} axes over {facts['n_features_in']:,} terms; "
            f"{facts['n_pairs']:,} pairs with {facts['n_contexts']:,} contexts in a window of "
            f"{self.entry.parameters['window']}, {facts['n_passes']} passes"
        )
