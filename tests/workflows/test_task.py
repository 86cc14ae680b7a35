from datetime import date

import numpy as np
import polars as pl
import pytest

from ranvier.errors import InputError
from ranvier.workflows.task import detect_task


def kind(name, values):
    return detect_task(pl.DataFrame({name: values})).kind


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("y", [0, 1]),
        ("y", [2, 4, 4, 2, None]),
        ("y", [0.0] * 99 + [1.0]),
        ("y", [True, False]),
        ("y", list(range(10)) * 20),
        ("y", np.repeat([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29])),
        ("letterClass", list(range(26)) * 3),
        ("y", pl.Series(["a", "b", "c"], dtype=pl.Categorical)),
    ],
)
def test_classes(name, values):
    assert kind(name, values) == "classification"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("y", [0.5, 1.5] * 9),
        ("y", [10, 250]),
        ("y", [1, 2, 3, 4, 5, 6]),
        ("y", [7] * 30),
        ("y", list(range(18, 65)) * 20),
        ("y", np.random.default_rng(0).poisson(1.5, 300)),
        ("y", np.repeat(range(3, 10), [30, 216, 2138, 2836, 1079, 193, 5])),
        ("exam score", [1, 2, 3, 4, 5] * 20),
    ],
)
def test_quantities(name, values):
    assert kind(name, values) == "regression"


def test_dates_are_refused():
    with pytest.raises(InputError, match="'when' holds dates"):
        kind("when", [date(2020, 1, 1), date(2020, 1, 2)])
