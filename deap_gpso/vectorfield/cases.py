"""The cases that a rule is flown on: optima, starting swarms and random numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.vectorfield import kernel
from deap_gpso.vectorfield.field import Array, Bounds, as_floats

OPTIMA_MARGIN = 0.1  # of each side


@dataclass(frozen=True, eq=False)
class Cases:
    """Every optimum is searched for in every run, from that run's start and with its draws."""

    optima: Array  # (optima, 2)
    starts: Array  # (runs, particles, 2)
    keys: kernel.Keys  # (runs, particles)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of optima, runs and particles."""
        return len(self.optima), len(self.starts), self.starts.shape[1]


def draw_cases(
    bounds: Bounds, optima: int | ArrayLike, runs: int, particles: int | ArrayLike, seed: int
) -> Cases:
    """Draw whichever of the optima and the starting positions are given as counts."""
    low, high = np.array(bounds).T
    runs, seed = check_count("runs", runs, 1), check_count("seed", seed, 0)
    # One generator each, so that asking for more runs leaves the optima as they were.
    for_optima, for_starts, for_keys = np.random.default_rng(seed).spawn(3)
    if np.ndim(optima) == 0:
        margin = OPTIMA_MARGIN * (high - low)
        points = for_optima.uniform(
            low + margin, high - margin, (check_count("optima", optima, 1), 2)
        )
    else:
        points = _checked_points("optima", optima, bounds)
    if np.ndim(particles) == 0:
        starts = for_starts.uniform(low, high, (runs, check_count("particles", particles, 1), 2))
    else:
        starts = np.tile(_checked_points("particles", particles, bounds), (runs, 1, 1))
    return Cases(points, starts, for_keys.integers(2**32, size=starts.shape[:2], dtype=np.uint32))


def _checked_points(name: str, values: ArrayLike, bounds: Bounds) -> Array:
    points = as_floats(name, values)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(
            f"{name} must be a count or points of shape (n, 2), got the shape {points.shape}. "
            "Write a single point as [(x, y)]."
        )
    low, high = np.array(bounds).T
    inside = ((low <= points) & (points <= high)).all(axis=1)
    if not inside.all():
        raise ValueError(
            f"{name} must lie within the field's bounds {bounds}, got the point "
            f"{points[~inside][0].tolist()}. Points are (x, y), in the field's units."
        )
    return points
