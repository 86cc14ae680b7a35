"""`ranvier assess`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ranvier.cli import score_views, terminal
from ranvier.cli.model_options import Folds, ModelOptions, Problem
from ranvier.cli.network_options import NetworkOptions, naming_options
from ranvier.cli.options import Reading, check_csv_output, option, split_names
from ranvier.cli.training import Training
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.workflows.results import Assessment

_FOR_SAVED_MODELS = ("targets", "weight", "group", "seed", "n_jobs", "as_json")


def assess(
    context: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(metavar="[MODEL] DATA", help="A table; or a model file and a table of new rows."),
    ],
    *,
    problem: Problem,
    output: Annotated[
        str | None, option(None, "FILE", "Write each scored row's prediction here, as CSV.", "-o", "--output")
    ] = None,
    dependence: Annotated[
        list[str] | None, option(None, "COLUMNS", "Show how the answer changes with these. Repeatable.")
    ] = None,
    folds: Folds,
    model: ModelOptions,
    network: NetworkOptions,
    reading: Reading,
) -> None:
    """Measure how well a model does on rows that it never saw.

    A model is trained and scored on each of ten folds. A saved MODEL is scored as it is.

    \b
    Examples:
      ranvier assess penguins.csv --target species
      ranvier assess visits.csv --target ill --group patient -o answers.csv
      ranvier assess sales.csv --target units --time day --dependence price
      ranvier assess penguins.rnv new_penguins.csv
    """
    if len(files) > 2:
        raise InputError(f"assess takes a table, or a model and a table, but got {len(files)} files.")
    if output == "-":
        raise InputError("The report goes to standard output, so give -o the name of a file.")
    if output is not None:
        check_csv_output(output, files)
    if len(files) == 2:
        _refuse_for_saved(context, problem, folds, model, network)
        description, result = _assess_saved(
            context, files[0], files[1], problem, reading, split_names(dependence)
        )
    else:
        _refuse_lone_model(files[0])
        training = Training(context, files[0], problem, reading)

        from ranvier.workflows.assessment import cross_validate

        learner, columns = (
            training.learner(model, network),
            map(training.data.table.find, split_names(dependence)),
        )
        with training.naming_options():
            splitting = folds.splitting(problem.seed)
        wanted, description = list(columns), training.introduce() | training.sources()
        with training.working():
            result = cross_validate(
                learner, training.data.rows, splitting, True, wanted, problem.n_jobs, training.progress
            )
    if problem.as_json:
        terminal.say_json(description | result)
    else:
        score_views.say_assessment(description | result)
    if output:
        _write_predictions(result, output)


def _refuse_lone_model(path: str) -> None:
    from ranvier.formats.container import kind_of

    if Path(path).is_file() and kind_of(path) == "model":
        raise InputError(f"{path} is a model. Name a table of labelled rows after it.")


def _refuse_for_saved(context: typer.Context, *groups: Any) -> None:
    flags = {parameter.name: parameter.opts[0] for parameter in context.command.params}
    for group in groups:
        for field in fields(group):
            if field.name not in _FOR_SAVED_MODELS and getattr(group, field.name) != field.default:
                raise InputError(
                    f"{flags[field.name]} does not apply to a saved model, which is scored as it is."
                )


def _assess_saved(
    context: typer.Context, path: str, source: str, problem: Problem, reading: Reading, dependence: list[str]
) -> tuple[dict[str, Any], "Assessment"]:
    options = reading.options()

    from ranvier.data.reading.names import find_column
    from ranvier.estimators.checks import JOBS, check_parameters
    from ranvier.storage import load
    from ranvier.workflows.assessment import assess_fitted
    from ranvier.workflows.description import schema_of
    from ranvier.workflows.labelled import read_for_model

    estimator = load(path).set_params(n_jobs=problem.n_jobs)
    with naming_options(context, ()):
        check_parameters(estimator, {"n_jobs": JOBS})
    model = estimator.model_
    wanted = [find_column([column.name for column in schema_of(model).columns], name) for name in dependence]
    rows, notes = read_for_model(source, options, model, problem.targets or (), problem.weight, problem.group)
    terminal.warn_of(notes, source)
    description = {"model": path, "test": source, "targets": rows.y.columns, "weight": problem.weight}
    return description, assess_fitted(estimator, rows, True, wanted, problem.seed)


def _write_predictions(result: "Assessment", output: str) -> None:
    import polars as pl

    from ranvier.data.reading import write_csv
    from ranvier.formats.output import atomic_output

    with atomic_output(output) as file:
        write_csv(result.predictions.with_columns(pl.col("row", "repeat", "fold") + 1), file)
