"""The rival of an evolved rule: standard PSO with its three coefficients tuned."""

from collections.abc import Callable

import numpy as np
from deap import algorithms, base, cma, gp

from deap_gpso.problems.base import MinFitness, MinTree
from deap_gpso.randomness import random_state_kept, seed_generators
from deap_gpso.vectorfield.arrays import Array
from deap_gpso.vectorfield.language import standard_rule

LOWEST, HIGHEST = np.log([0.05, 0.02, 0.02]), np.log([8.0, 32.0, 32.0])  # w, c1 and c2
STARTS = 3
OFFSPRING = 10


class _Logarithms(list[float]):
    def __init__(self, values: Array) -> None:
        super().__init__(values)
        self.fitness = MinFitness()


def tuning_trials(
    evaluate: Callable[[gp.PrimitiveTree], tuple[float]], pset: gp.PrimitiveSet, evaluations: int
) -> list[MinTree]:
    """Score standard PSO and then variants of it, about `evaluations` in all, and return them.

    The error has several basins. So a quarter of the budget samples the coefficients over orders
    of magnitude, and CMA-ES goes on from each of the best three samples.
    """
    trials: list[MinTree] = []

    def score(logarithms: Array) -> tuple[float]:
        w, c1, c2 = np.exp(np.clip(logarithms, -20, 20))
        trials.append(MinTree(standard_rule(pset, w=w, c1=c1, c2=c2)))
        trials[-1].fitness.values = values = evaluate(trials[-1])
        return values

    with random_state_kept():
        seed_generators(0)
        samples = [np.log([0.6, 1, 1]), *np.random.uniform(LOWEST, HIGHEST, (evaluations // 4, 3))]
        generations = (evaluations - len(samples)) // (STARTS * OFFSPRING)
        for start in sorted(samples, key=score)[:STARTS]:
            strategy, toolbox = cma.Strategy(start, 0.5, lambda_=OFFSPRING), base.Toolbox()
            toolbox.register("evaluate", score)
            toolbox.register("generate", strategy.generate, _Logarithms)
            toolbox.register("update", strategy.update)
            if generations > 0:
                algorithms.eaGenerateUpdate(toolbox, generations, verbose=False)
    return trials
