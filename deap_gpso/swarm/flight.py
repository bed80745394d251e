"""The particles in the air, from a launch until they stall."""

import random
from dataclasses import dataclass, replace

from deap_gpso.swarm.motion import Point
from deap_gpso.swarm.topology import Neighbourhoods

# Moves without a gain that are always allowed, to a flight that has beaten all earlier ones and
# to one that has not.
PATIENCE_AHEAD, PATIENCE_BEHIND = 80, 20
DOUBT_AFTER = 10  # moves without a gain after which the leader's score is checked


@dataclass
class Flight:
    """The lists have one entry a particle.

    Attributes:
        members: Each particle's place in the population.
        positions: Where each is now.
        bests: The best that each has found since the launch.
        to_beat: The best of the earlier flights: one point, or none.
        age: Moves since the launch.
        last_gain: The age at which the flight's best score last rose.
    """

    members: list[int]
    positions: list[Point]
    bests: list[Point]
    to_beat: list[Point]
    age: int = 0
    last_gain: int = 0

    def __post_init__(self) -> None:
        self._top = max(best.rank for best in self.bests)

    def copy(self) -> "Flight":
        """Return a flight that later moves leave alone."""
        return replace(self, positions=list(self.positions), bests=list(self.bests))

    def arrive(self, particle: int, point: Point) -> None:
        """Move a particle. An equal score replaces its best, so that it drifts over plateaus."""
        self.positions[particle] = point
        if point.rank >= self.bests[particle].rank:
            self.bests[particle] = point
            if point.rank > self._top:
                self._top, self.last_gain = point.rank, self.age + 1

    def correct(self, particle: int, best: Point) -> None:
        """Replace a particle's best with a new estimate of the same tree."""
        was_top = self.bests[particle].rank == self._top
        self.bests[particle] = best
        self._top = max(best.rank for best in self.bests) if was_top else max(self._top, best.rank)

    def leaders(self, neighbourhoods: Neighbourhoods) -> list[int]:
        """Return, for each particle, the one with the best score among those it sees."""
        rank_of = [best.rank for best in self.bests].__getitem__
        leaders = []
        previous, leader = None, 0
        for near in neighbourhoods:
            if near is not previous:
                previous, leader = near, max(near, key=rank_of)
            leaders.append(leader)
        return leaders

    def doubted(self, leaders: list[int], noisy: bool) -> set[int]:
        """Return the particles whose best should be scored again in this move."""
        if noisy:  # each local leader, less often the more scores it has
            return {
                particle
                for particle, leader in enumerate(leaders)
                if particle == leader and random.random() * (1 + self.bests[particle].rescores) < 1
            }
        if self.age - self.last_gain == DOUBT_AFTER:
            return {[best.rank for best in self.bests].index(self._top)}
        return set()

    def has_stalled(self) -> bool:
        """Tell whether to give up. The longer the last gain took, the longer the next may take."""
        wait = self.age - self.last_gain
        if all(self._top > earlier.rank for earlier in self.to_beat):
            return wait > max(PATIENCE_AHEAD, self.last_gain)
        return wait > max(PATIENCE_BEHIND, self.last_gain / 2)
