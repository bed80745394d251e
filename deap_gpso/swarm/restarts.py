"""Restarts: when the particles stall, the next members of the population take their place."""

from itertools import takewhile
from typing import Any

from deap_gpso.swarm.guidance.base import Guidance, Point, Wrapper, by_rank, distinct

# Moves without a gain that are always allowed, to a start that has beaten all earlier ones and
# to one that has not.
PATIENCE_AHEAD, PATIENCE_BEHIND = 80, 20


class Restarts(Wrapper):
    """Starts a guidance again when it stalls, and keeps what it had found.

    Attributes:
        queue: The initial population, in the order in which it is to move.
        kept: Points that do not guide now: members that wait, and the bests of earlier starts.
        to_beat: The best of the earlier starts: one point, or none.
        smallest: The smallest tree of the best rank, if that is to be the answer.
        is_flat: Whether all trees have scored alike, so that there is no answer to keep.
        worst: The last few of the initial population.
        age: Moves since the last start.
        last_gain: The age at which the best rank last rose.
        record: The point that raised it, if any, which the guidance need not have kept.
    """

    def __init__(self, inner: Guidance, enabled: bool, smallest: bool) -> None:
        super().__init__(inner)
        self._enabled, self._prefer_small = enabled, smallest
        self.queue: list[Point] = []
        self.kept: list[Point] = []
        self.to_beat: list[Point] = []
        self.smallest: list[Point] = []
        self.worst: list[Point] = []
        self.record: list[Point] = []
        self.is_flat = False
        self.age = self.last_gain = 0
        self._top: Any = ()

    def start(self, points: list[Point]) -> list[Point]:
        self.queue = self.kept = self.order(points)
        self.worst = [point for point in self.queue if point.rank][-3:]
        positions = self._launch(points)
        self.smallest = [max(points, key=_rank_then_size)] if self._prefer_small else []
        self.is_flat = all(point.rank == points[0].rank for point in points)
        return positions

    def next_move(self) -> list[Point] | None:
        """Count a move. If it begins with a restart, return the new positions."""
        positions = None
        if self._enabled and self._inner.restarts and self._has_stalled():
            self.kept = self.found()
            self.to_beat = [max(self.kept, key=by_rank)]
            positions = self._launch(self.queue[: len(self.neighbourhoods)])
        self.age += 1
        return positions

    def observe(self, particle: int, point: Point) -> None:
        if self.smallest:
            rank = self.smallest[0].rank
            self.is_flat = self.is_flat and point.rank == rank
            if point.rank >= rank:
                self.smallest = [max(*self.smallest, point, key=_rank_then_size)]
        self._inner.observe(particle, point)
        if point.rank > self._top:
            self._top, self.record, self.last_gain = point.rank, [point], self.age

    def found(self) -> list[Point]:
        """Return the bests of all starts and the members that wait, the best first."""
        smallest = [] if self.is_flat else self.smallest
        found = self.order(distinct(self.bests() + self.kept + smallest))
        if smallest:
            equals = list(takewhile(lambda point: point.rank == found[0].rank, found))
            found[: len(equals)] = sorted(equals, key=_rank_then_size, reverse=True)
        return found

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._top = max(map(by_rank, self.bests() + self.record), default=())

    def _launch(self, candidates: list[Point]) -> list[Point]:
        positions = self._inner.start(candidates)
        moving = set(positions + self.bests())
        self.kept = [point for point in self.kept if point not in moving][: len(self.queue)]
        self.queue = self.queue[len(positions) :] + self.queue[: len(positions)]
        self.age = self.last_gain = 0
        self._top, self.record = max(map(by_rank, self.bests())), []
        return positions

    def _has_stalled(self) -> bool:
        """The longer the last gain took, the longer the next may take."""
        wait = self.age - self.last_gain
        if all(self._top > earlier.rank for earlier in self.to_beat):
            return wait > (self._inner.patience or max(PATIENCE_AHEAD, self.last_gain))
        return wait > max(PATIENCE_BEHIND, self.last_gain / 2)


def _rank_then_size(point: Point) -> tuple[Any, int]:
    return point.rank, -point.genome.size
