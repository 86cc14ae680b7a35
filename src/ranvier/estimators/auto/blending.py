"""The weighted sum of several kinds' raw scores that best suits held-out rows.

The weights need not add up to 1. Their sum sharpens or softens the scores, which calibrates them.
"""

from typing import NamedTuple

import numpy as np

from ranvier.data.links import apply_link
from ranvier.estimators.auto.table import Table

# Priors, in units of log likelihood: alike weights, a sum of 1, no shift. They decide where rows are few.
_ALIKE = 3
_SUM_FOR_CLASSES, _SUM_FOR_NUMBERS = 1, 30
_UNSHIFTED = 10
_SMALLEST_WEIGHT = 1e-4
_TINY = 1e-15
# Kinds are so alike that the first steps gain little, and SciPy's usual tolerance would stop at them.
_STOPPING = {"ftol": 1e-12, "gtol": 1e-3, "maxiter": 100}


class Blend(NamedTuple):
    weights: np.ndarray
    shifts: np.ndarray  # of each score

    @property
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    def apply(self, scores: np.ndarray) -> np.ndarray:
        return np.einsum("k,kro->ro", self.weights, scores) + self.shifts


def blend(table: Table, rows: np.ndarray, scores: np.ndarray) -> Blend:
    """`scores` are (kinds, rows, outputs)."""
    from scipy.optimize import minimize

    n_kinds, wanted = len(scores), table.wanted(rows)
    counts = ~np.isnan(wanted) * table.weights(rows)[:, None]
    wanted = np.nan_to_num(wanted)
    if table.has_classes:  # Rows that are all classed rightly would otherwise call for certainty.
        wanted += (1 / (table.n_outputs if table.link == "softmax" else 2) - wanted) / rows.size
    firmness = _SUM_FOR_CLASSES if table.has_classes else _SUM_FOR_NUMBERS

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, shifts = trial = Blend(flat[:n_kinds], flat[n_kinds:])
        value, slopes = _surprise(table, apply_link(table.link, trial.apply(scores)), wanted, counts)
        uneven, excess = weights - weights.mean(), weights.sum() - 1
        value += _ALIKE * (uneven**2).sum() + firmness * excess**2 + _UNSHIFTED * (shifts**2).sum()
        by_weight = np.einsum("kro,ro->k", scores, slopes) + 2 * (_ALIKE * uneven + firmness * excess)
        return value, np.r_[by_weight, slopes.sum(axis=0) + 2 * _UNSHIFTED * shifts]

    start = np.r_[np.full(n_kinds, 1 / n_kinds), np.zeros(table.n_outputs)]
    shift = (None, None) if table.has_classes else (0, 0)
    bounds = [(_SMALLEST_WEIGHT, None)] * n_kinds + [shift] * table.n_outputs
    best = minimize(objective, start, jac=True, bounds=bounds, method="L-BFGS-B", options=_STOPPING).x
    return Blend(best[:n_kinds], best[n_kinds:])


def _surprise(
    table: Table, outputs: np.ndarray, wanted: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the log likelihood, and its derivatives by the scores."""
    errors = outputs - wanted
    if not table.has_classes:  # Each target has normal noise of whatever size fits.
        totals = counts.sum(axis=0)
        variances = (counts * errors**2).sum(axis=0) / totals.clip(_TINY) + _TINY
        return float((totals * np.log(variances)).sum()) / 2, counts * errors / variances
    logarithms = wanted * np.log(outputs + 1e-300)
    if table.link != "softmax":
        logarithms += (1 - wanted) * np.log(1 - outputs + _TINY)
    return -float((counts * logarithms).sum()), counts * errors
