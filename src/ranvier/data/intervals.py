"""Conformal intervals: how far one target fell from predictions for rows that the model had not seen."""

import math
from dataclasses import dataclass

import numpy as np

from ranvier.errors import InputError

_MOST_ERRORS = 1999
# Errors often grow with the prediction. Their usual size is taken in this many bands of it, given rows.
_MOST_BANDS, _ROWS_PER_BAND = 5, 100
_NARROWEST_BAND = 0.05  # of the mean error, so that a band without errors still scales the others'


@dataclass(frozen=True, eq=False)
class Intervals:
    predictions: np.ndarray  # rising
    usual_errors: np.ndarray  # at those predictions
    errors: np.ndarray  # rising, and in units of the usual error

    def __post_init__(self) -> None:
        arrays = self.predictions, self.usual_errors, self.errors
        if any(array.ndim != 1 or array.dtype != float for array in arrays) or not (
            self.predictions.size == self.usual_errors.size > 0
            and (np.diff(self.predictions) >= 0).all()
            and (self.usual_errors > 0).all()
            and (np.diff(self.errors, prepend=0) >= 0).all()
        ):
            raise InputError("The errors behind the intervals must be positive, and in rising order.")

    @classmethod
    def fit(cls, predicted: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> "Intervals":
        """From held-out rows, of which those with a blank are left out."""
        rows = np.flatnonzero(~np.isnan(wanted))
        rows = rows[np.argsort(predicted[rows], kind="stable")]
        predicted, errors, weights = predicted[rows], abs(predicted - wanted)[rows], weights[rows]
        if not errors.any():
            return cls(np.zeros(1), np.ones(1), np.zeros(min(rows.size, _MOST_ERRORS)))
        bands = np.array_split(np.arange(rows.size), np.clip(rows.size // _ROWS_PER_BAND, 1, _MOST_BANDS))
        middles = np.array([np.median(predicted[band]) for band in bands])
        usual = np.array([errors[band].mean() for band in bands]).clip(_NARROWEST_BAND * errors.mean())
        errors /= np.interp(predicted, middles, usual)
        count = min(rows.size, _MOST_ERRORS)
        levels = (
            (np.arange(count) + 0.5) / count if count == rows.size else np.arange(1, count + 1) / (count + 1)
        )
        return cls(middles, usual, np.quantile(errors, levels, method="inverted_cdf", weights=weights))

    def half_widths(self, predicted: np.ndarray, coverage: float) -> np.ndarray:
        """A new error is as likely to take any rank among the old ones, so count one more than there are."""
        count = self.errors.size
        if (rank := max(math.ceil((count + 1) * coverage - 1e-9), 1)) > count:
            raise InputError(
                f"The model keeps {count:,} held-out errors, which support a coverage of at most "
                f"{math.floor(1e4 * count / (count + 1)) / 1e4:g}; got {coverage:g}. "
                "For more, fit to more rows or with more effort."
            )
        return self.errors[rank - 1] * np.interp(predicted, self.predictions, self.usual_errors)
