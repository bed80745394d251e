"""Strongly typed GP: find a test for whether a point lies in a disc."""

import operator
import random
from functools import partial

import numpy as np
from deap import base, creator, gp

import deap_gpso

pset = gp.PrimitiveSetTyped("main", [float, float], bool)
pset.renameArguments(ARG0="x", ARG1="y")
pset.addPrimitive(operator.lt, [float, float], bool)
for function in (operator.and_, operator.or_):
    pset.addPrimitive(function, [bool, bool], bool)
for function in (operator.add, operator.sub, operator.mul):
    pset.addPrimitive(function, [float, float], float)
pset.addTerminal(True, bool)
pset.addEphemeralConstant("number", partial(random.uniform, -1, 1), float)

creator.create("FitnessMax", base.Fitness, weights=(1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.FitnessMax)

X, Y = np.random.default_rng(0).uniform(-1, 1, (2, 200))


def accuracy(individual):
    return (float(np.mean(gp.compile(individual, pset)(X, Y) == (X**2 + Y**2 < 0.6))),)


toolbox = base.Toolbox()
toolbox.register("evaluate", accuracy)
toolbox.register("mate", deap_gpso.cxWeightedSubtree)
toolbox.register("mutate", deap_gpso.mutBlend, pset=pset)

random.seed(1)
population = [creator.Individual(gp.genHalfAndHalf(pset, 2, 4)) for _ in range(200)]
deap_gpso.eaGPSO(population, toolbox, ngen=15, max_size=25, verbose=False)
best = population[0]
print(f"accuracy {best.fitness.values[0]:.1%}: {best}")
