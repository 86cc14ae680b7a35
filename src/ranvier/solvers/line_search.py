"""How far to go along a downhill direction. A search that finds no lower point gives 0 or None."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Along = Callable[[float], float]

_SUFFICIENT_SHARE = 1e-4
_SHORTEST = 1e-20
_LEVEL_SHARE = 0.3
_ENOUGH_TRIES = 7


class Point(NamedTuple):
    step: float
    value: float
    slope: float
    gradient: np.ndarray


def way_to_bottom(width: float, value: float, slope: float, reached: float, most: float) -> float:
    """Along `width`, to the bottom of the parabola through what is known, within reason."""
    bend = reached - value - slope * width
    return width * (min(max(-slope * width / (2 * bend), 0.1), most) if 0 < bend < np.inf else 0.1)


def loose_search(along: Along, value: float, slope: float, step: float) -> float:
    """Back off from `step` until the fall is a fair share of what the slope promises (Armijo)."""
    while step > _SHORTEST:
        reached = along(step)
        if reached < value and reached <= value + _SUFFICIENT_SHARE * step * slope:
            return step
        step = way_to_bottom(step, value, slope, reached, 0.5)
    return 0


def wolfe_search(
    along: Callable[[float], tuple[float, float, np.ndarray]], value: float, slope: float, step: float
) -> Point | None:
    """A fair fall, to a point where the slope has levelled out too. `along` gives value, slope and gradient.

    SciPy's search gives up where this settles for the lowest point so far, as it must at a kink or a jump.
    """
    start = best = Point(0, value, slope, np.empty(0))
    beyond = None  # the bottom lies between `best` and this
    tries = 0
    while step > _SHORTEST and (best is start or tries < _ENOUGH_TRIES):
        point, tries = Point(step, *along(step)), tries + 1
        if not (point.value < best.value and point.value <= value + _SUFFICIENT_SHARE * step * slope):
            beyond = point
        elif abs(point.slope) <= -_LEVEL_SHARE * slope:
            return point
        else:
            beyond, best = best if point.slope * (step - best.step) > 0 else beyond, point
        if beyond is None:
            step *= 3
        else:
            width, most = beyond.step - best.step, 0.5 if best is start else 0.9
            step = best.step + way_to_bottom(width, best.value, best.slope, beyond.value, most)
    return None if best is start else best


def exact_search(along: Along, value: float, slope: float, step: float) -> float:
    """The bottom of the first valley along the line."""
    from scipy.optimize import minimize_scalar

    if not (step := loose_search(along, value, slope, step)):
        return 0
    bottom = minimize_scalar(along, bracket=(0, step))
    return float(bottom.x) if bottom.x > 0 and bottom.fun < along(step) else step
