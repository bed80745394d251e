"""A swarm's population: where each member began, its personal best, and whose turn it is."""

from collections.abc import Callable, Sequence

from deap_gpso.swarm.flight import Flight
from deap_gpso.swarm.motion import Point
from deap_gpso.trees.geometry import Individual


class Roster:
    """Keeps the user's population list equal to the personal bests.

    Attributes:
        origins: Each member's initial tree.
        records: Each member's best over all its flights.
        launched: How many take-offs there have been.
    """

    def __init__(
        self, population: list[Individual], clone: Callable[[Individual], Individual]
    ) -> None:
        self._population = population
        self._clone = clone
        self.origins: list[Point] = []
        self.records: list[Point] = []
        self.launched = 0
        self._may_hold_nan = True

    def fill(self, origins: Sequence[Point], records: Sequence[Point], launched: int) -> None:
        """Set the whole roster."""
        self.origins, self.records, self.launched = list(origins), list(records), launched
        self._population[:] = [record.individual for record in records]
        self._may_hold_nan = True

    def launch(self, size: int) -> Flight:
        """Fly the next `size` members from their initial trees, the best first, and round again."""
        origins = self.origins
        queue = sorted(range(len(origins)), key=lambda member: origins[member].rank, reverse=True)
        turns = range(self.launched, self.launched + size)
        members = sorted(queue[turn % len(queue)] for turn in turns)
        to_beat = [self.best()] if self.launched else []
        self.launched += size
        starts = [origins[member] for member in members]
        return Flight(members, starts, list(starts), to_beat)

    def best(self) -> Point:
        """Return the best of the personal bests."""
        return max(self.records, key=lambda record: record.rank)

    def offer(self, member: int, point: Point) -> None:
        """Make `point` a member's personal best, unless it is worse."""
        if point.rank >= self.records[member].rank:
            self._record(member, point)

    def correct(self, member: int, before: Point, after: Point) -> None:
        """Replace a score that has been estimated anew, wherever it stands."""
        if self.origins[member] is before:
            self.origins[member] = after
        if self.records[member] is before:
            self._record(member, after)
            self._may_hold_nan |= not after.rank
        else:
            self.offer(member, after)

    def cover_nan(self) -> None:
        """Let the worst scored tree stand in for NaN, which would mislead `tools.selBest`."""
        if not self._may_hold_nan:
            return
        scored = [record for record in self.records if record.rank]
        if scored:
            worst = min(scored, key=lambda record: record.rank)
            for member, record in enumerate(self.records):
                if not record.rank:
                    self._record(member, worst._replace(individual=self._clone(worst.individual)))
            self._may_hold_nan = False

    def _record(self, member: int, point: Point) -> None:
        self.records[member] = point
        self._population[member] = point.individual
