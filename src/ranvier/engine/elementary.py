"""exp, log, cos and the normal distribution on vectors, to the precision of their float type."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir

from ranvier.engine.simd import Vector

# ln 2 in two parts. The first has so few bits that a whole multiple of it is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = -2.1219444005469058e-4


def _format(x: Vector) -> np.finfo:
    return np.finfo(f"float{x.bits}")


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Even and odd terms are summed apart, which halves the chain of dependent operations."""
    square = x * x

    def horner(terms: Sequence[float]) -> Vector:
        return x.like(terms[0]) if len(terms) == 1 else horner(terms[1:]) * square + terms[0]

    return horner(coefficients[1::2]) * x + horner(coefficients[::2])


def _as_integers(x: Vector) -> ir.Value:
    return x.builder.bitcast(x.value, ir.VectorType(ir.IntType(x.bits), x.lanes))


def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """(p, q) with exp x = p (1 + q) and p a power of two. Saturates just short of overflow."""
    builder, form = x.builder, _format(x)
    limit = (form.maxexp - 3) * math.log(2)
    x = x.at_least(-limit).at_most(limit)
    # Adding this leaves the rounded exponent, with its bias, in the lowest bits.
    rounder = 1.5 * 2.0**form.nmant + form.maxexp - 1
    shifted = x * math.log2(math.e) + rounder
    whole = shifted - rounder
    rest = x - whole * _LN2_HIGH - whole * _LN2_LOW
    bits = _as_integers(shifted)
    power = builder.bitcast(builder.shl(bits, bits.type([form.nmant] * x.lanes)), x.value.type)
    terms = 7 if x.bits == 32 else 13
    return x.like(power), rest * _polynomial(rest, [1 / math.factorial(k + 1) for k in range(terms)])


def exp(x: Vector) -> Vector:
    power, fraction = _exp_parts(x)
    return power * fraction + power


def expm1(x: Vector) -> Vector:
    power, fraction = _exp_parts(x)
    return power * fraction + (power - 1)


def log(x: Vector) -> Vector:
    """For positive x. Zero gives a large negative number, so that 0 log 0 is 0."""
    builder, form = x.builder, _format(x)
    bits = _as_integers(x)
    places = bits.type([form.nmant] * x.lanes)
    exponent = builder.ashr(builder.sub(bits, _as_integers(x.like(math.sqrt(0.5)))), places)
    mantissa = x.like(builder.bitcast(builder.sub(bits, builder.shl(exponent, places)), x.value.type))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(ratio * ratio, [2 / (2 * k + 1) for k in range(5 if x.bits == 32 else 11)])
    return x.like(builder.sitofp(exponent, x.value.type)) * math.log(2) + ratio * series


def normal(x: Vector) -> tuple[Vector, Vector]:
    """The standard normal distribution function and density."""
    from scipy.special import erfcx

    # The tail is exp(-x²/2) times a function that is smooth in u = (|x| - knee) / (|x| + knee).
    knee = 4.0
    smooth = np.polynomial.Chebyshev.interpolate(
        lambda u: erfcx(knee * (1 + u) / (1 - u) / math.sqrt(2)) / 2, deg=9 if x.bits == 32 else 21
    )
    bell = exp(x * x * -0.5)
    coefficients = np.polynomial.chebyshev.cheb2poly(smooth.coef).tolist()
    tail = bell * _polynomial(1 - 2 * knee / (abs(x) + knee), coefficients)
    return tail.where(x < 0, 1 - tail), bell * (1 / math.sqrt(2 * math.pi))


def cos_and_sin(angle: Vector) -> tuple[Vector, Vector]:
    """For angles of modest size: their whole turns are taken off in this float type."""
    turns, rounder = angle * (0.5 / math.pi), 1.5 * 2.0 ** _format(angle).nmant
    rest = turns - ((turns + rounder) - rounder)

    def in_squares(function: Callable[[np.ndarray], np.ndarray]) -> Vector:
        fitted = np.polynomial.Chebyshev.interpolate(
            lambda square: function(np.sqrt(square)), deg=6 if angle.bits == 32 else 10, domain=[0, 0.25]
        )
        return _polynomial(rest * rest, list(map(float, fitted.convert(kind=np.polynomial.Polynomial).coef)))

    cosine = in_squares(lambda turn: np.cos(2 * np.pi * turn))
    return cosine, rest * in_squares(lambda turn: np.sin(2 * np.pi * turn) / turn)
