"""What a model answers all over a plane: its decision regions, or the surface of one output."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from ranvier.errors import InputError
from ranvier.visuals import style
from ranvier.visuals.evidence import labelled, place_of, positive_of
from ranvier.visuals.plane import Columns, Plane
from ranvier.workflows.answered import Question
from ranvier.workflows.given import as_inputs

_MOST_IN_LEGEND = 10


class Scene(NamedTuple):
    """A plane, with what is asked on it and any true answers for its points."""

    question: Question
    plane: Plane
    truth: np.ndarray | None

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, columns: Columns) -> "Scene":
        if y is None:
            check_is_fitted(estimator)
            X = as_inputs(X)
            question, truth = Question.of_estimator(estimator, X), None
            if len(question.labels) == 2:
                question = replace(question, positive=positive_of(estimator))
        else:
            question, rows = labelled(estimator, X, y)
            X, truth = rows.X, question.truth(rows)
        # A few points, such as those of a truth table, would otherwise sit in the very corners.
        return cls(question, Plane.of(estimator, X, columns, 0.06 if X.shape[0] > 20 else 0.3), truth)


def regions(
    estimator: Any, X: Any, y: Any = None, *, columns: Columns = None, ax: Axes | None = None
) -> Axes:
    """The class that a fitted classifier gives to each place in the plane of two columns, paler where unsure.

    `X` (rows, columns) sets the ranges, and with `y` (rows,) its rows are drawn too. `columns` are two names
    or positions; by default the first two of numbers. Other columns stay at their median or commonest value.

    >>> from ranvier import MLPClassifier, plot
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> ax = plot.regions(MLPClassifier(random_state=0).fit(X, y), X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['differ', 'same']
    """
    scene = Scene.of(estimator, X, y, columns)
    ax = set_out_classes(scene, ax)
    draw_regions(ax, scene, *scene.plane.answers(estimator, scene.question))
    return ax


def set_out_classes(scene: Scene, ax: Axes | None) -> Axes:
    """All of `regions` that does not depend on the weights."""
    question, plane, truth = scene
    if not question.labels or len(plane.names) < 2:
        raise InputError(
            "Decision regions need one target of classes, and two columns of numbers. Try `plot.surface`."
        )
    ax, looks = style.axes_for(ax, (style.SIZE[0], 4.5), grid=None), style.point_styles(len(question.labels))
    if truth is not None:
        shown = style.some(len(truth), 1500)
        area = 90 if shown.size <= 20 else 26 if shown.size <= 400 else 13
        for at in np.unique(truth[shown]):
            points = plane.points[shown[truth[shown] == at]]
            ax.scatter(
                points[:, 0], points[:, 1], area, edgecolor="white", linewidth=0.5, zorder=3, **looks[at]
            )
    _frame(ax, plane, plane.title("Decision regions"))
    if len(looks) <= _MOST_IN_LEGEND:
        handles = [Line2D([], [], linestyle="", **look) for look in looks]
        style.legend(
            ax, list(zip(handles, style.distinct_names(question.labels, 22), strict=True)), below=True
        )
    return ax


def draw_regions(ax: Axes, scene: Scene, values: np.ndarray, chosen: np.ndarray) -> list[Artist]:
    """The part that does. `values` and `chosen` are as `Plane.answers` gives them."""
    question, plane, chosen = scene.question, scene.plane, chosen[..., 0]
    n_classes = len(question.labels)
    colours = to_rgba_array([look["color"] for look in style.point_styles(n_classes)])[chosen]
    given = np.take_along_axis(values, chosen[..., None], -1)[..., 0]
    sureness = (given - 1 / n_classes) / (1 - 1 / n_classes)
    colours[..., 3] = 0.12 + 0.2 * (8 * sureness.clip(0, 1)).round() / 8  # Few shades make a small file.
    drawn: list[Artist] = [
        ax.imshow(colours, extent=plane.extent, origin="lower", aspect="auto", interpolation="none")
    ]
    present = np.unique(chosen)
    for at in present[1:] if present.size <= 2 else present:
        lead = values[..., at] - np.delete(values, at, -1).max(axis=-1)
        # The lead gives a smooth border, but under another threshold not the model's own.
        is_true = ((lead > 0) == (chosen == at)).mean() > 0.999
        lead = lead if is_true else (chosen == at) - 0.5
        drawn.append(ax.contour(*plane.steps, lead, [0], colors=style.BLACK, linewidths=0.9))
    if n_classes > _MOST_IN_LEGEND:
        drawn += _name_regions(ax, scene, chosen)
    return drawn


def _name_regions(ax: Axes, scene: Scene, chosen: np.ndarray) -> list[Artist]:
    """Each name goes at the place that is deepest inside its region."""
    from scipy.ndimage import distance_transform_edt

    names, drawn = style.distinct_names(scene.question.labels, 10), []
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": "none", "alpha": 0.85}
    for at in np.flatnonzero(np.bincount(chosen.ravel()) > chosen.size / 400):
        depth = distance_transform_edt(np.pad(chosen == at, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        place = scene.plane.steps[0][column], scene.plane.steps[1][row]
        drawn.append(
            style.write(ax, names[at], place, size=8, color=style.BLACK, bbox=box, zorder=5, in_layout=False)
        )
    return list(drawn)


def surface(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Columns = None,
    output: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """One output of a fitted model over two columns, as a contour map; or over one column, as a curve.

    The data is given as to `regions`. `output` names a target, or a class for its probability. On axes
    made with `projection="3d"` the surface stands up.

    >>> from ranvier import MLPRegressor, plot
    >>> X = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    >>> plot.surface(MLPRegressor(random_state=0).fit(X, X[:, 0] * X[:, 1]), X).get_title("left")
    'Predicted y'
    """
    question, plane, _ = scene = Scene.of(estimator, X, y, columns)
    at = place_of(output, question.labels or question.targets, question.positive or 0)
    heights = plane.answers(estimator, question)[0][..., at]
    if ax is not None and ax.name == "3d":
        return _stand_up(ax, scene, at, heights)
    ax, levels = set_out_heights(scene, at, heights, ax)
    draw_heights(ax, plane, heights, levels)
    return ax


def set_out_heights(scene: Scene, at: int, heights: np.ndarray, ax: Axes | None) -> tuple[Axes, np.ndarray]:
    """All of `surface` but the surface, which `heights` give the scale of. With the contours' levels."""
    plane, subject, (points, truth) = scene.plane, _subject(scene.question, at), _known_points(scene, at)
    shown = np.append(heights, truth)
    ends = [0, 1] if scene.question.has_classes else [shown.min(), shown.max()]
    levels = np.asarray(MaxNLocator(14).tick_values(*ends))
    if len(plane.names) == 1:
        ax = style.axes_for(ax)
        ax.scatter(points[:, 0], truth, 16, color=style.GREY, alpha=0.6, linewidth=0)
        ax.update_datalim([(plane.steps[0][0], end) for end in ends])
        ax.autoscale_view()
        ax.set(xlim=plane.extent, ylim=ax.get_ylim())
        style.amounts(ax.xaxis, ax.yaxis)
        return style.describe(ax, plane.title(subject), style.short(plane.names[0], 50)), levels
    ax, scale = style.axes_for(ax, (style.SIZE[0], 4.2), grid=None), Normalize(levels[0], levels[-1])
    area = 90 if truth.size <= 20 else 20 if truth.size <= 400 else 10
    dots = ax.scatter(
        points[:, 0],
        points[:, 1],
        area,
        truth,
        cmap="viridis",
        norm=scale,
        edgecolor="white",
        linewidth=0.6,
        zorder=3,
    )
    bar = ax.figure.colorbar(dots, ax=ax, pad=0.03)
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(labelsize=9, length=0)
    style.amounts(bar.ax.yaxis)
    return _frame(ax, plane, plane.title(subject)), levels


def draw_heights(ax: Axes, plane: Plane, heights: np.ndarray, levels: np.ndarray) -> list[Artist]:
    if len(plane.names) == 1:
        return [*ax.plot(plane.steps[0], heights, color=style.BLUE, linewidth=2.2, zorder=4)]
    inset = 1e-9 * (levels[-1] - levels[0])  # A height on the lowest level would be left blank.
    heights = heights.clip(levels[0] + inset, levels[-1] - inset)
    return [ax.contourf(*plane.steps, heights, levels, cmap="viridis")]


def _stand_up(ax: Any, scene: Scene, at: int, heights: np.ndarray) -> Axes:
    if len(scene.plane.names) < 2:
        raise InputError("A surface in three dimensions needs two columns of numbers.")
    ax.plot_surface(*np.meshgrid(*scene.plane.steps), heights, cmap="viridis", linewidth=0, alpha=0.9)
    points, truth = _known_points(scene, at)
    ax.scatter(*points.T, truth, s=8, color=style.BLACK)
    ax.tick_params(labelsize=8)
    return _frame(ax, scene.plane, scene.plane.title(_subject(scene.question, at)))


def _subject(question: Question, at: int) -> str:
    name = style.short((question.labels or question.targets)[at], 18)
    return f"Probability of {name}" if question.has_classes else f"Predicted {name}"


def _known_points(scene: Scene, at: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of the rows in the plane, and the true value of the output for each."""
    if scene.truth is None:
        return scene.plane.points[:0], np.empty(0)
    truth = (scene.truth == at).astype(float) if scene.question.labels else scene.truth[:, at]
    rows = np.flatnonzero(~np.isnan(truth))
    rows = rows[style.some(rows.size, 1000)]
    return scene.plane.points[rows], truth[rows]


def _frame(ax: Axes, plane: Plane, title: str) -> Axes:
    ax.set(xlim=plane.extent[:2], ylim=plane.extent[2:])
    style.amounts(ax.xaxis, ax.yaxis)
    return style.describe(ax, title, *(style.short(name, 40) for name in plane.names))
