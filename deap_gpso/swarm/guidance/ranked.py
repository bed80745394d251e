"""The paper's guidance: one order of merit, a personal best, and the neighbourhood's best."""

from collections.abc import Callable, Sequence
from typing import Any

from deap_gpso.scoring import rank
from deap_gpso.swarm.guidance.base import Guidance, Point, distinct
from deap_gpso.trees.geometry import Individual


class Ranked(Guidance):
    """Compares fitnesses as DEAP does, or by `key`."""

    def __init__(self, key: Callable[[Individual], Any] | None = None) -> None:
        self._key = key
        self.personal: list[Point] = []

    def rank(self, individual: Individual) -> tuple[Any, ...]:
        return rank(individual, self._key)

    def deciding_values(self, individual: Individual) -> Sequence[float]:
        values: Sequence[float] = individual.fitness.wvalues
        return values if self._key else values[:1]  # the others only break ties

    def start(self, points: list[Point]) -> list[Point]:
        chosen = set(map(id, self.order(points)[: len(self.neighbourhoods)]))
        self.personal = [point for point in points if id(point) in chosen]
        return list(self.personal)

    def guides(self) -> list[tuple[Point, Point]]:
        bests = self.personal
        rank_of = [best.rank for best in bests].__getitem__
        guides = []
        previous, leader = None, 0
        for near, best in zip(self.neighbourhoods, bests, strict=True):
            if near is not previous:  # the global topology shares one tuple
                previous, leader = near, max(near, key=rank_of)
            guides.append((bests[leader], best))
        return guides

    def observe(self, particle: int, point: Point) -> None:
        # An equal score replaces a best, so that particles drift over plateaus.
        if point.rank >= self.personal[particle].rank:
            self.personal[particle] = point

    def bests(self) -> list[Point]:
        return distinct(self.personal)
