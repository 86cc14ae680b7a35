"""How closely an export follows its model. Nothing here imports scikit-learn."""

import shlex
import warnings
from typing import Any

import numpy as np

from ranvier.data.levels import match_spellings
from ranvier.data.marks import hits, spreads, squared_errors
from ranvier.data.reading.options import IN_SHELL
from ranvier.data.targets import Classes, distinct_labels
from ranvier.errors import DataWarning, InputError
from ranvier.estimators.answers import in_order, read_labels, read_numbers
from ranvier.formats.exporting.evaluation import evaluate
from ranvier.formats.exporting.program import Program

TOLERANCE = 1e-4  # as a share of an output's scale
# A column is suspect if float32 moves its values by more than this share of their range.
_COARSE = 1e-5


def predicted(program: Program, rows: np.ndarray) -> np.ndarray:
    """What the model itself estimates for these inputs of its export."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The rows may be made up.
        return program.model.estimate(program.interface.source(rows))


def output_scales(program: Program, estimates: np.ndarray) -> np.ndarray:
    """1 for a probability. For a target, its range in training, or that of `estimates` if it is wider."""
    if isinstance(program.decoder, Classes):
        return np.ones(estimates.shape[1])
    summary = program.decoder.scaling.summary
    ranges = np.maximum(np.ptp(estimates, axis=0), summary.high - summary.low)
    return np.where(ranges > 0, ranges, abs(estimates).max(axis=0).clip(1e-30))


def check_floats(program: Program, rows: np.ndarray) -> float:
    """The largest difference between the export, in float32, and the model, as a share of the scale."""
    expected = predicted(program, rows)
    scales = output_scales(program, expected)

    def difference(found: np.ndarray) -> float:
        return float(np.nan_to_num(abs(found - expected) / scales, nan=1e30).max())

    with np.errstate(over="ignore"):
        rounded = rows.astype(np.float32)
    found = difference(evaluate(program.result, rounded))
    if found <= TOLERANCE:
        return found
    losses = np.nan_to_num(abs(rounded - rows)).max(axis=0)
    for at, slot in enumerate(program.interface.slots):
        low, high = np.fmin.reduce(rows[:, at]) + slot.origin, np.fmax.reduce(rows[:, at]) + slot.origin
        if losses[at] > _COARSE * (high - low) > 0:
            changed = rows.copy()
            changed[:, at] = np.nan_to_num(rounded[:, at], nan=np.nan)
            if difference(predicted(program, changed)) > TOLERANCE:
                origin = f"{np.round(low, -int(np.floor(np.log10(high - low)))):.15g}"
                word = shlex.quote(f"{slot.name}={origin}")
                in_python = "" if IN_SHELL.get() else f" (origin={{{slot.name!r}: {origin}}} in Python)"
                raise InputError(
                    f"Column {slot.name!r} has values from {low:.12g} to {high:.12g}, "
                    f"but a float32 input is off by up to {losses[at]:.2g} there, which changes the answers. "
                    f"Export it with --origin {word}{in_python}, and take that number off the input first."
                )
    warnings.warn(
        f"Float32 arithmetic cannot follow this model to {TOLERANCE:g} of its outputs' scale: "
        f"the export differs by up to {found:.2g}.",
        DataWarning,
        stacklevel=2,
    )
    return found


def compare_integers(program: Program, exact: np.ndarray, rough: np.ndarray, y: Any) -> dict[str, Any]:
    """What going from `exact` estimates to `rough` ones changes. Only the scores need `y`."""
    decoder = program.decoder
    if isinstance(decoder, Classes):
        answers = [decoder.choose(estimates).reshape(len(exact), -1) for estimates in (exact, rough)]
        report: dict[str, Any] = {"changed": float((answers[0] != answers[1]).any(axis=1).mean())}
    else:
        answers, spread = [exact, rough], decoder.scaling.summary.deviation
        moved = np.sqrt(((rough - exact) ** 2).mean(axis=0))
        report = {"moved": float((moved / np.where(spread > 0, spread, output_scales(program, exact))).max())}
    if y is None:
        return report
    truth = _truth(program, y, len(exact))
    if truth.shape != answers[0].shape:
        raise InputError(f"The model has {answers[0].shape[1]} targets, but y has {truth.shape[1]}.")
    measure, score = ("accuracy", _accuracy) if isinstance(decoder, Classes) else ("r2", _r2)
    before, after = (score(truth, each) for each in answers)
    return report | {"measure": measure, "float": before, "int8": after}


def _truth(program: Program, y: Any, n_rows: int) -> np.ndarray:
    """Class numbers, flags or targets: (rows, columns), with NaN for a blank."""
    decoder = program.decoder
    values, known, names = (read_labels if isinstance(decoder, Classes) else read_numbers)(y, n_rows)
    if not known.any():
        raise InputError("No row has a target.")
    if values.ndim == 2:
        return in_order(values, names, decoder.names)
    labels, codes = distinct_labels(values[known])
    numbers = np.array(match_spellings(list(map(str, labels.tolist())), program.output_names()))
    if (numbers < 0).all():
        raise InputError(
            f"The target has none of the model's classes, but values such as {labels.tolist()[0]!r}."
        )
    truth = np.full((n_rows, 1), np.nan)
    truth[known, 0] = numbers[codes]
    return truth


def _accuracy(truth: np.ndarray, answers: np.ndarray) -> float | None:
    return float(hits(answers, truth)[~np.isnan(truth).all(axis=1)].mean())


def _r2(truth: np.ndarray, answers: np.ndarray) -> float | None:
    """Averaged over the targets that vary."""
    missed, spread = squared_errors(answers, truth).sum(axis=0), spreads(truth, np.ones(len(truth)))
    return 1 - float((missed[spread > 0] / spread[spread > 0]).mean()) if spread.any() else None
