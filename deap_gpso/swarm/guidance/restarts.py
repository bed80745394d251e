"""Restarts: when the particles stall, the next members of the population take off."""

from collections.abc import Callable
from typing import Any

from deap_gpso.swarm.guidance.base import Guidance, Point, by_rank, distinct

# Moves without a gain that are always allowed, to a start that has beaten all earlier ones and
# to one that has not.
PATIENCE_AHEAD, PATIENCE_BEHIND = 80, 20


class Restarts(Guidance):
    """Wraps a guidance, starts it again when it stalls, and keeps what it had found.

    Attributes:
        queue: The initial population, in the order of taking off.
        kept: Points that do not guide now: members that wait, and the bests of earlier starts.
        to_beat: The best of the earlier starts: one point, or none.
        age: Moves since the last start.
        last_gain: The age at which the best rank last rose.
    """

    def __init__(self, inner: Guidance, enabled: bool) -> None:
        self.inner = inner
        self._enabled = enabled and inner.restarts
        self.queue: list[Point] = []
        self.kept: list[Point] = []
        self.to_beat: list[Point] = []
        self.age = self.last_gain = 0
        self._top: Any = ()

    def start(self, points: list[Point]) -> list[Point]:
        self.queue, self.kept = self.inner.order(points), list(points)
        return self._launch(points)

    def next_move(self) -> list[Point] | None:
        """Count a move. If it begins with a restart, return the new positions."""
        positions = None
        if self._enabled and self._has_stalled():
            self.kept = self.found()
            self.to_beat = [max(self.kept, key=by_rank)]
            positions = self._launch(self.queue[: len(self.inner.neighbourhoods)])
        self.age += 1
        return positions

    def guides(self) -> list[tuple[Point, Point]]:
        return self.inner.guides()

    def observe(self, particle: int, point: Point) -> None:
        self.inner.observe(particle, point)
        if point.rank > self._top:
            self._top, self.last_gain = point.rank, self.age

    def bests(self) -> list[Point]:
        return self.inner.bests()

    def found(self) -> list[Point]:
        """Return the bests of all starts and the members that wait, the best first."""
        return self.inner.order(distinct(self.bests() + self.kept))

    def revise(self, revised: Callable[[Point], Point]) -> None:
        self.inner.revise(revised)
        for points in (self.queue, self.kept, self.to_beat):
            points[:] = map(revised, points)
        self._top = max(map(by_rank, self.bests()))

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._top = max(map(by_rank, self.bests()), default=())

    def _launch(self, candidates: list[Point]) -> list[Point]:
        positions = self.inner.start(candidates)
        flying = set(map(id, positions + self.bests()))
        self.kept = [point for point in self.kept if id(point) not in flying][: len(self.queue)]
        self.queue = self.queue[len(positions) :] + self.queue[: len(positions)]
        self.age = self.last_gain = 0
        self._top = max(map(by_rank, self.bests()))
        return positions

    def _has_stalled(self) -> bool:
        """The longer the last gain took, the longer the next may take."""
        wait = self.age - self.last_gain
        if all(self._top > earlier.rank for earlier in self.to_beat):
            return wait > max(PATIENCE_AHEAD, self.last_gain)
        return wait > max(PATIENCE_BEHIND, self.last_gain / 2)
