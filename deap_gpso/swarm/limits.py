"""The heights and sizes that a swarm's new trees keep to."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

from deap_gpso.checks import check_count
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
        self._allow_all = not min_height and max_height is None and max_size is None
        self.reach: tuple[float, float] = self._least_reach

    def follow(self, guides: Iterable[Genome]) -> None:
        """Let the soft limits reach as far as the largest guide, and no further."""
        trees = [tree for genome in guides for tree in genome]
        height, size = self._least_reach
        self.reach = (
            max(height, *(tree.height for tree in trees)),
            max(size, *(len(tree.nodes) for tree in trees)),
        )

    def within_reach(self, genome: Genome) -> bool:
        """Tell whether every tree keeps to the soft limits."""
        height, size = self.reach
        return all(tree.height <= height and len(tree.nodes) <= size for tree in genome)

    def allow(self, genome: Genome, beyond_reach: bool = False) -> bool:
        """Tell whether trees may be scored."""
        if self._allow_all:
            return True
        height, size = self.reach
        if beyond_reach:
            height, size = max(height, COMPILE_HEIGHT), math.inf
        height, size = min(height, self._max_height), min(size, self._max_size)
        for tree in genome:
            if not self._min_height <= tree.height <= height or len(tree.nodes) > size:
                return False
        return True


def _hard(name: str, value: Limit, unlimited: float, least: int) -> float:
    return unlimited if value is None or value == "auto" else check_count(name, value, least)
