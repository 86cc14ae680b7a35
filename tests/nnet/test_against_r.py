"""Model matrices, objectives, outputs and Hessians against the numbers that from_r/record.R recorded."""

import numpy as np
import polars as pl
import pytest

from ranvier import nnet
from ranvier.data.formula_fitting import fit_formula
from ranvier.data.schema import Schema
from ranvier.formats.records import pack, unpack

BY_WEIGHT = object()
CASES = {
    "logistic": ("p ~ x + g", 2, {"decay": 0.1}),
    "linear": ("y ~ x * h", 3, {"skip": True, "decay": BY_WEIGHT}),
    "entropy": ("p ~ x", 2, {"entropy": True, "weights": "w", "decay": 0.01}),
    "two_classes": ("h ~ x + p", 2, {}),
    "two_declared": ("sick ~ x + p", 2, {"skip": True, "decay": BY_WEIGHT}),
    "softmax": ("g ~ x + dose", 2, {"weights": "w", "decay": 0.1}),
    "softmax_declared": ("dose ~ x + g", 2, {"skip": True, "decay": BY_WEIGHT}),
    "indicators": ("dose ~ x", 2, {"softmax": False, "decay": 0.1}),
    "two_indicators": ("sick ~ x", 1, {"softmax": False}),
    "counts": ("n1 + n2 + n3 ~ x", 2, {"softmax": True, "weights": "w"}),
    "several": ("cbind(y, x) ~ p", 2, {"linout": True}),
    "no_hidden": ("factor(cyl) ~ x + p", 0, {"skip": True, "decay": 0.2}),
    "blanks": ("log(y) ~ scale(x) + gappy", 1, {"subset": [*range(19, -1, -1), 4]}),
    "saturated": ("p ~ big + x", 3, {"spread": 14}),
    "saturated_entropy": ("p ~ big + x", 3, {"spread": 14, "entropy": True}),
    "saturated_classes": ("sick ~ big + x", 2, {"spread": 0.1, "skip": True}),
    "saturated_softmax": ("dose ~ big + x", 1, {"spread": 3, "skip": True, "weights": "w", "decay": 0.1}),
}


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_model_matrix_is_rs(table, formula, matrix, library):
    X = table.drop(columns="y")
    if library == "polars":
        X = pl.from_pandas(X).cast({name: pl.Enum(list(X[name].cat.categories)) for name in ("dose", "sick")})
    schema = unpack(pack(fit_formula(formula, X), Schema, {}, ""), Schema, {}, "")

    def plain(name):
        return name.replace("`", "").replace('"', "'").replace(" ", "")

    assert [plain(field.name) for field in schema.fields] == list(map(plain, matrix["names"]))
    sums = np.array(schema.read(X)) @ np.sin(np.arange(len(X)) + 1)
    np.testing.assert_allclose(sums, matrix["sums"], rtol=1e-11, atol=1e-12)


@pytest.mark.filterwarnings("ignore:2 of 21 rows have blanks")
@pytest.mark.parametrize("name", CASES)
def test_the_same_weights_give_rs_numbers(table, networks, name):
    (formula, size, options), expected = CASES[name], networks[name]
    options, places = dict(options), np.arange(expected["count"][0]) + 1
    if options.get("decay") is BY_WEIGHT:
        options["decay"] = places / 100
    start = options.pop("spread", 1) * np.sin(places**2)
    fit = nnet(formula, table, size, Wts=start, maxit=0, Hess=True, **options)

    assert list(fit.n) == expected["n"]
    np.testing.assert_array_equal(fit.wts, start)
    assert fit.value == pytest.approx(expected["value"][0], rel=1e-11)
    np.testing.assert_allclose(fit.fitted_values.ravel(), expected["fitted"], rtol=0, atol=1e-12)
    if "subset" not in options:
        np.testing.assert_array_equal(fit.predict_raw(table), fit.fitted_values)
    largest = max(*np.abs(expected["hessian"]), fit.value)  # Differences of gradients round at this size.
    np.testing.assert_allclose(fit.Hessian @ np.cos(places), expected["hessian"], rtol=0, atol=1e-7 * largest)
