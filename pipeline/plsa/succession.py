"""PLSA's loss, its warm start, and the numbers and names of a refit's topics."""

from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.vocabulary import Vocabulary
from semspace.pipeline.plsa.geometry import PLSAGeometry
from semspace.pipeline.spaces.changes import Matching
from semspace.pipeline.spaces.succession import Loss, Succession
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard

if TYPE_CHECKING:
    from semspace.pipeline.estimator import Model
    from semspace.pipeline.matrices.corpus_matrix import CorpusMatrix
    from semspace.pipeline.plsa.inference import Topics


_MATCHING_OVERLAP, _SAME_OVERLAP = 0.6, 0.8


class PLSASuccession(Succession[PLSAGeometry]):
    loss_name = "perplexity"

    def loss(self) -> Loss:
        sums = partial(
            _surprise,
            self.geometry.topics,
            self.geometry.array("components"),
            self.geometry.array("shares"),
        )
        # A document's log perplexity varies by about a half, so this is two standard errors.
        noise = (self.entry.facts.get("n_held_out") or np.inf) ** -0.5
        return Loss(sums, is_perplexity=True, noise=noise)

    def expected_loss(self, matrix: ShardedMatrix, scales: Array) -> float | None:
        held_out: float | None = self.entry.facts["perplexity"]
        return held_out

    def warm_start(self, matrix: "CorpusMatrix", options: dict[str, Any]) -> dict[str, Any]:
        from semspace.pipeline.plsa.renewal import Earlier

        n_new = sum(block.n_rows for block in self._new_blocks(matrix))
        old_share = 1 - n_new / matrix.shape[0]
        topics, shares = self._components_over(matrix.vocabulary), self.geometry.array("shares")
        return {"earlier": Earlier(topics, shares, self.entry.facts["beta"], old_share)}

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        """Give each new topic the number of the old one that it is matched with."""
        n_topics = len(model.components_)
        overlaps = self._overlaps(model.components_.T, vocabulary)
        earlier = _matches(overlaps)
        keeps = (earlier >= 0) & (earlier < n_topics)
        order = np.full(n_topics, -1)
        order[earlier[keeps]] = np.flatnonzero(keeps)
        order[order < 0] = np.flatnonzero(~keeps)
        model.components_ = model.components_.T.take(order, axis=1).T
        model.shares_, model.coherence_ = model.shares_[order], model.coherence_[order]
        model.mixed_axes_ = np.flatnonzero(earlier[order] < 0).tolist()

    def descent_from(self, earlier: Self | None) -> dict[str, Any]:
        """A topic that continues an earlier one takes its name."""
        names = self.geometry.axis_names()
        if not earlier:
            return {"names": names}
        overlaps = earlier._overlaps(self.geometry.array("components"), self.geometry.vocabulary)
        matching = Matching.of_pairs(overlaps, _matches(overlaps), _SAME_OVERLAP)
        earlier_names = earlier.geometry.axis_names()
        for topic in np.flatnonzero(matching.earlier >= 0):
            names[topic] = earlier_names[matching.earlier[topic]]
        return {"names": names, "changes": matching.records(names, earlier_names)}

    def _overlaps(self, probabilities: Array, vocabulary: Vocabulary) -> Array:
        """Σ√(pq) of other topics, which are terms × topics over another vocabulary, with these."""
        own = self._components_over(vocabulary)
        overlaps: Array = np.sqrt(probabilities).T @ np.sqrt(own, out=own)
        return overlaps


def _matches(overlaps: Array) -> Array:
    """For each topic the earlier one that it continues, or -1. No earlier one is taken twice."""
    from scipy.optimize import linear_sum_assignment

    close_first = overlaps.astype(float) ** 4
    gains = np.where(overlaps < _MATCHING_OVERLAP, 0, close_first)
    topics, earlier = linear_sum_assignment(gains, maximize=True)
    matches = np.full(len(overlaps), -1)
    matches[topics] = np.where(gains[topics, earlier], earlier, -1)
    return matches


def _surprise(topics: "Topics", table: Array, shares: Array, shard: Shard, rows: Rows) -> Array:
    from semspace.pipeline.plsa.quality import completion, halves

    tokens, log_likelihood = completion(topics, table, np.ones(len(shares)), shares, halves(rows))
    return np.array([tokens, -log_likelihood])
