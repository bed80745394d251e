"""Automatically defined functions: an individual is a list of trees, each with its own set."""

import operator
import random

import numpy as np
from deap import base, creator, gp

import deap_gpso

helper = gp.PrimitiveSet("helper", 2)
main = gp.PrimitiveSet("main", 1)
main.addADF(helper)
psets = [main, helper]
for pset in psets:
    for function in (operator.add, operator.sub, operator.mul):
        pset.addPrimitive(function, 2)

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", list, fitness=creator.FitnessMin)

X = np.linspace(-1, 1, 20)


def evaluate(individual):
    with np.errstate(all="ignore"):  # nested calls can overflow; the swarm ranks NaN last
        return (float(np.mean((gp.compileADF(individual, psets)(X) - (X**3 - X) ** 2) ** 2)),)


def small_tree(pset, type_=None):
    return gp.genFull(pset, 1, 2, type_)


def mutate_one_tree(individual):
    """Each tree has its own set, so the mutation must choose the set with the tree."""
    index = random.randrange(len(individual))
    (individual[index],) = gp.mutUniform(individual[index], small_tree, psets[index])
    return (individual,)


toolbox = base.Toolbox()
toolbox.register("evaluate", evaluate)
toolbox.register("mate", deap_gpso.cxWeightedSubtree)  # crosses the lists tree by tree
toolbox.register("mutate", mutate_one_tree)

random.seed(1)
population = [
    creator.Individual(gp.PrimitiveTree(small_tree(pset)) for pset in psets) for _ in range(100)
]
deap_gpso.eaGPSO(population, toolbox, ngen=20, max_size=20, verbose=False)
best = population[0]
print(f"error {best.fitness.values[0]:.3g}\nmain: {best[0]}\nhelper: {best[1]}")
