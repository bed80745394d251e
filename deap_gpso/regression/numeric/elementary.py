"""exp, log, sin and cos of a block of rows, as loops that the compiler turns into vector code.

The C library takes one number a call. These polynomials are right to a few units in the last place,
and have no calls or branches. Each function reads `source` and writes `results`, which must
not overlap. It makes two short passes, since the processor overlaps the turns of a short loop,
and leaves extreme arguments to the C library.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from deap_gpso.regression.numeric.arrays import OutVector, Vector, inlined, loops

_kernel = loops(fastmath={"contract"})


def _economised(series: list[float], count: int, low: float, high: float) -> tuple[float, ...]:
    """Fold a power series into its first terms, at the least cost on an interval."""
    tail = Polynomial([0.0] * count + series[count:]).convert([low, high], Chebyshev)
    folded = tail.truncate(count).convert(kind=Polynomial) + Polynomial(series[:count])
    return tuple(np.real(folded.coef).astype(float).tolist())


_EXP = _economised([1 / math.factorial(n) for n in range(2, 20)], 10, -0.3466, 0.3466)
_SIN = _economised([(-1) ** n / math.factorial(2 * n + 3) for n in range(14)], 8, 0, 2.4675)
_LOG = _economised([2 / (2 * n + 3) for n in range(16)], 8, 0, 0.02944)
# Each constant is split so that its leading parts times a whole number are exact.
_LN2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_HALF_PI = (1.57079632673412561417, 6.07710050630396597660e-11, 2.02226624879595063154e-21)
_SHIFT = 1.5 * 2**52  # adding it rounds a float, and leaves the whole number in the lowest bits
_ONE_BITS, _ROOT_HALF_BITS = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
_LARGEST_ANGLE, _LARGEST_POWER = 1e6, 700.0


@inlined
def _bits(value: float) -> Any:
    return np.float64(value).view(np.int64)


@inlined
def _from_bits(bits: int) -> Any:
    return np.int64(bits).view(np.float64)


@inlined
def _eight_terms(c: tuple[float, ...], x: float) -> float:
    """Estrin's scheme, whose products do not wait for each other as Horner's do."""
    square = x * x
    upper = (c[4] + c[5] * x) + square * (c[6] + c[7] * x)
    return (c[0] + c[1] * x) + square * (c[2] + c[3] * x) + (square * square) * upper


@inlined
def small_expm1(x: float) -> Any:
    """Return exp(x) − 1 for x within ±0.34."""
    square = x * x
    highest = (square * square) * (square * square) * (_EXP[8] + _EXP[9] * x)
    return x + square * (_eight_terms(_EXP, x) + highest)


@_kernel
def exp(source: Vector, results: OutVector, rows: int) -> None:
    is_extreme = False
    for row in range(rows):
        x = source[row]
        twos = (x * (1 / math.log(2)) + (_SHIFT + 1023)) - (_SHIFT + 1023)
        results[row] = x - twos * _LN2[0] - twos * _LN2[1]
        is_extreme |= abs(x) > _LARGEST_POWER
    for row in range(rows):
        power = _from_bits(_bits(source[row] * (1 / math.log(2)) + (_SHIFT + 1023)) << 52)
        results[row] = power + power * small_expm1(results[row])
    for row in range(rows if is_extreme else 0):
        x = source[row]
        if abs(x) > _LARGEST_POWER:
            results[row] = math.inf if x > 710 else 0.0 if x < -746 else np.exp(x)


@inlined
def _split(x: float) -> tuple[Any, Any]:
    """Return the mantissa of |x| between √½ and √2, and the exponent of 2."""
    bits = _bits(abs(x))
    exponent: Any = np.int64(np.uint64(bits + (_ONE_BITS - _ROOT_HALF_BITS)) >> np.uint64(52))
    twos = _from_bits(_bits(_SHIFT) | exponent) - (_SHIFT + 1023)
    return _from_bits(bits - (exponent << 52) + _ONE_BITS), twos


@inlined
def _is_ordinary(x: float) -> bool:
    return (abs(x) > 1e-300) & (abs(x) < math.inf)


@_kernel
def protected_log(source: Vector, results: OutVector, rows: int) -> None:
    is_ordinary = True
    for row in range(rows):
        mantissa, _ = _split(source[row])
        results[row] = (mantissa - 1) / (mantissa + 1)
        is_ordinary &= _is_ordinary(source[row])
    for row in range(rows):
        _, twos = _split(source[row])
        ratio = results[row]
        square = ratio * ratio
        results[row] = twos * math.log(2) + ratio * (2 + square * _eight_terms(_LOG, square))
    for row in range(0 if is_ordinary else rows):
        x = source[row]
        if not _is_ordinary(x):
            results[row] = np.log(abs(x)) if x != 0 else 0.0


@_kernel
def sine(source: Vector, results: OutVector, rows: int, cosine: bool) -> None:
    is_extreme = False
    for row in range(rows):
        angle = source[row]
        half_turns = (angle * (1 / math.pi) + 0.5 * cosine) + _SHIFT
        quarters = 2 * (half_turns - _SHIFT) - cosine
        rest = angle - quarters * _HALF_PI[0] - quarters * _HALF_PI[1] - quarters * _HALF_PI[2]
        results[row] = _from_bits(_bits(rest) ^ (_bits(half_turns) << 63))
        is_extreme |= abs(angle) > _LARGEST_ANGLE
    for row in range(rows):
        rest = results[row]
        results[row] = rest - rest * (rest * rest) * _eight_terms(_SIN, rest * rest)
    for row in range(rows if is_extreme else 0):
        angle = source[row]
        if abs(angle) > _LARGEST_ANGLE:
            results[row] = np.cos(angle) if cosine else np.sin(angle)
