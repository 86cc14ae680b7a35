"""From a file to rows with their targets and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ranvier.data.expressions import function_of, is_test, learn
from ranvier.data.formula import Variable
from ranvier.data.formula_fitting import fit_formula, learn_variable
from ranvier.data.formula_terms import parse_responses
from ranvier.data.levels import match_spellings
from ranvier.data.notation import Notation
from ranvier.data.ordering import read_groups
from ranvier.data.reading import Note, ReadOptions, Table, load_table
from ranvier.data.reading.options import NoRowsLeft, count, skipped
from ranvier.data.schema import Schema, list_some
from ranvier.data.targets import Classes
from ranvier.errors import InputError
from ranvier.model import Predictor
from ranvier.workflows.description import Extent, schema_of
from ranvier.workflows.rows import Rows
from ranvier.workflows.task import Kind, Task, detect_task, holds_flags

_NUMBERS = Task("regression", "the formula computes a number")
_POSITION = "\0position"  # no column's name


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
    group: str | None = None
    time: str | None = None
    whole_extents: dict[str, Extent] | None = None  # where `table` is only a sample

    @property
    def extents(self) -> dict[str, Extent]:
        """For each input and target."""
        columns = (*self.rows.X, *self.table.frame[list(self.table.targets)])
        return self.whole_extents or {column.name: Extent.of(column) for column in columns}

    def rows_of(self, part: Table) -> tuple[Rows, Table]:
        """The rows in another part of this file."""
        task = _NUMBERS if self.responses else self.task
        rows, part = _take_rows(part, list(self.table.targets), self.weight, task)
        return _computed(rows, self.responses, self.task) if self.responses else rows, part

    def read_test(self, source: str, options: ReadOptions) -> tuple[Rows, tuple[Note, ...]]:
        """More labelled rows, read by this file's column types and in its spelling of the classes."""
        targets, known = self.table.targets, self.rows.labels
        return _read_more(
            source, options, self.schema, targets, self.task, known, self.weight, self.responses
        )


def read_for_model(
    source: str,
    options: ReadOptions,
    model: Predictor,
    targets: Sequence[str],
    weight: str | None,
    group: str | None,
) -> tuple[Rows, tuple[Note, ...]]:
    """Labelled rows for a saved model. Without `targets`, they have the names that they had in training."""
    schema, decoder = schema_of(model), model.decoder
    responses = []
    if schema.formula and schema.formula.transformed and targets:
        raise InputError("The model's formula says what it predicts, so leave --target out.")
    if schema.formula and not targets:
        responses = parse_responses(schema.formula.text)
        targets = [name for response in responses for name in response.columns]
    targets = list(dict.fromkeys(targets or decoder.names))
    is_class = isinstance(decoder, Classes) and not decoder.multilabel
    if not responses and len(targets) != (wanted := 1 if is_class else decoder.n_outputs):
        raise InputError(f"The model predicts {count(wanted, 'column')}. Name each with --target.")
    task = Task("classification" if isinstance(decoder, Classes) else "regression", "the model says so")
    known = list(map(str, decoder.labels.tolist())) if isinstance(decoder, Classes) and is_class else []
    responses = _if_computed(responses)
    return _read_more(source, options, schema, targets, task, known, weight, responses, group, learned=False)


def _read_more(
    source: str,
    options: ReadOptions,
    schema: Schema,
    targets: Sequence[str],
    task: Task,
    known: list[str],
    weight: str | None,
    responses: Sequence[Variable],
    group: str | None = None,
    learned: bool = True,
) -> tuple[Rows, tuple[Note, ...]]:
    """`known` is the classes of training. Unless `learned`, the `responses` are as typed."""
    if schema.named:
        options = replace(options, drop=(), categorical=())  # the schema holds their effect
    else:
        options = replace(options, drop=(*options.drop, *targets, *filter(None, [weight, group])))
    table = load_table(source, options, verbatim=[*targets, *filter(None, [weight, group])], schema=schema)
    found = list(map(table.find, targets))
    weight, group = weight and table.find(weight), group and table.find(group)
    rows, table = _take_rows(table, found, weight, _NUMBERS if responses else task, group)
    if learned or responses:
        rows = replace(rows, y=rows.y.rename(dict(zip(rows.y.columns, targets, strict=True))))
    if responses:
        rows = _computed(rows, responses if learned else _stateless(responses, rows), task)
    return replace(rows, y=spelled_as(rows, known, table.source)) if known else rows, table.notes


def spelled_as(rows: Rows, known: list[str], source: str) -> pl.DataFrame:
    """The labels of new `rows`, in the spelling of the `known` classes."""
    places = match_spellings(rows.labels, known)
    spellings = {label: known[at] for label, at in zip(rows.labels, places, strict=True) if at >= 0}
    if not spellings:
        raise InputError(
            f"{source}: None of its classes ({list_some(rows.labels)}) is one of training's "
            f"({list_some(known)}). Spell them alike in both files."
        )
    return rows.y.to_series().replace(spellings).to_frame()


def _stateless(responses: Sequence[Variable], rows: Rows) -> list[Variable]:
    given = rows.numbers()
    for response in responses:
        if learn(response.expression, given) != response.expression:
            raise InputError(
                f"{response.name} depends on the training rows, which the model does not keep. "
                "Score it with `fit --test`."
            )
    return [learn_variable(response, given) for response in responses]


def read_labelled(
    source: str,
    options: ReadOptions,
    targets: Sequence[str],
    kind: Kind | None = None,
    weight: str | None = None,
    formula: str | None = None,
    group: str | None = None,
    time: str | bool = False,
    load: Callable[..., Table] = load_table,
) -> Labelled:
    """Read a training file. `targets`, `weight`, `group` and `time` are columns as a user names them.

    A `formula` names the targets itself, and the inputs too. A `time` of True is the order of the file.
    """
    if formula:
        targets = [name for response in parse_responses(formula) for name in response.columns]
    table = load(source, options, verbatim=[*targets, *filter(None, [weight, group])])
    group = group and table.find(group)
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
    responses = _if_computed(responses)
    if group in targets:
        raise InputError(f"Column {group!r} is the target, so it cannot also be the --group.")
    rows, table = _take_rows(table, targets, weight, _NUMBERS if responses else task, group)
    dated = table.find(time) if isinstance(time, str) else None
    if dated and dated not in rows.X.columns:
        raise InputError(
            f"The --time column {dated!r} must be one of the inputs. For the file's order, give --time-order."
        )
    if time:
        rows = rows.in_time_order(dated)
    if responses:
        responses = [learn_variable(response, rows.numbers()) for response in responses]
        rows = _computed(rows, responses, task)
    _require_something_to_learn(rows, table.source)
    if "NA" in rows.labels:
        note = Note(
            f"The target {targets[0]!r} has a class 'NA'. If that means no value, give --na NA.", True
        )
        table = replace(table, notes=(*table.notes, note))
    schema = table.remember(fit_formula(formula, rows.X) if formula else Schema.infer(rows.X))
    schema.require_fields(f"If a column of {table.source} holds categories, name it with --categorical.")
    dropped = list(map(table.find, options.drop))
    return Labelled(rows, task, schema, table, weight, dropped, responses, group, dated)


def _if_computed(responses: list[Variable]) -> list[Variable]:
    """None of them where they are just columns."""
    plain = (
        isinstance(item.expression, str) or item.expression == ("factor", *item.columns) for item in responses
    )
    return [] if all(plain) else responses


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


def _computed(rows: Rows, responses: Sequence[Variable], task: Task) -> Rows:
    """The rows with `responses` worked out from their targets, less those where none has a value."""
    columns, given = [], rows.numbers()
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
        raise NoRowsLeft(f"{responses[0].name} has no finite value in any row.")
    return replace(rows, y=pl.DataFrame(columns)).where(known)


def _take_rows(
    table: Table, targets: list[str], weight: str | None, task: Task, group: str | None = None
) -> tuple[Rows, Table]:
    multilabel = task.has_classes and len(targets) > 1
    table = replace(table, verbatim=table.verbatim.with_row_index(_POSITION))
    table = table.with_targets(targets, labels=task.has_classes and not multilabel)
    X = table.frame.drop(*targets, *filter(None, [weight, group]), strict=False)
    weights = _read_weights(table, weight) if weight else None
    groups = read_groups(table.verbatim[group], group) if group else None
    rows = Rows(X, table.frame[targets], weights, table.verbatim[_POSITION].to_numpy(), groups)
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
        notes = (*table.notes, Note(skipped(absent, "with a weight of zero")))
        if absent == len(rows):
            raise NoRowsLeft(f"{table.source}: The --weight column {weight!r} is zero in every row.", notes)
        return rows.where(rows.weights > 0), replace(table, notes=notes)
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
