"""Training values so far from all the others that they would set a column's scale, and so silence it."""

import warnings

import numpy as np

from ranvier.data.encoder import Raw, field_at, summarise
from ranvier.data.remarks import Remark, Tally
from ranvier.data.scaling import Summary
from ranvier.data.sources import is_sparse
from ranvier.errors import DataWarning

# Wild values are few, and lie beyond a gap. A heavy tail, which is signal, thins out without one.
_LARGEST_SHARE = 0.1
_GAP = 50
_FEWEST_ROWS = 20
_GLANCE_ROWS = 64


def without_wild_values(raw: Raw) -> Raw:
    """`raw` with its column's median for each wild value, such as a 999999 that means "unknown"."""
    if is_sparse(raw.values) or raw.n_rows < _FEWEST_ROWS:
        return raw
    summary, glance = (
        summarise(raw, None, Summary.empty(raw.n_fields)),
        raw.every(raw.n_rows // _GLANCE_ROWS + 1),
    )
    with np.errstate(over="ignore", invalid="ignore"):
        # Blanks sort last, so this is about the middle half of the values that are there.
        ordered = np.sort(glance, axis=0)
        known = (~np.isnan(ordered)).sum(axis=0)
        low, high = np.take_along_axis(ordered, np.array([known // 4, (3 * known - 1) // 4]), axis=0)
        suspects = np.flatnonzero((high > low) & (summary.high - summary.low > _GAP * (high - low)))
    tamed = {at: column for at in suspects.tolist() if (column := _tame(raw, at)) is not None}
    if not tamed:
        return raw
    fields = raw.values if isinstance(raw.values, list) else raw.values.T
    return raw._replace(values=[tamed.get(at, field) for at, field in enumerate(fields)])


def _tame(raw: Raw, position: int) -> np.ndarray | None:
    field, values = field_at(raw.schema, position), raw.column(position).astype(np.float64)
    if field.levels:
        return None
    median = np.nanmedian(values)
    distances = abs(values - median)
    known = distances[~np.isnan(distances)]
    first = max(int(known.size * (1 - _LARGEST_SHARE)) - 1, 0)
    farthest = np.sort(np.partition(known, first)[first:])
    gaps = np.flatnonzero((farthest[1:] > _GAP * farthest[:-1]) & (farthest[:-1] > 0))
    if not gaps.size:
        return None
    wild = distances > farthest[gaps[0]]

    def wording(tally: Tally) -> str:
        return (
            f"Column {field.name!r} has values such as {tally.examples[0]:g}, far from all its others, in "
            f"{tally.rows:,} of {tally.among:,} rows. Training takes them for its median, {median:g}. If "
            'they mean "unknown", make them blanks (--na); if they are real, take a logarithm of the column.'
        )

    tally = Tally(int(wild.sum()), wild.size, [values[wild][0]])
    warnings.warn(Remark((field.name, "wild"), wording, tally), DataWarning, stacklevel=5)
    return np.where(wild, median, values)
