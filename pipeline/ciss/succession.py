"""CISS's loss, and the classes of a refit against the earlier ones."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.ciss.geometry import CISSGeometry
from semspace.pipeline.ciss.labels import indicator_rows, label_lists
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.spaces.changes import SAME_COSINE, Matching
from semspace.pipeline.spaces.latent import unit_rows
from semspace.pipeline.spaces.succession import Loss, Succession
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard


class CISSSuccession(Succession[CISSGeometry]):
    loss_name = "error"

    def loss(self) -> Loss:
        classes = pa.array(self.geometry.axis_names(), pa.string())
        return Loss(
            partial(
                _error_sums, self.geometry.placing(), classes, self.geometry.array("thresholds")
            )
        )

    def expected_loss(self, matrix: ShardedMatrix, scales: Array) -> float | None:
        cross_validated: float | None = self.entry.facts["error"]
        return cross_validated

    def _matching(self, earlier: Self) -> Matching:
        """Classes are matched by name, and compared by their weights."""
        then = earlier._over(self.geometry.vocabulary, earlier.geometry.term_points())
        cosines = unit_rows(self.geometry.term_points().T) @ unit_rows(then.T).T
        axes = {name: axis for axis, name in enumerate(earlier.geometry.axis_names())}
        matches = np.array([axes.get(name, -1) for name in self.geometry.axis_names()])
        return Matching.of_pairs(cosines, matches, SAME_COSINE)


def _error_sums(
    fold_in: Callable[[Rows], Array], classes: pa.Array, thresholds: Array, shard: Shard, rows: Rows
) -> Array:
    """Their ratio is 1 - micro F1 on the labelled rows. A label without a class is a miss."""
    lists = label_lists(shard.documents(["labels"]))
    given = indicator_rows(lists.flatten().unique(), lists)
    labelled = np.diff(given.indptr) > 0
    is_above = fold_in(rows.select(labelled)) > thresholds
    n_true = indicator_rows(classes, lists).select(labelled).to_scipy().multiply(is_above).sum()
    weight = len(given.data) + is_above.sum()
    return np.array([weight, weight - 2 * n_true], float)
