import json

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold

from ranvier import AutoClassifier, InputError, MLPClassifier, tune
from ranvier.workflows.learner import Learner

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SPACE = {"alpha": [1e-4, 1e-2, 1, 1e2, 1e4], "activation": ["relu", "tanh"]}


def standings(result):
    return [(each["params"], each["validation_scores"]) for each in result.candidates]


def test_the_scored_rows_have_no_part_in_the_choice(small, table):
    result = tune(small, table, "y", SPACE, cv=2)
    held = pl.Series(np.isin(np.arange(300), result.predictions["row"]))
    spoiled = tune(
        small,
        table.with_columns(size=pl.when(held).then(-pl.col("size")).otherwise("size")),
        "y",
        SPACE,
        cv=2,
    )
    assert standings(spoiled) == standings(result)
    assert spoiled.scores["accuracy"] < 0.5 < 0.8 < result.scores["accuracy"]
    assert [(each["n_candidates"], each["max_iter"]) for each in result.rounds] == [
        (10, 2),
        (4, 4),
        (2, None),
    ]
    refitted = clone(small).set_params(random_state=0, **result.best_params_).fit(table.drop("y"), table["y"])
    np.testing.assert_array_equal(result.best_estimator_.predict_proba(table), refitted.predict_proba(table))
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_the_last_round_is_a_grid_search_on_the_training_rows():
    X = np.random.default_rng(0).normal(size=(100, 30))
    y, space = X[:, :20].sum(axis=1) + 3 * X[::-1, 29], {"alpha": [1e-3, 10, 1e3]}
    result = tune(Ridge(), X, y, space, cv=KFold(4))
    rows = np.delete(np.arange(100), result.predictions["row"])
    oracle = GridSearchCV(Ridge(), space, cv=4, scoring="neg_root_mean_squared_error").fit(X[rows], y[rows])
    assert result.best_params_ == oracle.best_params_
    assert result.candidates[0]["validation_scores"] == pytest.approx([-oracle.best_score_])
    np.testing.assert_allclose(result.predictions["prediction"], oracle.predict(X[result.predictions["row"]]))


def test_coin_flips_score_as_chance_and_given_settings_stay():
    random = np.random.default_rng(0)
    X, flips = random.normal(size=(500, 5)), random.integers(2, size=500)
    result = tune(MLPClassifier(dropout=0.1, max_iter=6), X, flips, n_candidates=9, cv=2, refit=False)
    assert result.uncertainty["accuracy"]["low"] < 0.5 < result.uncertainty["accuracy"]["high"]
    searched = {name for each in result.candidates for name in each["params"]}
    assert searched == {"hidden_layer_sizes", "learning_rate_init", "weight_decay"}


def test_a_failing_candidate_is_reported_and_costs_no_other(small, table):
    result = tune(
        small.set_params(solver="sgd"), table, "y", {"learning_rate_init": [1e30, 0.1, 0.01, -1]}, cv=2
    )
    errors = {each["params"]["learning_rate_init"]: each["error"] for each in result.candidates}
    assert "diverged" in errors[1e30]
    assert "must be" in errors[-1]
    assert errors[0.1] is errors[0.01] is None
    with pytest.raises(InputError, match="Every candidate failed"):
        tune(small, table, "y", {"alpha": [-1, -2]}, cv=2)


def test_an_interrupted_search_resumes_without_repeating_a_fit(small, table, tmp_path, monkeypatch):
    fits, fit, limit = [], Learner.fit, [np.inf]

    def counted(*arguments, **more):
        if len(fits) >= limit[0]:
            raise KeyboardInterrupt
        fits.append(None)
        return fit(*arguments, **more)

    monkeypatch.setattr(Learner, "fit", counted)
    settings = {"cv": 2, "n_jobs": 1, "checkpoint": tmp_path / "search", "resume": True}
    unbroken, total = tune(small, table, "y", SPACE, cv=2), len(fits)
    limit[0] = total + 23
    with pytest.raises(KeyboardInterrupt):
        tune(small, table, "y", SPACE, **settings)
    limit[0] = np.inf
    with pytest.raises(InputError, match="other data or settings"):
        tune(small, table.with_columns(pl.col("noise") * 2), "y", SPACE, **settings)
    resumed = tune(small, table, "y", SPACE, **settings)
    assert (resumed.resumed_fits, len(fits)) == (23, 2 * total)
    assert (standings(resumed), resumed.scores) == (standings(unbroken), unbroken.scores)


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (AutoClassifier(), {}, "no default space"),
        (MLPClassifier, {}, "got the class MLPClassifier"),
        (MLPClassifier(), {"param_distributions": {"rate": [1]}}, "'rate', which is no parameter"),
        (MLPClassifier(), {"param_distributions": {"alpha": 1}}, "a list of values"),
        (MLPClassifier(), {"scoring": "rmse"}, "scoring must be one of 'accuracy'"),
        (MLPClassifier(), {"resume": True}, "needs the `checkpoint`"),
    ],
)
def test_refusals(table, estimator, settings, message):
    with pytest.raises(InputError, match=message):
        tune(estimator, table, "y", **settings)


def test_f1_can_choose_and_a_perfect_one_is_not_taken_as_sure():
    X = np.repeat([[-1.0], [1.0]], [150, 50], axis=0) + np.random.default_rng(0).normal(0, 0.1, (200, 1))
    space = {"alpha": [1e6, 0.01]}  # The first calls every row negative.
    result = tune(MLPClassifier((), solver="lbfgs"), X, X[:, 0] > 0, space, scoring="f1")
    assert (result.best_params, result.scores["f1"]) == ({"alpha": 0.01}, 1)
    # Wilson's lower end for 10 hits in 10 is 0.7225.
    assert result.uncertainty["f1"]["low"] == pytest.approx(2 * 0.7225 / 1.7225, abs=1e-4)


def test_f1_of_three_classes_is_the_mean_of_each_ones():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(300, 2)), random.uniform(0.5, 2, 300)
    y = np.digitize(X[:, 0] + random.normal(0, 0.5, 300), [0, 1.2])
    model, space = MLPClassifier((), solver="lbfgs"), {"alpha": [1e6, 0.01]}
    result = tune(model, X, y, space, scoring="f1", sample_weight=weights)
    rows, actual, answers = result.predictions["row", "actual", "prediction"]
    assert result.best_params == {"alpha": 0.01}
    assert result.scores["f1"] == pytest.approx(
        f1_score(actual, answers, average="macro", sample_weight=weights[rows])
    )
