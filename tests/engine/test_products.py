"""The forms of the matrix product."""

import itertools

import numba
import numpy as np
import pytest

from ranvier.engine.host import aligned_zeros, lanes
from ranvier.engine.matmul import multiply
from ranvier.engine.pointers import start_of
from ranvier.engine.skipping import multiply_skipping, skipping_pays
from ranvier.engine.tile import Product


@numba.njit
def _run(left, steps, right, bias, out, sizes, must_skip):
    operands = start_of(left), *steps, start_of(right), start_of(bias), np.int64(0), start_of(out)
    product = Product(*operands, out.shape[1], *sizes)
    if must_skip:
        multiply_skipping(product, product.out, 0)
    else:
        multiply(product)
    return skipping_pays(product)


def padded(matrix):
    rows, columns = matrix.shape
    room = aligned_zeros(rows * (columns + -columns % lanes(matrix.dtype)), matrix.dtype).reshape(rows, -1)
    room[:, :columns] = matrix
    return room


def product_of(left, right, bias, transposed=False, must_skip=False):
    """The result, and whether `multiply` chooses to skip zeros."""
    stored, out = padded(left.T if transposed else left), padded(np.tile(bias * np.nan, (len(left), 1)))
    steps = (1, stored.shape[1]) if transposed else (stored.shape[1], 1)
    skips = _run(stored, steps, padded(right), padded(bias), out, (*left.shape, right.shape[1]), must_skip)
    return out[:, : right.shape[1]], skips


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_form_agrees_with_numpy_and_with_the_others_to_the_bit(dtype):
    random = np.random.default_rng(0)
    sizes = (1, 7, 8, 300), (1, 17, 64, 65, 200), (1, 8, 9, 64, 150)
    for rows, depth, columns, filled in itertools.product(*sizes, (0, 0.2, 1)):
        left, right, bias = (
            random.normal(size=shape).astype(dtype)
            for shape in ((rows, depth), (depth, columns), (1, columns))
        )
        left *= random.random(left.shape) < filled
        usual, _ = product_of(left, right, bias)
        np.testing.assert_allclose(usual, bias + left.astype(float) @ right, atol=1000 * np.finfo(dtype).eps)
        for form in ((True, False), (False, True), (True, True)):
            np.testing.assert_array_equal(product_of(left, right, bias, *form)[0], usual)


@pytest.mark.parametrize("transposed", [False, True])
def test_zeros_are_skipped_where_there_are_many_and_nan_never_is(transposed):
    ones = np.ones((100, 200), np.float32)
    left = np.eye(100, dtype=np.float32)
    left[5, 70] = np.nan
    result, skips = product_of(left, ones, ones[:1], transposed)
    assert skips
    np.testing.assert_array_equal(result[:, 0], np.where(np.arange(100) == 5, np.nan, 2))
    assert not product_of(left + 1, ones, ones[:1], transposed)[1]
