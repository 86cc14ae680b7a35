"""Training values so far from all the others that they would set a column's scale, and so silence it."""

import warnings

import numpy as np

from ranvier.data.raw import Raw, field_at
from ranvier.data.remarks import Remark, Tally
from ranvier.data.sources import is_sparse
from ranvier.data.splits import quantile_bins
from ranvier.data.targets import distinct_labels
from ranvier.errors import DataWarning

# Wild values are few, and lie beyond a gap. A heavy tail, which is signal, thins out without one.
_LARGEST_SHARE = 0.1
_GAP = 50
_FEWEST_ROWS = 20
_GLANCE_ROWS = 64
_MOST_CODES = 3
_TARGET_BINS, _BY_CHANCE = 5, 0.01
_ABOUT_TARGETS = (
    'Under squared error they outweigh the rest. If they are slips or mean "unknown", make them blanks.'
)


def without_wild_values(raw: Raw, y: np.ndarray, loss: str = "squared_error") -> Raw:
    """`raw` with its column's median for each wild value, such as a 999999 that means "unknown".

    `y` is a label for each row, or numbers (rows, targets). Wild ones of those get only a warning, since
    they may be what matters most. Under another `loss`, the user has thought of them.
    """
    if raw.n_rows < _FEWEST_ROWS:
        return raw
    for target in y.T if y.ndim == 2 and loss == "squared_error" else ():
        if (wild := _far_out(target)).any() and np.unique(target[wild]).size <= _MOST_CODES:
            _warn("The target", target, wild, _ABOUT_TARGETS)
    if is_sparse(raw.values):
        return raw
    summary, glance = raw.summary, raw.every(raw.n_rows // _GLANCE_ROWS + 1)
    with np.errstate(over="ignore", invalid="ignore"):
        # Blanks sort last, so this is about the middle half of the values that are there.
        ordered = np.sort(glance, axis=0)
        known = (~np.isnan(ordered)).sum(axis=0)
        low, high = np.take_along_axis(ordered, np.array([known // 4, (3 * known - 1) // 4]), axis=0)
        suspects = np.flatnonzero((high > low) & (summary.high - summary.low > _GAP * (high - low)))
    tamed = {at: column for at in suspects.tolist() if (column := _tame(raw, at, y)) is not None}
    if not tamed:
        return raw
    fields = raw.values if isinstance(raw.values, list) else raw.values.T
    return Raw([tamed.get(at, field) for at, field in enumerate(fields)], raw.n_rows, raw.schema)


def _tame(raw: Raw, position: int, y: np.ndarray) -> np.ndarray | None:
    field, values = field_at(raw.schema, position), raw.column(position).astype(np.float64)
    if field.levels or not (wild := _far_out(values)).any() or _are_real(values[wild], wild, y):
        return None
    median = np.nanmedian(values)
    advice = (
        f'Training takes them for its median, {median:g}. If they mean "unknown", make them blanks (--na); '
        "if they are real, take a logarithm of the column."
    )
    _warn(f"Column {field.name!r}", values, wild, advice)
    return np.where(wild, median, values)


def _far_out(values: np.ndarray) -> np.ndarray:
    if np.count_nonzero(is_known := ~np.isnan(values)) < 2:
        return np.zeros(values.size, bool)
    distances = abs(values - np.median(values[is_known]))
    known = distances[is_known]
    first = max(int(known.size * (1 - _LARGEST_SHARE)) - 1, 0)
    farthest = np.sort(np.partition(known, first)[first:])
    gaps = np.flatnonzero((farthest[1:] / _GAP > farthest[:-1]) & (farthest[:-1] > 0))
    return distances > (farthest[gaps[0]] if gaps.size else np.inf)


def _are_real(values: np.ndarray, wild: np.ndarray, y: np.ndarray) -> bool:
    """Whether they vary, as codes do not, and go with other targets than the rest, as slips do not."""
    if np.unique(values).size <= _MOST_CODES:
        return False
    from scipy.stats import chi2_contingency, contingency

    for target in y.T if y.ndim == 2 else [distinct_labels(y)[1]]:
        if not (known := ~np.isnan(target)).any():
            continue
        bins = target[known]
        if y.ndim == 2 and np.unique(bins).size > _TARGET_BINS:
            bins = quantile_bins(bins, _TARGET_BINS)
        if chi2_contingency(contingency.crosstab(wild[known], bins).count).pvalue < _BY_CHANCE:
            return True
    return False


def _warn(subject: str, values: np.ndarray, wild: np.ndarray, advice: str) -> None:
    def wording(tally: Tally) -> str:
        return (
            f"{subject} has values such as {tally.examples[0]:g}, far from all its others, in "
            f"{tally.rows:,} of {tally.among:,} rows. {advice}"
        )

    tally = Tally(int(wild.sum()), wild.size, [values[wild][0]])
    warnings.warn(Remark((subject, "wild"), wording, tally), DataWarning, stacklevel=6)
