"""`ranvier prune`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ranvier.cli import images, pruning_views, terminal, views
from ranvier.cli.command import refuse_options
from ranvier.cli.images import IMAGES, NOT_FOR_IMAGES, NOT_FOR_TABLES, ImageFiles, TestLabels, holds_images
from ranvier.cli.imports import import_sklearn
from ranvier.cli.model_options import SPLITTING, Group, Output, Seed, Targets, Weight
from ranvier.cli.network_options import layer_sizes, naming_options
from ranvier.cli.options import DataOrImages, Jobs, Json, ModelFile, Reading, option
from ranvier.cli.report import ReportFile, check_report, write_report
from ranvier.cli.training import check_paths, saved_report
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.workflows.rows import Rows

_PRUNING = "Pruning"


def _count_or_share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else int(text) if text.isdigit() else float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not of the form 200 or 10%.") from None


@dataclass(frozen=True)
class PruningOptions:
    """Each field is the argument of `prune` of that name."""

    method: Annotated[
        str | None, option(_PRUNING, "NAME", "obs (the default for tables), obd (for images) or magnitude.")
    ] = None
    remove: Annotated[str, option(_PRUNING, "WHAT", "weights, or whole units.")] = "weights"
    n_weights: Annotated[
        Any,
        option(
            _PRUNING, "N", "Go down to this many weights, or a share: 10%.", "--size", parser=_count_or_share
        ),
    ] = None
    tolerance: Annotated[
        float | None, option(_PRUNING, "X", "Give up this much accuracy or R2, such as 0.01.")
    ] = None
    hidden_layer_sizes: Annotated[
        Any,
        option(
            _PRUNING, "SIZES", "The network to distil a blend into: 64,64.", "--hidden", parser=layer_sizes
        ),
    ] = None


@dataclass(frozen=True)
class _Columns:
    targets: Targets = None
    weight: Weight = None
    group: Group = None


def prune(
    context: typer.Context,
    model_file: ModelFile,
    source: DataOrImages,
    *,
    output: Output = None,
    page: ReportFile = None,
    columns: _Columns,
    seed: Seed = 0,
    n_jobs: Jobs = None,
    as_json: Json = False,
    pruning: PruningOptions,
    validation: Annotated[
        str | None, option(SPLITTING, "FILE", "Choose the size by these new rows, and hold none out.")
    ] = None,
    test: Annotated[
        str | None, option(SPLITTING, "FILE", "Score the result on these rows, which choose nothing.")
    ] = None,
    reading: Reading,
    files: ImageFiles,
    validation_labels: Annotated[
        str | None, option(IMAGES, "FILE", "The IDX file of labels for --validation.")
    ] = None,
    test_labels: TestLabels = None,
) -> None:
    """Make a saved model smaller, for as long as it does no worse.

    DATA is the rows that it was trained on. They are weighed and split as in its fit. A blend of networks
    is first distilled into one.

    \b
    Examples:
      ranvier prune penguins.rnv penguins.csv -o small.rnv
      ranvier prune sensor.rnv readings.csv --size 200 --test new.csv -o small.rnv
      ranvier prune digits.rnv scans/ --remove units --tolerance 0.005
    """
    labels = {
        "--labels": files.labels,
        "--validation-labels": validation_labels,
        "--test-labels": test_labels,
    }
    inputs = [model_file, source, validation, test, *labels.values()]
    check_paths(inputs, output, None, False)
    check_report(page, [*inputs, output])
    if (validation_labels and not validation) or (test_labels and not test):
        raise InputError("--validation-labels and --test-labels need the images that they belong to.")
    options = reading.options()
    import_sklearn()

    from ranvier.formats.model_file import read_model
    from ranvier.storage import estimator_of, save
    from ranvier.workflows.assessment import assess_fitted
    from ranvier.workflows.description import describe_model
    from ranvier.workflows.labelled import read_for_model
    from ranvier.workflows.labelled_images import image_rows
    from ranvier.workflows.pruning.interface import prune_rows, require_prunable

    saved = read_model(model_file)
    estimator = require_prunable(estimator_of(saved, model_file))
    trained_by = _trained_by(saved.report, columns)

    def read(path: str, flag: str) -> "Rows":
        if holds_images(path):
            images.require_image_model(estimator.model_, model_file, path)
            refuse_options(context, NOT_FOR_IMAGES, columns, reading)
            found = images.read(path, labels[flag], files.key if path == source else None, path != source)
            return image_rows(found, path, flag, list(map(str, estimator.classes_.tolist())))
        others = {"validation_labels": validation_labels, "test_labels": test_labels}
        refuse_options(context, NOT_FOR_TABLES, files, others)
        by = trained_by if flag == "--labels" else {}
        rows, notes = read_for_model(
            path, options, estimator.model_, columns.targets or (), by.get("weight"), by.get("group")
        )
        terminal.warn_of(notes, path)
        if (time := by.get("time")) is True or time in rows.X.columns:
            return rows.in_time_order(None if time is True else time)
        return rows

    rows = read(source, "--labels")
    held = read(validation, "--validation-labels") if validation else None
    tested = read(test, "--test-labels") if test else None
    with naming_options(context, [*rows.labels, source]):
        running = {"random_state": seed, "n_jobs": n_jobs, "progress": sys.stderr.isatty()}
        small = prune_rows(estimator, rows, held, **vars(pruning), **running)

    result = {"model": model_file, "data": source, "rows": len(rows), "validation": validation}
    result |= {"n_weights_before": estimator.n_weights_} | describe_model(small.model_, small.progress_)
    report: dict[str, Any] = {}
    if tested:
        assessment = assess_fitted(small, tested, False)
        report = {"model": model_file, "test": test, "weight": None} | assessment
        result |= {"scores_before": assess_fitted(estimator, tested, False)["scores"]} | report
    if output:
        if trained_by.get("time") in small.model_.encoder.unused_columns():  # It is no longer read.
            del trained_by["time"]
        save(small, output, report=saved_report(report) | {"trained_by": trained_by})
    if as_json:
        terminal.say_json(result | {"saved": output})
    else:
        terminal.tell(pruning_views.pruning_path(result))
        terminal.tell(views.network(result))
        terminal.say(f"Saved {output}." if output else "Nothing was saved. To keep the model, add -o MODEL.")
    if page:
        scores = assessment if tested else _validation_scores(small, held or rows)
        facts, story = result | {"targets": rows.y.columns}, pruning_views.pruning_path(result)
        write_report(
            context, page, facts, story, result=scores, rows=tested or rows, scorer=small, estimator=small
        )


def _trained_by(report: Any, columns: _Columns) -> dict[str, Any]:
    """The weight, group and time that `fit` was given, but for those given now."""
    found: dict[str, Any] = {}
    match report:  # From Python, any JSON can be the report.
        case {"trained_by": dict(earlier)}:
            found = {name: value for name, value in earlier.items() if isinstance(value, str)}
            found |= {"time": True} if earlier.get("time") is True else {}
    if columns.weight is not None:
        found["weight"] = columns.weight
    if columns.group is not None:
        found |= {"group": columns.group, "time": None}
    return {name: value for name, value in found.items() if value}


def _validation_scores(small: Any, rows: "Rows") -> dict[str, Any]:
    """The score that chose the size, beside the baseline's on the `rows` that its rows were among."""
    from ranvier.workflows.answered import Answered, Question, trivially
    from ranvier.workflows.scores import score

    record, question = small.pruning_, Question.of_fitted(small, rows)
    truth = question.truth(rows)
    baseline = trivially(question, Answered(truth, rows.weights, None, None), truth, rows.weights)
    return {
        "measured_on": "validation",
        "scored_rows": record.validation_rows,
        "scores": {record.measure: record.path[record.chosen].score},
        "baseline": score(question, baseline, [record.measure]),
        "baseline_rows": len(rows),
        "cautions": [],
    }
