"""How far to go along a downhill direction. Each search gives 0 if it finds no lower point."""

from collections.abc import Callable

import numpy as np

Along = Callable[[float], float]

_SUFFICIENT_SHARE = 1e-4
_SHORTEST = 1e-20


def loose_search(along: Along, value: float, slope: float, step: float) -> float:
    """Back off from `step` until the fall is a fair share of what the slope promises (Armijo)."""
    while step > _SHORTEST:
        reached = along(step)
        if reached < value and reached <= value + _SUFFICIENT_SHARE * step * slope:
            return step
        # The bottom of the parabola through what is known, within reason.
        bend = reached - value - slope * step
        step *= min(max(-slope * step / (2 * bend), 0.1), 0.5) if 0 < bend < np.inf else 0.1
    return 0


def exact_search(along: Along, value: float, slope: float, step: float) -> float:
    """The bottom of the first valley along the line."""
    from scipy.optimize import minimize_scalar

    if not (step := loose_search(along, value, slope, step)):
        return 0
    bottom = minimize_scalar(along, bracket=(0, step))
    return float(bottom.x) if bottom.x > 0 and bottom.fun < along(step) else step
