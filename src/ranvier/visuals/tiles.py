"""Small pictures in rows: a network's filters, its worst mistakes, and a Hopfield memory's recall."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle

from ranvier.classic.hopfield.signs import Probes
from ranvier.data.images.arrays import as_images
from ranvier.data.reading.options import count
from ranvier.errors import InputError
from ranvier.estimators.hopfield import Hopfield
from ranvier.network.image_layers import Convolution
from ranvier.visuals import style
from ranvier.visuals.diagram import model_of
from ranvier.visuals.evidence import evidence_of
from ranvier.workflows.results import Assessment

_MOST_FILTERS = 64
_MOST_PROBES = 10
_MOST_PIXELS = 128  # along a side of a tile


def filters(estimator: Any, *, layer: int = 0, ax: Axes | None = None) -> Axes:
    """The weights of each filter of a network for images: blue if positive, orange if negative.

    `layer` counts the convolutions from 0. Filters on colour are drawn in colour, and those on maps by the
    map that they weigh most. Without a convolution, the first layer's units are drawn as images.

    >>> from sklearn.datasets import load_digits
    >>> from ranvier import ConvNetClassifier, Convolution, plot
    >>> digits = load_digits()
    >>> model = ConvNetClassifier([Convolution(6)], max_iter=2).fit(digits.images[:99], digits.target[:99])
    >>> len(plot.filters(model).images)
    6
    """
    shown = model_of(estimator).networks[0]
    if not (shape := shown.architecture.image_shape):
        raise InputError("Only a network for images has filters. For a table, use `plot.network`.")
    weighted = [
        (each, matrices[0][:-1]) for each, matrices in shown.architecture.by_layer(shown.weights) if matrices
    ]
    layers = [pair for pair in weighted if isinstance(pair[0], Convolution)] or weighted[:1]
    if layer not in range(len(layers)):
        raise InputError(f"layer must be from 0 to {len(layers) - 1}; got {layer!r}.")
    chosen, weights = layers[layer]
    is_filter = isinstance(chosen, Convolution)
    window = (
        (chosen.size, chosen.size)
        if isinstance(chosen, Convolution)
        else shown.architecture.map_shapes[-1][:2]
    )
    kernels = weights.T.reshape(weights.shape[1], *window, -1)
    tiles = []
    for kernel in kernels[:_MOST_FILTERS]:
        kernel = kernel / (abs(kernel).max() or 1)
        strongest = kernel[..., np.square(kernel).sum(axis=(0, 1)).argmax()]
        tiles.append((kernel + 1) / 2 if layer == 0 and shape[2] == 3 else style.SIGNED((strongest + 1) / 2))
    ax = _draw_tiles(tiles, min(len(tiles), 4 if len(tiles) <= 12 else 8), ax)
    what = count(len(kernels), "filter" if is_filter else "unit")
    title = f"The {what}" if len(tiles) == len(kernels) else f"{len(tiles)} of the {what}"
    return style.describe(
        ax, f"{title} of " + (f"convolution {layer + 1}" if is_filter else "the first layer")
    )


def mistakes(source: Any, images: Any, y: Any = None, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """The `top` images that a classifier got most surely wrong, each with its class and the answer given.

    `source` is a fitted classifier, with new `images` (n, height, width) or (n, height, width, channels) and
    their classes `y` (n,). Or it is the result of `assess`, with the images that were assessed.

    >>> from sklearn.datasets import load_digits
    >>> from ranvier import ConvNetClassifier, plot
    >>> digits = load_digits()
    >>> model = ConvNetClassifier(max_iter=1, random_state=0).fit(digits.images[:50], digits.target[:50])
    >>> len(plot.mistakes(model, digits.images[50:], digits.target[50:], top=4).images)
    4
    """
    evidence, where = evidence_of(source, None if isinstance(source, Assessment) else images, y)
    labels, (truth, _, values, chosen) = evidence.question.labels, evidence.answered
    if not labels or top < 1:
        raise InputError("The worst mistakes need one class for each image, and a `top` of 1 or more.")
    images = as_images(images)
    if evidence.rows.max() >= len(images):
        raise InputError(f"The assessment was of more images than these {len(images):,}.")
    wrong = np.flatnonzero(truth != chosen)
    if values is not None:
        wrong = wrong[np.argsort(values[wrong, truth[wrong]], kind="stable")]
    wrong = wrong[np.sort(np.unique(evidence.rows[wrong], return_index=True)[1])]  # once, of any repeats
    worst, where = wrong[:top], where.replace("row", "image")
    tiles = [_as_picture(images[row]) for row in evidence.rows[worst]]
    names = style.distinct_names(labels, 10)
    sureness = (
        [""] * worst.size if values is None else [f" ({each:.0%})" for each in values[worst, chosen[worst]]]
    )
    separator = "\n" if max(map(len, names)) > 4 else " "
    captions = [
        f"is {names[truth[at]]}\nsaid {names[chosen[at]]}{sure.replace(' ', separator)}"
        for at, sure in zip(worst, sureness, strict=True)
    ]
    title = f"The worst of {count(wrong.size, 'mistake')} in {where}" if tiles else f"No mistakes in {where}"
    return style.describe(_draw_tiles(tiles, 5, ax, captions), title)


def _as_picture(image: np.ndarray) -> np.ndarray:
    """Red, green and blue from 0 to 1. Grey is drawn as it is stored, with its lowest value black."""
    if image.ndim == 1:
        if (side := math.isqrt(image.size)) ** 2 != image.size:
            raise InputError(f"{image.size:,} values make no square. Give images as (n, height, width).")
        image = image.reshape(side, side)
    step = -(-max(image.shape[:2]) // _MOST_PIXELS)
    image = np.atleast_3d(image[::step, ::step]).astype(float)
    image = image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]]
    return (image - image.min()) / (np.ptp(image) or 1)


def recall(memory: Any, probes: Any, *, shape: tuple[int, int] | None = None, ax: Axes | None = None) -> Axes:
    """Up to ten `probes`, each above what a Hopfield `memory` recalls from it, with their energies.

    `probes` is (probes, units) or (probes, height, width). Flat patterns are drawn in `shape`, by default a
    square if they make one. Unknown bits are grey, and units that recall changed are blue.

    >>> from ranvier import Hopfield, plot
    >>> patterns = np.random.default_rng(0).choice([-1, 1], (3, 64))
    >>> len(plot.recall(Hopfield().fit(patterns), patterns).images)
    6
    """
    if not isinstance(memory, Hopfield):
        raise InputError(f"Only a Hopfield network recalls; got a {type(memory).__name__}.")
    coding = memory.memory_.coding
    if not len(before := Probes.read(probes, coding).signs[:_MOST_PROBES]):
        raise InputError("There are no probes to draw.")
    probes = np.array([np.nan, coding.on, (-1 if coding.off is None else coding.off)])[before]
    settled, side = memory.recall(probes), math.isqrt(coding.n_units)
    flat = (side, side) if side**2 == coding.n_units else (1, coding.n_units)
    rows, columns = shape or (coding.shape if len(coding.shape) == 2 else flat)
    if rows * columns != coding.n_units:
        raise InputError(f"{coding.n_units:,} units cannot be drawn in the shape {shape}.")
    after = Probes.read(settled, coding).signs
    # By sign, first as given and then as changed.
    colours = to_rgba_array(["white", "#B8BEC7", style.BLACK, "#CFE6F5", "#B8BEC7", style.BLUE])
    tiles = list(
        colours[np.vstack([before, after + 3 * (before != after)]) + 1].reshape(-1, rows, columns, 4)
    )
    captions = [f"E = {style.number(energy)}" for energy in memory.energy(np.vstack([probes, settled]))]
    ax = _draw_tiles(tiles, len(probes), ax, captions, ["Probe", "Recalled"])
    return style.describe(ax, "Recall, with the units that changed in blue")


def _draw_tiles(
    tiles: Sequence[np.ndarray],
    across: int,
    ax: Axes | None,
    captions: Sequence[str] = (),
    headings: Sequence[str] = (),
) -> Axes:
    """Each tile is fitted into a unit square, with room below it for a caption."""
    down = max(-(-len(tiles) // across), 1)
    n_lines = max((text.count("\n") + 1 for text in captions), default=0)
    inches = min(style.SIZE[0] / (1.14 * across + bool(headings)), 1.3)
    pitch = 1.14 + 0.16 * n_lines / inches
    ax = style.axes_for(ax, (style.SIZE[0], 0.5 + down * pitch * inches), grid=None)
    for at, tile in enumerate(tiles):
        x, y = 1.14 * (at % across), pitch * (at // across)
        height, width = np.array(tile.shape[:2]) / max(tile.shape[:2]) / 2
        ax.imshow(
            tile, extent=(x - width, x + width, y + height, y - height), origin="upper", interpolation="none"
        )
        ax.add_patch(
            Rectangle(
                (x - width, y - height), 2 * width, 2 * height, fill=False, color=style.PALE, linewidth=0.8
            )
        )
        if captions:
            style.write(
                ax, captions[at], (x, y + height), (0, -3), min(8.5, 13 * inches), va="top", in_layout=False
            )
    ax.set(
        xlim=(-0.53, 1.14 * across - 0.61),
        ylim=(pitch * down - 0.55, -0.53),
        xticks=[],
        aspect="equal",
        anchor="NW",
    )
    ax.set_yticks(pitch * np.arange(len(headings)), headings)
    ax.spines[:].set_visible(False)
    return ax
