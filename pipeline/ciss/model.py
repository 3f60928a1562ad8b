"""CISS as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from semspace.pipeline.ciss.decisions import Rule, best_f1, calibrate, error_at
from semspace.pipeline.ciss.geometry import decision_values
from semspace.pipeline.ciss.labels import Labels, class_sizes
from semspace.pipeline.ciss.training import CANDIDATES, Settings, train
from semspace.pipeline.estimator import Model
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.errors import (
    InputError,
    SemspaceWarning,
    check_choice,
    check_count,
    check_range,
    listing,
)
from semspace.storage.rows import Array
from semspace.storage.shards import Shard

_RARE_CLASS = 3  # documents


class CISS(ClassifierMixin, Model):  # type: ignore[misc]
    """A classifier-induced semantic space: one linear SVM for each class, against the rest.

    Parameters
    ----------
    C : the cost of a margin error, or "auto" to choose it by cross-validation.
    loss : "squared_hinge", or "hinge" as in Leopold's paper.
    class_weight : None, "balanced", or a dict from a class to a factor on C.
    n_folds : of the cross-validation that sets thresholds and probabilities. 0 leaves it out.
    tol : passes go on until each objective is provably within this share of its minimum.
    max_passes : the most passes over the examples. Stopping there gives a warning.
    random_state : the seed of the order of the examples.

    Attributes
    ----------
    classes_, class_sizes_ : the name of each axis, and the documents that it learnt from.
    components_, intercept_ : w as classes × terms, float32; and b.
    thresholds_ : what a decision value must pass.
    sigmoids_ : the slope and the offset that turn it into a probability.
    f1_ : each class's cross-validated F1 at its best threshold.
    error_ : 1 - the cross-validated micro F1 at the thresholds, or None without folds.
    C_ : the cost that was used.
    objectives_, gaps_ : each SVM's objective, and the share of it that may be above the minimum.
    multilabel_ : whether a document may have several labels.
    n_passes_ : the most that any SVM took.
    """

    kind = "ciss"

    def __init__(
        self,
        C: float | str = 1.0,
        *,
        loss: str = "squared_hinge",
        class_weight: Mapping[Any, float] | str | None = None,
        n_folds: int = 3,
        tol: float = 2e-3,
        max_passes: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.loss = loss
        self.class_weight = class_weight
        self.n_folds = n_folds
        self.tol = tol
        self.max_passes = max_passes
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on a SciPy or NumPy matrix, or on `corpus.matrix()`, which has its own labels.

        `y` is a label for each row, a list of names for each row, or an indicator matrix.
        A row with an empty list is not learnt from.
        """
        self.check_parameters()
        matrix = self._sharded(X, reset=True)
        if y is None and not isinstance(matrix.blocks[0].location, Shard):
            raise InputError("CISS requires y to be passed, but the target y is None.")
        labels = Labels.of_shards(matrix) if y is None else Labels.of_targets(y, matrix)
        settings = Settings(
            CANDIDATES if isinstance(self.C, str) else [self.C],
            self.loss == "squared_hinge",
            self.class_weight,
            self.n_folds,
            self.tol,
            self.max_passes,
            self._seed(),
        )
        trained = train(matrix, labels, settings)
        self.classes_, self.class_sizes_ = labels.classes, labels.sizes
        self.multilabel_ = labels.is_multilabel
        self.components_, self.intercept_ = trained.weights.T, trained.biases.astype(np.float32)
        self.objectives_, self.gaps_ = trained.objectives, trained.gaps
        self.C_, self.n_passes_ = trained.cost, trained.passes
        self.thresholds_, self.sigmoids_ = np.zeros(len(labels.sizes)), np.empty((0, 2))
        self.f1_ = np.full(len(labels.sizes), np.nan)
        self.error_: float | None = None
        if self.n_folds:
            self.thresholds_, self.sigmoids_, _ = calibrate(trained.histograms, self.multilabel_)
            self.f1_ = best_f1(trained.histograms)
            self.error_ = error_at(trained.histograms, self.thresholds_)
        self._warn()
        return self

    def transform(self, X: Any) -> Array:
        """The decision values w·x + b: documents × classes."""
        return self._place(X, partial(decision_values, self._term_rows(), self.intercept_))

    def decision_function(self, X: Any) -> Array:
        """The decision values less their thresholds. Of two classes, it gives the second's lead."""
        margins: Array = self.transform(X) - self.thresholds_
        is_binary = len(self.classes_) == 2 and not self.multilabel_
        return (margins[:, 1] - margins[:, 0]) / 2 if is_binary else margins

    def predict(self, X: Any) -> Array:
        """A label for each row; or for multi-label data, an indicator matrix."""
        values = self.transform(X)
        chosen = self._rule.choose(values)
        return chosen.astype(int) if self.multilabel_ else self.classes_[chosen.argmax(axis=1)]

    @available_if(lambda self: self.n_folds)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        values = self.transform(X)
        return self._rule.probabilities(values)

    def check_parameters(self) -> None:
        if self.C != "auto":
            check_range('C, unless it is "auto",', self.C, 1e-6, 1e6)
        check_choice("loss", self.loss, ("squared_hinge", "hinge"))
        if isinstance(self.class_weight, Mapping):
            for weight in self.class_weight.values():
                check_range("A class's weight", weight, 1e-6, 1e6)
        elif self.class_weight is not None:
            check_choice("class_weight, unless it is a dict,", self.class_weight, ["balanced"])
        if self.n_folds != 0 or self.C == "auto":
            check_count("n_folds", self.n_folds, least=2)
        check_range("tol", self.tol, 1e-6, 0.5)
        check_count("max_passes", self.max_passes)

    def n_axes_for(self, matrix: ShardedMatrix) -> int:
        return len(class_sizes(matrix)[0])

    @property
    def _rule(self) -> Rule:
        return Rule(self.thresholds_, self.sigmoids_, self.multilabel_)

    def _warn(self) -> None:
        sizes = self.class_sizes_
        if len(rare := self.classes_[sizes < min(_RARE_CLASS, sizes.max())]):
            notice = (
                f"Too few documents to learn a class well, under {_RARE_CLASS}: {listing(rare)}."
            )
            warnings.warn(notice, SemspaceWarning, stacklevel=3)
        if len(late := self.classes_[self.gaps_ > self.tol]):
            notice = (
                f"After {self.max_passes} passes {listing(late, 5)} have not converged: "
                f"the gap is {self.gaps_.max():.1e}. Raise max_passes, lower C, or scale the rows."
            )
            warnings.warn(notice, SemspaceWarning, stacklevel=3)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
