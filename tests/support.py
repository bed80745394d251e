"""Primitive sets, toolboxes and checks that many tests share."""

import math
import operator
import random
from functools import partial

import numpy as np
import pytest
from deap import base, creator, gp, tools

import deap_gpso
from deap_gpso.operators.growth import grow
from deap_gpso.trees.geometry import is_whole, slot_types

WEIGHTED = [
    deap_gpso.cxWeightedSubtree,
    deap_gpso.cxWeightedHomologous,
    deap_gpso.cxWeightedOnePoint,
]
CROSSOVERS = [*WEIGHTED, deap_gpso.cxHomologous, deap_gpso.cxCommonOnePoint]

if not hasattr(creator, "Minimal"):  # a worker may have got the classes through pickle
    creator.create("Least", base.Fitness, weights=(-1.0,))
    creator.create("LeastTwo", base.Fitness, weights=(-1.0, -1.0))
    creator.create("Minimal", gp.PrimitiveTree, fitness=creator.Least)
    creator.create("MinimalTwo", gp.PrimitiveTree, fitness=creator.LeastTwo)
    creator.create("Forest", list, fitness=creator.Least)


def choose(condition, then, otherwise):
    return then if condition > 0 else otherwise


def mixed_pset():
    """Arities 1 to 3, and the ephemeral of DEAP's examples."""
    pset = gp.PrimitiveSet("main", 3)
    pset.renameArguments(ARG0="x", ARG1="y", ARG2="z")
    for function in (operator.add, operator.sub, operator.mul):
        pset.addPrimitive(function, 2)
    pset.addPrimitive(math.sin, 1)
    pset.addPrimitive(math.cos, 1)
    pset.addPrimitive(choose, 3)
    pset.addEphemeralConstant("number", partial(random.uniform, -1, 1))
    return pset


def typed_pset():
    """bool is a subclass of int; str has no primitives and list has no terminals."""
    pset = gp.PrimitiveSetTyped("typed", [float, int], float)
    pset.addPrimitive(operator.add, [float, float], float)
    pset.addPrimitive(operator.mul, [float, int], float)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(operator.and_, [bool, bool], bool)
    pset.addPrimitive(operator.sub, [int, int], int)
    pset.addPrimitive(choose, [bool, float, float], float)
    pset.addPrimitive(len, [str], int)
    pset.addPrimitive(lambda a, b: [a, b], [float, float], list, name="pair")
    pset.addPrimitive(max, [list], float)
    pset.addPrimitive(lambda: 0.5, [], float, name="half")
    pset.addTerminal(True, bool)
    pset.addTerminal("a, (b)", str)
    pset.addEphemeralConstant("real", partial(random.uniform, -1, 1), float)
    pset.addEphemeralConstant("whole", partial(random.randint, 2, 5), int)
    return pset


def array_pset():
    pset = gp.PrimitiveSet("arrays", 1)
    pset.addPrimitive(operator.add, 2)
    pset.addPrimitive(operator.neg, 1)
    pset.addEphemeralConstant("vector", partial(np.random.uniform, -1, 1, 3))
    return pset


MIXED, TYPED, ARRAYS = mixed_pset(), typed_pset(), array_pset()


def tree(text, pset=MIXED):
    return deap_gpso.parse_tree(text, pset)


def random_tree(pset, low=0, high=4):
    return gp.PrimitiveTree(grow(pset, pset.ret, random.randint(low, high)))


def chain(name, height, leaf="x"):
    return gp.PrimitiveTree([MIXED.mapping[name]] * height + [MIXED.mapping[leaf]])


def is_sound(nodes, pset):
    """Tell whether the nodes are one whole tree in which every node fits its slot."""
    slots = [pset.ret, *slot_types(nodes)[1:]]
    return is_whole(nodes) and all(map(issubclass, [node.ret for node in nodes], slots))


def squared_error(individual):
    function = gp.compile(individual, MIXED)
    return (sum((function(x, 1, 2) - x**3 - x) ** 2 for x in (-1, -0.4, 0.3, 0.9)),)


def script_toolbox(evaluate=squared_error, pset=MIXED, kind="Minimal"):
    """The toolbox of an ordinary DEAP script, with our crossover."""
    toolbox = base.Toolbox()
    toolbox.register("expr", random_tree, pset, 1, 3)
    toolbox.register("individual", tools.initIterate, getattr(creator, kind), toolbox.expr)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", deap_gpso.cxWeightedSubtree)
    if pset is MIXED:
        toolbox.register(
            "mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset
        )
    else:
        toolbox.register("mutate", deap_gpso.mutBlend, pset=pset)
    return toolbox


def forest_toolbox():
    toolbox = script_toolbox(lambda trees: (sum(squared_error(part)[0] for part in trees),))
    toolbox.register("individual", tools.initRepeat, creator.Forest, toolbox.expr, 2)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("mutate", deap_gpso.mutBlend, pset=[MIXED, MIXED])
    return toolbox


def spy_on(toolbox):
    """Return a list that collects every individual that the toolbox evaluates."""
    seen, evaluate = [], toolbox.evaluate

    def spy(individual):
        seen.append(individual)
        return evaluate(individual)

    toolbox.register("evaluate", spy)
    return seen


def fly(toolbox, ngen=5, n=30, seed=1, **options):
    random.seed(seed)
    np.random.seed(seed)
    return deap_gpso.eaGPSO(toolbox.population(n), toolbox, ngen, **{"verbose": False} | options)


def summary(population):
    return [(deap_gpso.trees.text.tree_text(ind), ind.fitness.values) for ind in population]


PLAIN = {"unique": False, "restart": False, "rescore": False, "mutpb": 0}


def step(swarm, toolbox, edit=()):
    """Make one move. `edit` gives trees to put in place of those that the swarm made."""
    trees = swarm.generate()
    for individual, nodes in zip(trees, edit, strict=False):
        individual[0 : len(individual)] = nodes
    for individual in trees:
        individual.fitness.values = toolbox.evaluate(individual)
    swarm.update(trees)
    return trees


def needs_numpy_2():
    """Skip a test whose file was pickled under numpy 2, since numpy 1 cannot read its own part."""
    pytest.importorskip("numpy", minversion="2")
