"""When a run of `eaGPSO` is over."""

import math
import time
from collections.abc import Sequence
from numbers import Real
from typing import Any

from deap_gpso.checks import check_count
from deap_gpso.scoring import is_scored, rank
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual


class Budget:
    """The limits that can end a run.

    Attributes:
        last_gen: The number of the last generation.
        total: The most evaluations that the run may spend.
    """

    def __init__(
        self,
        swarm: Swarm,
        ngen: int | None,
        max_evaluations: int | None,
        max_time: float | None,
        target: float | Sequence[float] | None,
    ) -> None:
        population = swarm.population
        if max_evaluations is not None:
            unscored = len(population) - sum(map(is_scored, population))
            if check_count("max_evaluations", max_evaluations, 0) < unscored:
                raise ValueError(
                    f"Expected max_evaluations of at least {unscored}, to score the initial "
                    f"population, got {max_evaluations}. Raise it, or pass a smaller population."
                )
        if max_time is not None and not (isinstance(max_time, Real) and max_time >= 0):
            raise ValueError(f"Expected max_time in seconds, 0 or more, got {max_time!r}.")
        self.last_gen = math.inf if ngen is None else check_count("ngen", ngen, 0)
        self._swarm = swarm
        self._max_evaluations = math.inf if max_evaluations is None else max_evaluations
        self.total = min((self.last_gen + 1) * len(population), self._max_evaluations)
        self._deadline = math.inf if max_time is None else time.monotonic() + max_time
        self._target = None if target is None else _checked(target, population[0].fitness.weights)
        self._hit_in_task = -1

    @property
    def left(self) -> int:
        """The evaluations left, or the population's size if that is less."""
        return int(
            min(self._max_evaluations - self._swarm.evaluations, len(self._swarm.population))
        )

    @property
    def on_target(self) -> bool:
        """Whether a tree has reached the target; under noise or change, the answer must."""
        rescoring = self._swarm.rescoring
        if rescoring.steady or self._target is None:
            return self._hit_in_task == rescoring.tasks
        return rescoring.settled and self._reaches(rescoring.found()[0].individual)

    @property
    def reached(self) -> bool:
        """Whether a limit other than `ngen` has ended the run."""
        return self.left <= 0 or self.on_target or time.monotonic() >= self._deadline

    def watch(self, individuals: Sequence[Individual]) -> None:
        """Note whether any of these scored individuals reaches the target."""
        if self._target is not None and any(map(self._reaches, individuals)):
            self._hit_in_task = self._swarm.rescoring.tasks

    def _reaches(self, individual: Individual) -> bool:
        return self._swarm.guidance.reaches(individual, self._target or ()) and bool(
            rank(individual)
        )


def _checked(target: Any, weights: Sequence[float]) -> tuple[float, ...]:
    values = tuple(target) if isinstance(target, list | tuple) else (target,)
    if not 0 < len(values) <= len(weights) or not all(
        isinstance(value, Real) and not math.isnan(value) for value in values
    ):
        raise ValueError(
            f"Expected target as a number, or a tuple of up to {len(weights)}, got {target!r}."
        )
    return values
