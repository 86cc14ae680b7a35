"""From a file to rows with their targets and weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ranvier.data.expressions import function_of, is_test
from ranvier.data.formula import Variable
from ranvier.data.formula_fitting import fit_formula, learn_variable
from ranvier.data.formula_terms import parse_responses
from ranvier.data.levels import match_spellings
from ranvier.data.notation import Notation
from ranvier.data.reading import Note, ReadOptions, Table, load_table
from ranvier.data.reading.options import count
from ranvier.data.schema import Schema, list_some
from ranvier.errors import InputError
from ranvier.workflows.task import Kind, Task, detect_task, holds_flags

_NUMBERS = Task("regression", "the formula computes a number")


@dataclass(frozen=True)
class Rows:
    X: pl.DataFrame
    y: pl.DataFrame  # one String column of labels, or columns of numbers
    weights: np.ndarray | None

    def __len__(self) -> int:
        return self.X.height

    def where(self, mask: np.ndarray) -> "Rows":
        return Rows(
            self.X.filter(mask), self.y.filter(mask), None if self.weights is None else self.weights[mask]
        )

    @cached_property
    def labels(self) -> list[str]:
        """The classes as typed; none where the targets are numbers."""
        return self.y.to_series().unique().sort().to_list() if self.y.dtypes == [pl.String] else []

    def label_like(self, typed: str, option: str) -> str:
        """The class that the user means by `typed`."""
        [place] = match_spellings([typed], self.labels)
        if place < 0:
            raise InputError(f"{option} names {typed!r}, but the classes are {list_some(self.labels, 12)}.")
        return self.labels[place]


@dataclass(frozen=True)
class Labelled:
    """A training file as it was understood."""

    rows: Rows
    task: Task
    schema: Schema  # of `rows.X`, with how the file was written
    table: Table
    weight: str | None
    dropped: list[str]
    responses: Sequence[Variable] = ()  # where a formula computes the targets, as in `log(y) ~ x`

    def read_test(self, source: str, options: ReadOptions) -> tuple[Rows, tuple[Note, ...]]:
        """More labelled rows, read by this file's column types and in its spelling of the classes."""
        targets, weights = self.table.targets, [self.weight] if self.weight else []
        options = replace(options, drop=(), categorical=())  # the schema holds their effect
        table = load_table(source, options, verbatim=[*targets, *weights], schema=self.schema)
        weight = self.weight and table.find(self.weight)
        rows, table = _take_rows(
            table, [table.find(name) for name in targets], weight, _NUMBERS if self.responses else self.task
        )
        rows = replace(rows, y=rows.y.rename(dict(zip(rows.y.columns, targets, strict=True))))
        if self.responses:
            rows = _computed(rows, self.responses, self.task)
        y = rows.y
        if known := self.rows.labels:
            places = match_spellings(rows.labels, known)
            spellings = {label: known[at] for label, at in zip(rows.labels, places, strict=True) if at >= 0}
            y = y.to_series().replace(spellings).to_frame()
        return replace(rows, y=y), table.notes


def read_labelled(
    source: str,
    options: ReadOptions,
    targets: Sequence[str],
    kind: Kind | None = None,
    weight: str | None = None,
    formula: str | None = None,
) -> Labelled:
    """Read a training file. `targets` and `weight` are columns as a user names them.

    A `formula` names the targets itself, and the inputs too.
    """
    if formula:
        targets = [name for response in parse_responses(formula) for name in response.columns]
    table = load_table(source, options, verbatim=[*targets, *([weight] if weight else [])])
    targets = list(dict.fromkeys(map(table.find, targets)))
    weight = weight and table.find(weight)
    for name in targets:
        if name == weight or name not in table.frame.columns:
            other = "--weight" if name == weight else "--drop"
            option = "--formula" if formula else "--target"
            raise InputError(f"Column {name!r} is given to both {option} and {other}. Choose one.")
    responses = parse_responses(formula, table.find) if formula else []
    task = _task_of_formula(responses, kind)
    task = task or (Task(kind, "--task says so") if kind else detect_task(table.frame[targets]))
    if all(
        isinstance(item.expression, str) or item.expression == ("factor", targets[0]) for item in responses
    ):
        responses = []
    rows, table = _take_rows(table, targets, weight, _NUMBERS if responses else task)
    if responses:
        responses = [learn_variable(response, _as_arrays(rows.y)) for response in responses]
        rows = _computed(rows, responses, task)
    _require_something_to_learn(rows, table.source)
    if "NA" in rows.labels:
        note = Note(
            f"The target {targets[0]!r} has a class 'NA'. If that means no value, give --na NA.", True
        )
        table = replace(table, notes=(*table.notes, note))
    schema = table.remember(fit_formula(formula, rows.X) if formula else Schema.infer(rows.X))
    schema.require_fields(f"If a column of {table.source} holds categories, name it with --categorical.")
    return Labelled(rows, task, schema, table, weight, list(map(table.find, options.drop)), responses)


def _task_of_formula(responses: Sequence[Variable], kind: Kind | None) -> Task | None:
    """The task, where a call such as `factor(y)` or `log(y)` settles it."""
    if all(isinstance(response.expression, str) for response in responses):
        return None
    task = _NUMBERS
    for response in responses:
        if function_of(response.expression) == "factor" or is_test(response.expression):
            if len(responses) > 1:
                raise InputError(f"{response.name} is a category, so it must be the formula's only response.")
            task = Task("classification", f"{response.name} is a category")
    if kind not in (None, task.kind):
        raise InputError(f"--task {kind} does not apply, because {task.reason}.")
    return task


def _as_arrays(numbers: pl.DataFrame) -> dict[str, np.ndarray]:
    return {column.name: column.cast(pl.Float64).to_numpy() for column in numbers}


def _computed(rows: Rows, responses: Sequence[Variable], task: Task) -> Rows:
    """The rows with `responses` worked out from their targets, less those where none has a value."""
    columns, given = [], _as_arrays(rows.y)
    for response in responses:
        values = np.asarray(response.evaluate(given))
        if values.ndim != 1:
            raise InputError(f"{response.name} gives several columns, so it cannot be a response.")
        column = pl.Series(response.name, values, nan_to_null=True)
        if is_test(response.expression):
            column = column.cast(pl.Boolean).cast(pl.String).str.to_uppercase()
        columns.append(column.cast(pl.String).str.strip_suffix(".0") if task.has_classes else column)
    known = np.any([column.is_not_null().to_numpy() for column in columns], axis=0)
    if not known.any():
        raise InputError(f"{responses[0].name} has no finite value in any row.")
    return replace(rows, y=pl.DataFrame(columns)).where(known)


def _take_rows(table: Table, targets: list[str], weight: str | None, task: Task) -> tuple[Rows, Table]:
    multilabel = task.has_classes and len(targets) > 1
    table = table.with_targets(targets, labels=task.has_classes and not multilabel)
    X = table.frame.drop(*targets, *([weight] if weight else []), strict=False)
    rows = Rows(X, table.frame[targets], _read_weights(table, weight) if weight else None)
    for column in (*rows.X, *rows.y):
        if column.dtype.is_float() and column.is_infinite().any():
            raise InputError(
                f"{table.source}: Column {column.name!r} contains infinity. "
                "Replace it with a number or a blank."
            )
    for column in rows.y:
        if multilabel and not holds_flags(column):
            raise InputError(
                f"{table.source}: Several targets can be classified only if each holds 0 and 1, "
                f"but {column.name!r} holds other values."
            )
    if rows.weights is not None and (absent := int((rows.weights == 0).sum())):
        note = Note(f"Skipped {count(absent, 'row')} with a weight of zero.")
        return rows.where(rows.weights > 0), replace(table, notes=(*table.notes, note))
    return rows, table


def _read_weights(table: Table, name: str) -> np.ndarray:
    typed = table.verbatim[name]
    weights = table.reader.read([typed], {name: Notation("number")}, [])[0].cast(pl.Float64).to_numpy()
    usable = np.isfinite(weights) & (weights >= 0)
    if not usable.all():
        found = typed[int(usable.argmin())]
        raise InputError(
            f"{table.source}: The --weight column {name!r} needs a number of 0 or more in every row, "
            f"but has {repr(found) if found else 'a blank'}."
        )
    if not weights.any():
        raise InputError(f"{table.source}: The --weight column {name!r} is zero in every row.")
    return weights


def _require_something_to_learn(rows: Rows, source: str) -> None:
    if not rows.X.width:
        raise InputError(
            f"{source}: There is no column to learn from besides the target. "
            "If the file has more, give --sep."
        )
    if len(rows) < 2:
        raise InputError(f"{source}: Training needs at least 2 rows with a target, but there is 1.")
    if len(rows.labels) == 1:
        raise InputError(
            f"{source}: The target {rows.y.columns[0]!r} is {rows.labels[0]!r} in every row. "
            "Classification needs rows of at least two classes."
        )
    for column in rows.y:
        if not column.count():
            raise InputError(f"{source}: No row has a value in the target column {column.name!r}.")
