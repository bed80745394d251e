"""The heights and sizes that a swarm's new trees keep to."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Literal, TypeAlias

from deap import gp

from deap_gpso.checks import check_count
from deap_gpso.deap_internals import is_tree
from deap_gpso.swarm.lists import ListOperator
from deap_gpso.trees.geometry import Individual, trees_of
from deap_gpso.trees.layout import Genome

Limit: TypeAlias = int | Literal["auto"] | None

HEIGHT = 17  # Koza's limit, which DEAP's examples use
SIZE, TIGHT_SIZE = 95, 23
COMPILE_HEIGHT = 199  # gp.compile fails on much more
TRY_BEYOND = 0.1  # the share of moves that may pass a soft limit


class Limits:
    """A number is a hard limit. "auto" is a soft one, which yields to a better tree.

    Attributes:
        reach: The height and the size that the soft limits have yielded to.
    """

    def __init__(
        self, min_height: Limit, max_height: Limit, max_size: Limit, free_size: int = SIZE
    ) -> None:
        self._min_height = _hard("min_height", min_height, 0, least=0)
        self._max_height = _hard("max_height", max_height, math.inf, least=0)
        self._max_size = _hard("max_size", max_size, math.inf, least=1)
        self.no_lone_terminals = min_height == "auto"
        if max(self._min_height, self.no_lone_terminals) > min(
            self._max_height, self._max_size - 1
        ):
            raise ValueError(
                f"No tree fits min_height={min_height}, max_height={max_height} and "
                f"max_size={max_size}. Raise them, or lower min_height."
            )
        self._least_reach = (
            HEIGHT if max_height == "auto" else math.inf,
            free_size if max_size == "auto" else math.inf,
        )
        self.is_soft = min(self._least_reach) < math.inf
        self.reach: tuple[float, float] = self._least_reach

    def follow(self, guides: Iterable[Genome]) -> None:
        """Let the soft limits reach as far as the largest guide, and no further."""
        height, size = self._least_reach
        for genome in guides:
            if not _fits(genome, height, size):
                height = max(height, *(tree.height for tree in genome))
                size = max(size, *(len(tree.nodes) for tree in genome))
        self.reach = height, size

    def within_reach(self, genome: Genome) -> bool:
        """Tell whether every tree keeps to the soft limits."""
        return _fits(genome, *self.reach)

    def allow(
        self, genome: Genome, beyond_reach: bool = False, parents: Sequence[Any] = ()
    ) -> bool:
        """Tell whether trees may be scored, which a crossover may have made of `parents`."""
        height, size = self.reach
        if beyond_reach:
            height, size = max(height, COMPILE_HEIGHT), math.inf
        for tree in genome:
            if not (
                self._min_height <= tree.height <= self._max_height
                and tree.height <= height
                and size >= len(tree.nodes) <= self._max_size
            ):
                return False
            if not tree.height and self.no_lone_terminals and _is_new_leaf(genome, parents):
                return False
        return True


class StaticLimits:
    """The `gp.staticLimit`s on an operator, asked without the copies that their wrapper makes."""

    def __init__(self, limits: list[tuple[Callable[[Any], Any], Any]], sample: Individual) -> None:
        self._height = self._size = math.inf
        self._others = []
        is_plain = getattr(type(trees_of(sample)[0]), "height", None) is gp.PrimitiveTree.height
        for key, bound in limits:
            if is_plain and key is len:
                self._size = min(self._size, bound)
            elif is_plain and repr(key) == repr(attrgetter("height")):
                self._height = min(self._height, bound)
            else:
                self._others.append((key, bound))
        self._ask: Callable[[Individual], bool] = self._passes
        if not is_tree(sample):  # a key may be one for single trees
            ways = ListOperator("mate", lambda trees: all(map(self._passes, trees)), self._passes)
            self._ask = partial(ways, limits)

    def allow(self, individual: Individual, genome: Genome) -> bool:
        """Tell whether an individual keeps to all of them."""
        return _fits(genome, self._height, self._size) and (
            not self._others or self._ask(individual)
        )

    def _passes(self, individual: Individual) -> bool:
        return not any(key(individual) > bound for key, bound in self._others)


def _is_new_leaf(genome: Genome, parents: Sequence[Any]) -> bool:
    """`gp.cxOnePoint` never makes a lone terminal, so many scripts cannot score one."""
    places = [place for place, tree in enumerate(genome) if parents and not tree.height]
    return any(all(parent.genome[place].height for parent in parents) for place in places)


def _fits(genome: Genome, height: float, size: float) -> bool:
    for tree in genome:  # noqa: SIM110 (three times as quick as a generator)
        if tree.height > height or len(tree.nodes) > size:
            return False
    return True


def _hard(name: str, value: Limit, unlimited: float, least: int) -> float:
    return unlimited if value is None or value == "auto" else check_count(name, value, least)
