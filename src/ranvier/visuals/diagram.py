"""A network as a diagram: units and signed links, or for other than dense layers a block for each."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from ranvier.data.reading.options import count
from ranvier.data.targets import Classes, target_names
from ranvier.errors import InputError
from ranvier.estimators.base import ModelEstimator
from ranvier.logic import Circuit, Unit
from ranvier.model import Model, Predictor
from ranvier.network.network import Network, Parts
from ranvier.visuals import style

_MOST_UNITS = 16  # drawn of one layer
_MOST_VALUES = 12  # links, for each to bear its weight unasked
_MOST_BLOCKS = 24


class _Links(NamedTuple):
    """From one column of units to a later one."""

    source: int
    target: int
    weights: np.ndarray  # (units below, units)
    live: np.ndarray


def model_of(estimator: Any) -> Predictor:
    if not isinstance(estimator, ModelEstimator):
        raise InputError(f"This plot needs a fitted network of Ranvier's; got a {type(estimator).__name__}.")
    estimator.model_.require_feed_forward("This plot")
    return estimator.model_


def network(estimator: Any, *, values: bool | None = None, member: int = 0, ax: Axes | None = None) -> Axes:
    """The units and their links: blue if positive, orange if negative, thicker if stronger, gone if pruned.

    Strength is on standardised inputs, so that columns compare. With `values`, the default for up to 12
    links, each link bears its weight and each unit its bias, on inputs as they are. Of a layer with over 16
    units, the strongest are drawn. `member` picks one network of several.

    >>> from ranvier import MLPRegressor, plot
    >>> ax = plot.network(MLPRegressor.from_weights([[[3], [-2]]], [[0.5]]))
    >>> ax.get_title("left"), "3" in [text.get_text() for text in ax.texts]
    ('A network of 3 weights', True)
    """
    if isinstance(estimator, Unit):
        estimator = estimator(*(f"x{number}" for number in range(1, estimator.weights.size)))
    model = model_of(estimator.network() if isinstance(estimator, Circuit) else estimator)
    if member not in range(len(model.networks)):
        raise InputError(f"member must be from 0 to {len(model.networks) - 1}; got {member!r}.")
    shown = model.networks[member]
    title = "A network" if len(model.networks) == 1 else f"Network {member + 1} of {len(model.networks):,},"
    title += f" of {count(shown.n_live, 'weight')}"
    if not shown.architecture.is_dense:
        return style.describe(_draw_blocks(shown, ax), title)

    architecture = shown.architecture
    pruned = np.zeros(shown.weights.size, bool) if shown.pruned is None else shown.pruned
    parts, live = architecture.split(shown.weights), architecture.split(~pruned)
    if values is None:
        values = sum(int(each.sum()) for each in live.weights + live.skips) <= _MOST_VALUES
    if values:
        parts = Model(model.encoder, shown, model.decoder).unscaled_weights()
    ends = [*pairwise(range(len(architecture.sizes))), *[(0, len(architecture.layers))] * architecture.skip]
    matrices = zip(ends, parts.weights + parts.skips, live.weights + live.skips, strict=True)
    links = [_Links(*pair, weights, mask) for pair, weights, mask in matrices]
    return style.describe(_draw_units(model, shown, links, parts if values else None, ax), title)


def _choose_units(sizes: tuple[int, ...], links: list[_Links]) -> tuple[list[np.ndarray], list[int]]:
    """For each column, the units to draw, and how many there are that still have a link."""
    strengths, linked = [np.zeros(size) for size in sizes], [np.zeros(size, bool) for size in sizes]
    for each in links:
        for column, axis in (each.source, 1), (each.target, 0):
            strengths[column] += abs(each.weights).sum(axis)
            linked[column] |= each.live.any(axis)
    linked[-1][:] = True
    chosen = []
    for strength, mask in zip(strengths, linked, strict=True):
        units = np.flatnonzero(mask)
        chosen.append(np.sort(units[np.argsort(-strength[units], kind="stable")[:_MOST_UNITS]]))
    return chosen, [int(mask.sum()) for mask in linked]


def _draw_units(
    model: Predictor, shown: Network, links: list[_Links], stated: Parts | None, ax: Axes | None
) -> Axes:
    units, counts = _choose_units(shown.architecture.sizes, links)
    names = [
        style.distinct_names([every[at] for at in chosen], 24)
        for every, chosen in ((model.encoder.input_names(), units[0]), (_output_names(model), units[-1]))
    ]
    tallest = max(map(len, units))
    margins = 0.07 * sum(max(map(len, side), default=0) for side in names)
    width = max(min(1.2 * (len(units) - 1), 10) + margins + 0.8, style.SIZE[0])
    ax = style.axes_for(
        ax, (width, max(style.SIZE[1], 1.4 + (0.45 if stated else 0.22) * tallest)), grid=None
    )
    # A short column spreads out, but not so far that two units sit in the corners.
    heights = [
        ((len(each) - 1) / 2 - np.arange(len(each))) * min(tallest / max(len(each), 1), 1 + tallest / 6)
        for each in units
    ]
    for each in links:
        _draw_links(ax, each, units, heights, tallest, is_stated=bool(stated))
    radius = 15 if stated else float(np.clip(55 / tallest, 5, 10))
    for column, levels in enumerate(heights):
        face = "#E8ECF1" if column in (0, len(units) - 1) else "white"
        places = [column] * len(levels), levels
        ax.scatter(*places, 4 * radius**2, face, edgecolor=style.BLACK, linewidth=1, zorder=3, clip_on=False)
        if stated and column:
            for text, *place in zip(
                map(style.number, stated.biases[column - 1][units[column]]), *places, strict=True
            ):
                style.write(ax, text, place, size=min(8.5, 42 / len(text)), color=style.BLACK, zorder=4)
    for column, side, texts, align in (0, -1, names[0], "right"), (len(units) - 1, 1, names[1], "left"):
        for text, level in zip(texts, heights[column], strict=True):
            style.write(ax, text, (column, level), (side * (radius + 4), 0), ha=align)
    ax.set(xlim=(-0.08, len(units) - 0.92), ylim=(-tallest / 2, tallest / 2), yticks=[])
    ax.spines[:].set_visible(False)
    _explain_units(ax, shown, units, counts, is_stated=bool(stated))
    return ax


def _explain_units(
    ax: Axes, shown: Network, units: list[np.ndarray], counts: list[int], is_stated: bool
) -> None:
    """A caption under each column, and the legend."""
    kinds = ["in", *(layer.activation for layer in shown.architecture.row_layers[:-1]), "out"]
    captions = [
        f"{total:,} {kind}" + f"\n({len(drawn)} drawn)" * (len(drawn) < total)
        for kind, total, drawn in zip(kinds, counts, units, strict=True)
    ]
    style.name_ticks(ax.xaxis, captions, 9 if len(captions) <= 8 else 6)
    signs = {"positive": style.BLUE, "negative": style.RED}
    entries = [(Line2D([], [], color=colour, linewidth=2.5), sign) for sign, colour in signs.items()]
    if is_stated:
        ring = Line2D([], [], linestyle="", marker="o", color=style.BLACK, fillstyle="none")
        entries.append((ring, "bias"))
    style.legend(ax, entries, below=True, borderaxespad=1.8 + 1.3 * any("\n" in text for text in captions))


def _draw_links(
    ax: Axes, links: _Links, units: list[np.ndarray], heights: list[np.ndarray], tallest: int, is_stated: bool
) -> None:
    drawn = np.ix_(units[links.source], units[links.target])
    sources, targets = np.nonzero(links.live[drawn])
    if not sources.size:
        return
    weights = links.weights[drawn][sources, targets]
    order = np.argsort(abs(weights))  # The strong ones lie on top.
    sources, targets, weights = sources[order], targets[order], weights[order]
    strengths = abs(weights) / (abs(weights).max() or 1)
    # A skip connection bows outwards, so as not to seem to end at a hidden unit.
    is_skip = links.target - links.source > 1
    along = np.linspace(0, 1, 21 if is_skip else 2)
    starts, ends = heights[links.source][sources, None], heights[links.target][targets, None]
    bows = is_skip * np.where(starts + ends >= 0, 1, -1) * along * (1 - along) * min(tallest, 4) / 3
    levels = starts + (ends - starts) * along + bows
    paths = np.stack(np.broadcast_arrays(links.source + (links.target - links.source) * along, levels), -1)
    colours, is_crowd = to_rgba_array(np.where(weights < 0, style.RED, style.BLUE)), sources.size > 60
    colours[:, 3] = 0.05 + 0.8 * strengths**1.5 if is_crowd else 0.35 + 0.6 * strengths
    widths = 0.3 + 1.7 * strengths if is_crowd else 0.7 + 2.8 * strengths
    ax.add_collection(LineCollection(list(paths), colors=colours, linewidths=widths, clip_on=False))
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
    for path, weight in zip(paths, weights, strict=True) if is_stated else ():
        place = path[5] if is_skip else path[0] + 0.33 * (path[1] - path[0])
        style.write(ax, style.number(weight), place, size=8.5, color=style.BLACK, bbox=box, in_layout=False)


def _output_names(model: Predictor) -> list[str]:
    decoder = model.decoder
    if not isinstance(decoder, Classes) or decoder.multilabel:
        return list(decoder.names or target_names(decoder.n_outputs))
    labels = [label if isinstance(label, str) else f"class {label}" for label in decoder.labels.tolist()]
    if decoder.coding == "k_units":
        return labels
    return labels[1:] if decoder.binary else [*decoder.names, "class"][:1]


def _draw_blocks(shown: Network, ax: Axes | None) -> Axes:
    """A bar for each layer, as long as the logarithm of its number of values."""
    architecture = shown.architecture
    sizes, layers = architecture.sizes[:_MOST_BLOCKS], architecture.layers[: _MOST_BLOCKS - 1]
    shapes = [" \N{MULTIPLICATION SIGN} ".join(map(str, shape)) for shape in architecture.map_shapes]
    shapes += [f"{size:,}" for size in architecture.sizes[len(shapes) :]]
    ax = style.axes_for(ax, (style.SIZE[0], max(0.8 + 0.34 * len(sizes), 2.2)), grid=None)
    kinds = [type(layer).__name__ for layer in layers]
    colours = [
        style.PALE,
        *("#A9D4EF" if kind == "Dense" else "#E8ECF1" if "Pool" in kind else "#F5D699" for kind in kinds),
    ]
    lengths = 2 + np.log(sizes)
    ax.barh(range(len(sizes)), lengths, 0.78, left=-lengths / 2, color=colours)
    for row, shape in enumerate(shapes[:_MOST_BLOCKS]):
        style.write(ax, shape, (0, row), color=style.BLACK)
    style.name_ticks(ax.yaxis, ["Input", *map(_layer_name, layers)])
    ax.set(ylim=(len(sizes) - 0.5, -0.5), xticks=[])
    ax.spines[:].set_visible(False)
    return ax


def _layer_name(layer: Any) -> str:
    window = f" {layer.size} \N{MULTIPLICATION SIGN} {layer.size}" if hasattr(layer, "size") else ""
    activation = getattr(layer, "activation", "identity")
    return type(layer).__name__ + window + f", {activation}" * (activation != "identity")
