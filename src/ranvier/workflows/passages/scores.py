"""Scores, mistakes and explanations, as text for people."""

from collections import Counter
from typing import Any

from ranvier.workflows.passages import MOST_LINES, Passages, Table
from ranvier.workflows.wording import IMPORTANCE_MEASURES, clear_of_noise, cut, format_score, score_name

_MOST_CLASSES = 10  # in a confusion table
_TOP_COLUMNS = 8
_MOST_CURVES = 6
_SPLITS = {"group": ", with each group on one side", "time": ", always later than the training rows"}


def assessment(report: dict[str, Any], in_full: str) -> Passages:
    """`in_full` says where to find what is too long to show."""
    yield from scoreboard(report)
    yield ""
    if "confusion" in report:
        yield from _confusion(**report["confusion"], in_full=in_full)
    if report.get("residuals") and "uncertainty" in report:
        yield from _residuals(report["residuals"])
    if "importance" in report:
        yield from importance(report["importance"], report["importance_measure"])
    for dependence in report.get("partial_dependence", ()):
        yield from partial_dependence(dependence, in_full)


def scored_rows(report: dict[str, Any]) -> str:
    """Which rows the scores come from."""
    scored, method = f"{report['scored_rows']:,}", report["measured_on"]
    n_folds, n_repeats = report.get("n_folds", 1), report.get("n_repeats", 1)
    if method == "training":
        why = "" if "model" in report else ", as there is no room for a hold-out"
        where = f"the {scored} training rows themselves{why}"
    elif method == "test":
        where = f"the {scored} rows " + (f"of {report['test']}" if "test" in report else "given")
        where += ", which took no part in training" * ("model" not in report)
    elif n_folds == 1:
        where = f"{scored} held-out rows, by a model trained on the other {report['training_rows']:,}"
    else:
        how = {
            "holdout": f"{n_folds:,} hold-outs",
            "leave_one_out": f"leave-one-out ({n_folds:,} fits)",
            "cross_validation": f"{n_folds // n_repeats:,}-fold cross-validation"
            + f", repeated {n_repeats:,} times" * (n_repeats > 1),
        }[method]
        where = f"{scored} held-out rows, by {how}"
    weighted = f", weighted by {report['weight']}" if report.get("weight") else ""
    return f"Scores on {where}{_SPLITS.get(report.get('split_by', ''), '')}{weighted}:"


def scoreboard(report: dict[str, Any]) -> Passages:
    yield scored_rows(report)
    sides = {"Model": report["scores"]}
    if intervals := report.get("uncertainty"):
        for label, end in ("  95% interval from", "low"), ("  to", "high"):
            sides[label] = {name: interval and interval[end] for name, interval in intervals.items()}
    if "training_scores" in report:
        sides["In training"] = report["training_scores"]
    sides["Baseline"] = report["baseline"]
    for target, result in list(report.get("by_target", {}).items())[:MOST_LINES]:
        sides[f"Model on {cut(target, 24)}"] = result["scores"]
    yield score_table(sides)
    answer = report.get("baseline_class")
    mean = "the mean of these rows." if "model" in report else "the training mean."
    yield "The baseline always answers " + (f"{answer}, the commonest class." if answer else mean)
    if "by_target" in report:
        yield "Lines that name no target are means over the targets."
    if "positive" in report:
        yield (
            "The positive class is {positive}, predicted above a probability of {threshold}.".format(**report)
        )
    yield from _verdicts(report)
    yield from report["cautions"]


def score_table(sides: dict[str, dict[str, Any]]) -> Table:
    """A line for each of `sides`, with the scores that the first has."""
    names = list(next(iter(sides.values())))
    lines = [[side, *(format_score(name, scores[name]) for name in names)] for side, scores in sides.items()]
    return Table(["", *map(score_name, names)], lines, right=range(1, len(names) + 1))


def _verdicts(report: dict[str, Any]) -> Passages:
    scores = report["scores"]
    error, merit = ("log_loss", "accuracy") if "log_loss" in scores else ("rmse", "r2")
    model, baseline = scores.get(error), report["baseline"].get(error)
    if model is not None and baseline is not None:
        interval = report.get("uncertainty", {}).get(error)
        if model >= baseline:
            yield f"By {score_name(error)}, the model is no better than the baseline."
        elif interval and interval["high"] >= baseline:
            yield f"By {score_name(error)}, the model's lead over the baseline is within the noise."
    if report.get("overfits"):
        trained, tested = (format_score(merit, side[merit]) for side in (report["training_scores"], scores))
        yield (
            f"The model overfits: its {score_name(merit)} is {trained} on rows that it has seen, "
            f"but {tested} on others. Expect the second of new rows. More rows may narrow the gap, "
            "and for a plain network so may fewer units or more decay."
        )
    if report["measured_on"] == "training":
        yield "These scores do not show how the model will do on new rows."


def _confusion(labels: list[str], counts: list[list[int]], in_full: str) -> Passages:
    names = [cut(label, 24) for label in labels]
    if len(labels) > _MOST_CLASSES:
        yield from _commonest_mistakes(names, counts, in_full)
        return
    headings = names
    if max(map(len, names)) + sum(max(len(name), 5) + 2 for name in names) > 76:
        headings = [f"({number + 1})" for number in range(len(names))]
        names = [f"{heading} {name}" for heading, name in zip(headings, names, strict=True)]
    lines = [[name, *(f"{count:,}" for count in line)] for name, line in zip(names, counts, strict=True)]
    yield "Confusion table, with actual classes down and predicted ones across:"
    yield Table(["", *headings], lines, right=range(1, len(labels) + 1))


def _commonest_mistakes(names: list[str], counts: list[list[int]], in_full: str) -> Passages:
    mistakes = Counter(
        {(i, j): n for i, line in enumerate(counts) for j, n in enumerate(line) if n and i != j}
    )
    total = mistakes.total()
    yield f"The confusion table of {len(names):,} classes is in {in_full}. It has {total:,} mistakes."
    lines = [[names[i], names[j], f"{n:,}"] for (i, j), n in mistakes.most_common(_MOST_CLASSES)]
    if lines:
        yield Table(["Actual", "Predicted", "Rows"], lines, right=[2])


def _residuals(residuals: dict[str, dict[str, float]]) -> Passages:
    names = ["min", "25%", "median", "75%", "max", "mean"]
    yield "Residuals, as actual less predicted:"
    lines = [
        [cut(target, 24), *(f"{spread[name]:z.4g}" for name in names)] for target, spread in residuals.items()
    ]
    yield Table(["", *names], lines[:MOST_LINES], right=range(1, len(names) + 1))


def importance(columns: list[dict[str, Any]], measure: str) -> Passages:
    if not (clear := clear_of_noise(columns)):
        yield "No single column clearly matters to the model on these rows."
        return
    yield f"Top columns, by the {IMPORTANCE_MEASURES[measure]} when each is shuffled among the scored rows:"
    lines = [
        [cut(column["column"], 32), f"{column['importance']:.4f}", f"{column['standard_error']:.4f}"]
        for column in clear[:_TOP_COLUMNS]
    ]
    yield Table(["Column", "Importance", "Standard error"], lines, right=[1, 2])


def partial_dependence(dependence: dict[str, Any], in_full: str) -> Passages:
    curves = dict(list(dependence["average"].items())[:_MOST_CURVES])
    rest = f" The other classes or targets are in {in_full}." * (len(dependence["average"]) > len(curves))
    yield f"The mean answer with {dependence['column']} set to each value.{rest}"
    lines = [
        [
            f"{value:.6g}" if isinstance(value, float) else cut(str(value), 24),
            *(f"{mean:#.5g}".rstrip(".") for mean in means),
        ]
        for value, *means in zip(dependence["grid_values"], *curves.values(), strict=True)
    ]
    yield Table(
        [cut(name, 16) for name in (dependence["column"], *curves)], lines, right=range(1, len(curves) + 1)
    )
