"""LSA as a scikit-learn estimator."""

import math
import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted

from semspace.pipeline.estimator import Model
from semspace.pipeline.lsa.geometry import check_exponent, fold_in
from semspace.pipeline.lsa.svd import truncated_svd
from semspace.pipeline.lsa.warm import Earlier
from semspace.storage.errors import SemspaceWarning, check_count, check_range
from semspace.storage.rows import Array


class LSA(Model):
    """Latent semantic analysis: the truncated SVD X ≈ VΣUᵀ of documents × terms.

    Parameters
    ----------
    n_components : the number of axes, k. It falls to the rank of X if that is lower.
    exponent : a document x is placed at xUΣ^exponent. Basili uses -1, and Leopold 1.
    tol : passes go on until `error_` is no larger.
    max_passes : the most reads of X. Stopping there gives a warning.
    random_state : the seed of the first block.

    Attributes
    ----------
    components_ : Uᵀ, axes × terms, float32.
    singular_values_ : Σ, largest first.
    runners_up_ : the next few axes, roughly, which a warm start needs.
    residuals_ : ‖XᵀXu - σ²u‖ / 2σ² for each axis, which bounds the relative error of σ.
    error_ : an estimate of the worst relative error of any σ.
    n_passes_ : how often X was read.
    mixed_axes_ : after a refit in a store, the axes that resemble no earlier one.
    frobenius_norm_, reconstruction_error_ : ‖X‖, and ‖X - XUUᵀ‖.
    """

    kind = "lsa"

    def __init__(
        self,
        n_components: int = 100,
        *,
        exponent: float = 0.0,
        tol: float = 1e-3,
        max_passes: int = 200,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.exponent = exponent
        self.tol = tol
        self.max_passes = max_passes
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, earlier: Earlier | None = None) -> Self:
        """Fit on a SciPy or NumPy matrix, or on `corpus.matrix()`. `earlier` is a warm start."""
        self.check_parameters()
        matrix = self._sharded(X, reset=True)
        svd = truncated_svd(
            matrix, self.n_components, self.tol, self.max_passes, self._seed(), earlier
        )
        self.components_ = svd.axes.T
        self.singular_values_ = svd.singular_values
        self.runners_up_ = svd.runners_up.T
        self.residuals_ = svd.residuals
        self.error_ = svd.error
        self.n_passes_ = svd.passes
        self.mixed_axes_: list[int] = []
        self.frobenius_norm_ = math.sqrt(svd.squared_norm)
        lost = svd.squared_norm - float(np.sum(svd.singular_values**2))
        self.reconstruction_error_ = math.sqrt(max(lost, 0))

        svd.warn_if_fewer_than(self.n_components)
        if svd.error > self.tol:
            notice = f"After {svd.passes} passes the error is {svd.error:.1e}. Raise max_passes."
            warnings.warn(notice, SemspaceWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> Array:
        """Fold documents in: XUΣ^exponent."""
        axes = self._term_rows()
        return self._place(X, partial(fold_in, axes, self.singular_values_**self.exponent))

    def inverse_transform(self, X: Any) -> Array:
        """The rank-k reconstruction of the documents with these vectors, as a dense matrix."""
        check_is_fitted(self)
        rows: Array = check_array(X) * self.singular_values_**-self.exponent @ self.components_
        return rows

    def check_parameters(self) -> None:
        for name in ("n_components", "max_passes"):
            check_count(name, getattr(self, name))
        check_range("tol", self.tol, 1e-12, 0.5)
        check_exponent(self.exponent)
