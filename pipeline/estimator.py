"""What every model shares: scikit-learn's conventions, on SciPy and sharded matrices alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.products import project
from semspace.storage.errors import InputError
from semspace.storage.rows import Array, Rows


class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """An estimator that does maths on a documents × terms matrix."""

    kind: ClassVar[str]  # that of its space
    components_: Array
    n_features_in_: int
    random_state: Any
    _takes_counts = False  # and so refuses negative values

    @abstractmethod
    def check_parameters(self) -> None:
        """Raise an InputError for a parameter that cannot be used."""

    def transform(self, X: Any) -> Array:
        """The weighted sum of each document's term vectors."""
        return self._place(X, partial(project, self._term_rows()))

    def n_axes_for(self, matrix: ShardedMatrix) -> int:
        """The most axes that a fit on this matrix can give."""
        return int(min(self.get_params()["n_components"] or matrix.n_columns, matrix.n_columns))

    def _sharded(self, X: Any, reset: bool) -> ShardedMatrix:
        digest = X.columns_digest if isinstance(X, ShardedMatrix) else None
        if reset:
            self.columns_digest_: str | None = digest
        if not isinstance(X, ShardedMatrix):
            X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float32)
            if self._takes_counts:
                check_non_negative(X, f"{type(self).__name__}, which takes counts")
            return ShardedMatrix.from_scipy(_checked_csr(X))
        if reset:
            self.n_features_in_ = X.n_columns
        elif X.n_columns != self.n_features_in_ or self.columns_digest_ not in (None, digest):
            raise InputError(
                "X has other terms or another weighting than the model was fitted on. Make it with "
                "corpus.matrix(like=...), naming the space or the matrix of the fit."
            )
        return X

    def _term_rows(self) -> Array:
        """The components as terms × axes, laid out for `project`."""
        check_is_fitted(self)
        return np.require(self.components_.T, np.float32, ["C", "W"])

    def _place(self, X: Any, fold_in: Callable[[Rows], Array]) -> Array:
        return np.concatenate(self._sharded(X, reset=False).map(fold_in))

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self._takes_counts
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _checked_csr(X: Any) -> scipy.sparse.csr_array:
    matrix = scipy.sparse.csr_array(X)
    matrix.check_format(full_check=True)  # kernels trust the indices
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
