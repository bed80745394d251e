"""A swarm's settings: their defaults and their checks."""

from typing import Literal, TypeAlias

from deap_gpso.checks import check_count
from deap_gpso.swarm.topology import Topology

SwarmSize: TypeAlias = int | Literal["auto", "all"]

# How the weights that a call leaves out share the rest. Checkpoints hold the result.
SHARES = {"inertia": 0.25, "memory": 0.4, "sociality": 0.35}


def resolve_weights(**given: float | None) -> dict[str, float]:
    """Share out what the given weights leave of 1, in the proportions of `SHARES`."""
    known = {name: float(weight) for name, weight in given.items() if weight is not None}
    missing = [name for name in SHARES if name not in known]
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
    whole = sum(SHARES[name] for name in missing)
    return known | {name: round(max(left, 0) * SHARES[name] / whole, 12) for name in missing}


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
