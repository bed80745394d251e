"""Guidance by test cases: lexicase selection draws each particle's guides from the whole swarm."""

import math
import struct
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from deap_gpso.swarm.guidance import lexicase
from deap_gpso.swarm.guidance.base import Guidance, Point, distinct
from deap_gpso.swarm.guidance.targets import reaches_each
from deap_gpso.trees.geometry import Individual

SAMPLE = 128  # cases that one move looks at, which bounds the cost of its draws
# Some draws stop after a few cases and leave the rest to the total, which refines real values.
# Where cases are just right or wrong, that would only cost diversity.
SHALLOW, SHALLOW_SHARE = 3, 0.25


class Cases(Guidance):
    """Takes each fitness value for a test case. The answer has the best weighted total.

    Attributes:
        pool: The best point, the guides of the last move as often as they were drawn, and the
            positions that followed. Of equals, the newer comes later.
    """

    particles = 75
    weights: ClassVar = {"inertia": 0.03, "memory": 0.27, "sociality": 0.7}
    free_size = 255  # a tree that passes new cases often has a worse total at first

    def __init__(self, *, patient: bool = True) -> None:
        self.patient = patient
        self.pool: list[Point] = []
        self._rows: dict[int, tuple[Point, Any]] = {}  # by id, which the point keeps taken

    def rank(self, individual: Individual) -> tuple[Any, ...]:
        values = individual.fitness.wvalues
        total = sum(values)
        if values and math.isfinite(total):
            return 0, total
        failed, infinities, total = _tally(values)
        return () if failed or not values else (infinities, total)

    def order(self, points: Iterable[Point]) -> list[Point]:
        return sorted(points, key=_merit, reverse=True)

    def reaches(self, individual: Individual, target: tuple[float, ...]) -> bool:
        """A single number is a total: of errors if no weight is positive, otherwise of scores."""
        fitness = individual.fitness
        if len(target) > 1:
            return reaches_each(individual, target)
        return bool(sum(fitness.wvalues) >= (target[0] if max(fitness.weights) > 0 else -target[0]))

    def is_gain(self, point: Point) -> bool:
        return _merit(point) > max(map(_merit, self.pool))

    def start(self, points: list[Point]) -> list[Point]:
        self.pool = list(points)
        graded = self._draw()[1]
        positions = self.order(points)[: len(self.neighbourhoods)]
        # Where cases are right or wrong, or the total is NaN, it stands still in a healthy swarm.
        self.restarts = bool(graded and positions[0].rank)
        self.pool += positions
        return positions

    def guides(self) -> list[tuple[Point, Point]]:
        return self._draw()[0]

    def observe(self, particle: int, point: Point) -> None:
        self.pool.append(point)

    def bests(self) -> list[Point]:
        return distinct(self.pool)

    def _draw(self) -> tuple[list[tuple[Point, Point]], float]:
        """Keep only the best and new guides. Return those, and the share of cases with an ε."""
        generator = np.random.default_rng(self.rng.getrandbits(64))
        # The total breaks ties, and then the newer tree wins, so that the swarm crosses plateaus.
        ranked = self.order(reversed(self.pool))
        passed, epsilon = lexicase.passes(self._sample_scores(ranked, generator))
        graded = float(np.mean(epsilon > 0))
        shallow = generator.random(2 * len(self.neighbourhoods)) < SHALLOW_SHARE * graded
        drawn = lexicase.select(passed, np.where(shallow, SHALLOW, lexicase.DEEPEST), generator)
        self.pool = [ranked[index] for index in sorted([0, *drawn.tolist()], reverse=True)]
        return [(ranked[leader], ranked[memory]) for leader, memory in drawn.reshape(-1, 2)], graded

    def _sample_scores(self, points: list[Point], generator: np.random.Generator) -> Any:
        """Return a row for each point, of its weighted values on the same few cases."""
        count = len(points[0].individual.fitness.weights)
        cases = np.sort(generator.choice(count, min(count, SAMPLE), replace=False))
        known = self._rows
        self._rows = {id(p): known.get(id(p)) or (p, _row(p, count)) for p in distinct(points)}
        return np.array([self._rows[id(point)][1][cases] for point in points])


def _row(point: Point, count: int) -> Any:
    if point.stale or not point.wvalues:
        return np.full(count, np.nan)
    return np.frombuffer(struct.pack(f"{count}d", *point.wvalues))  # twice as quick as np.array


def _merit(point: Point) -> tuple[Any, ...]:
    """Put the trees with NaN in order too, since a broken case gives every tree one."""
    if point.rank or point.stale or not point.wvalues:
        return point.rank
    failed, infinities, total = _tally(point.wvalues)
    return -math.inf, -failed, infinities, total


def _tally(values: tuple[float, ...]) -> tuple[int, int, float]:
    """Return the number of NaN, that of +inf less that of -inf, and the total of the rest."""
    array = np.array(values, float)
    infinities = int(np.sign(array[np.isinf(array)]).sum())
    return int(np.isnan(array).sum()), infinities, sum(array[np.isfinite(array)].tolist())
