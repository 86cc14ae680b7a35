"""Descriptions and reports, as text for people."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ranvier.cli.terminal import naming_max_iter, say, say_table

_MOST_LINES = 40  # of a table of columns; a longer one is cut to half of this
_MOST_NOTES = 10
_MOST_CLASSES = 10  # in a confusion table
_SCORE_NAMES = {"log_loss": "log loss", "auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R2"}


def say_data(data: dict[str, Any]) -> None:
    say(f"Read {data['rows']:,} rows and {len(data['columns']):,} columns from {data['data']}.")
    say_columns(data["columns"])
    for note in data["notes"][:_MOST_NOTES]:
        say(note)
    if len(data["notes"]) > _MOST_NOTES:
        say(f"There are {len(data['notes']) - _MOST_NOTES:,} more notes, which --json lists.")
    say_formula(data)
    say(f"Task: {data['task']}, because {data['task_reason']}.")


def say_formula(description: dict[str, Any]) -> None:
    if "formula" in description:
        say(f"Formula: {description['formula']}")
    if description.get("transformed"):
        say(scale_note(description["transformed"]))


def scale_note(responses: Sequence[str]) -> str:
    return f"Predictions are on the scale of {listing(responses)}, and are not transformed back."


def say_columns(columns: list[dict[str, Any]]) -> None:
    used = [column for column in columns if column["type"] != "ignored"]
    shown, rest = used, []
    if len(used) > _MOST_LINES:
        noted_first = sorted(used, key=lambda column: "note" not in column)
        shown, rest = noted_first[: _MOST_LINES // 2], noted_first[_MOST_LINES // 2 :]
    header = ["Column", "Type", "Blanks", "Values"]
    lines = [
        [_cut(column["name"], 32), column["type"], f"{column.get('blanks', 0):,}", _values(column)]
        for column in shown
    ]
    if not any("blanks" in column for column in used):  # a model file does not count them
        header, *lines = ([*line[:2], line[3]] for line in (header, *lines))
    say_table(header, lines, right=[2] if "Blanks" in header else [])
    if rest:
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in Counter(column["type"] for column in rest).items())
        gappy = sum(bool(column.get("blanks")) for column in rest)
        blanks = f"; {gappy:,} with blanks" if gappy else ""
        say(f"And {len(rest):,} more columns ({kinds}{blanks}), which --json lists.")
    left_out = defaultdict(list)
    for column in columns:
        if column["type"] == "ignored":
            left_out[column.get("note", "unused")].append(column["name"])
    for reason, names in left_out.items():
        say(f"Left out ({reason}): {listing(names)}.")


def _values(column: dict[str, Any]) -> str:
    parts = []
    if levels := column.get("levels"):
        parts.append(f"{len(levels):,}: {listing(levels, 44)}")
    if "low" in column:
        ends = dict.fromkeys(
            f"{end:.10g}" if isinstance(end, float) else end for end in (column["low"], column["high"])
        )
        parts.append(" to ".join(ends) if len(ends) == 2 else f"always {next(iter(ends))}")
    if "parts" in column:
        parts.append(f"as {listing(column['parts'], 32)}")
    return " ".join(parts) + (f" ({column['note']})" if "note" in column else "")


def say_scores(report: dict[str, Any]) -> None:
    scored, training = f"{report['scored_rows']:,}", f"{report['training_rows']:,}"
    where = {
        "holdout": f"{scored} held-out rows, by a model trained on the other {training}",
        "test": f"the {scored} rows of {report['test']}, which took no part in training",
        "training": f"the {scored} training rows themselves, as there is no room for a hold-out",
    }[report["measured_on"]]
    weighted = f", weighted by {report['weight']}" if report["weight"] else ""
    say(f"Scores on {where}{weighted}:")
    sides = {"Model": report["scores"], "Baseline": report["baseline"]}
    for target, result in list(report.get("by_target", {}).items())[:_MOST_LINES]:
        sides[f"Model on {_cut(target, 24)}"] = result["scores"]
    names = list(report["scores"])
    say_table(
        ["", *(_SCORE_NAMES.get(name, name) for name in names)],
        [[side, *(_score(name, scores[name]) for name in names)] for side, scores in sides.items()],
        right=range(1, len(names) + 1),
    )
    answer = report.get("baseline_class")
    say(
        "The baseline always answers "
        + (f"{answer}, the commonest class." if answer else "the training mean.")
    )
    if "by_target" in report:
        say("The first two lines are means over the targets.")
    if "positive" in report:
        say(
            "The positive class is {positive}, predicted above a probability of {threshold}.".format(**report)
        )
    error = "log_loss" if "log_loss" in names else "rmse"
    model, baseline = report["scores"].get(error), report["baseline"].get(error)
    if model is not None and baseline is not None and model >= baseline:
        say(f"By {_SCORE_NAMES[error]}, the model is no better than the baseline.")
    if report["measured_on"] == "training":
        say("These scores do not show how the model will do on new rows.")
    for caution in report["cautions"]:
        say(caution)


def _score(name: str, value: float | None) -> str:
    if value is None:
        return "-"
    if name not in ("rmse", "mae"):  # only these have the target's units, and so any size
        return f"{value:z.4f}"
    return f"{value:,.0f}" if 1e3 <= value < 1e12 else f"{value:#.4g}"


def say_confusion(labels: list[str], counts: list[list[int]]) -> None:
    names = [_cut(label, 24) for label in labels]
    if len(labels) > _MOST_CLASSES:
        _say_commonest_mistakes(names, counts)
        return
    headings = names
    if max(map(len, names)) + sum(max(len(name), 5) + 2 for name in names) > 76:
        headings = [f"({number + 1})" for number in range(len(names))]
        names = [f"{heading} {name}" for heading, name in zip(headings, names, strict=True)]
    lines = [[name, *(f"{count:,}" for count in line)] for name, line in zip(names, counts, strict=True)]
    say("Confusion table, with actual classes down and predicted ones across:")
    say_table(["", *headings], lines, right=range(1, len(labels) + 1))


def _say_commonest_mistakes(names: list[str], counts: list[list[int]]) -> None:
    mistakes = Counter(
        {(i, j): n for i, line in enumerate(counts) for j, n in enumerate(line) if n and i != j}
    )
    say(f"The confusion table of {len(names):,} classes is in --json. It has {mistakes.total():,} mistakes.")
    lines = [[names[i], names[j], f"{n:,}"] for (i, j), n in mistakes.most_common(_MOST_CLASSES)]
    if lines:
        say_table(["Actual", "Predicted", "Rows"], lines, right=[2])


def say_members(model: dict[str, Any]) -> None:
    members = model["members"]
    count = sum(member["networks"] for member in members)
    say(f"Members: {count:,} networks on {model['inputs']:,} inputs, with {model['n_weights']:,} weights.")
    lines = [
        [
            member["kind"],
            ", ".join(map(str, member["hidden_layer_sizes"])) or "none",
            f"{member['networks']:,}",
            f"{member['weight']:.3f}",
        ]
        for member in members
    ]
    say_table(["Kind", "Hidden layers", "Networks", "Weight"], lines, right=[2, 3])
    if model["stop_reason"]:
        say(f"Training stopped because {model['stop_reason']}.")


def say_network(model: dict[str, Any]) -> None:
    if "members" in model:
        say_members(model)
        return
    layers = [
        f"{layer['units']:,} {layer['activation']}"
        + f" (dropout {layer['dropout']:g})" * bool(layer["dropout"])
        for layer in model["layers"]
    ]
    say(f"Layers: {model['inputs']:,} in -> {' -> '.join(layers)}, with {model['n_weights']:,} weights.")
    if model["skip"]:
        say("Skip connections also join the inputs directly to the outputs.")
    if model["solver"]:
        say(
            f"Solver: {model['solver']}, which stopped at iteration {model['iterations']:,} "
            f"because {naming_max_iter(model['stop_reason'])}."
        )
    if (effective := model.get("effective_parameters")) is not None:
        say(f"Effective number of parameters: {effective:,.1f} of {model['n_weights']:,}.")
    if noise := model.get("noise_std"):
        say(f"Noise level, as a standard deviation: {listing([f'{level:.4g}' for level in noise])}.")


def listing(names: Sequence[str], room: int = 200) -> str:
    """As many of `names` as fit in about `room` characters."""
    shown: list[str] = []
    for name in (_cut(name, room) for name in names):
        if shown and len(", ".join([*shown, name])) > room:
            return f"{', '.join(shown)} and {len(names) - len(shown):,} more"
        shown.append(name)
    return ", ".join(shown)


def _cut(text: str, room: int) -> str:
    """The middle goes, since similar names mostly differ at one end."""
    return text if len(text) <= room else f"{text[: room // 2]}...{text[3 - room // 2 :]}"
