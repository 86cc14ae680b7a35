"""`ranvier tune`."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import typer

from ranvier.cli import terminal
from ranvier.cli.images import require_table
from ranvier.cli.model_options import (
    SPLITTING,
    CheckpointFile,
    ModelOptions,
    Output,
    ProblemOptions,
    Resume,
    Test,
)
from ranvier.cli.network_options import NetworkOptions, network_flags
from ranvier.cli.options import Data, Reading, option
from ranvier.cli.report import ReportFile, check_report, write_report
from ranvier.cli.table_training import TableTraining
from ranvier.cli.training import Training, check_paths
from ranvier.errors import InputError
from ranvier.workflows.passages import comparisons, scores

_SEARCH = "Search"


def tune(
    context: typer.Context,
    source: Data,
    *,
    problem: ProblemOptions,
    output: Output = None,
    page: ReportFile = None,
    space: Annotated[
        list[str] | None,
        option(
            _SEARCH,
            "NAME=VALUES",
            "A network or training option to search, in place of the default space: "
            "'hidden=32 64,64' or learning-rate=0.001..0.1. Repeatable.",
        ),
    ] = None,
    n_candidates: Annotated[int, option(_SEARCH, "N", "Settings to try.", "--candidates")] = 50,
    scoring: Annotated[
        str | None, option(_SEARCH, "SCORE", "The score to choose by; by default log_loss or rmse.")
    ] = None,
    cv: Annotated[
        int | None, option(SPLITTING, "K", "Validation folds; by default up to 5.", "--folds")
    ] = None,
    test_size: Annotated[
        float | None, option(SPLITTING, "SHARE", "Rows kept for the score; by default 0.2.", "--holdout")
    ] = None,
    test: Test = None,
    network: NetworkOptions,
    reading: Reading,
    checkpoint: CheckpointFile = None,
    resume: Resume = False,
) -> None:
    """Search for a network's settings, score the winner and save it.

    Topology, learning rate, decay and dropout are searched, but for any that you give. The winner is scored
    once, on a fifth of the rows that took no part in the search, and is then trained on all rows.

    \b
    Examples:
      ranvier tune penguins.csv --target species -o penguins.rnv
      ranvier tune cars.csv --target mpg --space 'hidden=8 32 32,32'
      ranvier tune big.csv --target y --checkpoint search --resume
    """
    check_paths([source, test], output, checkpoint, resume)
    check_report(page, [source, test, output, checkpoint])
    if test and test_size is not None:
        raise InputError("Give either --test or --holdout, not both.")
    require_table(context, source)
    training = TableTraining(context, source, problem, reading, test)

    from ranvier.formats.checkpoint import Checkpoint
    from ranvier.workflows.tuning import Searching, search

    plain, flags = ModelOptions("mlp"), network_flags(context)
    learner = training.learner(plain, network)
    searched = dict(_read_dimension(context, text, network, training) for text in space or ())
    state = Checkpoint(checkpoint) if checkpoint else None
    with training.naming_options():
        terms = Searching(
            searched or None,
            n_candidates,
            cv,
            test_size,
            scoring,
            problem.seed,
            bool(output),
            checkpoint,
            resume,
        )
    description = training.introduce()
    with training.working():
        result = search(learner, training.rows, training.test_rows, terms, problem.n_jobs, training.progress)
    report = result | training.sources()
    story = partial(comparisons.search, report, {name: flag.opts[0] for name, flag in flags.items()})
    if not problem.as_json:
        terminal.tell(story())
        terminal.tell(scores.assessment(report, "--json"))
    training.finish(description, report, result.best_estimator_, output)
    if state:
        state.remove()
    if page:
        rows, best = training.test_rows or training.rows, result.best_estimator_
        write_report(context, page, description | report, story(), result=result, rows=rows, estimator=best)


def _read_dimension(
    context: typer.Context, text: str, network: NetworkOptions, training: Training
) -> tuple[str, Any]:
    """`hidden=32 64,64` or `alpha=0.001..1` as a parameter, and a list or a distribution of its values."""
    from scipy.stats import loguniform, uniform

    typed, _, values = (part.strip() for part in text.partition("="))
    wanted = f"--{typed.lstrip('-').replace('_', '-')}"
    found = [
        (name, flag) for name, flag in network_flags(context).items() if typed == name or wanted in flag.opts
    ]
    if not found or not values:
        raise InputError(
            f"--space takes a network or training option and its values, as in 'hidden=8 32'; got {text!r}."
        )
    name, flag = max(found, key=lambda pair: wanted in pair[1].opts)  # --learning-rate is not `learning_rate`
    if name in network.parameters():
        raise InputError(f"{flag.opts[0]} is both given and in the --space. Choose one.")

    def read(word: str) -> Any:
        value = flag.process_value(context, word)
        return getattr(
            training.learner(ModelOptions("mlp"), replace(network, **{flag.name: value})).estimator, name
        )

    if ".." not in values:
        return name, list(map(read, values.split()))
    low, high = map(read, values.split("..", 1))
    if type(low) not in (int, float) or type(high) is not type(low) or not low < high:
        raise InputError(
            f"A range in --space runs from a number to a higher one, as in 0.001..0.1; got {values!r}."
        )
    if isinstance(low, int):
        return name, range(low, high + 1)
    return name, loguniform(low, high) if low > 0 else uniform(low, high - low)
