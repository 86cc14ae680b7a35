"""The parts of the search, against independent answers."""

import numpy as np
import pytest
from scipy import special

from ranvier.data.intervals import Intervals
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples, Inputs
from ranvier.estimators.auto.blending import blend
from ranvier.estimators.auto.kinds import EFFORTS
from ranvier.estimators.auto.portfolio import count_folds, portfolio
from ranvier.estimators.auto.table import Table

LOSSES = {"identity": Loss.squared_error, "logistic": Loss.logistic, "softmax": Loss.softmax}


def table_of(targets, link, n_outputs=1, groups=None):
    inputs = Inputs.dense(np.zeros((len(targets), 1), np.float32))
    examples = Examples(inputs, targets.reshape(-1, 1).astype(np.float32), LOSSES[link])
    return Table(examples, n_outputs, link, np.arange(len(targets)) if groups is None else groups, 1)


@pytest.mark.parametrize("link", LOSSES)
def test_the_blend_recovers_the_weights_that_made_the_targets(link):
    random, n_outputs = np.random.default_rng(0), 3 if link == "softmax" else 1
    scores = random.normal(size=(3, 20_000, n_outputs))
    truth = 1.2 * scores[0] + 0.5 * scores[1]
    targets = {
        "identity": truth + random.normal(size=truth.shape),
        "logistic": random.random(truth.shape) < special.expit(truth - 1),
        "softmax": (truth + random.gumbel(size=truth.shape)).argmax(axis=1),
    }[link]
    found = blend(table_of(targets, link, n_outputs), np.arange(20_000), scores)
    np.testing.assert_allclose(found.weights, [1.2, 0.5, 0], atol=0.05)
    np.testing.assert_allclose(found.shifts, -1 if link == "logistic" else 0, atol=0.05)


def test_parts_spread_a_rare_class_and_keep_copies_together():
    groups = np.arange(1000) // 2 * 2
    table = table_of(groups < 10, "logistic", groups=groups)
    parts = table.parts(5, np.random.default_rng(0))
    assert sorted(parts[:10]) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert (parts[::2] == parts[1::2]).all()


def test_work_and_held_out_rows_grow_more_slowly_than_the_table():
    def work(n_rows):
        table, effort = table_of(np.zeros(n_rows), "identity"), EFFORTS["normal"]
        assert np.count_nonzero(table.parts(5, np.random.default_rng(0)) == 0) <= 20_000
        return n_rows * count_folds(table, effort) * portfolio(table, effort)[0].epochs

    assert work(10_000) < work(1_000_000) < 5 * work(10_000)


@pytest.mark.parametrize(("coverage", "rank"), [(0.5, 10), (0.9, 18), (0.95, 19)])
def test_an_interval_reaches_the_conformal_rank(coverage, rank):
    errors = np.random.default_rng(0).permutation(np.arange(1.0, 20))
    intervals = Intervals.fit(np.zeros(19), errors, np.ones(19))
    assert intervals.half_widths(np.zeros(1), coverage) == pytest.approx(rank)
