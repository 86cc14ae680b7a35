"""`ranvier fit`."""

from dataclasses import replace
from typing import Any

import typer

from ranvier.cli import terminal
from ranvier.cli.command import refuse_options
from ranvier.cli.image_training import ImageTraining
from ranvier.cli.images import (
    NOT_FOR_IMAGES,
    NOT_FOR_TABLES,
    ImageFiles,
    ImageOptions,
    TestLabels,
    holds_images,
)
from ranvier.cli.model_options import CheckpointFile, ModelOptions, Output, ProblemOptions, Resume, Test
from ranvier.cli.network_options import NetworkOptions
from ranvier.cli.options import DataOrImages, Reading
from ranvier.cli.report import ReportFile, check_report, write_report
from ranvier.cli.streaming import Stream, will_stream
from ranvier.cli.table_training import TableTraining
from ranvier.cli.training import Training, check_paths
from ranvier.errors import InputError
from ranvier.workflows.passages import scores


def fit(
    context: typer.Context,
    source: DataOrImages,
    *,
    problem: ProblemOptions,
    output: Output = None,
    page: ReportFile = None,
    test: Test = None,
    model: ModelOptions,
    network: NetworkOptions,
    reading: Reading,
    stream: Stream = None,
    files: ImageFiles,
    test_labels: TestLabels = None,
    images: ImageOptions,
    checkpoint: CheckpointFile = None,
    resume: Resume = False,
) -> None:
    """Train a model on a table or images, score it and save it.

    A fifth of the rows is held out for the scores. The saved model is then trained on all rows.

    \b
    Examples:
      ranvier fit penguins.csv --target species -o penguins.rnv
      ranvier fit penguins.csv --target species --report penguins.html
      ranvier fit houses.xlsx --target price --drop street --hidden 64,64
      ranvier fit iris.csv --formula 'Species ~ Petal.Length * Petal.Width'
      ranvier fit old.csv --target churn --test new.csv --threshold 0.3
      ranvier fit old.csv --target churn --ensemble boost --members 30
      ranvier fit scans/ -o digits.rnv
      ranvier fit train-images.gz --labels train-labels.gz --architecture lenet5
    """
    check_paths([source, test, files.labels, test_labels], output, checkpoint, resume)
    check_report(page, [source, test, files.labels, test_labels, output, checkpoint])
    if test_labels and not test:
        raise InputError("--test-labels needs the --test images that they belong to.")
    if checkpoint and model.ensemble():
        raise InputError("--checkpoint does not apply to --ensemble.")
    if checkpoint and (name := model.threshold_model()):
        raise InputError(f"--checkpoint does not apply to --model {name}.")
    if problem.scheduler and model.method in (None, "boost"):
        raise InputError("In fit, only --ensemble vote and average have members to send to a --scheduler.")
    if output and not test and model.time_limit and model.time_limit > 0:
        model = replace(model, time_limit=model.time_limit / 2)  # One fit is scored, and another is saved.
    training: Training
    if holds_images(source):
        refuse_options(context, NOT_FOR_IMAGES, {"stream": stream})
        training = ImageTraining(context, source, problem, reading, files, images, test, test_labels)
    else:
        refuse_options(context, NOT_FOR_TABLES, files, images, {"test_labels": test_labels})
        given = network.parameters()
        streamed = will_stream(source, stream, _obstacles(problem, model, given, checkpoint))
        training = TableTraining(context, source, problem, reading, test, streamed, given.get("scale", True))

    from ranvier.formats.checkpoint import Checkpoint
    from ranvier.workflows.assessment import assess_once

    learner, rows = training.learner(model, network, training.progress), training.rows
    state = Checkpoint(checkpoint, resume=resume) if checkpoint else None
    description = training.introduce()
    with training.working():
        single = assess_once(learner, rows, training.test_rows, problem.seed, state)
        report = single.card.report() | single.measurement | training.sources()
        if hasattr(single.estimator, "solver_"):
            report["solver"] = single.estimator.solver_
        if not problem.as_json:
            terminal.tell(scores.assessment(report, "--json"))
        estimator = single.refitted(learner, rows, state) if output else None
    training.finish(description, report, estimator, output)
    if state:
        state.remove()
    if page:
        write_report(
            context,
            page,
            description | report,
            result=single.assessment(),
            rows=single.card.rows,
            scorer=single.estimator,
            estimator=estimator or single.estimator,
        )


def _obstacles(
    problem: ProblemOptions, model: ModelOptions, given: dict[str, Any], checkpoint: str | None
) -> dict[str, object]:
    """The options that need all rows in memory, each with whether it is given."""
    return {
        "--group": problem.group,
        "--time": problem.time,
        "--time-order": problem.time_order,
        "--ensemble": model.method,
        f"--model {model.threshold_model()}": model.threshold_model(),
        "--checkpoint": checkpoint,
        "--line-search": "line_search" in given,
        f"--solver {given.get('solver')}": _is_full_batch(given.get("solver")),
    }


def _is_full_batch(solver: str | None) -> bool:
    from ranvier.solvers import SOLVERS
    from ranvier.solvers.recipe import STOCHASTIC

    return solver in SOLVERS and solver not in STOCHASTIC
