"""When a run of `eaGPSO` is over."""

import math
import time
from collections.abc import Sequence
from numbers import Real
from typing import Any

from deap_gpso.checks import check_count
from deap_gpso.scoring import rank
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual


class Budget:
    """The limits that can end a run."""

    def __init__(
        self,
        population: Sequence[Individual],
        ngen: int | None,
        max_evaluations: int | None,
        max_time: float | None,
        target: float | Sequence[float] | None,
    ) -> None:
        if max_evaluations is not None:
            unscored = sum(not individual.fitness.valid for individual in population)
            if check_count("max_evaluations", max_evaluations, 0) < unscored:
                raise ValueError(
                    f"Expected max_evaluations of at least {unscored}, to score the initial "
                    f"population, got {max_evaluations}. Raise it, or pass a smaller population."
                )
        if max_time is not None and not (isinstance(max_time, Real) and max_time >= 0):
            raise ValueError(f"Expected max_time in seconds, 0 or more, got {max_time!r}.")
        self.last_gen = math.inf if ngen is None else check_count("ngen", ngen, 0)
        self._max_evaluations = max_evaluations
        self.total = min((self.last_gen + 1) * len(population), max_evaluations or math.inf)
        self._deadline = math.inf if max_time is None else time.monotonic() + max_time
        self._target = None if target is None else _weighted(target, population[0].fitness.weights)
        self._on_target = False

    def evaluations_left(self, swarm: Swarm) -> int | None:
        """Return what is left of the budget, if there is one."""
        return None if self._max_evaluations is None else self._max_evaluations - swarm.evaluations

    def watch(self, individuals: Sequence[Individual]) -> None:
        """Note whether any of these scored individuals reaches the target."""
        if (target := self._target) is not None:
            self._on_target |= any(
                individual.fitness.wvalues >= target and rank(individual)
                for individual in individuals
            )

    def reached(self, swarm: Swarm) -> bool:
        """Tell whether the run is over."""
        left = self.evaluations_left(swarm)
        spent = left is not None and left <= 0
        return spent or self._on_target or time.monotonic() >= self._deadline


def _weighted(target: Any, weights: Sequence[float]) -> tuple[float, ...]:
    values = tuple(target) if isinstance(target, list | tuple) else (target,)
    if not 0 < len(values) <= len(weights) or not all(
        isinstance(value, Real) and not math.isnan(value) for value in values
    ):
        raise ValueError(
            f"Expected target as a number, or a tuple of up to {len(weights)}, got {target!r}."
        )
    return tuple(value * weight for value, weight in zip(values, weights, strict=False))
