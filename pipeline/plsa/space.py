"""The space of a fitted PLSA model."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.changes import Matching
from semspace.pipeline.drift import Loss
from semspace.pipeline.matrix import ShardedMatrix
from semspace.pipeline.neighbours import top
from semspace.pipeline.space import Space
from semspace.pipeline.text.analyser import Text
from semspace.pipeline.vocabulary import Vocabulary
from semspace.storage.errors import NotFoundError, check_count, check_range
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.corpus_matrix import CorpusMatrix
    from semspace.pipeline.estimator import Model
    from semspace.pipeline.plsa.inference import Topics

_DOCUMENTS_PER_AXIS = 3
_TERMS_FOR_HALF_TRUST = 10
_MATCHING_OVERLAP, _SAME_OVERLAP = 0.6, 0.8
_RELEVANCE = 0.6


class PLSASpace(Space):
    """Documents are at p(z|d) and terms at p(z|w). Scores are Bhattacharyya coefficients."""

    kind = "plsa"
    default_weighting = "counts"
    loss_name = "perplexity"

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.plsa.model import PLSA

        return PLSA

    def comparing(self) -> Callable[[Array], Array]:
        """The cosine of square roots is Σ√(pq), which ranks as the Hellinger distance does."""
        return np.sqrt

    def sharing(self) -> Callable[[Array], Array]:
        return np.asarray

    def _fold_in(self) -> Callable[[Rows], Array]:
        return self._topics.fold_in

    @property
    def history(self) -> "pd.DataFrame":
        """Each pass: start, pass, beta, step_size, perplexity and held_out_perplexity."""
        import pandas as pd

        scores = dict.fromkeys(("perplexity", "held_out_perplexity"), float)
        return pd.DataFrame(self.entry.facts["history"]).astype(scores)

    def perplexity(self, texts: Iterable[Text]) -> float:
        """By document completion. Words that the space does not know are left out."""
        return float(self.model.perplexity(self._rows_of(texts).to_scipy()))

    def axes(self, n_terms: int = 10, relevance: float = _RELEVANCE) -> "pd.DataFrame":
        """Each topic's share, NPMI coherence, top terms and typical documents.

        `relevant_terms` are ranked by λ log p(w|z) + (1 - λ) log(p(w|z) / p(w)), λ = `relevance`.
        At the default λ a topic has the name that it was first given.
        """
        check_count("n_terms", n_terms)
        check_range("relevance", relevance, 0, 1)
        typical = self.documents.highest(
            partial(_typicality, slice(None)), _DOCUMENTS_PER_AXIS, self.entry.n_axes
        )
        table = {
            "axis": np.arange(self.entry.n_axes),
            "name": self._axis_names(relevance),
            "share": self.array("shares"),
            "coherence": self.array("coherence"),
            "terms": self._relevant_terms(n_terms, 1),
            "relevant_terms": self._relevant_terms(n_terms, relevance),
            "typical_documents": self.documents.ids(typical),
        }
        return to_frame(pa.table(table))

    def typical_documents(self, axis: int | str, n: int = 10) -> "pd.DataFrame":
        """The documents with most of a topic. A short one counts for less, as it proves less."""
        if str(axis) not in map(str, range(self.entry.n_axes)):
            raise NotFoundError(
                f"Topics have numbers from 0 to {self.entry.n_axes - 1}, not {axis!r}."
            )
        axis = int(axis)
        (hits,) = self.documents.highest(partial(_typicality, slice(axis, axis + 1)), n)
        return self.documents.frame(hits)

    def summary(self) -> str:
        facts = self.entry.facts
        held_out = (
            f"held-out perplexity {facts['perplexity']:,.1f}, " if facts["perplexity"] else ""
        )
        return (
            f"PLSA, {self.entry.n_axes} topics over {facts['n_features_in']:,} terms, "
            f"{self.entry.matrix['weighting']}; {facts['n_passes']} passes, β {facts['beta']:.2f}, "
            f"{held_out}mean NPMI {self.array('coherence').mean():.3f}"
        )

    def loss(self) -> Loss:
        sums = partial(_surprise, self._topics, self.array("components"), self.array("shares"))
        # A document's log perplexity varies by about a half, so this is two standard errors.
        noise = (self.entry.facts.get("n_held_out") or np.inf) ** -0.5
        return Loss(sums, is_perplexity=True, noise=noise)

    def expected_loss(self, matrix: ShardedMatrix, scales: Array) -> float | None:
        held_out: float | None = self.entry.facts["perplexity"]
        return held_out

    def warm_start(self, matrix: "CorpusMatrix", options: dict[str, Any]) -> dict[str, Any]:
        from semspace.pipeline.plsa.renewal import Earlier

        n_new = sum(matrix.blocks[number].n_rows for number in self._new_blocks(matrix))
        old_share = 1 - n_new / matrix.shape[0]
        topics, shares = self._components_over(matrix.vocabulary), self.array("shares")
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
        self._name_mixed_axes(model, earlier[order] < 0)

    def descent_from(self, earlier: Self | None) -> dict[str, Any]:
        """A topic that continues an earlier one takes its name."""
        names = self._axis_names()
        if not earlier:
            return {"names": names}
        overlaps = earlier._overlaps(self.array("components"), self.vocabulary)
        matching = Matching.of_pairs(overlaps, _matches(overlaps), _SAME_OVERLAP)
        earlier_names = earlier._axis_names()
        for topic in np.flatnonzero(matching.earlier >= 0):
            names[topic] = earlier_names[matching.earlier[topic]]
        return {"names": names, "changes": matching.records(names, earlier_names)}

    def _overlaps(self, probabilities: Array, vocabulary: Vocabulary) -> Array:
        """Σ√(pq) of other topics, which are terms × topics over another vocabulary, with these."""
        own = self._components_over(vocabulary)
        overlaps: Array = np.sqrt(probabilities).T @ np.sqrt(own, out=own)
        return overlaps

    def _axis_names(self, relevance: float = _RELEVANCE) -> list[str]:
        if relevance == _RELEVANCE and "names" in self.entry.lineage:
            return list(self.entry.lineage["names"])
        return [" ".join(terms) for terms in self._relevant_terms(3, relevance)]

    def _relevant_terms(self, n: int, relevance: float) -> list[list[str]]:
        probabilities, shares = self.array("components"), self.array("shares")
        discounts = (probabilities @ shares.astype(np.float32)) ** (relevance - 1)
        topics, forms = np.ascontiguousarray(probabilities.T), self.vocabulary.forms
        return [forms.take(top(topic * discounts, n)).to_pylist() for topic in topics]

    @cached_property
    def _topics(self) -> "Topics":
        from semspace.pipeline.plsa.inference import Topics

        probabilities = self._store.reader.array(self.entry.arrays["components"])
        return Topics.from_probabilities(probabilities, self.entry.facts["beta"])

    def term_points(self) -> Array:
        joint: Array = self.array("components") * self.array("shares").astype(np.float32)
        joint /= joint.sum(axis=1, keepdims=True)
        return joint


def _matches(overlaps: Array) -> Array:
    """For each topic the earlier one that it continues, or -1. No earlier one is taken twice."""
    from scipy.optimize import linear_sum_assignment

    gains = np.where(
        overlaps < _MATCHING_OVERLAP, 0, overlaps.astype(float) ** 4
    )  # close ones first
    topics, earlier = linear_sum_assignment(gains, maximize=True)
    matches = np.full(len(overlaps), -1)
    matches[topics] = np.where(gains[topics, earlier], earlier, -1)
    return matches


def _surprise(topics: "Topics", table: Array, shares: Array, shard: Shard, rows: Rows) -> Array:
    from semspace.pipeline.plsa.quality import completion, halves

    tokens, log_likelihood = completion(topics, table, np.ones(len(shares)), shares, halves(rows))
    return np.array([tokens, -log_likelihood])


def _typicality(axes: slice, shard: Shard, mixtures: Array) -> Array:
    n_terms = shard.stored_lengths().astype(np.float32)[:, None]
    scores: Array = mixtures[:, axes] * (n_terms / (n_terms + _TERMS_FOR_HALF_TRUST))
    return scores
