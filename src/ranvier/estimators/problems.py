"""From a model and its training rows to the problem that a solver works on."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ranvier.data.encoder import Encoder
from ranvier.data.links import apply_link
from ranvier.data.marks import hits, spreads, squared_errors
from ranvier.data.raw import Raw
from ranvier.data.targets import Classes, Decoder
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples
from ranvier.errors import InputError
from ranvier.model import Model
from ranvier.solvers.problem import Problem, Sample


class Part(NamedTuple):
    """Rows to train on, or to validate on."""

    raw: Raw
    encoded: np.ndarray  # what the decoder's `encode` made of y
    weights: np.ndarray | None

    def usual_weight(self, rows: np.ndarray) -> float:
        """The engine takes weights that average 1, so that a learning rate means the same with any."""
        unit = 1.0 if self.weights is None else float(self.weights[rows].mean())
        if not unit > 0:
            raise InputError("Every training row has a weight of zero. Check class_weight.")
        return unit


class LossChoice(NamedTuple):
    loss: Loss
    parameter: float = 0
    unit: float = 1  # turns it from scaled targets into the targets' own units


def encode_examples(
    encoder: Encoder,
    decoder: Decoder,
    choice: LossChoice,
    part: Part,
    dtype: np.dtype,
    unit: float,
    n_jobs: int | None,
) -> Examples:
    """The rows as the engine takes them. A sample weight of `unit` becomes a row weight of 1."""
    targets = decoder.targets(part.encoded).astype(dtype, order="C")
    weights = None if part.weights is None else (part.weights / unit).astype(dtype)
    return Examples(encoder.encode(part.raw, dtype, n_jobs), targets, choice.loss, choice.parameter, weights)


def build_problem(
    model: Model,
    choice: LossChoice,
    training: Part,
    validation: Part | np.ndarray | None = None,
    n_jobs: int | None = None,
    usual_weight: float | None = None,
) -> Problem:
    """`validation` is rows of its own, or a mask of the training rows to hold out.

    A row of `usual_weight`, by default the mean, takes steps of the learning rate's size.
    """
    dtype = model.network.dtype
    held = validation if isinstance(validation, np.ndarray) else np.zeros(training.raw.n_rows, bool)
    rows = np.flatnonzero(~held)
    unit = training.usual_weight(rows)
    unit = usual_weight or unit

    def examples(part: Part) -> Examples:
        return encode_examples(model.encoder, model.decoder, choice, part, dtype, unit, n_jobs)

    learned = Sample(examples(training), rows)
    problem = Problem(model.network, learned, weight_unit=unit, loss_unit=choice.unit, n_jobs=n_jobs)
    if isinstance(validation, Part):
        judged, wanted = Sample(examples(validation), np.arange(validation.raw.n_rows)), validation.encoded
    else:
        judged, wanted = Sample(learned.examples, np.flatnonzero(held)), training.encoded[held]
    return (
        replace(problem, validation=judged, score=scorer(judged, wanted, model.decoder))
        if judged.weight
        else problem
    )


def scorer(sample: Sample, wanted: np.ndarray, decoder: Decoder) -> Callable[[np.ndarray], float]:
    """Accuracy or R² from raw scores. scikit-learn's input checks would cost more than a small epoch."""
    given = sample.examples.weights
    weights = np.ones(len(wanted)) if given is None else given[sample.rows].astype(float)
    if isinstance(decoder, Classes):
        total = weights.sum()
        return lambda scores: float((hits(decoder.choose_by_scores(scores), wanted) * weights).sum() / total)

    spread, scored = spreads(wanted, weights), ~np.isnan(wanted).all(axis=0)

    def r_squared(scores: np.ndarray) -> float:
        missed = (weights[:, None] * squared_errors(apply_link(decoder.link, scores), wanted)).sum(axis=0)
        return 1 - float(np.divide(missed, spread, out=np.sign(missed), where=spread > 0)[scored].mean())

    return r_squared
