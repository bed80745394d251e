"""Interval arithmetic: the range of a function's values, given those of its arguments."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

Interval: TypeAlias = tuple[float, float]
UNBOUNDED = -math.inf, math.inf


def at_corners(function: Callable[..., Any]) -> Callable[..., Interval]:
    """Return the rule for a function that is monotonic in each of its one or two arguments."""

    def rule(first: Interval, *second: Interval) -> Interval:
        try:
            pairs = [(a, b) for ends in second for a in first for b in ends] or zip(first)
            values = [function(*pair) for pair in pairs]
        except (ValueError, ArithmeticError):
            return UNBOUNDED
        return min(values), max(values)

    return rule


def quotient(a: Interval, b: Interval) -> Interval:
    return UNBOUNDED if b[0] <= 0 <= b[1] else at_corners(lambda x, y: x / y)(a, b)


def magnitude(a: Interval) -> Interval:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def square(a: Interval) -> Interval:
    least, most = magnitude(a)
    return least * least, most * most


def power(a: Interval, b: Interval) -> Interval:
    if a[0] < 0 and not (b[0] == b[1] and b[0] % 1 == 0):
        return UNBOUNDED
    if a[0] <= 0 <= a[1] and b[0] < 0:
        return UNBOUNDED
    return at_corners(math.pow)(magnitude(a) if a[0] < 0 and b[0] % 2 == 0 else a, b)


def sine(a: Interval, shift: float = 0.0) -> Interval:
    low, high = a[0] + shift, a[1] + shift
    peak, trough = (low + (turn - low) % math.tau for turn in (math.pi / 2, -math.pi / 2))
    ends = math.sin(low), math.sin(high)
    return -1.0 if trough <= high else min(ends), 1.0 if peak <= high else max(ends)
