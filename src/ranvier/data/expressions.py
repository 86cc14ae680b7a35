"""The arithmetic inside a formula, as trees of plain data. Only the functions listed here can run."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ranvier.data.cells import Cells, Text, are_blank
from ranvier.data.levels import match_spellings
from ranvier.errors import InputError

# A column's name, a number, or (function, *arguments). ("is", column, text) tests for a category.
Expression = Any
Columns = Mapping[str, Cells]

_DEEPEST = 200
_HIGHEST_DEGREE = 30


class Function(NamedTuple):
    compute: Callable[..., Any]
    counts: range = range(1, 2)  # how many arguments it may have


def _keeping_blanks(test: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: np.where(reduce(np.logical_or, map(np.isnan, values)), np.nan, test(*values))


def _polynomials(x: np.ndarray, *recurrence: float) -> np.ndarray:
    """Orthogonal polynomials, (degree, rows), from a first norm and then a centre and a norm for each."""
    norms, centres = recurrence[::2], recurrence[1::2]
    rows = [np.zeros_like(x), np.ones_like(x) / norms[0]]
    for centre, norm, next_norm in zip(centres, norms, norms[1:], strict=False):
        rows.append(((x - centre) * rows[-1] - norm * rows[-2]) / next_norm)
    return np.array(rows[2:])


_ONE_OR_TWO, _TWO, _THREE, _SEVERAL = range(1, 3), range(2, 3), range(3, 4), range(2, 100)
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal}
_TESTS = {
    **{symbol: Function(_keeping_blanks(test), _TWO) for symbol, test in _COMPARISONS.items()},
    "&": Function(_keeping_blanks(np.logical_and), _TWO),
    "|": Function(_keeping_blanks(np.logical_or), _TWO),
    "!": Function(_keeping_blanks(np.logical_not)),
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_AS_IN_NUMPY = ("abs", "exp", "expm1", "log10", "log1p", "log2", "sqrt", "sin", "cos", "tan", "tanh")
FUNCTIONS = {
    **_TESTS,
    **{symbol: Function(compute, _TWO) for symbol, compute in _ARITHMETIC.items()},
    **{name: Function(getattr(np, name)) for name in (*_AS_IN_NUMPY, "floor", "round", "sign")},
    "ceiling": Function(np.ceil),
    "atan": Function(np.arctan),
    "log": Function(lambda x, base=math.e: np.log(x) / np.log(base), _ONE_OR_TWO),
    "pmin": Function(lambda *values: reduce(np.minimum, values), _SEVERAL),
    "pmax": Function(lambda *values: reduce(np.maximum, values), _SEVERAL),
    "ifelse": Function(
        lambda test, yes, no: np.where(np.isnan(test), np.nan, np.where(test, yes, no)), _THREE
    ),
    # These two take, as further arguments, what `learn` found in the training rows.
    "scale": Function(lambda x, centre, spread: (x - centre) / spread, _THREE),
    "poly": Function(_polynomials, range(4, 2 * _HIGHEST_DEGREE + 3, 2)),
}


def function_of(expression: Expression) -> str:
    return expression[0] if isinstance(expression, tuple) else ""


def is_test(expression: Expression) -> bool:
    """Whether the result is true or false, which R codes as a category."""
    return function_of(expression) in (*_TESTS, "is")


def degree_of(expression: Expression) -> int:
    """How many polynomials a learned `poly` gives; 0 for anything else."""
    return (len(expression) - 3) // 2 if function_of(expression) == "poly" else 0


def columns_in(expression: Expression) -> Iterator[str]:
    if isinstance(expression, str):
        yield expression
    elif function := function_of(expression):
        for argument in expression[1 : 2 if function == "is" else None]:
            yield from columns_in(argument)


def evaluate(expression: Expression, columns: Columns) -> Any:
    """Floats, with NaN for a blank. A category column on its own stays as it is."""
    if isinstance(expression, float):
        return np.float64(expression)
    if isinstance(expression, str):
        cells = columns[expression]
        return cells if isinstance(cells, Text) else cells.astype(np.float64, copy=False)
    function, *arguments = expression
    if function == "is":
        text = evaluate(arguments[0], columns)
        matches = np.array(match_spellings(text.distinct, arguments[1:])) + 1.0
        return np.where(are_blank(text), np.nan, matches[text.codes])
    with np.errstate(all="ignore"):
        return FUNCTIONS[function].compute(*(evaluate(argument, columns) for argument in arguments))


def learn(expression: Expression, columns: Columns) -> Expression:
    """`expression` as typed, with the state of each `scale` and `poly` filled in from `columns`."""
    if function_of(expression) in ("", "is"):
        return expression
    function, *arguments = expression[0], *(learn(argument, columns) for argument in expression[1:])
    if function not in ("scale", "poly"):
        return function, *arguments
    degree = arguments[-1] if function == "poly" and len(arguments) > 1 else 1.0
    if len(arguments) > 1 + (function == "poly") or degree not in range(1, _HIGHEST_DEGREE + 1):
        raise InputError(f"Write scale(x), or poly(x, degree) with a degree from 1 to {_HIGHEST_DEGREE}.")
    x = np.atleast_1d(evaluate(check(arguments[0], categories_among(columns), depth=1), columns))
    x = x[np.isfinite(x)]
    if np.unique(x).size <= degree:
        raise InputError(f"{function} needs at least {degree + 1:.0f} different values.")
    if function == "scale":
        return function, arguments[0], float(x.mean()), float(x.std(ddof=1))
    recurrence, last = [math.sqrt(x.size)], np.full(x.size, x.size**-0.5)
    for _ in range(int(degree)):
        centre = float(x @ last**2)
        last = _polynomials(x, *recurrence, centre, 1)[-1]
        recurrence += [centre, norm := float(np.linalg.norm(last))]
        last /= norm
    return function, arguments[0], *recurrence


def categories_among(columns: Columns) -> dict[str, bool]:
    return {name: isinstance(cells, Text) for name, cells in columns.items()}


def check(data: Any, is_category: Mapping[str, bool], depth: int = 0) -> Expression:
    """`data`, which may come from a file, as an expression that `evaluate` can take."""
    match data:
        case float() if math.isfinite(data):
            return data
        case str() if data in is_category:
            if depth and is_category[data]:
                raise InputError(f"{data!r} holds categories, so no arithmetic can be done on it.")
            return data
        case ["is", str(column), str(text)] if column in is_category:
            if not is_category[column]:
                raise InputError(f"{column!r} holds numbers, so it cannot be compared with text.")
            return "is", column, text
        case [str(function), *arguments] if function in FUNCTIONS and depth < _DEEPEST:
            if len(arguments) not in FUNCTIONS[function].counts:
                raise InputError(f"{function} cannot take {len(arguments)} arguments.")
            if function == "poly" and (depth or not all(isinstance(item, float) for item in arguments[1:])):
                raise InputError("poly gives several columns, so it cannot stand inside another call.")
            return function, *(check(argument, is_category, depth + 1) for argument in arguments)
    raise InputError("An expression is malformed, or nested too deeply.")
