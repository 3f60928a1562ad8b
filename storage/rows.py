"""A block of sparse rows."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import scipy.sparse

Array = NDArray[Any]


class Rows(NamedTuple):
    """Documents × terms in CSR form, as the bare arrays that kernels take.

    `indptr` and `indices` are int32. A row holds no column twice, and its columns are in no order.
    """

    indptr: Array
    indices: Array
    data: Array
    n_columns: int

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def nbytes(self) -> int:
        return self.indptr.nbytes + self.indices.nbytes + self.data.nbytes

    def select(self, kept: Array | None) -> Self:
        """The rows where `kept` is true, or all of them for None."""
        if kept is None:
            return self
        lengths = np.diff(self.indptr)
        entries = np.repeat(kept, lengths)
        indptr = np.concatenate([[0], np.cumsum(lengths[kept])]).astype(np.int32)
        return self._replace(indptr=indptr, indices=self.indices[entries], data=self.data[entries])

    def to_scipy(self) -> "scipy.sparse.csr_matrix":
        """A copy in canonical form."""
        import scipy.sparse

        arrays = (self.data, self.indices, self.indptr)
        return scipy.sparse.csr_matrix(arrays, (self.n_rows, self.n_columns)).sorted_indices()
