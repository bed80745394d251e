"""The user's population list and hall of fame, which show what a swarm has found."""

from collections.abc import Callable
from typing import Any

from deap_gpso.swarm.guidance.base import Point
from deap_gpso.trees.geometry import Individual


class Population:
    """Fills the list in place, and notices fitness values that the user has deleted since."""

    def __init__(
        self, members: list[Individual], halloffame: Any, clone: Callable[[Individual], Individual]
    ) -> None:
        self._members, self._halloffame, self._clone = members, halloffame, clone
        self._length = len(members)
        self._shown: list[tuple[Any, tuple[Any, ...]]] = []

    def admit(self, points: list[Point]) -> None:
        """Show points to the hall of fame. NaN would corrupt its order."""
        if self._halloffame is not None:
            self._halloffame.update([point.individual for point in points if point.rank])

    def show(self, found: list[Point], steady: bool) -> None:
        """Fill the list from `found`, in order.

        Args:
            found: The points, the answer first. Copies of the others stand in for those that rank
                last, since NaN or an outdated score would mislead `tools.selBest`.
            steady: Whether the scores in the hall of fame still hold.
        """
        found = ([point for point in found if point.rank] or found)[: self._length]
        members = [point.individual for point in found]
        if len(members) < self._length:
            members = [members[place * len(found) // self._length] for place in range(self._length)]
            pairs = zip(members, [None, *members], strict=False)
            members = [self._clone(tree) if tree is before else tree for tree, before in pairs]
        self._members[:] = members
        if self._halloffame is not None and not steady:
            self._halloffame.clear()
            self.admit(found)

    def watch(self, held: list[Point]) -> None:
        """Note the fitness values that the user can reach: those shown, and those of `held`."""
        reachable = self._members + [point.individual for point in held]
        reachable += self._halloffame or ()
        self._shown = [(tree.fitness, tree.fitness.wvalues) for tree in reachable]

    def undo_deletions(self) -> bool:
        """Put back the values that were deleted or replaced since `watch`, and tell if any were."""
        deleted = [
            (fitness, values) for fitness, values in self._shown if fitness.wvalues != values
        ]
        for fitness, wvalues in deleted:
            fitness.wvalues = wvalues
        self._shown = []
        return bool(deleted)
