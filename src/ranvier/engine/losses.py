"""Losses on raw scores, each with its derivative."""

from collections.abc import Callable
from functools import partial

from ranvier.engine import activations
from ranvier.engine.activations import ValueAndSlope
from ranvier.engine.codes import Loss
from ranvier.engine.elementary import exp, log
from ranvier.engine.simd import Address, Index, Variable, Vector, cases, emitted, loop


def logistic(score: Vector, target: Vector, smoothing: Vector) -> ValueAndSlope:
    target += smoothing * (0.5 - target)
    small = exp(-abs(score))
    probability = small.where(score < 0, 1) / (1 + small)
    return score.at_least(0) - score * target + log(1 + small), probability - target


def squared_error(score: Vector, target: Vector, _: Vector) -> ValueAndSlope:
    error = score - target
    return 0.5 * error * error, error


def _squared_after(
    activation: Callable[[Vector], ValueAndSlope], score: Vector, target: Vector, _: Vector
) -> ValueAndSlope:
    output, slope = activation(score)
    value, error = squared_error(output, target, _)
    return value, error * slope


def cut_entropy(score: Vector, target: Vector, _: Vector) -> ValueAndSlope:
    def part(wanted: Vector, given: Vector) -> Vector:
        return wanted * (log(wanted) - log(given + 1e-80))  # R's guard against log 0

    output = activations.cut_logistic(score)[0]
    return part(target, output) + part(1 - target, 1 - output), output - target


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
    Loss.cut_entropy: cut_entropy,
    Loss.squared_error: squared_error,
    Loss.logistic_squared: partial(_squared_after, activations.logistic),
    Loss.cut_squared: partial(_squared_after, activations.cut_logistic),
    Loss.absolute_error: absolute_error,
    Loss.huber: huber,
    Loss.quantile: quantile,
    Loss.poisson: poisson,
    Loss.linear: linear,
}


def _class_share(loss: Loss, targets: Address, smoothing: Vector, even: Vector, at: Index) -> Vector:
    """The target for the output whose vector lies at `at`. Smoothing gives each class an `even` part."""
    if loss is Loss.softmax_counts:
        return (targets + at).load()
    label = targets.load()
    return (1 - smoothing + even).where(abs(label * label.lanes - label.like(at)) < 0.5, even)


def _softmax(scores: Address, count: Index, target: Callable[[Index], Vector], weight: Vector) -> Vector:
    top = Variable(scores.load())
    with loop(count, scores.lanes) as at:
        top.value = (scores + at).load().at_least(top.value)

    mass, wanted, shortfall = (Variable(weight.like(0)) for _ in range(3))
    with loop(count, scores.lanes) as at:
        below_top = (scores + at).load() - top.value
        (scores + at).store(odds := exp(below_top))
        mass.value += odds
        wanted.value += target(at)
        shortfall.value -= target(at) * below_top

    share = wanted.value / mass.value
    with loop(count, scores.lanes) as at:
        (scores + at).store(weight * ((scores + at).load() * share - target(at)))
    return wanted.value * log(mass.value) + shortfall.value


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
        if loss in (Loss.softmax, Loss.softmax_counts):
            shares = partial(_class_share, loss, targets, parameter, parameter / weight.like(outputs))
            total.value = _softmax(scores, count, shares, weight)
            continue
        with loop(count, scores.lanes) as at:
            target = (targets + at).load()
            value, slope = _PER_OUTPUT[loss]((scores + at).load(), target, parameter)
            total.value += value.where(target.is_number(), 0)
            (scores + at).store((weight * slope).where(target.is_number(), 0))
    losses.store_first(rows, weight * total.value)
