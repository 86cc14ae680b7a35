"""Models, or the candidates of a search, side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ranvier.errors import InputError
from ranvier.visuals import style
from ranvier.workflows.scores import ERRORS
from ranvier.workflows.wording import format_score, score_name

_WINNER: dict[str, Any] = {"color": style.BLUE, "linewidth": 2, "marker": "D", "markersize": 7, "zorder": 3}
_LOSER = {"color": style.GREY, "alpha": 0.45, "linewidth": 0.8, "marker": "o", "markersize": 4}


def comparison(result: dict[str, Any], *, ax: Axes | None = None) -> Axes:
    """Each model of a `compare` result, from the best, with its score and a 95% interval.

    >>> from ranvier import MLPRegressor, compare, plot
    >>> X = np.random.default_rng(0).normal(size=(60, 2))
    >>> ax = plot.comparison(compare(MLPRegressor(hidden_layer_sizes=()), X, X[:, 0], cv=3))
    >>> ax.get_yticklabels()[-1].get_text()
    'baseline'
    """
    if not isinstance(result, dict) or "models" not in result:
        raise InputError("Give the result of `compare`.")
    scoring = result["scoring"]
    models = [each for each in result["models"] if each["scores"] and each["scores"][scoring] is not None]
    if not models:
        raise InputError(f"These rows leave {score_name(scoring)} undefined for every model.")
    models.sort(key=lambda model: model["scores"][scoring], reverse=scoring not in ERRORS)
    ax = style.axes_for(ax, (style.SIZE[0], 1.1 + 0.36 * max(len(models), 3)), grid="x")
    for row, model in enumerate(models):
        value, is_ours = model["scores"][scoring], model["name"] == result["reference"]
        colour = style.BLUE if is_ours else style.GREY
        if interval := model["uncertainty"][scoring]:
            ax.hlines(row, interval["low"], interval["high"], color=colour, alpha=0.45, linewidth=3)
        ax.plot(value, row, "D" if is_ours else "o", color=colour, markersize=7)
        beside = ax.get_yaxis_transform()
        weight = "bold" if is_ours else "normal"
        style.write(
            ax, format_score(scoring, value), (1, row), (6, 0), xycoords=beside, ha="left", weight=weight
        )
    ax.set_ylim(len(models) - 0.5, -0.5)
    ax.spines["left"].set_visible(False)
    style.amounts(ax.xaxis)
    style.name_ticks(ax.yaxis, style.distinct_names([model["name"] for model in models], 24))
    better = "lower" if scoring in ERRORS else "higher"
    measure = f"{style.capital(score_name(scoring))}, where {better} is better"
    return style.describe(ax, f"Models on {result['scored_rows']:,} held-out rows", measure)


def search(result: dict[str, Any], *, ax: Axes | None = None) -> Axes:
    """The validation score of each candidate of a `tune` result, through the rounds that it reached.

    >>> from ranvier import MLPRegressor, plot, tune
    >>> x = np.linspace(-2, 2, 100)[:, None]
    >>> result = tune(MLPRegressor(alpha=0.01), x, x[:, 0] ** 2, {"hidden_layer_sizes": [(), (8,)]})
    >>> plot.search(result).get_title("left")
    'The search among 2 candidates'
    """
    if not isinstance(result, dict) or "candidates" not in result:
        raise InputError("Give the result of `tune`.")
    paths = [each["validation_scores"] for each in result["candidates"] if not each["error"]]
    ax, lines = style.axes_for(ax, grid="y"), []
    shifts = np.random.default_rng(0).uniform(-0.08, 0.08, len(paths))  # so that ties can be seen
    for rank, (scores, shift) in enumerate(zip(paths, shifts, strict=True)):
        look = _LOSER if rank else _WINNER
        lines += ax.plot(np.arange(len(scores)) + shift * bool(rank), scores, **look)
    rounds = [f"Round {at}\n{each['n_candidates']:,} left" for at, each in enumerate(result["rounds"], 1)]
    style.name_ticks(ax.xaxis, rounds)
    ax.set_xlim(-0.4, len(rounds) - 0.6)
    style.amounts(ax.yaxis)
    style.logarithmic(ax, "y", [value for scores in paths for value in scores])
    style.legend(ax, list(zip(lines, ["the winner", "the others"], strict=False)), loc="best")
    title = f"The search among {len(result['candidates']):,} candidates"
    return style.describe(ax, title, y=f"Validation {score_name(result['scoring'])}")
