"""The same values give the same model, in whatever form they come."""

import datetime
import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.metrics import r2_score

from ranvier import MLPClassifier, MLPRegressor
from ranvier.engine.jit import Entry
from ranvier.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_family = pytest.mark.parametrize("solver", ["adam", "lbfgs"])

random = np.random.default_rng(0)
X = random.integers(0, 9, size=(60, 4)).astype(float)
y = X[:, 0] - X[:, 1]
COLUMNS = {
    "grams": [None if row % 7 == 0 else float(mass) for row, mass in enumerate(random.normal(4000, 500, 60))],
    "count": random.integers(1, 9, 60).tolist(),
    "region": random.choice(np.array(["NA", "None", "EU", None]), 60).tolist(),
    "code": random.choice(["01", "2", "x"], 60).tolist(),
    "member": (random.random(60) < 0.5).tolist(),
    "day": [
        datetime.datetime(2020, 1, 1) + datetime.timedelta(int(days)) for days in random.integers(0, 900, 60)
    ],
}
FRAME = pd.DataFrame(COLUMNS)


def regressor(solver="adam", **settings):
    return MLPRegressor(
        **{"hidden_layer_sizes": 6, "max_iter": 10, "random_state": 0} | settings, solver=solver
    )


def classifier():
    return MLPClassifier(6, max_iter=10, random_state=0)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


ARRAYS = {
    **{name: lambda a, name=name: a.astype(name) for name in ("i1", "i8", "f2", "f4", "g", ">f8", "O")},
    "fortran": np.asfortranarray,
    "slice": lambda a: np.repeat(a, 2, axis=0)[::2],
    "backwards": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.array,
    "list": lambda a: a.tolist(),
    "text": lambda a: a.astype(str),
    "pandas": pd.DataFrame,
}


@each_family
@pytest.mark.parametrize("form", ARRAYS)
def test_arrays_of_any_type_and_layout(form, solver, monkeypatch):
    weights = np.arange(60.0) % 3 + 1
    expected = regressor(solver).fit(X, y, weights).predict(X)
    monkeypatch.setattr(Entry, "_compile", lambda *_: pytest.fail("A new form of input compiled a kernel."))
    given = (
        ARRAYS[form](X),
        ARRAYS[form](y),
        ARRAYS[form](weights) if form != "pandas" else pd.Series(weights),
    )
    copies = deepcopy(given)
    assert_array_equal(regressor(solver).fit(*given).predict(given[0]), expected)
    for after, before in zip(given, copies, strict=True):
        assert_array_equal(after, before)


def test_booleans_and_unsigned_numbers():
    expected = regressor().fit((X > 3) * 1.0, y).predict((X > 3) * 1.0)
    for rows in (X > 3, (X > 3).astype(np.uint64)):
        assert_array_equal(regressor().fit(rows, y).predict(rows), expected)


def test_a_column_of_targets_is_a_vector():
    for model in (regressor(), classifier()):
        assert_array_equal(model.fit(X, y[:, None]).predict(X), model.fit(X, y).predict(X), strict=True)


@each_family
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_sparse_equals_dense(layout, kind, solver):
    dense = np.column_stack([X * (X > 5), 1000 + X[:, 0], np.where(X[:, 1] == 2, np.nan, X[:, 1]), 0 * y])
    matrix = getattr(sparse, f"{layout}_{kind}")(dense)
    model = regressor(solver).fit(matrix, y)
    expected = regressor(solver).fit(dense, y).predict(dense)
    for rows in (matrix, dense):
        assert_allclose(model.predict(rows), expected, atol=1e-4)
    assert_array_equal(matrix.toarray(), dense)


def test_repeated_and_unsorted_sparse_entries_are_summed_in_a_copy():
    matrix = sparse.csr_array(([1.0, 2, 3, 4, 5], [2, 0, 2, 1, 0], [0, 3, 4, 5]), shape=(3, 3))
    found = regressor().fit(matrix, [1, 2, 3]).predict(matrix)
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([2, 0, 2, 1, 0], [1, 2, 3, 4, 5])
    assert_allclose(found, regressor().fit(matrix.toarray(), [1, 2, 3]).predict(matrix.toarray()), atol=1e-5)


FRAMES = {
    "polars": pl.DataFrame(COLUMNS),
    "polars categories": pl.DataFrame(COLUMNS).cast({"region": pl.Categorical, "day": pl.Date}),
    "arrow": pa.table(COLUMNS),
    "pandas categories": FRAME.astype({"region": "category", "code": "category"}),
    "pandas nullable": FRAME.convert_dtypes(),
    "pandas on arrow": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "pandas objects": FRAME.astype(object).set_axis(np.arange(60)[::-1] // 2),
    "objects": FRAME.to_numpy(),
}


@each_family
@pytest.mark.parametrize("form", FRAMES)
def test_every_kind_of_frame_gives_one_model(form, solver):
    weights, frame = np.arange(60) % 10 > 0, FRAMES[form]  # Rows are then picked out of the frame.
    reference, before = regressor(solver).fit(FRAME, y, weights), deepcopy(frame)
    model = regressor(solver).fit(frame, y, weights)
    assert_array_equal(model.predict(frame), reference.predict(FRAME))
    assert_array_equal(reference.predict(frame), reference.predict(FRAME))
    assert frame.equals(before) if form != "objects" else str(frame.tolist()) == str(before.tolist())


def test_columns_are_matched_by_name():
    model = regressor().fit(FRAME, y)
    assert model.feature_names_in_.tolist() == list(COLUMNS)
    assert_array_equal(model.predict(FRAME.assign(y=y, note="a").iloc[:, ::-1]), model.predict(FRAME))
    with pytest.raises(InputError, match="'region'"):
        model.predict(FRAME.drop(columns="region"))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_categories_keep_their_spelling_and_type():
    model = regressor().fit(FRAME, y)
    assert {"region=NA", "region=None", "region=", "code=01"} <= set(model.input_names_)
    rows = FRAME[FRAME.code == "2"]
    with warnings.catch_warnings(action="error"):
        assert_array_equal(model.predict(rows.assign(code=2)), model.predict(rows))


@pytest.mark.parametrize(
    ("column", "value"),
    [("region", "Mars"), ("code", None), ("count", np.nan), ("grams", 4e6), ("grams", 4.0)],
)
def test_a_strange_value_gets_a_prediction_and_one_warning(column, value):
    model = regressor().fit(FRAME, y)
    with pytest.warns(DataWarning, match=column) as caught:
        predicted = model.predict(FRAME.assign(**{column: value}))
    assert len(caught) == 1
    assert np.isfinite(predicted).sum() == 60


@pytest.mark.parametrize("labels", [["yes", "no"], ["T", "F"], [1, -1], [True, False], [1000, 10]], ids=str)
def test_one_class_order(labels):
    given = np.where(X[:, 0] >= X[0, 0], *labels)
    model = MLPClassifier(6, random_state=0).fit(X, given.tolist())
    assert model.classes_.tolist() == sorted(labels)
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], given, strict=True)


BLANKED = {
    "list": list,
    "list with NaN": lambda values: [np.nan if value is None else value for value in values],
    "masked": lambda values: np.ma.array(
        [values[1] if value is None else value for value in values], mask=[value is None for value in values]
    ),
    "pandas": lambda values: pd.Series(pd.array(values)),
    "pandas array": pd.array,
    "pandas category": lambda values: pd.Series(values, dtype="category"),
    "pandas frame": lambda values: pd.DataFrame({"y": pd.array(values)}),
    "polars": pl.Series,
    "polars frame": lambda values: pl.DataFrame({"y": values}),
    "arrow": lambda values: pa.chunked_array([values]),
}


@pytest.mark.parametrize("form", BLANKED)
@pytest.mark.parametrize("names", [("b", "a"), (7, 3), (True, False), (2.0, 1.0)], ids=str)
def test_blank_targets_are_skipped_and_labels_keep_their_type(form, names):
    known, full = np.arange(60) % 6 > 0, np.where(y > 0, *names)
    given = BLANKED[form](
        [label if present else None for label, present in zip(full.tolist(), known, strict=True)]
    )
    for make in (classifier, regressor)[: 1 if names[0] == "b" else 2]:
        reference = make().fit(X[known], full[known])
        with pytest.warns(DataWarning, match="10 of 60 rows have no target"):
            model = make().fit(X, given)
        assert str(model.predict(X).tolist()) == str(reference.predict(X).tolist())
        assert model.score(X, given) == pytest.approx(reference.score(X[known], full[known]))


def test_dates_as_labels():
    labels = np.array(["2020-01-01", "NaT", "2021-01-01"], "M8[D]")[np.arange(60) % 3]
    with pytest.warns(DataWarning, match="20 of 60"):
        assert_array_equal(classifier().fit(X, labels).classes_, labels[[0, 2]])


@pytest.mark.parametrize("solver", ["auto", "adam", "lbfgs", "lm"])
def test_several_targets_with_blanks(solver):
    full = np.column_stack([y * 1e6, X[:, 2] + 50])
    given = full.copy()
    given[::3, 0] = given[1::3, 1] = np.nan
    model = regressor(solver, max_iter=400, activation="identity").fit(
        X, pl.DataFrame(given, nan_to_null=True)
    )
    assert r2_score(full, model.predict(X), multioutput="raw_values").min() > 0.99
    assert model.score(X, given) > 0.99


def test_several_labels_with_blanks():
    full = (X[:, :3] > 4).astype(int)
    given = np.where(np.arange(180).reshape(60, 3) % 7 == 0, np.nan, full)
    model = MLPClassifier(8, random_state=0).fit(X, given)
    assert (model.predict(X) == full).mean() > 0.95
    assert model.score(X, given) == np.mean(((model.predict(X) == given) | np.isnan(given)).all(axis=1))
    assert_array_equal(
        classifier().fit(X, sparse.csr_array(full)).predict(X), classifier().fit(X, full).predict(X)
    )


def by_hand(model, inputs):
    hidden = np.tanh(inputs @ model.coefs_[0] + model.intercepts_[0])
    skipped = 0 if model.skip_coefs_ is None else inputs @ model.skip_coefs_
    return hidden @ model.coefs_[1] + model.intercepts_[1] + skipped


@each_family
@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(
    ("loss", "link"), [("squared_error", np.array), ("huber", np.array), ("poisson", np.exp)]
)
def test_a_1_2_1_network_by_hand(loss, link, skip, solver):
    x = np.linspace(100, 200, 50)[:, None]
    model = regressor(solver, hidden_layer_sizes=2, activation="tanh", loss=loss, skip=skip).fit(x, x**2)
    assert_allclose(link(by_hand(model, x))[:, 0], model.predict(x), rtol=1e-5)


def test_a_table_by_hand():
    frame = FRAME[["grams", "code", "count"]].assign(constant=3.0)
    model = MLPClassifier(4, "tanh", skip=True, max_iter=20, random_state=0).fit(frame, np.sign(y))
    inputs = pd.get_dummies(frame, prefix_sep="=").fillna(frame.grams.mean())
    inputs["grams is blank"] = frame.grams.isna()
    scores = by_hand(model, inputs[model.input_names_].to_numpy(float))
    assert_allclose(softmax(scores, axis=1), model.predict_proba(frame), atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "targets", "message"),
    [
        (X[:, 0], y, "Expected 2D array"),
        (X[:0], y[:0], "0 sample"),
        ([[1, 2], [3]], [1, 2], "rows of X"),
        ([[1], [3]], [[1, 2], [3]], "rows of y"),
        (X, y[1:], "60 rows"),
        (X, 3.0, "60 rows"),
        (np.where(X == 3, np.inf, X), y, "'x0' contains infinity"),
        (X, y * np.nan, "blank in every row"),
        (X, np.where(y == 0, np.inf, y), "infinity"),
        (X, FRAME.code, "use a classifier"),
        (X, FRAME.day, "not dates"),
        (pd.DataFrame({"id": np.arange(60)}), y, "No column is left"),
        (pl.DataFrame(COLUMNS).lazy(), y, "collect"),
    ],
)
def test_bad_data_is_refused_with_its_reason(rows, targets, message):
    with pytest.raises(InputError, match=message):
        regressor().fit(rows, targets)


@each_family
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_values_whose_squares_do_not_fit_a_float(size, solver):
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        model = regressor(solver, max_iter=300).fit(X * size, y * size)
        assert r2_score(y, model.predict(X * size) / size) > 0.95


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"size": pd.Categorical(["S", "M", "L"] * 60)}),
        pd.DataFrame({"size": pd.Categorical([3, 2, 1] * 60, ordered=True)}),
        pl.DataFrame({"size": ["S", "M", "L"] * 60}, schema={"size": pl.Enum(["S", "M", "L"])}),
    ],
)
def test_a_stream_learns_declared_categories_that_its_first_batch_lacks(frame):
    model, labels = MLPClassifier(8, learning_rate_init=0.02, random_state=0), [0, 1, 2] * 60
    with warnings.catch_warnings(action="error"):
        for row in range(180):
            model.partial_fit(frame[row : row + 1], labels[row : row + 1], classes={0, 1, 2})
    assert model.score(frame, labels) == 1


@pytest.mark.parametrize("make", [regressor, classifier])
def test_target_columns_are_matched_by_name(make):
    targets = pd.DataFrame({"a": X[:, 0] > 2, "b": X[:, 1] > 6})

    def results(later):
        model = make().fit(X, targets, X_val=X, y_val=later).partial_fit(X, later)
        return model.validation_loss_curve_, model.loss_, model.score(X, later)

    assert results(targets[["b", "a"]]) == results(targets)


def test_a_target_with_no_values_is_named():
    with pytest.warns(DataWarning, match="'b' is blank in every row"):
        regressor().fit(X, pd.DataFrame({"a": y, "b": np.nan}))
