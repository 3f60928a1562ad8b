"""The space of a fitted PLSA model."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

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

    from semspace.pipeline.estimator import Model
    from semspace.pipeline.plsa.inference import Topics

_DOCUMENTS_PER_AXIS = 3
_TERMS_FOR_HALF_TRUST = 10
_SAME_TOPIC_OVERLAP = 0.6


class PLSASpace(Space):
    """Documents are at p(z|d) and terms at p(z|w). Scores are Bhattacharyya coefficients."""

    kind = "plsa"
    default_weighting = "counts"

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.plsa.model import PLSA

        return PLSA

    def comparing(self) -> Callable[[Array], Array]:
        """The cosine of square roots is Σ√(pq), which ranks as the Hellinger distance does."""
        return np.sqrt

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

    def axes(self, n_terms: int = 10, relevance: float = 0.6) -> "pd.DataFrame":
        """Each topic's share, NPMI coherence, top terms and typical documents.

        `relevant_terms` are ranked by λ log p(w|z) + (1 - λ) log(p(w|z) / p(w)), λ = `relevance`.
        """
        check_count("n_terms", n_terms)
        check_range("relevance", relevance, 0, 1)
        probabilities, shares = self._array("components"), self._array("shares")
        discounts = (probabilities @ shares.astype(np.float32)) ** (relevance - 1)
        topics = np.ascontiguousarray(probabilities.T)

        def best(scores: Array, n: int = n_terms) -> list[str]:
            return [self.terms[term] for term in top(scores, n)]

        typical = self.documents.highest(
            partial(_typicality, slice(None)), _DOCUMENTS_PER_AXIS, len(topics)
        )
        table = {
            "axis": np.arange(len(topics)),
            "name": [" ".join(best(topic * discounts, 3)) for topic in topics],
            "share": shares,
            "coherence": self._array("coherence"),
            "terms": [best(topic) for topic in topics],
            "relevant_terms": [best(topic * discounts) for topic in topics],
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
            f"{held_out}mean NPMI {self._array('coherence').mean():.3f}"
        )

    def align(self, model: "Model", vocabulary: Vocabulary) -> None:
        """Give each new topic the number of the old one that it is matched with."""
        from scipy.optimize import linear_sum_assignment

        n_topics = len(model.components_)
        old = self._components_over(vocabulary)[:, :n_topics]
        overlaps = np.zeros((n_topics, n_topics))
        overlaps[: old.shape[1]] = np.sqrt(old, out=old).T @ np.sqrt(model.components_.T)
        del old
        numbers, order = linear_sum_assignment(overlaps, maximize=True)
        model.components_ = model.components_.T.take(order, axis=1).T
        model.shares_, model.coherence_ = model.shares_[order], model.coherence_[order]
        self._name_mixed_axes(model, overlaps[numbers, order] < _SAME_TOPIC_OVERLAP)

    @cached_property
    def _topics(self) -> "Topics":
        from semspace.pipeline.plsa.inference import Topics

        probabilities = self._store.reader.array(self.entry.arrays["components"])
        return Topics.from_probabilities(probabilities, self.entry.facts["beta"])

    def _term_points(self) -> Array:
        joint: Array = self._array("components") * self._array("shares").astype(np.float32)
        joint /= joint.sum(axis=1, keepdims=True)
        return joint


def _typicality(axes: slice, shard: Shard, mixtures: Array) -> Array:
    n_terms = shard.stored_lengths().astype(np.float32)[:, None]
    scores: Array = mixtures[:, axes] * (n_terms / (n_terms + _TERMS_FOR_HALF_TRUST))
    return scores
