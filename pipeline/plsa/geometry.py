"""Where PLSA places documents and terms."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from semspace.pipeline.neighbours import top
from semspace.pipeline.spaces.geometry import NAMING_TERMS, Geometry
from semspace.storage.rows import Array, Rows

if TYPE_CHECKING:
    from semspace.pipeline.plsa.inference import Topics


RELEVANCE = 0.6


class PLSAGeometry(Geometry):
    """Documents are at p(z|d), and terms at p(z|w)."""

    def comparing(self) -> Callable[[Array], Array]:
        """The cosine of square roots is Σ√(pq), which ranks as the Hellinger distance does."""
        return np.sqrt

    def sharing(self) -> Callable[[Array], Array]:
        return np.asarray

    def fold_in(self) -> Callable[[Rows], Array]:
        return self.topics.fold_in

    def axis_names(self, relevance: float = RELEVANCE) -> list[str]:
        if relevance == RELEVANCE and "names" in self.entry.lineage:
            return list(self.entry.lineage["names"])
        return [" ".join(terms) for terms in self.relevant_terms(NAMING_TERMS, relevance)]

    def relevant_terms(self, n: int, relevance: float) -> list[list[str]]:
        probabilities, shares = self.array("components"), self.array("shares")
        discounts = (probabilities @ shares.astype(np.float32)) ** (relevance - 1)
        topics = np.ascontiguousarray(probabilities.T)
        return [self.vocabulary.shown(top(topic * discounts, n)) for topic in topics]

    @cached_property
    def topics(self) -> "Topics":
        from semspace.pipeline.plsa.inference import Topics

        probabilities = self.store.reader.array(self.entry.arrays["components"])
        return Topics.from_probabilities(probabilities, self.entry.facts["beta"])

    def term_points(self) -> Array:
        joint: Array = self.array("components") * self.array("shares").astype(np.float32)
        joint /= joint.sum(axis=1, keepdims=True)
        return joint
