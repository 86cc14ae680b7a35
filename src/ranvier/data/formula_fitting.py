"""Fitting a formula to a table: the columns it needs, their levels, and the coding that R would choose."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ranvier.data import expressions
from ranvier.data.cells import Cells, Text, are_blank, as_text, declared_levels, split_columns, to_cells
from ranvier.data.expressions import Columns, function_of
from ranvier.data.formula import Formula, Term, Variable
from ranvier.data.formula_terms import Expansion, parse_responses
from ranvier.data.levels import match_spellings, require_few_levels
from ranvier.data.reading.names import find_column
from ranvier.data.schema import Column, Schema, infer_column, read_fields, sorted_levels
from ranvier.errors import InputError

UNUSED = "not in the formula"


def fit_formula(
    text: str,
    table: Any,
    like: Schema | None = None,
    keep: np.ndarray | None = None,
    spare: Collection[str] = (),
) -> Schema:
    """The schema that reads `table`, a frame without the responses, through the formula `text`.

    `like` has already decided which columns are of use, and `.` leaves out the `spare` ones. With
    `keep`, a mask of the rows to train on, rows with a blank are struck off it and blanks are no level.
    """
    names, series = split_columns(table)
    sources = dict(zip(names or (), series, strict=True))
    responses = parse_responses(text)
    decided = {column.name: column for column in like.columns} if like else {}
    cells = cache(lambda name: to_cells(sources[name], name))
    column = cache(lambda name: infer_column(name, cells(name), wanted=True))
    notes: dict[str, str] = {}

    def find(typed: str) -> str:
        if typed not in sources and any(typed in response.columns for response in responses):
            raise InputError(f"{typed!r} is a response, so it cannot also be an input.")
        return typed if typed in sources else find_column(list(sources), typed)

    def dot() -> Iterator[str]:
        for name in sources:
            if name not in spare:
                found = decided.get(name) or infer_column(name, cells(name))
                if found.kind == "ignored":
                    notes[name] = found.note
                else:
                    yield name

    owners = {name: name for name in sources}

    def parts(name: str) -> list[str]:
        owners.update(found := {field.name: name for field in column(name).fields})
        return list(found)

    expansion = Expansion(text, find, dot, parts)
    typed = {at: expansion.variables[at] for at in sorted(set().union(*expansion.terms))}
    used = {owners[name] for variable in typed.values() for name in variable.columns}
    fields = {key: value for name in used for key, value in read_fields(column(name), cells(name)).items()}
    learned = {at: learn_variable(variable, fields) for at, variable in typed.items()}
    values = {at: variable.evaluate(fields) for at, variable in learned.items()}
    for at, found in values.items():
        if are_blank(found).all() and not like:
            raise InputError(f"{typed[at].name} has no finite value in any row.")
        if keep is not None:
            keep &= ~are_blank(found)
    if keep is not None and not keep.any():
        raise InputError("No row is left to train on: each has a blank, or is outside the subset.")
    variables = {
        at: _with_levels(variable, typed[at], values[at], sources.get(variable.expression), keep)
        for at, variable in learned.items()
    }
    transformed = [item.name for item in responses if _is_transformed(item)]
    terms = _code_terms(expansion, variables)
    if not terms:
        raise InputError(f"The formula {text!r} leaves no input to learn from.")
    formula = Formula(text, tuple(variables.values()), terms, tuple(transformed))
    columns = [
        column(name) if name in used else Column(name, "ignored", note=notes.get(name, UNUSED))
        for name in sources
    ]
    return Schema(tuple(columns), named=True, formula=formula)


def _is_transformed(response: Variable) -> bool:
    return function_of(response.expression) not in ("", "factor") and not expressions.is_test(
        response.expression
    )


def learn_variable(variable: Variable, columns: Columns) -> Variable:
    """A variable as typed, checked against `columns` and with its state learned from them."""
    expression = variable.expression
    with _naming(variable):
        if missing := [name for name in variable.columns if name not in columns]:
            raise InputError(f"{missing[0]!r} holds dates or times, which can only be a term on their own.")
        if function_of(expression) == "cbind":
            raise InputError("cbind belongs before the ~.")
        expression = expression[1] if function_of(expression) == "factor" else expression
        own = {name: columns[name] for name in variable.columns}
        checked = expressions.check(expressions.learn(expression, own), expressions.categories_among(own))
    return replace(variable, expression=checked)


@contextmanager
def _naming(variable: Variable) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {variable.name}: {error}") from None


def _with_levels(
    variable: Variable, typed: Variable, values: Cells, source: Any, keep: np.ndarray | None
) -> Variable:
    """As in R, plain text has the levels of the rows kept, and any other category has all of its own."""
    is_flag = expressions.is_test(variable.expression) or (source is not None and source.dtype.is_boolean())
    if not (is_flag or isinstance(values, Text) or function_of(typed.expression) == "factor"):
        return variable
    if expressions.degree_of(variable.expression):
        raise InputError(f"{variable.name} is not one column, so it cannot be a category.")
    text = as_text(values, variable.name)
    kept = text if keep is None else text._replace(codes=text.codes[keep])
    levels: Sequence[str]
    if is_flag:
        levels = "FALSE", "TRUE"
    elif not isinstance(values, Text):
        levels = text.distinct  # in order of value
    else:
        is_plain = isinstance(typed.expression, str) and not text.declared_category
        levels = (source is not None and declared_levels(source)) or sorted_levels(kept if is_plain else text)
    levels = (*filter(None, levels), *[""] * bool(are_blank(kept).any()))
    require_few_levels(variable.name, len(levels))
    places = np.array(match_spellings(text.distinct, levels))[kept.codes]
    shares = np.bincount(places[places >= 0], minlength=len(levels)) / places.size
    return replace(variable, levels=levels, shares=tuple(shares.tolist()))


def _code_terms(expansion: Expansion, variables: dict[int, Variable]) -> tuple[Term, ...]:
    """A category loses its first level where the rest of its term is already part of an earlier one.

    Without an intercept, the first category keeps all its levels.
    """
    places = {at: place for place, at in enumerate(variables)}
    earlier: set[frozenset[int]] = {frozenset()}
    has_constant, terms = expansion.intercept, []
    for term in expansion.terms:
        factors = []
        for at in sorted(term):
            skip = bool(variables[at].levels)
            if skip:
                rest = term - {at}
                skip = has_constant and (rest in earlier or any(rest <= other for other in earlier))
                has_constant = True
            factors.append((at, skip))
        earlier.add(term)
        if all(len(variables[at].labels) > skip for at, skip in factors):  # One level leaves no contrast.
            terms.append(tuple((places[at], skip) for at, skip in factors))
    return tuple(terms)
