"""The look that all plots share. It is set on each artist, and never in Matplotlib's global settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import product, zip_longest
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Annotation
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ranvier.solvers import SOLVERS
from ranvier.solvers.recipe import STOCHASTIC
from ranvier.workflows.wording import cut, printable

# Okabe and Ito's colours, which stay apart under each common kind of colour blindness.
COLOURS = BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#333333",
)
GREY, PALE = "#6B7280", "#D9DDE3"
BLUES = LinearSegmentedColormap.from_list("blues", ["#FFFFFF", "#8CC3E6", BLUE, "#004A75"])
REDS = LinearSegmentedColormap.from_list("reds", ["#FFFFFF", "#F2B184", RED, "#8F3F00"])
SIGNED = LinearSegmentedColormap.from_list("signed", [RED, "#FFFFFF", BLUE])
SIZE = (5.2, 3.7)  # inches, at which the text can still be read on a phone

_MOST_POINTS = 3000
_MARKERS = "osD^v<>PX*"
_DASHES = ("-", "--", "-.", ":")
# For scripts that Matplotlib's own font lacks, under the names that macOS, Windows and Linux have.
_WIDER_FONTS = (
    "Arial Unicode MS",
    "PingFang SC",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Leelawadee UI",
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "WenQuanYi Zen Hei",
)


class Sheet(Figure):
    """A figure for one plot, which takes the size that the plot asks for. Pyplot does not know of it."""

    @classmethod
    def blank(cls) -> Axes:
        sheet = cls(layout="constrained")
        FigureCanvasAgg(sheet)
        return sheet.add_subplot()

    def settle(self) -> None:
        """Lay it out once and for all, which spares `savefig` a trial drawing."""
        ConstrainedLayoutEngine().execute(self)
        self.set_layout_engine(None)


def axes_for(ax: Axes | None, size: tuple[float, float] = SIZE, grid: str | None = "both") -> Axes:
    """`ax` in our style, or else new axes of `size` inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif isinstance(ax.figure, Sheet):
        ax.figure.set_size_inches(size)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(labelsize=9, length=0, pad=4)
    ax.set_axisbelow(True)
    ax.grid(False)
    if grid:
        ax.grid(axis=grid, color=GREY, alpha=0.16, linewidth=0.8)  # type: ignore[arg-type]
    return ax


def short(name: Any, room: int = 28) -> str:
    return cut(printable(str(name)), room)


def distinct_names(names: Sequence[Any], room: int) -> list[str]:
    """Short forms that still tell the names apart, by keeping the place where they differ."""
    names = [printable(str(name)) for name in names]
    alike = defaultdict(set)
    for name in names:
        alike[cut(name, room)].add(name)
    cuts = [_around_difference(name, alike[cut(name, room)], room) for name in names]
    if len(set(cuts)) == len(set(names)):
        return cuts
    return [f"{text} #{place}" for place, text in enumerate(cuts, 1)]


def _around_difference(name: str, alike: set[str], room: int) -> str:
    if len(alike) == 1 or len(name) <= room:
        return cut(name, room)
    head, width = room // 4, room - room // 4 - 4
    shared = next(at for at, letters in enumerate(zip_longest(*alike)) if len(set(letters)) > 1)
    start = max(shared - width // 2, head)
    return f"{name[:head]}...{name[start : start + width]}" + "..." * (start + width < len(name))


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves a name such as R2 as it is."""
    return text[:1].upper() + text[1:]


def round_name(solver: str) -> str:
    """What one round of `solver` is called."""
    if solver == "tiling":
        return "layer"
    return "iteration" if solver in SOLVERS and solver not in STOCHASTIC else "epoch"


def number(value: float, _: Any = None) -> str:
    text = f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:z.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def plain(size: float = 10) -> dict[str, Any]:
    """The settings under which a user's text stays text, whatever dollars or scripts it has."""
    fonts = [*rcParams["font.family"], *_installed_fonts()]
    return {"fontsize": size, "fontfamily": fonts, "parse_math": False, "usetex": False}


@cache
def _installed_fonts() -> list[str]:
    installed = font_manager.get_font_names()
    return [name for name in _WIDER_FONTS if name in installed]


def describe(ax: Axes, title: str, x: str = "", y: str = "") -> Axes:
    wraps = "$" not in title  # Wrapping reads dollars as mathematics, whatever `parse_math` says.
    ax.set_title(title, loc="left", y=1, pad=10, fontweight="bold", wrap=wraps, **plain(10.5))
    ax.set_xlabel(x, **plain(9.5))
    ax.set_ylabel(y, **plain(9.5))
    return ax


def write(
    ax: Axes, text: str, at: Any, offset: tuple[float, float] = (0, 0), size: float = 9, **settings: Any
) -> Annotation:
    """`text` at `offset` points from the place `at`."""
    settings = {"ha": "center", "va": "center", "annotation_clip": False, **plain(size), **settings}
    return ax.annotate(text, tuple(at), offset, textcoords="offset points", **settings)


def name_ticks(axis: Axis, names: Sequence[str], size: float = 9, **settings: Any) -> None:
    axis.set_ticks(range(len(names)), names, **plain(size), **settings)


def slanted(names: Sequence[str], room: int) -> dict[str, Any]:
    """For `name_ticks` along the bottom, which has `room` for so many characters."""
    if (max(map(len, names)) + 1) * len(names) <= room:
        return {}
    return {
        "rotation": 45 if len(names) <= 15 else 90,
        "ha": "right",
        "rotation_mode": "anchor",
        "va": "center",
    }


def logarithmic(ax: Axes, which: str, values: Iterable[float]) -> None:
    """A log scale with plain numbers on it, if the `values` span enough for one."""
    spread, axis = np.array(list(values), float), getattr(ax, f"{which}axis")
    if spread.min() <= 0 or (ratio := spread.max() / spread.min()) < 20:
        return
    ax.set(**{f"{which}scale": "log"})
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio < 200 else (1,)))
    axis.set_major_formatter(FuncFormatter(number))
    axis.set_minor_locator(NullLocator())


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def amounts(*axes: Axis) -> None:
    """Few enough ticks for long numbers, and no offset to add in one's head."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(partial(_amount, axis)))


def _amount(axis: Axis, value: float, _: Any) -> str:
    comma = "," if abs(np.array(axis.get_view_interval())).max() >= 1e4 else ""  # but not in years
    return f"{value:z{comma}.10g}".replace("-", "\N{MINUS SIGN}")


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], below: bool = False, **settings: Any) -> Artist:
    """`entries` are given outright, since Matplotlib's own search skips a name that starts with `_`."""
    handles, names = zip(*entries, strict=True)
    if below:
        columns = int(np.clip(60 // (max(map(len, names)) + 6), 1, len(names)))
        slope = max(
            (len(each.get_text()) * bool(each.get_rotation()) for each in ax.get_xticklabels()), default=0
        )
        depth = 3.3 + 0.45 * slope  # in ems, to pass the ticks and the label
        settings = {"borderaxespad": depth, "frameon": False, "columnspacing": 1.2} | settings
        settings |= {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "ncols": columns,
            "handletextpad": 0.4,
        }
    drawn = ax.legend(handles, names, fontsize=9, edgecolor="none", framealpha=0.85, **settings)
    for text in drawn.get_texts():
        text.set(**plain(9))
    return drawn


def point_styles(count: int) -> list[dict[str, Any]]:
    """A colour and a shape for each class, so that neither has to tell them apart alone."""
    return [
        {"color": COLOURS[at % len(COLOURS)], "marker": _MARKERS[at % len(_MARKERS)]} for at in range(count)
    ]


def line_styles() -> list[dict[str, Any]]:
    return [{"color": colour, "linestyle": dashes} for dashes, colour in product(_DASHES, COLOURS)]


def some(count: int, most: int = _MOST_POINTS) -> np.ndarray:
    """The places of all of `count` things, or of the same random `most` each time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
