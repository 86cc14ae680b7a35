"""What a model goes by: the importance of its columns, and how its answer changes with one."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from ranvier.errors import InputError
from ranvier.visuals import style
from ranvier.visuals.evidence import positive_of
from ranvier.workflows.interface import partial_dependence, permutation_importance
from ranvier.workflows.wording import IMPORTANCE_MEASURES, clear_of_noise

_MOST_CURVES = 6


def importance(source: Any, X: Any = None, y: Any = None, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """The `top` columns by how much worse the answers get when each is shuffled. Grey is within the noise.

    `source` is the result of `assess`, `tune` or `permutation_importance`, or a fitted estimator with new
    rows `X` (rows, columns) and their `y`. The whiskers are two standard errors.

    >>> from ranvier import MLPRegressor, assess, plot
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> ax = plot.importance(assess(MLPRegressor(hidden_layer_sizes=()), X, X[:, 2], cv=3))
    >>> ax.get_yticklabels()[0].get_text()
    'x2'
    """
    result = source if isinstance(source, dict) else permutation_importance(source, X, y)
    if not result.get("importance"):
        raise InputError("This result has no importance of columns. Ask `assess` for it, on a table.")
    if top < 1:
        raise InputError(f"top must be 1 or more; got {top!r}.")
    columns = result["importance"][:top]
    values, errors = (np.array([each[key] for each in columns]) for key in ("importance", "standard_error"))
    ax = style.axes_for(
        ax, (style.SIZE[0], np.clip(1.6 + 0.3 * len(columns), 2.6, max(4.4, 0.2 * len(columns)))), grid="x"
    )
    colours = [style.BLUE if clear_of_noise([each]) else style.PALE for each in columns]
    ax.barh(range(len(columns)), values, 0.66, color=colours)
    ax.hlines(range(len(columns)), values - 2 * errors, values + 2 * errors, color=style.BLACK, linewidth=1)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    ax.spines["left"].set_visible(False)
    ax.set_ylim(len(columns) - 0.4, -0.6)
    style.amounts(ax.xaxis)
    style.name_ticks(ax.yaxis, style.distinct_names([each["column"] for each in columns], 26))
    measure = IMPORTANCE_MEASURES[result["importance_measure"]]
    title = f"The top {top:,} columns" if len(result["importance"]) > top else "Importance of columns"
    return style.describe(ax, title, f"{style.capital(measure)} when shuffled")


def dependence(
    source: Any, X: Any = None, column: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """The mean answer with `column` set to each of its values: lines, or dots for a category.

    `source` is a fitted estimator with rows `X` (rows, columns), or the result of `partial_dependence` or of
    `assess(..., dependence=...)`. Of many classes or targets, it shows the six that change most.

    >>> from ranvier import MLPRegressor, plot
    >>> X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    >>> plot.dependence(MLPRegressor.from_weights([[[3], [2]]], [[0]]), X, 0).lines[0].get_ydata().tolist()
    [1.0, 4.0]
    """
    found = _dependence_in(source, column) if isinstance(source, dict) else _measured(source, X, column)
    curves = {name: np.array(curve) for name, curve in found["average"].items()}
    every = np.array(list(curves.values()))
    are_shares = len(every) > 1 and every.min() >= 0 and np.allclose(every.sum(axis=0), 1, atol=1e-4)
    names = list(curves)
    if are_shares and len(names) == 2:  # The other is its mirror image.
        names = [source.get("positive", names[1]) if isinstance(source, dict) else names[positive_of(source)]]
    elif len(names) > _MOST_CURVES:
        names = sorted(names, key=lambda name: -np.ptp(curves[name]))[:_MOST_CURVES]

    ax, lines = _draw_curves(found, [curves[name] for name in names], ax)
    subject = "answer" if len(names) > 1 else style.short(names[0], 22)
    measure = (
        f"Mean {subject}" if not are_shares else "Mean probability" + f" of {subject}" * (len(names) == 1)
    )
    style.describe(
        ax, f"The effect of {style.short(found['column'], 30)}", style.short(found["column"], 50), measure
    )
    if len(names) > 1:
        style.legend(ax, list(zip(lines, style.distinct_names(names, 22), strict=True)), below=True)
    return ax


def _draw_curves(found: dict[str, Any], curves: list[np.ndarray], ax: Axes | None) -> tuple[Axes, list[Any]]:
    """Over numbers or dates to scale, and else over named places. Only categories are not joined."""
    values, kind, count = found["grid_values"], found["type"], len(curves)
    to_scale, is_joined = kind in ("number", "date"), kind in ("number", "date", "time")
    ax = style.axes_for(ax, (style.SIZE[0], style.SIZE[1] + 0.4 * (count > 1)), "both" if to_scale else "y")
    places = (
        np.array(values, "datetime64" if kind == "date" else float) if to_scale else np.arange(len(values))
    )
    lines = []
    for at, (curve, look) in enumerate(zip(curves, style.point_styles(count), strict=True)):
        if is_joined:
            lines += ax.plot(places, curve, linewidth=2, markersize=3.5, **look)
        else:
            lines += ax.plot(places + (at - (count - 1) / 2) * 0.1, curve, linestyle="", markersize=7, **look)
    style.amounts(ax.yaxis)
    if kind == "date":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=7))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    elif to_scale:
        style.amounts(ax.xaxis)
    else:
        levels = style.distinct_names([value or "(blank)" for value in values], 16)
        style.name_ticks(ax.xaxis, levels, **style.slanted(levels, 52))
        ax.set_xlim(-0.5, len(values) - 0.5)
    return ax, list(lines)


def _measured(estimator: Any, X: Any, column: str | int | None) -> dict[str, Any]:
    if X is None or column is None:
        raise InputError("Give the rows X to average over, and the column to vary.")
    return partial_dependence(estimator, X, column)


def _dependence_in(result: dict[str, Any], column: str | int | None) -> dict[str, Any]:
    for found in [result] if "average" in result else result.get("partial_dependence", ()):
        if column in (None, found["column"]):
            return found
    wanted = "any column" if column is None else repr(column)
    raise InputError(f"This result has no partial dependence on {wanted}. Give `assess` its `dependence`.")
