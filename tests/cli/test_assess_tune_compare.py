import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ranvier

SMALL = "--hidden 8 --batch-size 32 --learning-rate 0.05 --epochs 10"
BUYS = f"shop.csv --target buys --drop spend {SMALL}"
SPEND = f"shop.csv --target spend --drop buys {SMALL}"


def test_one_hold_out_gives_fits_scores_and_pythons(run_json, shop):
    fitted, assessed = run_json(f"fit {BUYS}"), run_json(f"assess {BUYS} --holdout 0.2")
    model = ranvier.MLPClassifier(8, batch_size=32, learning_rate_init=0.05, max_iter=10)
    python = ranvier.assess(model, ranvier.read_table("shop.csv", drop="spend"), "buys", test_size=0.2)
    assert fitted["scores"] == assessed["scores"] == python.scores
    assert fitted["importance"][0]["column"] == "age"


def test_assess_reports_and_writes_each_rows_prediction(run, shop):
    shop.with_columns(shop["spend"].scatter(3, None)).write_csv("shop.csv")
    text = run(f"assess {SPEND} --folds 3 --repeats 2 --dependence TOWN -o out.csv").stdout
    for phrase in ("3-fold cross-validation, repeated 2 times", "95% interval", "In training", "Residuals"):
        assert phrase in text
    assert re.search(r"Top columns.*\n\n.*\n +age", text)
    assert "with town set to each value" in text
    answers = pl.read_csv("out.csv")
    assert answers["actual"].to_list() == shop["spend"][answers["row"] - 1].to_list()
    assert (answers.height, answers["fold"].max()) == (398, 6)


def test_fit_points_out_a_leak_and_overfitting_is_stated(run, shop):
    assert "Column 'spend' gives the target away" in run(f"fit shop.csv --target buys {SMALL}").stdout
    pl.DataFrame(np.random.default_rng(0).normal(size=(60, 20))).write_csv("noise.csv")
    text = run("assess noise.csv --target 1 --hidden 8 --alpha 0.001 --epochs 30 --folds 3").stdout
    assert "The model overfits" in text
    assert "no better than the baseline" in text


@pytest.mark.parametrize("command", ["fit", "assess --folds 3"])
def test_groups_are_no_input_and_times_come_last(run_json, shop, command):
    grouped = run_json(f"{command} {SPEND} --group town")
    assert [column["column"] for column in grouped["importance"]] == ["age"]
    assert grouped["scored_rows"] in (200, *shop["town"].value_counts()["count"])
    later = run_json(f"{command} {SPEND} --time age")
    assert later["baseline"]["r2"] < -1
    assert run_json(f"{command} {SPEND} --time-order")["baseline"]["r2"] > -0.2


@pytest.mark.parametrize(
    "target", ["--target buys --drop spend", "--formula log(spend)~age*town", "--formula factor(buys)~age"]
)
def test_a_saved_model_scores_as_in_fit(run, run_json, shop, target):
    shop[:150].write_csv("old.csv")
    shop[150:, ::-1].write_csv("new.csv")
    fitted, again = (
        run_json(f"fit old.csv {target} {SMALL} --test new.csv -o m"),
        run_json("assess m new.csv"),
    )
    assert (again["scores"], again["measured_on"]) == (fitted["scores"], "test")
    assert "do not show how the model will do" in run("assess m old.csv").stdout


def test_a_model_fitted_to_an_array_needs_its_target_named(run, run_json, shop):
    ranvier.save(
        ranvier.MLPRegressor(hidden_layer_sizes=(), alpha=0.01).fit(
            shop[:99, ["age"]].to_numpy(), shop["spend"][:99].to_numpy()
        ),
        "m",
    )
    shop["spend", "age"].write_csv("new.csv")
    assert "--target" in run("assess m new.csv", code=2).stderr
    assert run_json("assess m new.csv --target spend")["scores"]["r2"] > 0.9


def test_compare(run, shop):
    text = run(f"compare {BUYS} --folds 3 --positive no").stdout
    assert re.search(r"baseline .* worse", text)
    assert re.search(r"A simpler model is as good as mlp.*linear", text)
    assert "failed" not in text


def test_tune_searches_a_space_and_saves_the_winner(run, run_json, shop):
    line = (
        "tune shop.csv --target spend --drop buys --epochs 9 --folds 2 --candidates 5 --checkpoint state -o m"
    )
    space = "--space", "hidden=none 4,3", "--space", "learning-rate=0.01..0.1"
    result, saved = run_json(line, *space), ranvier.load("m")
    assert saved.learning_rate_init == result["best_params"]["learning_rate_init"]
    assert {tuple(each["params"]["hidden_layer_sizes"]) for each in result["candidates"]} == {(), (4, 3)}
    assert not Path("state").exists()
    assert re.search(r"Chosen: --hidden \S+ --learning-rate 0\.\d+\n", run(line, *space).stdout)
    assert "40 held-out rows" in run("show m").stdout


@pytest.mark.parametrize("method", ["vote", "average", "boost"])
def test_ensembles_save_show_and_predict(run, run_json, shop, method):
    assert (
        run_json(f"fit {BUYS} --ensemble {method} --members 3 --threshold 0.4 -o m")["scores"]["accuracy"]
        > 0.85
    )
    assert re.search(rf"{method} +8 ", run("show m").stdout)
    assert run("predict m shop.csv").stdout.split()[1:] == ranvier.load("m").predict(shop).tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"assess {BUYS} --folds 1", "--folds must be"),
        (f"assess {BUYS} --folds 3 --holdout 0.2", "either --folds or --holdout"),
        (f"assess {BUYS} --time-order --repeats 2", "--repeats needs"),
        (f"assess {BUYS} --group town --time age", "only one of"),
        (f"assess {BUYS} --group buys", "is the target"),
        (f"assess {BUYS} --time town", "must be numbers or dates"),
        (f"assess {BUYS} --dependence id", "no input column 'id'"),
        (f"assess {BUYS} -o shop.csv", "would overwrite"),
        (f"assess {BUYS} --alpha -1", "--alpha must be"),
        (f"assess {BUYS} --scheduler nonsense://", "No Dask scheduler"),
        ("assess m shop.csv --folds 3", "--folds does not apply to a saved model"),
        (f"compare {BUYS} --scoring rmse", "--scoring must be one of"),
        (f"tune {BUYS} --space hidden=4", "both given and in the --space"),
        (f"tune {BUYS} --space depth=4", "--space takes"),
        (f"tune {BUYS} --space alpha=1..0.1", "to a higher one"),
        (f"tune {BUYS} --space alpha=-1", "--alpha must be"),
        (f"tune {BUYS} --checkpoint shop.csv", "would overwrite"),
        (f"fit {BUYS} --members 3", "--members needs --ensemble"),
        (f"fit {BUYS} --ensemble stack", "--ensemble must be one of"),
        (f"fit {BUYS} --ensemble vote --members 0", "--members must be"),
    ],
)
def test_bad_input_gets_one_message(run, shop, line, message):
    errors = run(line, code=2).stderr
    assert message in errors
    assert errors.count("Error: ") == 1
    assert [path.name for path in Path().iterdir()] == ["shop.csv"]
