"""A swarm's settings: their defaults and their checks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, TypeAlias

from deap import gp

from deap_gpso.checks import check_count
from deap_gpso.swarm.topology import Topology
from deap_gpso.trees.layout import Genome

Limit: TypeAlias = int | Literal["auto"] | None
SwarmSize: TypeAlias = int | Literal["auto", "all"]

WEIGHTS = {"inertia": 0.25, "memory": 0.4, "sociality": 0.35}
MAX_HEIGHT = 17  # Koza's limit, which DEAP's examples use
MAX_SIZE = 127

limit_height = gp.staticLimit(attrgetter("height"), MAX_HEIGHT)  # for the GP rivals' operators


def resolve_weights(**given: float | None) -> dict[str, float]:
    """Share out what the given weights leave of 1, in the proportions of the defaults."""
    known = {name: float(weight) for name, weight in given.items() if weight is not None}
    missing = [name for name in WEIGHTS if name not in known]
    left = round(1 - sum(known.values()), 12)
    if (
        not all(weight >= 0 for weight in known.values())
        or left < -1e-6
        or (not missing and left > 1e-6)
    ):
        shown = ", ".join(f"{name}={weight:g}" for name, weight in known.items())
        raise ValueError(
            f"Expected inertia, memory and sociality that are not negative or NaN and sum to 1, "
            f"got {shown}. Give two of them, and the third follows."
        )
    whole = sum(WEIGHTS[name] for name in missing)
    return known | {name: round(max(left, 0) * WEIGHTS[name] / whole, 12) for name in missing}


def resolve_swarm_size(
    swarm_size: SwarmSize, topology: Topology, population: int, preferred: int
) -> int:
    """Return the number of particles."""
    if swarm_size == "all":
        return population
    if swarm_size == "auto":
        if isinstance(topology, str):
            # Whole moves then fill a generation, or nearly.
            return population // max(1, round(population / preferred))
        swarm_size = len(topology)
    if check_count("swarm_size", swarm_size, 1) > population:
        raise ValueError(
            f"Expected a swarm of at most the population's {population} members, got "
            f"{swarm_size}. Lower swarm_size, or pass a larger population."
        )
    return int(swarm_size)


@dataclass(frozen=True, slots=True)
class Limits:
    """The heights and the size that each tree of a new position must keep to."""

    min_height: float
    max_height: float
    max_size: float

    @classmethod
    def resolve(
        cls, genomes: Sequence[Genome], min_height: Limit, max_height: Limit, max_size: Limit
    ) -> "Limits":
        """Set the automatic limits wide enough for the trees that the user's script began with."""
        heights = [tree.height for genome in genomes for tree in genome]
        largest = max(len(tree.nodes) for genome in genomes for tree in genome)
        limits = cls(
            _limit("min_height", min_height, min(1, *heights), 0, least=0),
            _limit("max_height", max_height, max(MAX_HEIGHT, *heights), math.inf, least=0),
            _limit("max_size", max_size, max(MAX_SIZE, 2 * largest), math.inf, least=1),
        )
        if limits.min_height > min(limits.max_height, limits.max_size - 1):
            raise ValueError(
                f"No tree of height {limits.min_height} or more fits max_height={max_height} and "
                f"max_size={max_size}. Raise them, or lower min_height."
            )
        return limits

    def allow(self, genome: Genome) -> bool:
        """Tell whether every tree keeps to the limits."""
        for tree in genome:
            if not self.min_height <= tree.height <= self.max_height:
                return False
            if len(tree.nodes) > self.max_size:
                return False
        return True


def _limit(name: str, value: Limit, automatic: int, unlimited: float, least: int) -> float:
    if value is None:
        return unlimited
    return automatic if value == "auto" else check_count(name, value, least)
