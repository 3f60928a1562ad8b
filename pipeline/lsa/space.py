"""The space of a fitted LSA model."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from semspace.pipeline.drift import Loss
from semspace.pipeline.lsa.residuals import fresh_to_fitted, residual_sums
from semspace.pipeline.matrix import ShardedMatrix
from semspace.pipeline.products import project
from semspace.pipeline.space import Space
from semspace.pipeline.text.analyser import Text
from semspace.pipeline.vocabulary import Vocabulary
from semspace.storage.errors import check_range
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Where

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.corpus_matrix import CorpusMatrix
    from semspace.pipeline.estimator import Model


_MOST_NEW = 0.25  # of the documents; with more, a warm start saves nothing


def check_exponent(exponent: object) -> None:
    check_range("exponent", exponent, -2, 2)  # further out, float32 overflows


def fold_in(axes: Array, scale: Array, rows: Rows) -> Array:
    vectors = project(axes, rows)
    vectors *= scale.astype(np.float32)
    return vectors


class LSASpace(Space):
    """Documents are at xUΣ^exponent, with the model's exponent unless a call names another.

    Terms are at UΣ.
    """

    kind = "lsa"
    default_weighting = "log-entropy"
    loss_name = "residual"

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.lsa.model import LSA

        return LSA

    def _fold_in(self) -> Callable[[Rows], Array]:
        scale = self.array("singular_values") ** self.entry.parameters["exponent"]
        return partial(fold_in, self.array("components"), scale)

    def transform(self, texts: Iterable[Text], exponent: float | None = None) -> Array:
        vectors, scale = super().transform(texts), self._rescaling(exponent)
        return vectors if scale is None else vectors * scale

    def search(
        self, query: Text, n: int = 10, where: Where | None = None, exponent: float | None = None
    ) -> "pd.DataFrame":
        return self._search(query, n, where, self._rescaling(exponent))

    def similar_documents(
        self, id: str, n: int = 10, exponent: float | None = None
    ) -> "pd.DataFrame":
        return self._similar_documents(id, n, self._rescaling(exponent))

    def similar_terms(self, term: str, n: int = 10, exponent: float = 1.0) -> "pd.DataFrame":
        """The n other terms nearest to a term, with terms at UΣ^exponent."""
        return self._similar_terms(term, n, self.term_points(exponent))

    def reconstruct(self, texts: Iterable[Text]) -> "pd.DataFrame":
        """The rank-k reconstruction xUUᵀ of the texts' weighted rows: texts × terms, dense."""
        import pandas as pd

        rows = self.transform(texts, exponent=0) @ self.array("components").T
        return pd.DataFrame(rows, columns=self.terms)

    def axes(self, n_terms: int = 10) -> "pd.DataFrame":
        """Each axis's singular value, its share of ‖X‖², and the terms at its two ends."""
        values = self.array("singular_values")
        shares = (values / self.entry.facts["frobenius_norm"]) ** 2
        return self._signed_axes(n_terms, singular_value=values, share=shares)

    def summary(self) -> str:
        facts = self.entry.facts
        return (
            f"LSA, {self.entry.n_axes} axes over {facts['n_features_in']:,} terms, "
            f"{self.entry.matrix['weighting']}; {facts['n_passes']} passes, largest residual "
            f"{self.array('residuals').max():.1e}, singular values within about "
            f"{facts['error']:.0e}, Frobenius error "
            f"{facts['reconstruction_error']:.4g} of {facts['frobenius_norm']:.4g}"
        )

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        self._name_mixed_axes(model, self._align_signs(model, vocabulary))

    def warm_start(self, matrix: "CorpusMatrix", options: dict[str, Any]) -> dict[str, Any]:
        """Only for the same matrix with a few more documents."""
        from semspace.pipeline.lsa.warm import Earlier

        new, n_documents = self._new_blocks(matrix), matrix.shape[0]
        if (
            "runners_up" not in self.entry.arrays
            or any(
                options[name] != was
                for name, was in self.entry.matrix.items()
                if name != "partitions"
            )
            or n_documents < self.entry.lineage["learnt_from"]
            or sum(matrix.blocks[number].n_rows for number in new) > _MOST_NEW * n_documents
        ):
            return {}
        runners_up = self._over(matrix.vocabulary, self.array("runners_up"))
        axes = np.hstack([self._components_over(matrix.vocabulary), runners_up])
        return {"earlier": Earlier(axes, self.array("singular_values") ** 2, new)}

    def loss(self) -> Loss:
        return Loss(partial(residual_sums, self.array("components")))

    def expected_loss(self, matrix: ShardedMatrix, scales: Array) -> float:
        eigenvalues = self.array("singular_values") ** 2
        captured = eigenvalues.sum() / self.entry.facts["frobenius_norm"] ** 2
        captured *= fresh_to_fitted(matrix, self.array("components"), eigenvalues, scales)
        return max(float(1 - captured), 0)

    def term_points(self, exponent: float = 1.0) -> Array:
        check_exponent(exponent)
        points: Array = self.array("components") * self._powers(exponent)
        return points

    def _rescaling(self, exponent: float | None) -> Array | None:
        """What takes the stored vectors to another exponent."""
        own = self.entry.parameters["exponent"]
        if exponent in (None, own):
            return None
        check_exponent(exponent)
        return self._powers(exponent - own)

    def _powers(self, exponent: float) -> Array:
        return (self.array("singular_values") ** exponent).astype(np.float32)
