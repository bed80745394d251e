"""The rules that a search starts from, and the mutation that tunes their coefficients."""

import math
import random
from copy import copy
from typing import Any

from deap import gp

from deap_gpso.operators.mutation import mutBlend
from deap_gpso.trees.geometry import Individual
from deap_gpso.vectorfield.language import COEFFICIENT_RANGES, DRIFT, extended, standard_rule

# Where the field drifts, the best swarms range from those that barely share to close followers.
WIDE_RANGES = {"w": (0.2, 2.5), "c1": (0.3, 12.0), "c2": (0.01, 6.0)}

# Each further term with its chance and the range of its coefficient. sub(R, R) has the mean 0.
TERMS = {
    DRIFT: (0.7, (-1.2, 0.0)),
    # Steps to the side, which lead around land and shrink as a particle nears its goal.
    "mul(cross(sub(R, R), sub(gbest, x)), sub(R, R))": (0.5, (0.0, 6.0)),
    "mul(cross(sub(R, R), sub(gbest, pbest)), sub(R, R))": (0.2, (0.0, 2.0)),
    "mul(spread, sub(R, R))": (0.4, (0.0, 1.5)),
    "sub(gbest, x)": (0.2, (0.0, 1.5)),
    "sub(gbest, centre)": (0.2, (0.0, 2.0)),
}


def random_rule(pset: gp.PrimitiveSet) -> list[Any]:
    """A random tree, as in the paper."""
    return list(gp.genHalfAndHalf(pset, 2, 4))


def pso_or_random_rule(pset: gp.PrimitiveSet) -> list[Any]:
    """Standard PSO with random coefficients, or as often a random tree."""
    if random.random() >= 0.5:
        return random_rule(pset)
    coefficients = {name: random.uniform(*edges) for name, edges in COEFFICIENT_RANGES.items()}
    return list(standard_rule(pset, **coefficients))


def extended_or_random_rule(pset: gp.PrimitiveSet) -> list[Any]:
    """PSO with some of the further terms, or one time in five a random tree."""
    if random.random() < 0.2:
        return random_rule(pset)
    coefficients = {
        name: math.exp(random.uniform(*map(math.log, edges))) for name, edges in WIDE_RANGES.items()
    }
    terms = [
        (random.uniform(*edges), term)
        for term, (chance, edges) in TERMS.items()
        if random.random() < chance and (term != DRIFT or DRIFT in pset.arguments)
    ]
    return list(extended(standard_rule(pset, **coefficients), terms, pset))


def nudge_or_blend(individual: Individual, pset: gp.PrimitiveSet) -> tuple[Individual]:
    """Change up to three coefficients, or as often apply `mutBlend`, which seldom changes one."""
    constants = [i for i, node in enumerate(individual) if isinstance(node, pset.mapping["C"])]
    if not constants or random.random() < 0.5:
        return mutBlend(individual, pset)
    for index in random.sample(constants, min(len(constants), random.randint(1, 3))):
        node = copy(individual[index])  # nodes are shared between trees
        node.value += random.gauss(0, abs(node.value) or 1) * 10 ** random.uniform(-1.2, 0)
        individual[index] = node
    return (individual,)
