"""Guidance by objectives: some particles push each objective, and the rest fill in the front."""

from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from deap_gpso.swarm.guidance.base import Guidance, Point, distinct
from deap_gpso.swarm.guidance.targets import reaches_each
from deap_gpso.trees.geometry import Individual

PUSHING = 0.7  # the most of a move that goes to single objectives
PATIENCE = 5  # an objective keeps its share until the run is this many times as old as its record
LEAST_SHARE = 0.05
TOURNAMENT = 12


class Pareto(Guidance):
    """Takes each fitness value for an objective. The answers are the non-dominated points.

    It only ever compares two values of one objective, until the front outgrows the population, so
    their scales do not matter.

    Attributes:
        personal: For each objective, each particle's best in that objective alone.
        record_ages: For each objective, the move in which its best value last rose.
        age: The number of moves.
        front: The non-dominated points, one for each set of values.
        uses: How often each of them has guided.
        capacity: The most points on the front: the size of the population.
    """

    weights: ClassVar = {"inertia": 0.01, "memory": 0.49, "sociality": 0.5}
    restarts = False

    def __init__(self) -> None:
        self.personal: list[list[Point]] = []
        self.record_ages: list[int] = []
        self.front: list[Point] = []
        self.uses: list[int] = []
        self.age = self.capacity = 0

    def order(self, points: Iterable[Point]) -> list[Point]:
        """Return the front, then points that it had no room for, then the dominated ones."""
        held = set(map(id, self.front))
        ranked = super().order(sorted(points, key=lambda point: id(point) not in held))
        count = len(ranked[0].individual.fitness.weights) if ranked else 1
        leads = set(map(id, compress(ranked, non_dominated(_values_of(ranked, count)))))
        held &= leads
        return sorted(ranked, key=lambda point: (id(point) not in held, id(point) not in leads))

    def reaches(self, individual: Individual, target: tuple[float, ...]) -> bool:
        """Each of the first few objectives must reach its own target."""
        return reaches_each(individual, target)

    def is_gain(self, point: Point) -> bool:
        return bool(point.rank) and not (self._values >= point.wvalues).all(axis=1).any()

    def start(self, points: list[Point]) -> list[Point]:
        count, size = len(points[0].individual.fitness.weights), len(self.neighbourhoods)
        self.personal = []
        for objective in range(count):
            best = sorted(points, key=lambda point: _value(point, objective), reverse=True)[:size]
            self.personal.append(self.rng.sample(best, size))
        self.record_ages, self.age, self.capacity = [1] * count, 0, len(points)
        self.front, self.uses = list(points), [0] * len(points)
        self._rebuild()
        return [self.rng.choice(self.personal)[particle] for particle in range(size)]

    def guides(self) -> list[tuple[Point, Point]]:
        self.age += 1
        # An objective that was met at once, as size is, soon leaves its particles to the others.
        shares = [min(1, max(LEAST_SHARE, PATIENCE * age / self.age)) for age in self.record_ages]
        pushing = PUSHING * min(1, sum(shares)) if self.front else 1
        objectives = self.rng.choices(range(len(shares)), shares, k=len(self.neighbourhoods))
        return [
            self._push(particle, objective)
            if self.rng.random() < pushing
            else (self._least_used(), self._least_used())
            for particle, objective in enumerate(objectives)
        ]

    def observe(self, particle: int, point: Point) -> None:
        for objective, bests in enumerate(self.personal):
            # The other objectives break no tie, or size would stop all drift over plateaus.
            if _value(point, objective) >= _value(bests[particle], objective):
                bests[particle] = point
        if point.rank:
            self._offer(point)

    def bests(self) -> list[Point]:
        return distinct(self.front + [best for bests in self.personal for best in bests])

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._values = _values_of(self.front, len(self.personal))

    def revise(self, revised: Callable[[Point], Point]) -> None:
        super().revise(revised)
        others = [best for bests in self.personal for best in bests]
        self.front, self.uses = self.front + others, self.uses + [0] * len(others)
        self._rebuild()

    def _push(self, particle: int, objective: int) -> tuple[Point, Point]:
        """Return the guides of the ranked swarm, as if there were only this objective."""
        bests = self.personal[objective]
        near = (bests[other] for other in reversed(self.neighbourhoods[particle]))
        return max(near, key=lambda point: _value(point, objective)), bests[particle]

    def _least_used(self) -> Point:
        """Draw from the front by a tournament, which favours the points that joined lately."""
        drawn = self.rng.choices(range(len(self.front)), k=TOURNAMENT)
        index = min(drawn, key=self.uses.__getitem__)
        self.uses[index] += 1
        return self.front[index]

    def _offer(self, point: Point) -> None:
        values = np.array(point.wvalues, float)
        covering = (self._values >= values).all(axis=1)
        if covering.any():
            index = int(covering.argmax())
            if self.front[index].wvalues == point.wvalues:
                self.front[index] = point
            return
        for objective in np.flatnonzero((values > self._values).all(axis=0)):
            self.record_ages[objective] = self.age
        self.front.append(point)
        self.uses.append(0)
        kept = np.append((self._values > values).any(axis=1), True)
        self._values = np.vstack([self._values, values])
        if kept.sum() > self.capacity:
            kept[_most_crowded(self._values)] = False
        self._keep(kept)

    def _rebuild(self) -> None:
        self._values = _values_of(self.front, len(self.personal))
        self._keep(non_dominated(self._values))
        while len(self.front) > self.capacity:
            self._keep(np.arange(len(self.front)) != _most_crowded(self._values))

    def _keep(self, kept: Any) -> None:
        self.front, self.uses = list(compress(self.front, kept)), list(compress(self.uses, kept))
        self._values = self._values[kept]


def _value(point: Point, objective: int) -> tuple[float, ...]:
    return (point.wvalues[objective],) if point.rank else ()


def _values_of(points: list[Point], count: int) -> Any:
    rows = [point.wvalues if point.rank else (np.nan,) * count for point in points]
    return np.array(rows, float).reshape(len(rows), count)


def non_dominated(values: Any) -> Any:
    """Mark the rows that no other dominates, larger being better: the first of equals, no NaN."""
    leads = np.zeros(len(values), bool)
    left = np.lexsort(-values.T)  # in this order, no row dominates an earlier one
    left = left[~np.isnan(values[left]).any(axis=1)]
    while len(left):
        leads[left[0]] = True
        left = left[(values[left] > values[left[0]]).any(axis=1)]
    return leads


def _most_crowded(values: Any) -> int:
    """Return the row with the least crowding distance (Deb et al., 2002)."""
    distances = np.zeros(len(values))
    for column in values.T.clip(-1e300, 1e300):
        order = np.argsort(column, kind="stable")
        line = column[order]
        if line[-1] > line[0]:
            distances[order[1:-1]] += (line[2:] - line[:-2]) / (line[-1] - line[0])
            distances[order[[0, -1]]] = np.inf
    return int(distances.argmin())
