"""A block of sparse rows."""

from collections.abc import Sequence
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
        indptr = _pointers(lengths[kept])
        return self._replace(indptr=indptr, indices=self.indices[entries], data=self.data[entries])

    def take(self, rows: Array) -> Self:
        """The rows at these positions. The work follows their size, not the block's."""
        taken = self.as_scipy()[rows]
        return self._replace(indptr=taken.indptr, indices=taken.indices, data=taken.data)

    def transposed(self) -> Self:
        turned = self.as_scipy().tocsc()
        return type(self)(turned.indptr, turned.indices, turned.data, self.n_rows)

    def without_zeros(self) -> Self:
        kept = self.data != 0
        indptr = _pointers(kept)[self.indptr]
        return self._replace(indptr=indptr, indices=self.indices[kept], data=self.data[kept])

    def packed(self) -> Array:
        """As one array, which is what can be set aside. The data must be float32."""
        parts = ([self.n_rows, self.n_columns], self.indptr, self.indices, self.data.view(np.int32))
        return np.concatenate(parts, dtype=np.int32)

    @classmethod
    def unpacked(cls, packed: Array) -> Self:
        """Views of the rows that an array starts with."""
        packed = np.require(packed, requirements="W")  # one signature, also after a transfer
        n_rows, n_columns = packed[:2].tolist()
        indptr, rest = np.split(packed[2:], [n_rows + 1])
        indices, data, _ = np.split(rest, [indptr[-1], 2 * indptr[-1]])
        return cls(indptr, indices, data.view(np.float32), n_columns)

    def row_sums(self) -> Array:
        totals: Array = np.diff(np.r_[0, np.cumsum(self.data, dtype=float)][self.indptr])
        return totals

    def to_scipy(self) -> "scipy.sparse.csr_matrix":
        """A copy in canonical form."""
        return self.as_scipy().sorted_indices()

    def as_scipy(self) -> "scipy.sparse.csr_matrix":
        """A view, with the columns of a row in no order."""
        import scipy.sparse

        arrays = (self.data, self.indices, self.indptr)
        return scipy.sparse.csr_matrix(arrays, (self.n_rows, self.n_columns))


def stacked(blocks: Sequence[Rows]) -> Rows:
    indptrs, indices, data, n_columns = zip(*blocks, strict=True)
    indptr = _pointers(np.concatenate([np.diff(pointers) for pointers in indptrs]))
    return Rows(indptr, np.concatenate(indices), np.concatenate(data), n_columns[0])


def _pointers(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
