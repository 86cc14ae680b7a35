"""The rules that turn a gradient into a change of weights."""

import math

from ranvier.engine.codes import Rule
from ranvier.engine.jit import fused, kernel
from ranvier.engine.machine import inverse_root
from ranvier.engine.pointers import Pointer
from ranvier.engine.simd import Address, Index, Vector, cases, emitted, loop, when
from ranvier.engine.work import Record

# Beside the weights lie planes of the same layout, `plane` numbers apart.
FIRST_MOMENT, SECOND_MOMENT, PACE = 1, 2, 3
PLANES = 4
ADAM = int(Rule.adam)


@fused
def adam_correction(first_power: float, second_power: float) -> float:
    """A factor on the rate, as the moments start at zero. Each beta comes raised to the steps taken."""
    return math.sqrt(1 - second_power) / (1 - first_power)


@emitted
def _update(
    weights: Address,
    plane: Index,
    gradients: Address,
    factors: Address,
    rows: Index,
    stride: Index,
    columns: Index,
    code: Index,
    share: Vector,
    rate: Vector,
    penalty: Vector,
    decay: Vector,
    beta_1: Vector,
    beta_2: Vector,
    epsilon: Vector,
    paced: Index,
) -> None:
    """Move a block of weights. Each row's summed gradient is `gradients` times its own of `factors`.

    `share` makes it the batch's mean. `penalty` joins the gradient (L2); `decay` acts apart from it
    (AdamW). Adam's correction for its start at zero is already in `rate`. If `paced`, each weight's
    change is multiplied by its own pace.
    """
    for rule in cases(code, Rule):
        with loop(rows) as row, loop(columns, weights.lanes) as at:
            place = weights + (row * stride + at)
            first, second = place + plane * FIRST_MOMENT, place + plane * SECOND_MOMENT
            summed, factor = (gradients + at).load(), (factors + row).load_one()
            if rule is Rule.accumulate:
                first.store(first.load() + summed * factor)
                continue
            weight = place.load()
            gradient = (penalty * share * weight).plus_product(summed, factor * share)
            if rule is Rule.adam:
                mean = beta_1 * first.load() + (1 - beta_1) * gradient
                square = (beta_2 * second.load()).plus_product((1 - beta_2) * gradient, gradient)
                first.store(mean)
                second.store(square)
                step, size = rate * mean, inverse_root(square, epsilon)
            else:
                step, size = beta_1 * first.load() + rate * gradient, rate.like(1)
                first.store(step)
                if rule is Rule.nesterov:
                    step = beta_1 * step + rate * gradient
            change = (decay * weight).plus_product(step, size)
            place.store(weight - change)
            with when(paced):
                place.store(weight - change * (place + plane * PACE).load())


@kernel
def move(
    settings: Record,
    weights: Pointer,
    gradients: Pointer,
    factors: Pointer,
    rows: int,
    stride: int,
    columns: int,
    count: int,
    rate: float,
    penalty: float,
    decay: float,
) -> None:
    """Apply the sweep's rule to a block of weights, whose gradients are summed over `count` examples."""
    _update(
        weights,
        settings.weight_plane,
        gradients,
        factors,
        rows,
        stride,
        columns,
        settings.rule,
        1 / count,
        rate,
        penalty,
        decay,
        settings.beta_1,
        settings.beta_2,
        settings.epsilon,
        settings.paced,
    )
