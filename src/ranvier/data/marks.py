"""What accuracy and R² are made of, where scikit-learn's metrics would be too slow to call or to import.

`truth` is (rows, targets), with NaN for a blank.
"""

import numpy as np


def hits(chosen: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each row, whether all its answers are right. Any answer for a blank is."""
    return ((chosen.reshape(truth.shape) == truth) | np.isnan(truth)).all(axis=1)


def squared_errors(values: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each row and target; 0 for a blank."""
    return np.where(np.isnan(truth), 0, (values - truth) ** 2)


def spreads(truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each target's weighted sum of squares about its mean. R² is 1 less that of the errors over this."""
    cells = ~np.isnan(truth) * weights[:, None]
    totals = cells.sum(axis=0)
    means = (cells * np.nan_to_num(truth)).sum(axis=0) / np.where(totals > 0, totals, 1)
    # A constant's mean may be a rounding away from it.
    varies = np.fmax.reduce(truth, initial=-np.inf) > np.fmin.reduce(truth, initial=np.inf)
    return (cells * squared_errors(means, truth)).sum(axis=0) * varies
