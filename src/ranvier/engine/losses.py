"""Losses on raw scores, each with its derivative."""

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


def _softmax(scores: Address, count: Index, label: Vector, weight: Vector) -> Vector:
    top, wanted, position = Variable(scores.load()), Variable(scores.load()), Variable(label.like(0))
    with loop(count, scores.lanes) as at:
        top.value = (scores + at).load().at_least(top.value)
        wanted.value = wanted.value.where(position.value > label, (scores + at).load())
        position.value += 1

    mass = Variable(label.like(0))
    with loop(count, scores.lanes) as at:
        odds = exp((scores + at).load() - top.value)
        (scores + at).store(odds)
        mass.value += odds

    share, distance = weight / mass.value, Variable(label)
    with loop(count, scores.lanes) as at:
        (scores + at).store((scores + at).load() * share - weight.where(abs(distance.value) < 0.5, 0))
        distance.value -= 1
    return log(mass.value) + (top.value - wanted.value)


@emitted
def score_strip(
    scores: Address,
    targets: Address,
    weights: Address,
    outputs: Index,
    code: Index,
    parameter: Vector,
    losses: Address,
    rows: Index,
) -> None:
    """Store the weighted losses of some rows, and replace their scores by its derivatives.

    Each row is one lane: `scores` and `targets` hold a vector for each output. A target that is NaN
    is blank, and adds nothing.
    """
    weight, count = weights.load(), outputs * scores.lanes
    total = Variable(weight.like(0))
    for loss in cases(code, Loss):
        if loss is Loss.softmax:
            total.value = _softmax(scores, count, targets.load(), weight)
            continue
        with loop(count, scores.lanes) as at:
            target = (targets + at).load()
            value, slope = _PER_OUTPUT[loss]((scores + at).load(), target, parameter)
            total.value += value.where(target.is_number(), 0)
            (scores + at).store((weight * slope).where(target.is_number(), 0))
    losses.store_first(rows, weight * total.value)
