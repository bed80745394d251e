"""What a swarm searches for: functions of the offset from an optimum."""

from collections.abc import Callable

import numpy as np

from deap_gpso.vectorfield.arrays import Array, compiled

Objective = Callable[[Array], Array]


def sphere(offsets: Array) -> Array:
    """The squared distance from the optimum."""
    return np.asarray(_sum_of_squares(offsets.T))


@compiled
def _sum_of_squares(offsets: Array) -> Array:
    """One pass where numpy makes three, since this is the default objective."""
    x, y = offsets[0], offsets[1]
    values = np.empty(x.size)
    for i in range(np.uint64(x.size)):
        values[i] = x[i] * x[i] + y[i] * y[i]
    return values


def rosenbrock(offsets: Array) -> Array:
    """Rosenbrock's valley, moved so that its minimum is at the origin."""
    x, y = offsets.T
    return np.asarray(100 * (y - x * (x + 2)) ** 2 + x * x)


def ackley(offsets: Array) -> Array:
    """Ackley's function: a funnel covered in local minima."""
    x, y = 2 * np.pi * offsets.T
    funnel = -20 * np.expm1(-0.2 * np.sqrt(sphere(offsets) / 2))
    return np.asarray(funnel - np.e * np.expm1((np.cos(x) + np.cos(y)) / 2 - 1))


OBJECTIVES: dict[str, Objective] = {"sphere": sphere, "rosenbrock": rosenbrock, "ackley": ackley}


def resolve_objective(objective: str | Objective) -> Objective:
    """The built-in objective of that name, or the user's own function."""
    if callable(objective):
        return objective
    if objective not in OBJECTIVES:
        raise ValueError(
            f"objective must be {', '.join(OBJECTIVES)} or a function, got {objective!r}."
        )
    return OBJECTIVES[objective]


def objective_values(objective: Objective, offsets: Array) -> Array:
    """Call an objective on (n, 2) offsets, and make sure of what the kernel will read."""
    values = np.ascontiguousarray(objective(offsets), dtype=float)
    if values.shape != (len(offsets),):
        raise ValueError(
            f"The objective must turn points of shape {offsets.shape} into values of shape "
            f"({len(offsets)},), got {values.shape}. Reduce along the last axis, as in "
            "lambda points: (points**2).sum(axis=-1)."
        )
    return values


def probe_offsets(size: float) -> Array:
    """Rings of points around the origin, with radii from `size` down to a thousandth of it."""
    rings = np.outer(size * np.geomspace(1, 1e-3, 16), np.exp(2j * np.pi * np.arange(16) / 16))
    return np.column_stack([rings.real.ravel(), rings.imag.ravel()])


def check_minimum(target: float, offsets: Array, values: Array) -> None:
    """Fitness is a distance from the target, so a lower value elsewhere would count as an error."""
    if not np.isfinite(target):
        raise ValueError(f"The objective must be finite at the offset (0, 0), got {target}.")
    gaps = np.nan_to_num(values - target, posinf=0.0)
    lowest = gaps.argmin()
    if gaps[lowest] < -1e-9 * np.abs(gaps).max():
        raise ValueError(
            f"The objective must be lowest at the offset (0, 0), where it is {target:g}, but it is "
            f"{values[lowest]:g} at {offsets[lowest].round(3).tolist()}. Shift its minimum to the "
            "origin, and negate it if the swarm is to find a maximum."
        )
