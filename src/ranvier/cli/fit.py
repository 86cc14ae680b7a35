"""`ranvier fit`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ranvier.cli import terminal, views
from ranvier.cli.network_options import NetworkOptions, naming_options
from ranvier.cli.options import TABLE_SUFFIXES, Data, Jobs, Json, Reading, option
from ranvier.errors import InputError

_CLASSES, _MODEL, _LONG = "Two classes", "Model", "Long fits"


def fit(
    context: typer.Context,
    source: Data,
    *,
    targets: Annotated[
        list[str] | None,
        option(None, "COLUMN", "What to predict: a name, or a position from 1. Repeatable.", "--target"),
    ] = None,
    formula: Annotated[
        str | None, option(None, "FORMULA", "In place of --target, as in R: 'y ~ a * b + log(c)'.")
    ] = None,
    output: Annotated[str | None, option(None, "MODEL", "Save the model here.", "-o", "--output")] = None,
    task: Annotated[
        Literal["classification", "regression"] | None,
        option(None, "TASK", "classification or regression, if the guess is wrong.", "--task"),
    ] = None,
    test: Annotated[str | None, option(None, "FILE", "Score on these rows, and hold none out.")] = None,
    weight: Annotated[
        str | None, option(None, "COLUMN", "Weights of the rows, for training and scores.")
    ] = None,
    seed: Annotated[int, option(None, "N", "Fixes the split and the training.", min=0, max=2**32 - 1)] = 0,
    n_jobs: Jobs = None,
    as_json: Json = False,
    positive: Annotated[
        str | None, option(_CLASSES, "CLASS", "The class to detect; by default the second.")
    ] = None,
    threshold: Annotated[
        float | None, option(_CLASSES, "P", "Predict it above this probability, not 0.5.", min=0, max=1)
    ] = None,
    model: Annotated[
        Literal["auto", "mlp"] | None,
        option(
            _MODEL,
            "NAME",
            "auto, a blend of networks; or mlp, one network. Any option under Network or Training means mlp.",
        ),
    ] = None,
    effort: Annotated[str | None, option(_MODEL, "LEVEL", "For auto: quick, normal or thorough.")] = None,
    time_limit: Annotated[
        float | None, option(_MODEL, "SECONDS", "For auto: the most time to train, in all.")
    ] = None,
    network: NetworkOptions,
    reading: Reading,
    checkpoint_path: Annotated[
        str | None, option(_LONG, "FILE", "Save training here as it goes.", "--checkpoint")
    ] = None,
    resume: Annotated[bool, option(_LONG, None, "Go on from the checkpoint.", "--resume")] = False,
) -> None:
    """Train a model on a table, score it and save it.

    A fifth of the rows is held out for the scores. The saved model is then trained on all rows.

    \b
    Examples:
      ranvier fit penguins.csv --target species -o penguins.rnv
      ranvier fit houses.xlsx --target price --drop street --hidden 64,64
      ranvier fit iris.csv --formula 'Species ~ Petal.Length * Petal.Width'
      ranvier fit old.csv --target churn --test new.csv --threshold 0.3
    """
    if bool(targets) == bool(formula):
        raise InputError("Say what to predict with either --target COLUMN or --formula 'y ~ a + b'.")
    _check_paths([source, *([test] if test else [])], output, checkpoint_path, resume)
    read_options = reading.options()

    from ranvier.formats.checkpoint import Checkpoint
    from ranvier.storage import save
    from ranvier.workflows.assessment import assess_once
    from ranvier.workflows.description import describe_data, describe_model
    from ranvier.workflows.labelled import read_labelled
    from ranvier.workflows.learner import Learner

    data = read_labelled(source, read_options, targets or (), task, weight, formula)
    test_rows, test_notes = data.read_test(test, read_options) if test else (None, ())
    typed = [*data.table.names, *data.rows.labels, *filter(None, [formula, test, checkpoint_path, source])]
    typed += [field.name for field in data.schema.fields]
    parameters = network.parameters() | {
        "random_state": seed,
        "n_jobs": n_jobs,
        "progress": sys.stderr.isatty(),
    }
    if network.parameters() and model is None and effort is None and time_limit is None:
        model = "mlp"
    if effort is not None:
        parameters["effort"] = effort
    if time_limit is not None:  # A hold-out is scored by one fit, and another is saved.
        parameters["time_limit"] = time_limit / 2 if output and not test and time_limit > 0 else time_limit
    with naming_options(context, typed):
        learner = Learner.for_data(data, model, parameters, positive, threshold)
    checkpoint = Checkpoint(checkpoint_path, resume=resume) if checkpoint_path else None

    result = describe_data(data)
    if as_json:
        terminal.warn_of(data.table.notes, data.table.source)
    else:
        views.say_data(result)
    terminal.warn_of(test_notes, test or "")
    if test_rows and test_rows.labels and not set(test_rows.labels) & set(data.rows.labels):
        raise InputError(
            f"{test}: None of its classes ({views.listing(test_rows.labels)}) is one of training's "
            f"({views.listing(data.rows.labels)}). Spell them alike in both files."
        )

    with naming_options(context, typed):
        report, estimator = assess_once(learner, data, test_rows, seed, checkpoint)
    report |= {"test": test, "weight": data.weight, "seed": seed}
    result |= report
    if not as_json:
        terminal.say()
        views.say_scores(report)
        terminal.say()
        if "confusion" in report:
            views.say_confusion(**report["confusion"])

    if output:
        if estimator is None:
            with naming_options(context, typed):
                # With more rows, the automatic choice could be another kind of model than the one scored.
                learner = learner.with_solver(report["solver"]) if "solver" in report else learner
                estimator = learner.fit(data.rows, checkpoint, whole=True)
        save(estimator, output, report={key: value for key, value in report.items() if key != "confusion"})
        result |= describe_model(estimator.model_, estimator.progress_)
    if checkpoint:
        checkpoint.remove()

    if as_json:
        terminal.say_json(result | {"saved": output})
    elif output:
        views.say_network(result)
        terminal.say(f"Saved {output}, trained on all {len(data.rows):,} rows of {data.table.source}.")
    else:
        terminal.say("Nothing was saved. To keep a model, add -o MODEL.")


def _check_paths(inputs: list[str], output: str | None, checkpoint: str | None, resume: bool) -> None:
    from ranvier.formats.output import check_output

    if resume and not checkpoint:
        raise InputError("--resume needs the --checkpoint FILE of the run to go on with.")
    if output == "-":
        raise InputError("A model cannot go to standard output. Give -o the name of a file.")
    if output is not None:
        check_output(output, inputs)
        if Path(output).suffix.lower() in TABLE_SUFFIXES:
            raise InputError(
                f"{output} is a table's name, but -o saves the model. Use a name such as model.rnv."
            )
    if checkpoint is not None:
        check_output(checkpoint, [*inputs, *([output] if output else [])])
