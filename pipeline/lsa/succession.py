"""LSA's loss, its warm start, and the signs of a refit."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from semspace.pipeline.lsa.geometry import LSAGeometry
from semspace.pipeline.lsa.residuals import fresh_to_fitted, residual_sums
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.spaces.succession import Loss, Succession
from semspace.storage.rows import Array

if TYPE_CHECKING:
    from semspace.pipeline.estimator import Model
    from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix


_MOST_NEW = 0.25  # of the documents; with more, a warm start saves nothing


class LSASuccession(Succession[LSAGeometry]):
    loss_name = "residual"

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        model.mixed_axes_ = self._align_signs(model, vocabulary)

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
            or sum(block.n_rows for block in new) > _MOST_NEW * n_documents
        ):
            return {}
        runners_up = self._over(matrix.vocabulary, self.geometry.array("runners_up"))
        axes = np.hstack([self._components_over(matrix.vocabulary), runners_up])
        return {"earlier": Earlier(axes, self.geometry.array("singular_values") ** 2, new)}

    def loss(self) -> Loss:
        return Loss(partial(residual_sums, self.geometry.array("components")))

    def expected_loss(self, matrix: ShardedMatrix, scales: Array) -> float:
        eigenvalues = self.geometry.array("singular_values") ** 2
        captured = eigenvalues.sum() / self.entry.facts["frobenius_norm"] ** 2
        captured *= fresh_to_fitted(matrix, self.geometry.array("components"), eigenvalues, scales)
        return max(float(1 - captured), 0)
