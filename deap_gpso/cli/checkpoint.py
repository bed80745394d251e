"""`--checkpoint`: a swarm whose count and best carry over from one process to the next."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from deap import tools

from deap_gpso.algorithms.gpso import eaGPSO
from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.methods import GPSO
from deap_gpso.problems.base import Problem
from deap_gpso.randomness import random_state_kept
from deap_gpso.runs.checkpoint import Checkpoint, stored_settings
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual


def run_with_checkpoint(
    method: GPSO, path: Path, seed: int, _: Problem, meter: Meter
) -> Individual:
    """Search or resume, and leave the swarm's own count and best in the meter."""
    problem, stored = meter.problem, stored_settings(path)
    if method.cases is None and len(stored.get("the fitness weights", ())) == 1:
        method = replace(method, cases=False)  # as the run began, whatever the default is now
    toolbox, size, options = method.prepare(problem, meter)
    by_errors = method.follows_errors(meter)
    toolbox.evaluate = problem.errors if by_errors else problem.evaluate
    fittest, callback = _Fittest(meter), options.get("callback")
    if by_errors:
        options["halloffame"] = fittest

    def note(swarm: Swarm, logbook: tools.Logbook) -> Any:
        meter.best = fittest.best() if by_errors else swarm.best
        meter.spent = swarm.evaluations
        return callback and callback(swarm, logbook)

    def fly(count: int, budget: int) -> None:
        population = toolbox.population(n=count)
        run: dict[str, Any] = {"checkpoint": Checkpoint(path, settings={"--seed": seed})}
        run |= {"pset": problem.pset, "callback": note, "max_evaluations": budget}
        meter.spent = sum(eaGPSO(population, toolbox, **options | run)[1].select("nevals"))
        meter.best = fittest.best() if by_errors else population[0]

    begun = stored.get("the population's size", 0)
    count = min(size, max(meter.budget, begun))
    if 0 < begun < count:
        with random_state_kept():
            fly(begun, begun)  # scores nothing new, and refuses another run's file
        # An earlier budget cut the initial population short. The seed gives those trees again.
        if meter.spent == begun:
            path.resolve().unlink()
    fly(count, max(meter.budget, count))
    return meter.best


class _Fittest(tools.HallOfFame):
    """Of trees scored by their errors, the fittest. As a hall of fame, it is in the checkpoint."""

    def __init__(self, meter: Meter) -> None:
        super().__init__(1)
        self._meter = meter

    def update(self, population: list[Individual]) -> None:
        criterion = self._meter.criterion
        best = max(
            [*self, *population], key=lambda t: criterion.rank(self._values(t)), default=None
        )
        if best is not None and not (self and best is self[0]):
            self.clear()
            self.insert(best)

    def best(self) -> Individual | None:
        return self._meter.criterion.individual(self[0], self._values(self[0])) if self else None

    def _values(self, tree: Individual) -> tuple[float]:
        return (self._meter.problem.fitness_of(np.array(tree.fitness.values)),)
