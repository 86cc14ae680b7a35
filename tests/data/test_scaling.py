"""Summaries and scalings, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from ranvier.data.scaling import Scaling, Summary

random = np.random.default_rng(0)


def summarise(*blocks):
    summary = Summary.empty(blocks[0].shape[1])
    for block in blocks:
        summary.add_rows(np.ascontiguousarray(block, float), np.ones(len(block)))
    return summary


@settings(derandomize=True, deadline=None, database=None)
@given(
    arrays(float, (12, 3), elements=st.sampled_from([0, 0, np.nan, -3.5, 1, 2, 900])),
    arrays(float, 12, elements=st.sampled_from([0.25, 1, 7])),
    st.integers(1, 11),
)
def test_dense_and_sparse_pieces_add_up_to_the_weighted_whole(rows, weights, cut):
    summary = Summary.empty(3)
    summary.add_rows(rows[:cut], weights[:cut])
    summary.add_sparse(sparse.csr_array(rows[cut:]), weights[cut:])
    masked = np.ma.masked_invalid(rows)

    def average(values):
        return np.ma.average(values, axis=0, weights=weights).filled(0)

    assert_allclose(summary.mean, average(masked), atol=1e-9)
    assert_allclose(summary.deviation, np.sqrt(average((masked - average(masked)) ** 2)), atol=1e-6)
    assert_allclose(summary.nonzero_share, average(masked != 0), atol=1e-12)
    assert_array_equal(summary.low, masked.min(axis=0).filled(np.inf))
    assert_array_equal(summary.high, masked.max(axis=0).filled(-np.inf))
    assert_array_equal(summary.has_blanks, np.isnan(rows).any(axis=0))


@pytest.mark.parametrize(("centre", "spread"), [(1.7e9, 1e-2), (0, 1e-12), (-1e100, 1e95)])
def test_standardising_loses_no_digits(centre, spread):
    rows = centre + spread * random.normal(size=(1000, 1))
    scaling = Scaling.of(summarise(rows), "standard")
    standard = (rows - scaling.centre) * scaling.factor
    assert_allclose([standard.mean(), standard.std()], [0, 1], atol=1e-4)


def test_a_column_that_differs_only_by_rounding_is_constant():
    scaling = Scaling.of(summarise(np.array([[0.1 + 0.2, 14.62, np.nan], [0.3, 14.62, np.nan]])), "standard")
    assert_array_equal(scaling.factor, 0)
    assert_array_equal(scaling.invertible().factor, 1)


def test_a_mostly_zero_column_keeps_its_zeros_and_has_values_near_one():
    rows = np.where(np.arange(1000) % 100 == 0, 255.0, 0)[:, None]
    scaling = Scaling.of(summarise(rows), "sparing")
    assert_allclose([scaling.centre[0], scaling.scale[0]], [0, 255])


def test_only_columns_shown_to_be_far_off_are_revised():
    first, second = random.normal(size=(2, 100, 3))
    scaling = Scaling.of(summarise(first), "standard")
    second *= [1, 50, 1e-3]
    revised = scaling.revised(summarise(first, second))
    assert_allclose(
        revised.scale, [scaling.scale[0], np.vstack([first, second])[:, 1].std(), scaling.scale[2]]
    )
