import io

import numpy as np
import polars as pl
import pytest

from ranvier import load, nnet, save
from ranvier.solvers import SOLVERS

SPEND = "fit shop.csv --target spend --drop buys --hidden 2 --activation tanh"
FORMULA = "fit shop.csv --hidden 4 --activation tanh --solver bfgs --max-iter 60"


def predictions(result):
    return pl.read_csv(io.StringIO(result.stdout))


def test_a_formula_chooses_the_target_and_the_inputs(run, run_json, shop):
    report = run_json(f"{FORMULA} -o m --formula", "buys ~ log(age) * town")
    assert (report["targets"], report["inputs"]) == (["buys"], 5)
    assert report["scores"]["accuracy"] > 0.9
    assert "Left out (not in the formula): id, spend." in run("show m").stdout
    assert "Formula: buys ~ log(age) * town" in run("show m").stdout
    shop["town", "age"].write_csv("new.csv")
    assert (predictions(run("predict m new.csv"))["prediction"] == shop["buys"]).mean() > 0.9


def test_a_transformed_response_is_scored_and_predicted_on_its_scale(run, run_json, shop):
    shop[:50].write_csv("test.csv")
    fitted = run(f"{FORMULA} -o m --formula", "log(spend) ~ . - buys")
    answered = run("predict m shop.csv")
    assert all(
        "scale of log(spend)" in text for text in (fitted.stdout, answered.stderr, run("show m").stdout)
    )
    np.testing.assert_allclose(predictions(answered)["prediction"], shop["spend"].log(), atol=0.1)
    assert (
        run_json(f"{FORMULA} --test test.csv --formula", "scale(spend) ~ age + town")["scores"]["r2"] > 0.99
    )


@pytest.mark.parametrize(
    ("response", "labels"),
    [
        ("I(spend > 150)", ["FALSE", "TRUE"]),
        ("factor(floor(spend / 100))", ["0", "1", "2"]),
        ("factor(buys)", ["no", "yes"]),
    ],
)
def test_a_response_can_be_made_a_category(run_json, shop, response, labels):
    report = run_json(f"{FORMULA} --formula", f"{response} ~ age + town")
    assert report["confusion"]["labels"] == labels
    assert report["scores"]["accuracy"] > 0.85


def test_blanks_and_impossible_logs_keep_their_rows(run, shop):
    shop.with_columns(pl.col("age", "town").shift(3), spend=pl.col("spend") - 70).write_csv("shop.csv")
    result = run(f"{FORMULA} -o m --formula", "buys ~ log(spend) + age * town")
    assert result.stderr.count("log(spend) has no finite value") == 1
    assert "all 200 rows" in result.stdout
    assert predictions(run("predict m shop.csv"))["prediction"].count() == 200


def test_predict_and_show_serve_an_nnet(run, shop):
    save(fit := nnet("buys ~ scale(age) + town", shop, 2, skip=True, decay=0.1, random_state=0), "m")
    answers = predictions(run("predict m shop.csv --probabilities"))
    np.testing.assert_allclose(answers["probability_yes"], fit.predict_raw(shop)[:, 0], atol=1e-6)
    assert all(text in run("show m").stdout for text in ("NnetClassifier", "Skip connections", "14 weights"))


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_is_offered(run, run_json, shop, solver):
    assert solver in run("fit --help").stdout
    assert run_json(f"{SPEND} --solver {solver} --max-iter 2 -o m")["solver"] == solver


@pytest.mark.parametrize(
    ("options", "parameters"),
    [
        (
            "--target spend --solver gd --learning-rate 0.05 --tol 0.01",
            {"learning_rate_init": 0.05, "tol": 0.01},
        ),
        ("--target spend --line-search exact --n-init 2", {"line_search": "exact", "n_init": 2}),
        ("--target spend --solver lm --early-stopping --skip-layer", {"early_stopping": True, "skip": True}),
        (
            "--target town --coding portions --loss squared_error",
            {"coding": "portions", "loss": "squared_error"},
        ),
        ("--formula I(age/100)~spend --out-activation logistic", {"out_activation": "logistic"}),
    ],
)
def test_options_reach_the_estimator(run, shop, options, parameters):
    text = run(f"fit shop.csv --hidden 2 --max-iter 3 -o m {options}").stdout
    assert parameters.items() <= load("m").get_params().items()
    assert ("Skip connections" in text) == ("skip" in parameters)


def test_bayes_reports_its_noise_and_gives_error_bars(run, run_json, shop):
    shop.with_columns(pl.col("spend") + np.random.default_rng(1).normal(0, 5, 200)).write_csv("shop.csv")
    for text in run(f"{SPEND} --solver bayes -o m").stdout, run("show m").stdout:
        assert "Effective number of parameters" in text
        assert "Noise level" in text
    assert run_json("show m")["noise_std"] == pytest.approx([5], rel=0.2)
    answers = predictions(run("predict m shop.csv --std"))
    assert answers.columns == ["prediction", "std"]
    np.testing.assert_allclose(answers["std"], load("m").predict(shop, return_std=True)[1])


def test_error_bars_need_bayes(run, shop):
    run(f"{SPEND} --solver lm --max-iter 2 -o m")
    assert (
        "--std needs a regression trained with --solver bayes"
        in run("predict m shop.csv --std", code=2).stderr
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "either --target COLUMN or --formula"),
        ("--target buys --formula buys~age", "either --target COLUMN or --formula"),
        ("--formula buys~agee", "Did you mean 'age'?"),
        ("--formula log(buys)~age", "buys"),
        ("--formula log(spend)~age --task classification", "--task classification does not apply"),
        ("--target spend --solver lm --line-search exact", "--line-search needs --solver gd"),
        ("--target spend --solver lbfgs --early-stopping", "--early-stopping needs --solver"),
        ("--target spend --line-search exact --learning-rate 1", "needs --line-search fixed"),
        ("--target spend --hidden none --skip-layer", "needs a hidden layer"),
        ("--target spend --coding portions", "--coding does not apply to regression"),
    ],
)
def test_bad_options_get_a_message(run, shop, options, message):
    assert message in run(f"fit shop.csv {options}", code=2).stderr
