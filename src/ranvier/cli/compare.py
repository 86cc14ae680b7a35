"""`ranvier compare`."""

from typing import Annotated

import typer

from ranvier.cli import terminal
from ranvier.cli.images import require_table
from ranvier.cli.model_options import Folds, ModelOptions, ProblemOptions
from ranvier.cli.network_options import NetworkOptions
from ranvier.cli.options import Data, Reading, option
from ranvier.cli.report import ReportFile, check_report, write_report
from ranvier.cli.table_training import TableTraining
from ranvier.workflows.passages import comparisons


def compare(
    context: typer.Context,
    source: Data,
    *,
    problem: ProblemOptions,
    page: ReportFile = None,
    scoring: Annotated[
        str | None, option(None, "SCORE", "The score to judge by; by default accuracy or rmse.")
    ] = None,
    folds: Folds,
    model: ModelOptions,
    network: NetworkOptions,
    reading: Reading,
) -> None:
    """Set the networks beside simpler and classical models.

    All are scored on the same ten folds: a trivial baseline, a linear model, a decision tree, nearest
    neighbours, kernel regression and boosted trees. Without model options, both auto and mlp take part.

    \b
    Examples:
      ranvier compare penguins.csv --target species
      ranvier compare churn.csv --target left --hidden 32 --scoring auc
    """
    check_report(page, [source])
    require_table(context, source)
    training = TableTraining(context, source, problem, reading)

    from ranvier.workflows.comparison import compare_learners

    first = training.learner(model, network)
    learners = {model.method or first.model_name: first}
    if model == ModelOptions() and not network.parameters():
        learners["mlp"] = training.learner(ModelOptions("mlp"), network)
    splitting = training.splitting(folds)
    description = training.introduce() | training.sources()
    with training.working():
        result = compare_learners(
            learners, training.rows, splitting, scoring, True, problem.n_jobs, training.progress
        )
    if problem.as_json:
        terminal.say_json(description | result)
    else:
        terminal.tell(comparisons.comparison(description | result))
    if page:
        write_report(context, page, description, result=result)
