"""Losses on raw scores, each with its derivative."""

import math
from collections.abc import Callable

from ranvier.engine.codes import Loss
from ranvier.engine.elementary import exp, log
from ranvier.engine.simd import Address, Index, Variable, Vector, cases, emitted, loop

ValueAndSlope = tuple[Vector, Vector]


def logistic(score: Vector, target: Vector, _: Vector) -> ValueAndSlope:
    small = exp(-abs(score))
    probability = small.where(score < 0, 1) / (1 + small)
    return score.at_least(0) - score * target + log(1 + small), probability - target


def squared_error(score: Vector, target: Vector, _: Vector) -> ValueAndSlope:
    error = score - target
    return 0.5 * error * error, error


def absolute_error(score: Vector, target: Vector, _: Vector) -> ValueAndSlope:
    value, slope = quantile(score, target, score.like(0.5))
    return 2 * value, 2 * slope


def huber(score: Vector, target: Vector, delta: Vector) -> ValueAndSlope:
    error = score - target
    slope = error.at_least(-delta).at_most(delta)
    return slope * (error - 0.5 * slope), slope


def quantile(score: Vector, target: Vector, level: Vector) -> ValueAndSlope:
    error = score - target
    slope = (1 - level).where(error > 0, (-level).where(error < 0, 0))
    return slope * error, slope


def poisson(score: Vector, target: Vector, _: Vector) -> ValueAndSlope:
    """Half the deviance; the score is the logarithm of the mean."""
    excess = exp(score) - target
    return target * (log(target) - score) + excess, excess


def linear(score: Vector, target: Vector, _: Vector) -> ValueAndSlope:
    return score * target, target


_PER_OUTPUT: dict[Loss, Callable[[Vector, Vector, Vector], ValueAndSlope]] = {
    Loss.logistic: logistic,
    Loss.squared_error: squared_error,
    Loss.absolute_error: absolute_error,
    Loss.huber: huber,
    Loss.quantile: quantile,
    Loss.poisson: poisson,
    Loss.linear: linear,
}


def _softmax(scores: Address, count: Index, label: Index, weight: Vector, deltas: Address) -> Vector:
    def scores_at(at: Index) -> Vector:
        return (scores + at).load().where(weight.first(count - at), -math.inf)

    peak = Variable(weight.like(-math.inf))
    with loop(count, scores.lanes) as at:
        peak.value = scores_at(at).at_least(peak.value)
    top = peak.value.across(Vector.at_least)

    mass = Variable(weight.like(0))
    with loop(count, scores.lanes) as at:
        odds = exp(scores_at(at) - top).where(weight.first(count - at), 0)
        (deltas + at).store(odds)
        mass.value += odds
    total = mass.value.total()

    share = weight / total
    with loop(count, scores.lanes) as at:
        wanted = weight.like(0).where(weight.first(label - at), weight.where(weight.first(label - at + 1), 0))
        (deltas + at).store((deltas + at).load() * share - wanted)
    return log(total) + (top - (scores + label).load_one())


@emitted
def score_row(
    scores: Address,
    count: Index,
    targets: Address,
    label: Index,
    weight: Vector,
    code: Index,
    parameter: Vector,
    deltas: Address,
    result: Address,
) -> None:
    """Store one row's weighted loss in `result`, and its derivatives by the scores in `deltas`.

    A target that is NaN is blank and adds nothing. `label` is the first target as an integer.
    """
    for loss in cases(code, Loss):
        if loss is Loss.softmax:
            result.store_one(weight * _softmax(scores, count, label, weight, deltas))
            continue
        total = Variable(weight.like(0))
        with loop(count, scores.lanes) as at:
            target = (targets + at).load_first(count - at, math.nan)
            value, slope = _PER_OUTPUT[loss]((scores + at).load(), target, parameter)
            total.value += value.where(target.is_number(), 0)
            (deltas + at).store((weight * slope).where(target.is_number(), 0))
        result.store_one(weight * total.value.total())
