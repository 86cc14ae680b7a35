"""The Auto estimators on the command line."""

import io

import numpy as np
import polars as pl
import pytest


@pytest.mark.usefixtures("shop")
def test_fit_blends_networks_and_predict_gives_intervals(run, run_json):
    fitted = run_json("fit shop.csv --target spend --drop buys --effort quick --time-limit 600 -o m")
    assert sum(member["weight"] for member in fitted["members"]) == pytest.approx(1)
    shown = run("show m").stdout
    assert "AutoRegressor" in shown
    assert all(f"{member['weight']:.3f}" in shown for member in fitted["members"])

    answers = pl.read_csv(io.StringIO(run("predict m shop.csv --interval 0.9 --keep spend").stdout))
    assert answers.columns == ["spend", "prediction", "lower", "upper"]
    assert answers.select(pl.col("spend").is_between("lower", "upper").mean()).item() > 0.8
    assert "between 0 and 1" in run("predict m shop.csv --interval 90", code=2).stderr


@pytest.mark.usefixtures("shop")
def test_the_default_is_auto_and_a_network_option_means_an_mlp(run, run_json):
    for options, estimator in [("", "AutoClassifier"), ("--class-weight balanced", "MLPClassifier")]:
        run(f"fit shop.csv --target buys -o m {options}")
        assert run_json("show m")["estimator"] == estimator
        assert "--interval needs a regression" in run("predict m shop.csv --interval 0.9", code=2).stderr


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model auto --hidden 8", "--hidden does not apply to --model auto"),
        ("--model mlp --effort quick", "--effort does not apply to --model mlp"),
        ("--effort quick --hidden 8", "Leave one of them out"),
        ("--effort fast", "--effort must be one of"),
        ("--time-limit -4", "--time-limit must be a number above 0; got -4"),
    ],
)
def test_options_that_do_not_go_together_are_named(run, options, message):
    assert message in run(f"fit shop.csv --target buys -o m {options}", code=2).stderr


@pytest.mark.parametrize(("options", "worst_rmse"), [("--effort quick", 1.3), ("--hidden 64,64", 1.5)])
def test_groups_are_not_learned_by_heart(run, options, worst_rmse):
    random = np.random.default_rng(0)
    group = np.arange(200).repeat(12)
    traits = random.normal(size=(200, 5))[group] + random.normal(0, 0.01, (group.size, 5))
    y = traits[:, 0] + random.normal(size=200)[group]
    table = pl.DataFrame(traits).with_columns(group=group, y=y)
    table[:960].write_csv("old.csv")
    table[960:].write_csv("new.csv")
    run(f"fit old.csv --target y --group group -o m {options}")
    interval = "--interval 0.9" * ("effort" in options)
    answers = pl.read_csv(io.StringIO(run(f"predict m new.csv --keep y {interval}").stdout))
    assert np.sqrt(((answers["prediction"] - answers["y"]) ** 2).mean()) < worst_rmse
    if interval:
        assert answers.select(pl.col("y").is_between("lower", "upper").mean()).item() > 0.75
