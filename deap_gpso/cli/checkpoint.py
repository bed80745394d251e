"""`--checkpoint`: a swarm whose count and best carry over from one process to the next."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from deap_gpso.algorithms.gpso import eaGPSO
from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.methods import GPSO
from deap_gpso.problems.base import Problem
from deap_gpso.randomness import random_state_kept
from deap_gpso.runs.checkpoint import Checkpoint
from deap_gpso.runs.checkpoint.file import read_document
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
    swarms: set[Swarm] = set()

    def fly(count: int, budget: int) -> list[Individual]:
        population: list[Individual] = toolbox.population(n=count)
        checkpoint = Checkpoint(path, settings={"--seed": seed})
        run: dict[str, Any] = {"checkpoint": checkpoint, "pset": problem.pset}
        run |= {"callback": lambda swarm, _: swarms.add(swarm), "max_evaluations": budget}
        meter.spent = sum(eaGPSO(population, toolbox, **options | run)[1].select("nevals"))
        return population

    def best_of(population: list[Individual]) -> Individual:
        if not by_errors:
            return population[0]
        scores = [(problem.fitness_of(np.array(tree.fitness.values)),) for tree in population]
        best = max(range(len(scores)), key=lambda index: meter.criterion.rank(scores[index]))
        return meter.criterion.individual(population[best], scores[best])

    begun = stored.get("the population's size", 0)
    count = min(size, max(meter.budget, begun))
    if 0 < begun < count:
        with random_state_kept():
            fly(begun, begun)  # scores nothing new, and refuses another run's file
        # An earlier budget cut the initial population short. The seed gives those trees again.
        if meter.spent == begun:
            path.resolve().unlink()
    try:
        meter.best = best_of(fly(count, max(meter.budget, count)))
    except KeyboardInterrupt:
        for swarm in swarms:  # now back at the generation that was saved
            meter.best, meter.spent = best_of(swarm.population), swarm.evaluations
        raise
    return meter.best


def stored_settings(path: Path) -> dict[str, Any]:
    """Return the settings in a checkpoint, or none if it cannot be read."""
    with suppress(OSError, ValueError, LookupError, TypeError):  # resuming will say what is wrong
        return dict(read_document(path)["settings"])
    return {}
