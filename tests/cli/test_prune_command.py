import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

from ranvier import Hopfield, RecurrentRegressor, load, save


@pytest.fixture
def fitted(run, shop):
    run("fit shop.csv --target buys --drop spend --hidden 12 -o net.rnv")


def test_a_model_is_pruned_shown_and_used(run, shop, fitted):
    said = run("prune net.rnv shop.csv -o small.rnv").stdout
    small = load("small.rnv")
    assert f"from 73 weights to {small.n_weights_}." in said
    assert "pruned by obs" in said
    assert "40 held-out rows" in said
    assert small.n_weights_ < 20
    assert "pruned by obs" in run("show small.rnv").stdout
    answers = pl.read_csv(run("predict small.rnv shop.csv").stdout.encode())["prediction"]
    assert (answers == shop["buys"]).mean() > 0.95


def test_an_unused_column_may_be_missing(run, shop):
    shop.with_columns(buys=pl.col("age") > 40).write_csv("shop.csv")
    run("fit shop.csv --target buys --drop spend --hidden 12 -o net.rnv")
    assert "Columns no longer used: town." in run("prune net.rnv shop.csv -o small.rnv").stdout
    assert "training rows themselves" in run("assess small.rnv shop.csv").stdout
    shop.select("age").write_csv("ages.csv")
    assert run("predict small.rnv ages.csv").stdout == run("predict small.rnv shop.csv").stdout


def test_validation_and_test_files(run, run_json, shop):
    labelled = shop.with_columns(buys=(pl.col("buys") == "yes").cast(int) * 10 + 2).drop("spend")
    for number, name in enumerate(["train.csv", "choose.csv", "test.csv"]):
        labelled.gather_every(3, number).write_csv(name)
    run("fit train.csv --target buys --task classification --hidden 12 -o net.rnv")
    result = run_json(
        "prune net.rnv train.csv --validation choose.csv --test test.csv --size 25% -o small.rnv"
    )
    assert result["n_weights"] <= 18
    assert result["pruning"]["path"][0]["score"] == pytest.approx(
        run_json("assess net.rnv choose.csv")["scores"]["accuracy"]
    )
    assert result["scores_before"] == run_json("assess net.rnv test.csv")["scores"]
    assert result["scores"] == run_json("assess small.rnv test.csv")["scores"]
    assert "66 rows of test.csv" in run("show small.rnv").stdout


@pytest.mark.parametrize("split", ["--group person", "--time day", "--time-order"])
def test_the_rows_are_split_as_in_the_fit(run, run_json, split):
    """Each person has six nearly equal rows, and a class that nothing tells."""
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(100), 6)
    table = pl.DataFrame(random.normal(size=(100, 12))[people] + random.normal(0, 0.01, (600, 12)))
    table.with_columns(person=people, day=people, ill=random.choice(["yes", "no"], 100)[people]).write_csv(
        "t.csv"
    )
    run(f"fit t.csv --target ill --hidden 16 --solver lbfgs --alpha 0.01 {split} -o net.rnv")
    for model, output in ("net.rnv", "small.rnv"), ("small.rnv", "smaller.rnv"):
        assert run_json(f"prune {model} t.csv --size 95% -o {output}")["pruning"]["path"][0]["score"] < 0.75
    assert run_json("prune net.rnv t.csv --size 95% --group", "")["pruning"]["path"][0]["score"] > 0.9


def test_the_rows_are_weighed_as_in_the_fit(run, run_json, shop):
    shop.with_columns(share=pl.col("age") // 25).write_csv("shop.csv")
    run("fit shop.csv --target buys --drop spend --weight share --hidden 4 -o net.rnv")
    usual, given, none = (
        run_json("prune net.rnv shop.csv --size 20", *more)["pruning"]
        for more in ([], ["--weight", "share"], ["--weight", ""])
    )
    assert usual == given != none


@pytest.mark.parametrize("command", ["assess", "export", "predict", "prune"])
def test_models_that_take_no_table_are_refused(run, shop, command):
    save(Hopfield().fit([[1, -1, 1]]), "memory.rnv")
    save(RecurrentRegressor(2, max_iter=1).fit(shop["age"].to_numpy()), "series.rnv")
    assert "holds a Hopfield memory" in run(f"{command} memory.rnv shop.csv", code=2).stderr
    assert "this one is recurrent" in run(f"{command} series.rnv shop.csv", code=2).stderr


def test_distilling_is_reported(run, shop):
    run("fit shop.csv --target spend --drop buys --effort quick -o auto.rnv")
    assert (
        "first distilled into one network of 49 weights" in run("prune auto.rnv shop.csv --hidden 8").stdout
    )


def test_a_formula_with_a_computed_response(run, run_json, shop):
    run("fit shop.csv --hidden 6 -o net.rnv --formula", "log(spend) ~ age + town")
    assert run_json("prune net.rnv shop.csv --test shop.csv --tolerance 0.01")["scores"]["r2"] > 0.97


def test_images(run, run_json):
    np.savez("digits.npz", images=load_digits().images[:400], labels=load_digits().target[:400])
    run("fit digits.npz --hidden 30 --augment none -o net.rnv")
    result = run_json("prune net.rnv digits.npz --size 50%")
    assert result["n_weights"] <= 1130
    assert result["pruning"]["path"][-1]["score"] > 0.9


def test_growing(run_json, shop):
    assert (
        run_json("fit shop.csv --target buys --drop spend --hidden grow -o net.rnv")["layers"][0]["units"] < 5
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("shop.csv -o net.rnv", "would overwrite"),
        ("shop.csv --size 150%", "--size must be"),
        ("shop.csv --size many", "200 or 10%"),
        ("shop.csv --method best", "--method must be"),
        ("shop.csv --hidden 4", "--hidden is only for"),
        ("shop.csv --labels x", "applies only to images"),
        ("shop.csv --validation shop.csv --validation-labels x", "applies only to images"),
        ("few.csv", "Give --validation"),
        ("odd.csv", "no class 'maybe'"),
    ],
)
def test_mistakes_are_explained(run, shop, fitted, line, message):
    shop.head(6).write_csv("few.csv")
    shop.with_columns(buys=pl.col("buys").replace("no", "maybe")).write_csv("odd.csv")
    assert message in run(f"prune net.rnv {line}", code=2).stderr
