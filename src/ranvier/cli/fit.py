"""`ranvier fit`."""

from dataclasses import replace

import typer

from ranvier.cli import score_views
from ranvier.cli.model_options import CheckpointFile, ModelOptions, Output, Problem, Resume, Test
from ranvier.cli.network_options import NetworkOptions
from ranvier.cli.options import Data, Reading
from ranvier.cli.streaming import Stream, will_stream
from ranvier.cli.training import Training, check_paths
from ranvier.errors import InputError


def fit(
    context: typer.Context,
    source: Data,
    *,
    problem: Problem,
    output: Output = None,
    test: Test = None,
    model: ModelOptions,
    network: NetworkOptions,
    reading: Reading,
    stream: Stream = None,
    checkpoint: CheckpointFile = None,
    resume: Resume = False,
) -> None:
    """Train a model on a table, score it and save it.

    A fifth of the rows is held out for the scores. The saved model is then trained on all rows.

    \b
    Examples:
      ranvier fit penguins.csv --target species -o penguins.rnv
      ranvier fit houses.xlsx --target price --drop street --hidden 64,64
      ranvier fit iris.csv --formula 'Species ~ Petal.Length * Petal.Width'
      ranvier fit old.csv --target churn --test new.csv --threshold 0.3
      ranvier fit old.csv --target churn --ensemble boost --members 30
    """
    check_paths([source, test], output, checkpoint, resume)
    if checkpoint and model.ensemble():
        raise InputError("--checkpoint does not apply to --ensemble.")
    if problem.scheduler and model.method in (None, "boost"):
        raise InputError("In fit, only --ensemble vote and average have members to send to a --scheduler.")
    if output and not test and model.time_limit and model.time_limit > 0:
        model = replace(model, time_limit=model.time_limit / 2)  # One fit is scored, and another is saved.
    given = network.parameters()
    obstacles = {
        "--group": problem.group,
        "--time": problem.time,
        "--time-order": problem.time_order,
        "--ensemble": model.method,
        "--checkpoint": checkpoint,
        "--line-search": "line_search" in given,
        f"--solver {given.get('solver')}": _is_full_batch(given.get("solver")),
    }
    streamed = will_stream(source, stream, obstacles)
    training = Training(context, source, problem, reading, test, streamed, given.get("scale", True))

    from ranvier.formats.checkpoint import Checkpoint
    from ranvier.workflows.assessment import assess_once

    learner, rows = training.learner(model, network, training.progress), training.data.rows
    state = Checkpoint(checkpoint, resume=resume) if checkpoint else None
    description = training.introduce()
    with training.working():
        single = assess_once(learner, rows, training.test_rows, problem.seed, state)
        report = single.summary.report() | single.measurement | training.sources()
        if hasattr(single.estimator, "solver_"):
            report["solver"] = single.estimator.solver_
        if not problem.as_json:
            score_views.say_assessment(report)
        estimator = single.refitted(learner, rows, state) if output else None
    training.finish(description, report, estimator, output)
    if state:
        state.remove()


def _is_full_batch(solver: str | None) -> bool:
    from ranvier.solvers import SOLVERS
    from ranvier.solvers.recipe import STOCHASTIC

    return solver in SOLVERS and solver not in STOCHASTIC
