"""The functions of the rule language, in numpy. An exported rule carries a copy of their source.

A value is an array whose last axis holds x and y. A number, or a last axis of length 1, stands for
itself in both components.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np


def logistic(a: Any) -> Any:
    """The logistic function of each component."""
    return 1 / (1 + np.exp(np.clip(-a, -700, 700)))


def dot(a: Any, b: Any) -> Any:
    """The dot product."""
    return np.sum(a * b * np.ones(2), axis=-1, keepdims=True)


def cross(a: Any, b: Any) -> Any:
    """The cross product: positive when b points to the left of a."""
    return dot(a, np.flip(b * np.array([-1, 1]), axis=-1))


def per_lengths(product: Any, a: Any, b: Any) -> Any:
    """Divide by the lengths of a and b, giving 0 if either is zero."""
    lengths = np.sqrt(dot(a, a)) * np.sqrt(dot(b, b))
    return np.divide(product, lengths, out=np.zeros_like(lengths), where=lengths != 0)


def sin_angle(a: Any, b: Any) -> Any:
    """The signed sine of the angle from a to b."""
    return per_lengths(cross(a, b), a, b)


def cos_angle(a: Any, b: Any) -> Any:
    """The cosine of the angle between a and b."""
    return per_lengths(dot(a, b), a, b)


def rule_inputs(x: Any, v: Any, pbest: Any, gbest: Any) -> tuple[Any, ...]:
    """The arguments as arrays, then the centre of mass and the mean distance from it."""
    x, v, pbest, gbest = (np.asarray(value, dtype=float) for value in (x, v, pbest, gbest))
    if x.ndim != 2 or x.shape[1] != 2:
        raise ValueError(f"x must hold the whole swarm, as (particles, 2), got shape {x.shape}.")
    centre = x.mean(axis=0)
    return x, v, pbest, gbest, centre, np.sqrt(dot(x - centre, x - centre)).mean()


def last_drift(drift: Any) -> Any:
    """The drift as an array. A rule that reads it would steer wrongly without it."""
    if drift is None:
        raise TypeError(
            "This rule uses the drift. Pass drift=x - previous_x - v, or zeros at the start; "
            "a simulated flight has it in paths.drifts."
        )
    return np.asarray(drift, dtype=float)


def uniform_draws(draws: Any, shape: tuple[int, ...]) -> Iterator[Any]:
    """One array for each R: those given, or else new ones from a numpy Generator."""
    if isinstance(draws, Iterable):
        yield from draws
        raise ValueError(
            "draws has too few arrays. Give one (particles, 2) array for each R in the rule."
        )
    generator = np.random.default_rng(draws)
    while True:
        yield generator.random(shape)


def limited(velocity: Any, x: Any, max_speed: float) -> Any:
    """One velocity for each position x: zero if it is not finite, and at most `max_speed` long."""
    velocity = velocity + np.zeros_like(x)
    velocity = np.where(np.isfinite(velocity).all(axis=-1, keepdims=True), velocity, 0.0)
    half_speed = np.hypot(velocity[..., :1] / 2, velocity[..., 1:] / 2)  # cannot overflow
    return velocity * np.minimum(1, max_speed / 2 / half_speed)
