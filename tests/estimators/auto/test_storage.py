import numpy as np
from scipy import sparse

from ranvier import AutoRegressor


def test_mostly_zero_columns_are_learned_alike_whether_stored_dense_or_sparse():
    random = np.random.default_rng(0)
    X = random.random((400, 100)) * (random.random((400, 100)) < 0.1)
    y = X[:, :10].sum(axis=1) ** 2
    first, second = (
        AutoRegressor(effort="quick", random_state=0).fit(rows, y).predict(X)
        for rows in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(first, second, atol=1e-3)
