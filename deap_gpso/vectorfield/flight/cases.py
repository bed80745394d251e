"""The cases that a rule is flown on: optima, starting swarms and random numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.vectorfield.arrays import Array, as_floats
from deap_gpso.vectorfield.field import VectorField
from deap_gpso.vectorfield.flight import kernel

OPTIMA_MARGIN = 0.1  # of each side
MAX_PARTICLES = 5_000_000  # over all flights


@dataclass(frozen=True, eq=False)
class Cases:
    """Every optimum is searched for in every run."""

    optima: Array  # (optima, 2)
    starts: Array  # (optima, runs, particles, 2)
    keys: kernel.Keys  # (optima, runs, particles)


def draw_cases(
    field: VectorField,
    optima: int | ArrayLike,
    runs: int,
    particles: int | ArrayLike,
    seed: int,
    *,
    shared: bool = False,
) -> Cases:
    """Draw whichever of the optima and the starting positions are given as counts.

    With `shared`, all optima have the same start and draws within a run, as in the paper.
    """
    points, count = _points_or_count("optima", optima, field)
    start, size = _points_or_count("particles", particles, field)
    shape = count, check_count("runs", runs, 1), size
    _check_size(*shape)
    # One generator each, so that asking for more runs leaves the optima as they were.
    for_optima, for_starts, for_keys = np.random.default_rng(check_count("seed", seed, 0)).spawn(3)
    drawn = (1, *shape[1:]) if shared else shape
    if points is None:
        points = _draw_points(field, for_optima, (count,), OPTIMA_MARGIN)
    starts = _draw_points(field, for_starts, drawn, 0.0) if start is None else start
    keys = for_keys.integers(2**32, size=drawn, dtype=np.uint32)
    return Cases(points, np.broadcast_to(starts, (*shape, 2)), np.broadcast_to(keys, shape).copy())


def _check_size(optima: int, runs: int, particles: int) -> None:
    """Refuse more particles than can fly at once."""
    if optima * runs * particles > MAX_PARTICLES:
        raise ValueError(
            f"At most {MAX_PARTICLES:,} particles can fly at once, but optima × runs × particles "
            f"is {optima:,} × {runs:,} × {particles:,}."
        )


def _draw_points(
    field: VectorField, generator: np.random.Generator, shape: tuple[int, ...], margin: float
) -> Array:
    """Uniform points in the open water, `margin` of each side from the walls if there is any."""
    low, high = np.array(field.bounds).T
    inner = low + margin * (high - low), high - margin * (high - low)
    if not field.land.any():
        return generator.uniform(*inner, (*shape, 2))
    rows, columns = np.divmod(field.open_water, field.land.shape[1])
    size = (high - low) / field.land.shape[::-1]
    corners = low + size * np.column_stack([columns, rows])
    first, last = np.maximum(corners, inner[0]), np.minimum(corners + size, inner[1])
    areas = np.maximum(last - first, 0).prod(axis=1)
    if not areas.any():
        return _draw_points(field, generator, shape, 0.0)
    cells = generator.choice(len(areas), shape, p=areas / areas.sum())
    return np.asarray(generator.uniform(first[cells], last[cells]))


def _points_or_count(name: str, values: ArrayLike, field: VectorField) -> tuple[Array | None, int]:
    if np.ndim(values) == 0:
        return None, check_count(name, values, 1)
    points = as_floats(name, values)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(
            f"{name} must be a count or points of shape (n, 2), got the shape {points.shape}. "
            "Write a single point as [(x, y)]."
        )
    low, high = np.array(field.bounds).T
    outside = ~((low <= points) & (points <= high)).all(axis=1)
    wrong = outside if outside.any() else field.on_land(points)
    if wrong.any():
        place = f"within the field's bounds {field.bounds}" if outside.any() else "off the land"
        raise ValueError(
            f"{name} must lie {place}, got the point {points[wrong][0].tolist()}. Points are "
            "(x, y) in the field's units; field.from_coordinates(points) converts a dataset's."
        )
    return points, len(points)
