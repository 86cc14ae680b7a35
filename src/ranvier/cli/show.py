"""`ranvier show`."""

from contextlib import suppress

from ranvier.cli import score_views, terminal, views
from ranvier.cli.options import Json, ModelFile


def show(model_file: ModelFile, *, as_json: Json = False) -> None:
    """Describe a saved model: its columns, layers and scores.

    \b
    Example:
      ranvier show penguins.rnv
    """
    from ranvier.formats.model_file import read_model
    from ranvier.workflows.description import describe_inputs, describe_model

    saved = read_model(model_file)
    report = saved.report if isinstance(saved.report, dict) else {}
    model = describe_model(saved.model, saved.progress)
    model["columns"] = describe_inputs(saved.model)
    if as_json:
        terminal.say_json(report | model | {"estimator": saved.estimator, "parameters": saved.parameters})
        return

    targets = f" of {views.listing(model['targets'])}" if model["targets"] else ""
    terminal.say(f"{model_file}: {saved.estimator}, for {model['task']}{targets}.")
    if "classes" in model:
        terminal.say(f"Classes: {views.listing(model['classes'])}.")
    if model["columns"]:
        views.say_columns(model["columns"])
    views.say_formula(model)
    views.say_network(model)
    terminal.say()
    with suppress(KeyError, TypeError, ValueError, AttributeError):  # from Python, any JSON can be the report
        score_views.say_scores(report)
        return
    terminal.say("The file holds no scores from `ranvier fit`.")
