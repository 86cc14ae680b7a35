import numpy as np

from ranvier.data.marks import spreads


def test_a_constant_has_no_spread_even_if_its_mean_is_rounded():
    truth = np.column_stack([np.full(30, 0.1), np.arange(30), np.full(30, np.nan)])
    np.testing.assert_allclose(spreads(truth, np.full(30, 0.7)), [0, 0.7 * 30 * np.arange(30).var(), 0])
