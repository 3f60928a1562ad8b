"""PLSA as a scikit-learn estimator."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_array, check_is_fitted

from semspace.pipeline.estimator import Model
from semspace.pipeline.matrices.matrix import add_arrays
from semspace.pipeline.plsa import quality
from semspace.pipeline.plsa.inference import Topics
from semspace.pipeline.plsa.renewal import Earlier
from semspace.pipeline.plsa.training import Settings, train
from semspace.storage.errors import (
    InputError,
    SemspaceWarning,
    check_choice,
    check_count,
    check_range,
)
from semspace.storage.rows import Array, Rows

if TYPE_CHECKING:
    import pandas as pd

_LEAST_SHARE = 1e-9


class PLSA(Model):
    """Probabilistic latent semantic analysis: p(w|d) = Σ_z p(w|z) p(z|d), fitted to counts by EM.

    Parameters
    ----------
    n_components : the number of topics, K.
    schedule : "stepwise" updates the topics several times in a pass. "batch" is textbook EM.
    beta : the power of tempered EM. None chooses it on the held-out documents.
    held_out : the largest share of the documents that stepwise EM is checked on.
    n_starts : how many starts to make. The one with the lowest perplexity is kept.
    tol : passes go on while they lower the perplexity by this share. 0 makes all `max_passes`.
    max_passes : the most passes of a start.
    random_state : the seed of the starts and of the order of steps.

    Attributes
    ----------
    components_ : p(w|z), topics × terms, float32. The largest topic is first.
    shares_ : p(z), each topic's share of the corpus's tokens.
    coherence_ : each topic's NPMI on the training documents.
    beta_ : the power that the fit ended with, which fold-in uses too.
    perplexity_ : of the held-out documents before they were learnt from, or None without any.
    n_held_out_ : how many they were.
    history_ : a dict for each pass.
    n_passes_ : how many there were.
    mixed_axes_ : after a refit in a store, the topics that resemble no earlier one.
    """

    kind = "plsa"
    _takes_counts = True

    def __init__(
        self,
        n_components: int = 64,
        *,
        schedule: str = "stepwise",
        beta: float | None = None,
        held_out: float = 0.1,
        n_starts: int = 1,
        tol: float = 2e-3,
        max_passes: int = 200,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.schedule = schedule
        self.beta = beta
        self.held_out = held_out
        self.n_starts = n_starts
        self.tol = tol
        self.max_passes = max_passes
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, topics: Any = None, earlier: Earlier | None = None
    ) -> Self:
        """Fit on counts: a SciPy or NumPy matrix, or `corpus.matrix("counts")`.

        `topics` is a p(w|z) to start from, topics × terms. `earlier` is a store's warm start.
        """
        self.check_parameters()
        matrix = self._sharded(X, reset=True)
        settings = Settings(
            self.n_components,
            self.schedule == "batch",
            self.beta,
            self.held_out,
            1 if earlier else self.n_starts,
            self.tol,
            self.max_passes,
            self._seed(),
        )
        trained = train(matrix, settings, earlier if topics is None else self._as_start(topics))
        sums = trained.counts.sum(axis=0, dtype=float)
        shares = np.maximum(trained.schedule.shares, _LEAST_SHARE)
        order = np.argsort(-shares, kind="stable")
        self.components_ = trained.counts.take(order, axis=1).T
        self.components_ /= sums[order, None].astype(np.float32)
        self.shares_ = shares[order]
        self.beta_ = trained.schedule.beta
        self.perplexity_ = trained.held_out_perplexity
        self.n_held_out_ = trained.n_held_out
        self.history_ = trained.history
        self.n_passes_ = len(trained.history)
        self.mixed_axes_: list[int] = []
        if self.tol and not trained.schedule.is_done:
            notice = f"PLSA was still improving after {self.max_passes} passes. Raise max_passes."
            warnings.warn(notice, SemspaceWarning, stacklevel=2)
        del trained
        self.coherence_ = quality.coherence(matrix, self.components_)
        return self

    def transform(self, X: Any) -> Array:
        """Fold documents in: p(z|d), or zeros for a document without terms."""
        return self._place(X, self._topics().fold_in)

    def perplexity(self, X: Any) -> float:
        """By document completion: half of each document is folded in, and the rest is scored."""
        complete = partial(_complete, self._topics(), self.components_.T, self.shares_)
        return quality.perplexity(self._sharded(X, reset=False).reduce(complete, add_arrays))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-probability of a token by completion, for scikit-learn's model selection."""
        return -float(np.log(self.perplexity(X)))

    def coherence(self, X: Any) -> Array:
        """Each topic's NPMI: how its top 10 terms meet in the documents of X, from -1 to 1."""
        check_is_fitted(self)
        return quality.coherence(self._sharded(X, reset=False), self.components_)

    def compare(self, X: Any, sizes: Iterable[int]) -> "pd.DataFrame":
        """Fit a copy with each number of topics. All are scored on the same held-out documents."""
        import pandas as pd

        rows = []
        for size in sizes:
            model = clone(self).set_params(n_components=size).fit(X)
            if model.perplexity_ is None:
                raise InputError(
                    "Comparing needs held-out documents, and so the stepwise schedule, a held_out "
                    "above 0, and at least 20 documents that share terms."
                )
            coherence = model.coherence_.mean()
            rows.append((size, model.perplexity_, coherence, model.beta_, model.n_passes_))
        return pd.DataFrame(rows, columns=["k", "perplexity", "coherence", "beta", "passes"])

    def check_parameters(self) -> None:
        for name in ("n_components", "n_starts", "max_passes"):
            check_count(name, getattr(self, name))
        check_choice("schedule", self.schedule, ("stepwise", "batch"))
        check_range("held_out", self.held_out, 0, 0.5)
        check_range("tol", self.tol, 0, 0.5)
        if self.beta is not None:
            check_range("beta", self.beta, 0.1, 1)

    def _topics(self) -> Topics:
        check_is_fitted(self)
        return Topics.from_probabilities(self.components_.T, self.beta_)

    def _as_start(self, topics: Any) -> Array:
        start: Array = check_array(topics, dtype=float, copy=True, ensure_non_negative=True)
        if start.shape != (self.n_components, self.n_features_in_) or not start.any(axis=1).all():
            raise InputError(
                f"topics must be {self.n_components} distributions over the terms of X."
            )
        start /= start.sum(axis=1, keepdims=True)
        return start.T


def _complete(topics: Topics, probabilities: Array, shares: Array, blocks: Iterator[Rows]) -> Array:
    sums = np.ones(len(shares))
    totals = [
        quality.completion(topics, probabilities, sums, shares, quality.halves(rows))
        for rows in blocks
    ]
    total: Array = np.sum(totals, axis=0)
    return total
