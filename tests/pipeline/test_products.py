import numpy as np
import pytest
import scipy.sparse

from semspace.pipeline.matrices.products import project
from semspace.storage.rows import Rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 31, 63, 64, 65, 100, 128, 129, 300])
def test_a_product_equals_scipys_and_each_row_stands_alone(width, dtype):
    rng = np.random.default_rng(width)
    X = scipy.sparse.random_array((900, 500), density=0.5, format="csr", dtype="f4", rng=rng)
    X = scipy.sparse.vstack([0 * X[:1], X, 0 * X[:2]], format="csr")
    X.eliminate_zeros()
    rows = Rows(X.indptr.astype(np.int32), X.indices.astype(np.int32), X.data, X.shape[1])
    dense = rng.standard_normal((X.shape[1], width), dtype)
    product = project(dense, rows)
    np.testing.assert_allclose(product, X.astype(float) @ dense, atol=1e-4)
    for row in (0, 7):
        assert np.array_equal(project(dense, rows.take([row])), product[[row]])
