import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import ranvier
from ranvier import MLPClassifier
from ranvier.data.raw import Raw
from ranvier.data.reading import ReadOptions
from ranvier.data.splits import copy_groups
from ranvier.workflows.assessment import assess_once
from ranvier.workflows.labelled import read_labelled
from ranvier.workflows.learner import Learner
from ranvier.workflows.rows import Rows
from ranvier.workflows.splitting import rows_to_score


@pytest.fixture
def assess(tmp_path):
    def assess(frame, hidden=32):
        frame.write_csv(tmp_path / "t.csv")
        data = read_labelled(str(tmp_path / "t.csv"), ReadOptions(), ["y"])
        settings = {"hidden_layer_sizes": hidden, "solver": "lbfgs", "alpha": 1e-4, "random_state": 0}
        single = assess_once(Learner.for_data(data, "mlp", settings), data.rows, None, seed=0)
        return single.card.report() | single.measurement

    return assess


def test_copies_of_rows_with_coin_flip_labels_score_as_chance(assess):
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(200, 10))).with_columns(
        y=pl.Series(random.integers(2, size=200))
    )
    report = assess(pl.concat([frame] * 4))
    assert report["scores"]["accuracy"] < 0.75
    assert "600 rows duplicate" in report["cautions"][0]


def test_rows_that_can_only_repeat_are_split_freely_and_reported(assess):
    report = assess(pl.DataFrame({"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50, "y": [0, 1, 1, 0] * 50}))
    assert (report["measured_on"], report["scores"]["accuracy"]) == ("holdout", 1)
    assert "duplicates 40 of the 40 rows" in report["cautions"][0]


def test_nothing_is_learned_from_held_out_rows(assess, monkeypatch):
    fitted, fit = [], Learner.fit
    monkeypatch.setattr(Learner, "fit", lambda *arguments: fitted.append(fit(*arguments)) or fitted[-1])
    x = np.linspace(0, 1, 50)
    frame = pl.DataFrame({"x": x, "y": x**2})
    held = rows_to_score(Rows(frame[["x"]], frame[["y"]], None), np.arange(50), seed=0)
    assess(frame)
    assess(frame.with_columns(pl.when(pl.Series(held)).then(pl.all() + 100).otherwise(pl.all()).name.keep()))
    assert np.array_equal(*(estimator.predict(x[:, None]) for estimator in fitted))


def test_a_column_in_the_summary_is_in_the_held_out_fit_too(assess):
    # A tenth of the values repeat, which is only just too many for an identifier.
    shops = np.array([*range(90), *range(10)])
    for seed in range(4):
        frame = pl.DataFrame({"shop_id": shops, "y": shops + np.arange(100) / 1000}).sample(
            100, shuffle=True, seed=seed
        )
        assert assess(frame, hidden=())["scores"]["r2"] > 0.99


@pytest.mark.parametrize("seed", range(20))
def test_every_class_stays_in_training_and_copies_stay_together(seed):
    random = np.random.default_rng(seed)
    X = pl.DataFrame(random.normal(size=(80, 4))[random.integers(80, size=120)])
    y = pl.DataFrame({"y": random.choice(["a", "b"], 110).tolist() + list("cdefghiijj")})
    rows = Rows(X, y, None)
    held = rows_to_score(rows, copy_groups(Raw.infer(X)), seed)
    assert held.any()
    assert rows.where(~held).labels == rows.labels
    assert not set(X.filter(held).rows()) & set(X.filter(~held).rows())


def test_scores_are_scikit_learns_with_weights_and_a_chosen_positive_class():
    random = np.random.default_rng(0)
    X, weights = pl.DataFrame(random.normal(size=(100, 2))), random.uniform(size=100)
    y = np.where(X[:, 0] + random.normal(size=100) > 0, "ill", "well")
    fitted = MLPClassifier((), random_state=0).fit(X, y).set_threshold(0.3, "ill")
    chances, answers = fitted.predict_proba(X), fitted.predict(X)
    assert ranvier.assess(fitted, X, y, cv="prefit", sample_weight=weights).scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, answers, sample_weight=weights),
            "log_loss": metrics.log_loss(y, chances, sample_weight=weights),
            "auc": metrics.roc_auc_score(y == "ill", chances[:, 0], sample_weight=weights),
            "precision": metrics.precision_score(y, answers, pos_label="ill", sample_weight=weights),
            "f1": metrics.f1_score(y, answers, pos_label="ill", sample_weight=weights),
            "recall": metrics.recall_score(y, answers, pos_label="ill", sample_weight=weights),
        }
    )


@pytest.mark.parametrize("formula", [None, "y ~ scale(x) + town + shop_id"])
def test_a_fit_to_some_rows_learns_nothing_from_the_others(tmp_path, formula):
    x = np.arange(40.0)
    towns = ["a", "b"] * 15 + ["c"] * 10
    pl.DataFrame({"x": x, "town": towns, "shop_id": x % 30, "y": x / 3}).write_csv(tmp_path / "t.csv")
    data = read_labelled(str(tmp_path / "t.csv"), ReadOptions(), ["y"], formula=formula)
    fitted = Learner.for_data(data, "mlp", {"hidden_layer_sizes": ()}).fit(data.rows.where(x < 30))
    encoder = fitted.model_.encoder
    assert [column.levels for column in encoder.schema.columns] == [(), ("a", "b"), ()]
    assert encoder.scaling.summary.mean[0] == pytest.approx(0 if formula else 14.5)
    assert fitted.input_names_[-1] == "shop_id"  # It repeats in the whole table, so it is no identifier.
