"""Formulas on awkward data, bad formulas, and damaged stored ones."""

import builtins
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ranvier import DataWarning, InputError, MLPRegressor, load, nnet, save
from ranvier.data.formula_fitting import fit_formula
from ranvier.data.schema import Schema
from ranvier.formats.records import pack, unpack


def matrix(formula, training, new):
    schema = fit_formula(formula, training.drop(columns="y"))
    return dict(zip((field.name for field in schema.fields), schema.read(new), strict=True))


def test_transforms_keep_their_training_state(table):
    formula = "y ~ scale(x) + poly(p, 2) + C(cyl)"
    whole, two_rows = matrix(formula, table, table), matrix(formula, table, table[3:5])
    assert list(whole) == ["scale(x)", "poly(p, 2)1", "poly(p, 2)2", "C(cyl)6", "C(cyl)12"]
    for name, values in two_rows.items():
        np.testing.assert_array_equal(values, whole[name][3:5])


def test_any_name_can_be_a_column():
    frame = pd.DataFrame({"class": [1.0, 2], "a(b": [3.0, 4], "größe": [5.0, 6], "_0": [7.0, 8], "y": 0})
    [values] = matrix("y ~ I(class + `a(b` * größe - _0)", frame, frame).values()
    assert values.tolist() == [9, 18]


def test_a_date_stands_for_its_parts(table):
    table["day"] = pd.date_range("2024-01-01", periods=len(table))
    found = matrix("y ~ day", table, table[:2])
    assert found["day (days)"].tolist() == [19723, 19724]
    assert found["day (weekday)Tuesday"].tolist() == [0, 1]
    with pytest.raises(InputError, match=r"In log\(day\): 'day' holds dates"):
        matrix("y ~ log(day)", table, table)


def test_a_long_sum_is_no_deeper_than_a_short_one():
    frame = pd.DataFrame(np.eye(2, 1500)).add_prefix("v")
    assert len(fit_formula(f"y ~ {' + '.join(frame)}", frame).fields) == 1500


def test_an_unseen_level_takes_the_training_shares(table):
    with pytest.warns(DataWarning, match="'g' has values not seen in training.*'z'") as caught:
        found = matrix("y ~ g * x", table, pd.DataFrame({"g": ["z", "B "], "x": [3, 3]}))
    assert len(caught) == 1
    assert found["gb:x"].tolist() == [1, 3]


def test_a_blank_gets_a_prediction_and_one_warning(table):
    fit = nnet("y ~ g * x * p", table, 1, maxit=0, random_state=0)
    with pytest.warns(DataWarning, match="'x' has blanks") as caught:
        assert np.isfinite(fit.predict(table.assign(x=np.nan))).all()
    assert len(caught) == 1


def test_the_log_of_a_negative_number_is_a_blank_with_a_warning(table):
    table.loc[:2, "x"] = -1, 0, np.nan
    with pytest.warns(
        DataWarning, match=r"log\(x\) has no finite value in 2 of 24 rows, such as where x is -1"
    ):
        values = matrix("y ~ log(x)", table, table)["log(x)"]
    assert np.isnan(values).nonzero()[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ sepal.lenth", "no column 'sepal.lenth'. Did you mean 'Sepal.Length'"),
        ("yy ~ x", "no column 'yy'"),
        ("y ~ np.log(x)", "cannot call 'np.log'. It can call abs"),
        ("y ~ __import__('os')", "cannot call '__import__'"),
        ("y ~ I(x).real", "cannot be read"),
        ("y ~ I(x[0])", "cannot be read"),
        ("y ~ I(lambda: x)", "cannot be read"),
        ("y ~ I(x # 1)", "cannot be read"),
        ("y ~ I(x * 1e999)", "cannot be read"),
        ("y ~ body mass", "cannot be read.*backticks"),
        ("y ~ (x + p", "cannot be read"),
        ("y ~ x +", "cannot be read"),
        ("x + p", "needs a response"),
        ("~ x", "needs a response"),
        ("", "needs a response"),
        ("y ~ x | g", r"not with '\|'"),
        ("y ~ 2 * x", "2 cannot be a term"),
        ("y ~ x^0.5", "whole number above 0"),
        ("y ~ 1", "leaves no input"),
        ("y ~ x - x", "leaves no input"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ x + log(y)", "'y' is a response"),
        ("y * p ~ x", r"only \+ may join"),
        ("y + g ~ x", "must all hold numbers"),
        ("y ~ log(g)", r"In log\(g\): 'g' holds categories"),
        ("y ~ I(x == 'a')", "cannot be compared with text"),
        ("y ~ sqrt(x, 2)", "sqrt cannot take 2 arguments"),
        ("y ~ poly(x, 2, raw = TRUE)", "no argument named 'raw'"),
        ("y ~ poly(cyl, 3)", "at least 4 different values"),
        ("y ~ exp(poly(x, 2))", "cannot stand inside"),
        ("y ~ log(factor(cyl))", "cannot stand inside"),
        ("y ~ log(-x)", "no finite value in any row"),
        ("y ~ factor(x):factor(p):factor(big):factor(Sepal.Length)", "at most 100,000"),
        (f"y ~ ({' + '.join(f'I(x + {n})' for n in range(90))})^9", "more than 100,000 terms"),
        (f"y ~ {'x:' * 3000}x", "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
@pytest.mark.filterwarnings("ignore::ranvier.DataWarning")
def test_a_bad_formula_gets_a_clear_message(table, formula, message):
    with pytest.raises(InputError, match=message):
        nnet(formula, table, 1, maxit=0)


def test_nothing_is_evaluated_as_python(table, monkeypatch):
    X = table.drop(columns="y")
    fit_formula("y ~ log(p) + g", X)  # Importing runs code.
    with monkeypatch.context() as patch:
        for name in ("eval", "exec"):
            patch.delattr(builtins, name)
        schema = fit_formula("y ~ scale(x) * C(cyl) + I(p^2)", X)
        assert len(unpack(pack(schema, Schema, {}, ""), Schema, {}, "").read(X)) == 6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_saved_formula_predicts_without_formulaic_or_pandas(table, tmp_path):
    X = table[["x", "g"]]
    fit = MLPRegressor(hidden_layer_sizes=(2,), solver="lbfgs", max_iter=5).fit(
        X, table["y"], schema=fit_formula("y ~ log(x) * g", X)
    )
    save(fit, path := tmp_path / "m.rnv")
    np.testing.assert_array_equal(load(path).predict(table), fit.predict(table))
    script = (
        "import sys; sys.modules.update(formulaic=None, pandas=None); import ranvier\n"
        "print(ranvier.load(sys.argv[1]).predict([[2.0, 'b']])[0])"
    )
    printed = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True).stdout
    assert float(printed) == fit.predict([[2.0, "b"]])[0]


@pytest.mark.parametrize(
    "change",
    [
        {"expression": ["eval", "x"]},
        {"expression": ["log"]},
        {"expression": ["log", "g"]},
        {"expression": ["log", "absent"]},
        {"expression": ["poly", "x", "x", 1.0, 1.0]},
        {"expression": 1.0},
        {"expression": "g"},
        {"levels": ["a"]},
        {"terms": [[[2, False]]]},
        {"terms": [[[0, True]]]},
        {"terms": [[]]},
        {"terms": []},
    ],
    ids=str,
)
def test_a_damaged_formula_is_refused(table, change):
    data = pack(fit_formula("y ~ log(x) + g", table), Schema, {}, "")
    if isinstance(change.get("expression"), list):
        change = {"expression": {"$kind": "tuple", "items": change["expression"]}}
    (data["formula"] if "terms" in change else data["formula"]["variables"][0]).update(change)
    with pytest.raises(InputError):
        unpack(data, Schema, {}, "")
