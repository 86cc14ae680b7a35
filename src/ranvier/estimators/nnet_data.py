"""The rows that `nnet` trains on, chosen as R chooses them."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ranvier.data.cells import Cells, Text, are_blank, declared_levels, is_frame, to_cells
from ranvier.data.expressions import function_of
from ranvier.data.formula import Variable
from ranvier.data.formula_fitting import UNUSED, fit_formula, learn_variable
from ranvier.data.formula_terms import parse_responses
from ranvier.data.raw import Raw
from ranvier.data.reading.names import find_column
from ranvier.data.schema import Schema, infer_column, list_some, read_fields
from ranvier.data.sources import as_source
from ranvier.errors import DataWarning, InputError
from ranvier.estimators.answers import read_labels, read_numbers, read_weights


class Response(NamedTuple):
    values: np.ndarray  # labels (rows,), or floats (rows, responses)
    known: np.ndarray
    names: tuple[str, ...]
    declared: list[str]  # the order of the classes, where the column has one


class ModelFrame(NamedTuple):
    schema: Schema
    raw: Raw
    y: np.ndarray
    weights: np.ndarray | None


def named_frame(data: Any) -> Any:
    """`data`, a frame of any library or a dict of columns, as a Narwhals frame."""
    import narwhals as nw
    import polars as pl

    frame = pl.DataFrame(data, strict=False) if isinstance(data, dict) else data
    if not is_frame(frame) or not all(isinstance(name, str) for name in nw.from_native(frame).columns):
        raise InputError("A formula needs a data frame whose columns have names, or a dict of columns.")
    return nw.from_native(as_source(frame), eager_only=True)


def read_response(formula: str, frame: Any) -> Response:
    """What stands before the ~, for every row."""
    variables = parse_responses(formula, lambda typed: find_column(frame.columns, typed))
    responses = [_evaluate(variable, frame) for variable in variables]
    if len(responses) == 1:
        return responses[0]
    for response in responses:
        if response.values.ndim == 1:
            raise InputError(f"Several responses must all hold numbers, but {response.names[0]} does not.")
    values = np.hstack([response.values for response in responses])
    return Response(values, ~np.isnan(values).any(axis=1), tuple(item.name for item in variables), [])


def given_response(y: Any, n_rows: int, classes: bool) -> Response:
    """`y` in place of what stands before the ~."""
    values, known, names = (read_labels if classes else read_numbers)(y, n_rows)
    if values.ndim == 2:
        known = ~np.isnan(values).any(axis=1)
    return Response(values, known, names, [])


def _evaluate(typed: Variable, frame: Any) -> Response:
    fields: dict[str, Cells] = {}
    for name in typed.columns:
        cells = to_cells(frame[name], name)
        fields |= read_fields(infer_column(name, cells, wanted=True), cells)
    variable = learn_variable(typed, fields)
    values = variable.evaluate(fields)
    known = ~are_blank(values)
    if not isinstance(values, Text) and function_of(typed.expression) != "factor":
        return Response(read_numbers(np.transpose(values), len(frame)).values, known, (typed.name,), [])
    if not isinstance(name := variable.expression, str):
        return Response(read_labels(values, len(frame)).values, known, (typed.name,), [])
    labels = read_labels(frame[name].to_native(), len(frame)).values
    return Response(labels, known, (name,), declared_levels(frame[name]))


def model_frame(formula: str, frame: Any, response: Response, weights: Any, subset: Any) -> ModelFrame:
    """The rows in `subset` that have no blank. `weights` is one for each row of `frame`, or a column."""
    spare = [find_column(frame.columns, weights)] if isinstance(weights, str) else []
    chosen, keep = _positions(subset, len(frame)), np.zeros(len(frame), bool)
    keep[chosen] = response.known[chosen]
    if weights is not None:
        weights = _row_weights(frame[spare[0]].to_numpy() if spare else weights, len(frame))
        keep &= ~np.isnan(weights)
    inputs = frame
    for name in {name for variable in parse_responses(formula) for name in variable.columns}:
        with suppress(InputError):  # A response that came as `y` need not be in the frame.
            inputs = inputs.drop(find_column(frame.columns, name))
    schema = fit_formula(formula, inputs.to_native(), keep=keep, spare=spare)
    rows = chosen[keep[chosen]]
    if left_out := chosen.size - rows.size:
        _warn(f"{left_out:,} of {chosen.size:,} rows have blanks, and are left out.")
    if idle := [
        f"{item.name} ({item.note})" for item in schema.columns if not item.fields and item.note != UNUSED
    ]:
        _warn(f"The formula's dot leaves out {list_some(idle)}. To use such a column, name it.")
    weights = read_weights(None if weights is None else weights[rows], rows.size)
    return ModelFrame(schema, Raw.of(inputs[rows].to_native(), schema), response.values[rows], weights)


def _row_weights(given: Any, n_rows: int) -> np.ndarray:
    """With NaN for a blank, which `read_weights` would refuse."""
    cells = to_cells(np.ravel(given), "weights")
    if isinstance(cells, Text) or cells.shape != (n_rows,):
        raise InputError(f"weights must have a number for each of the {n_rows:,} rows of the data.")
    return cells.astype(np.float64)


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=5)


def _positions(subset: Any, n_rows: int) -> np.ndarray:
    given = np.arange(n_rows) if subset is None else np.asarray(subset)
    if given.dtype == bool and given.shape == (n_rows,):
        return np.flatnonzero(given)
    if given.dtype.kind in "iu" and given.ndim == 1 and ((given >= 0) & (given < n_rows)).all():
        return given
    raise InputError(
        f"subset must be a Boolean mask of the {n_rows:,} rows, or positions from 0 to {n_rows - 1:,}; "
        f"got {np.array2string(given, threshold=6)}."
    )
