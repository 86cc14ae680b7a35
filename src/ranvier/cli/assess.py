"""`ranvier assess`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ranvier.cli import images, terminal
from ranvier.cli.command import refuse_options
from ranvier.cli.image_training import ImageTraining
from ranvier.cli.images import NOT_FOR_IMAGES, NOT_FOR_TABLES, ImageFiles, ImageOptions, holds_images
from ranvier.cli.imports import import_sklearn
from ranvier.cli.model_options import Folds, ModelOptions, ProblemOptions
from ranvier.cli.network_options import NetworkOptions, naming_options
from ranvier.cli.options import Reading, check_csv_output, option, split_names
from ranvier.cli.report import ReportFile, check_report, write_report
from ranvier.cli.table_training import TableTraining
from ranvier.cli.training import Training
from ranvier.errors import InputError
from ranvier.workflows.passages import scores

if TYPE_CHECKING:
    import polars as pl

    from ranvier.workflows.results import Assessment
    from ranvier.workflows.rows import Rows

_FOR_SAVED_MODELS = ("targets", "weight", "group", "seed", "n_jobs", "as_json")


def assess(
    context: typer.Context,
    files: Annotated[
        list[str],
        typer.Argument(metavar="[MODEL] DATA", help="A table or images; or a model file, and new ones."),
    ],
    *,
    problem: ProblemOptions,
    output: Annotated[
        str | None, option(None, "FILE", "Write each scored row's prediction here, as CSV.", "-o", "--output")
    ] = None,
    page: ReportFile = None,
    dependence: Annotated[
        list[str] | None, option(None, "COLUMNS", "Show how the answer changes with these. Repeatable.")
    ] = None,
    folds: Folds,
    model: ModelOptions,
    network: NetworkOptions,
    reading: Reading,
    image_files: ImageFiles,
    image_options: ImageOptions,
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
        check_csv_output(output, [*files, *filter(None, [image_files.labels])])
    check_report(page, [*files, image_files.labels, output])
    source, columns, names = files[-1], split_names(dependence), None
    if is_images := holds_images(source):
        refuse_options(context, NOT_FOR_IMAGES, {"dependence": dependence})
    else:
        refuse_options(context, NOT_FOR_TABLES, image_files, image_options)
    if len(files) == 2:
        why = "does not apply to a saved model, which is scored as it is."
        refuse_options(context, why, problem, folds, model, network, image_options, allowed=_FOR_SAVED_MODELS)
        description, result, names, rows, saved = _assess_saved(
            context, files[0], source, problem, reading, image_files, columns
        )
    else:
        _refuse_lone_model(source)
        training: Training
        if is_images:
            training = pictures = ImageTraining(context, source, problem, reading, image_files, image_options)
            names = pictures.file_names
        else:
            training = table = TableTraining(context, source, problem, reading)
            columns = list(map(table.data.table.find, columns))

        from ranvier.workflows.assessment import cross_validate

        learner = training.learner(model, network)
        splitting, rows, saved = training.splitting(folds), training.rows, None
        description = training.introduce() | training.sources()
        with training.working():
            result = cross_validate(
                learner, rows, splitting, True, columns, problem.n_jobs, training.progress
            )
    if problem.as_json:
        terminal.say_json(description | result)
    else:
        terminal.tell(scores.assessment(description | result, "--json"))
    if output:
        _write_predictions(result, names, output)
    if page:
        write_report(context, page, description, result=result, rows=rows, scorer=saved, estimator=saved)


def _refuse_lone_model(path: str) -> None:
    from ranvier.formats.container import kind_of

    if Path(path).is_file() and kind_of(path) == "model":
        raise InputError(f"{path} is a model. Name a table of labelled rows after it.")


def _assess_saved(
    context: typer.Context,
    path: str,
    source: str,
    problem: ProblemOptions,
    reading: Reading,
    files: ImageFiles,
    dependence: list[str],
) -> tuple[dict[str, Any], "Assessment", "pl.DataFrame | None", "Rows", Any]:
    options = reading.options()
    import_sklearn()

    from ranvier.data.reading.names import find_column
    from ranvier.estimators.checks import JOBS
    from ranvier.formats.model_file import read_model
    from ranvier.storage import estimator_of
    from ranvier.workflows.assessment import assess_fitted
    from ranvier.workflows.description import schema_of
    from ranvier.workflows.labelled import read_for_model
    from ranvier.workflows.labelled_images import image_rows

    estimator = estimator_of(read_model(path), path).set_params(n_jobs=problem.n_jobs)
    with naming_options(context, ()):
        JOBS.require(n_jobs=problem.n_jobs)
    model, names = estimator.model_, None
    model.require_feed_forward("`ranvier assess`")
    wanted = [find_column([column.name for column in schema_of(model).columns], name) for name in dependence]
    if holds_images(source):
        images.require_image_model(model, path, source)
        refuse_options(context, NOT_FOR_IMAGES, problem, reading, allowed=("seed", "n_jobs", "as_json"))
        classes = list(map(str, estimator.classes_.tolist()))
        found = images.read(source, files.labels, files.key)
        rows, names = image_rows(found, source, "--labels", classes), images.file_names(found)
    else:
        rows, notes = read_for_model(
            source, options, model, problem.targets or (), problem.weight, problem.group
        )
        terminal.warn_of(notes, source)
    description = {"model": path, "test": source, "targets": rows.y.columns, "weight": problem.weight}
    return description, assess_fitted(estimator, rows, True, wanted, problem.seed), names, rows, estimator


def _write_predictions(result: "Assessment", names: "pl.DataFrame | None", output: str) -> None:
    import polars as pl

    from ranvier.data.reading import write_csv
    from ranvier.formats.output import atomic_output

    table = result.predictions
    if names is not None and names.width:
        table = names[table["row"]].hstack(table)
    with atomic_output(output) as file:
        write_csv(table.with_columns(pl.col("row", "repeat", "fold") + 1), file)
