"""The space of a fitted PLSA model."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from semspace.pipeline.plsa.geometry import RELEVANCE, PLSAGeometry
from semspace.pipeline.plsa.succession import PLSASuccession
from semspace.pipeline.spaces.space import Space
from semspace.pipeline.text.analyser import Text
from semspace.storage.errors import NotFoundError, check_count, check_range
from semspace.storage.rows import Array
from semspace.storage.shards import Shard
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.estimator import Model

_DOCUMENTS_PER_AXIS = 3
_TERMS_FOR_HALF_TRUST = 10


class PLSASpace(Space):
    """Documents are at p(z|d) and terms at p(z|w). Scores are Bhattacharyya coefficients."""

    kind = "plsa"
    default_weighting = "counts"
    geometry: PLSAGeometry
    _geometry_class, _succession_class = PLSAGeometry, PLSASuccession

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.plsa.model import PLSA

        return PLSA

    @property
    def history(self) -> "pd.DataFrame":
        """Each pass: start, pass, beta, step_size, perplexity and held_out_perplexity."""
        import pandas as pd

        scores = dict.fromkeys(("perplexity", "held_out_perplexity"), float)
        return pd.DataFrame(self.entry.facts["history"]).astype(scores)

    def perplexity(self, texts: Iterable[Text]) -> float:
        """By document completion. Words that the space does not know are left out."""
        return float(self.model.perplexity(self.geometry.rows_of(texts).to_scipy()))

    def axes(self, n_terms: int = 10, relevance: float = RELEVANCE) -> "pd.DataFrame":
        """Each topic's share, NPMI coherence, top terms and typical documents.

        `relevant_terms` are ranked by λ log p(w|z) + (1 - λ) log(p(w|z) / p(w)), λ = `relevance`.
        At the default λ a topic has the name that it was first given.
        """
        check_count("n_terms", n_terms)
        check_range("relevance", relevance, 0, 1)
        typical = self.geometry.documents.highest(
            partial(_typicality, slice(None)), _DOCUMENTS_PER_AXIS, self.entry.n_axes
        )
        table = {
            "axis": np.arange(self.entry.n_axes),
            "name": self.geometry.axis_names(relevance),
            "share": self.geometry.array("shares"),
            "coherence": self.geometry.array("coherence"),
            "terms": self.geometry.relevant_terms(n_terms, 1),
            "relevant_terms": self.geometry.relevant_terms(n_terms, relevance),
            "typical_documents": self.geometry.documents.ids(typical),
        }
        return to_frame(pa.table(table))

    def typical_documents(self, axis: int | str, n: int = 10) -> "pd.DataFrame":
        """The documents with most of a topic. A short one counts for less, as it proves less."""
        if str(axis) not in map(str, range(self.entry.n_axes)):
            raise NotFoundError(
                f"Topics have numbers from 0 to {self.entry.n_axes - 1}, not {axis!r}."
            )
        axis = int(axis)
        (hits,) = self.geometry.documents.highest(partial(_typicality, slice(axis, axis + 1)), n)
        return self.geometry.documents.frame(hits)

    def summary(self) -> str:
        facts = self.entry.facts
        held_out = (
            f"held-out perplexity {facts['perplexity']:,.1f}, " if facts["perplexity"] else ""
        )
        return (
            f"PLSA, {self.entry.n_axes} topics over {facts['n_features_in']:,} terms, "
            f"{self.entry.matrix['weighting']}; {facts['n_passes']} passes, β {facts['beta']:.2f}, "
            f"{held_out}mean NPMI {self.geometry.array('coherence').mean():.3f}"
        )


def _typicality(axes: slice, shard: Shard, mixtures: Array) -> Array:
    n_terms = shard.stored_lengths().astype(np.float32)[:, None]
    scores: Array = mixtures[:, axes] * (n_terms / (n_terms + _TERMS_FOR_HALF_TRUST))
    return scores
