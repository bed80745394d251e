import math
import multiprocessing
import operator
import random
from functools import partial

import numpy as np
import pytest
from deap import base, gp, tools

from deap_gpso.algorithms.edda import initEDDA
from deap_gpso.operators.semantic import semantic_primitives
from tests.support import mixed_pset, script_toolbox, summary

POINTS = np.linspace(-1, 1, 10)


def constant():
    return random.uniform(-1, 1)


PSET = gp.PrimitiveSet("edda", 1)
PSET.addPrimitive(operator.add, 2)
PSET.addPrimitive(operator.mul, 2)
PSET.addEphemeralConstant("edda_constant", constant)
OPTIONS = {
    "expr": partial(gp.genGrow, min_=0, max_=2),
    "ops": semantic_primitives(PSET),
    "deme_size": 8,
    "ngen": 3,
}


class Error(base.Fitness):
    weights = (-1.0,)


class Individual(gp.PrimitiveTree):
    def __init__(self, nodes):
        super().__init__(nodes)
        self.fitness = Error()


def error(tree):
    return (float(np.mean((gp.compile(tree, PSET)(POINTS) - np.sin(3 * POINTS)) ** 2)),)


@pytest.fixture
def toolbox():
    random.seed(3)
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: Individual(gp.genHalfAndHalf(PSET, 1, 3)))
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", error)
    return toolbox


def test_each_individual_is_the_best_that_its_deme_ever_saw(toolbox):
    batches = []

    def recording_map(evaluate, trees):
        batches.append([evaluate(tree) for tree in trees])
        return batches[-1]

    toolbox.register("map", recording_map)
    population = initEDDA(toolbox, 6, **OPTIONS)
    demes = [batches[start : start + 4] for start in range(0, len(batches), 4)]
    bests = [min(score for batch in deme for score in batch) for deme in demes]
    assert [tree.fitness.values for tree in population] == bests
    assert [error(tree) for tree in population] == bests
    assert all(type(tree) is Individual for tree in population)


@pytest.mark.parametrize(("share", "semantic_demes"), [(0, 0), (0.25, 2), (1, 8)])
def test_the_share_decides_how_many_demes_are_semantic(toolbox, share, semantic_demes):
    toolbox.register("evaluate", lambda tree: (-len(tree),))  # any semantic mutant beats its parent
    population = initEDDA(toolbox, 8, gsgp_share=share, **OPTIONS | {"ngen": 8})
    semantic = [tree.root.name == "gs_add" for tree in population]
    assert semantic == [True] * semantic_demes + [False] * (8 - semantic_demes)


def test_parallel_demes_give_the_same_population_and_leave_the_same_generator(toolbox):
    def run(**options):
        random.seed(4)
        return [str(tree) for tree in initEDDA(toolbox, 6, **OPTIONS, **options)], random.random()

    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert run(deme_map=pool.map) == run()


def test_spawned_demes_draw_the_same_constants_from_a_partial():
    def run(**options):
        random.seed(4)
        options |= {"expr": partial(gp.genGrow, min_=0, max_=2), "deme_size": 6, "ngen": 3}
        return summary(initEDDA(script_toolbox(len_of_text, pset), 4, ops=ops, **options))

    pset = mixed_pset()
    ops = semantic_primitives(pset)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert run(deme_map=pool.map) == run()


def len_of_text(tree):
    return (-len(str(tree)),)


def test_nan_never_wins_a_deme(toolbox):
    toolbox.register("evaluate", lambda tree: (math.nan,) if len(tree) > 5 else error(tree))
    population = initEDDA(toolbox, 10, **OPTIONS | {"deme_size": 20})
    assert all(len(tree) <= 5 for tree in population)


@pytest.mark.parametrize("option", [{"gsgp_share": 50}, {"deme_size": 1}, {"ngen": -1}, {"n": 0}])
def test_bad_options_are_named(toolbox, option):
    with pytest.raises(ValueError, match=f"\\b{next(iter(option))} (must|to) be"):
        initEDDA(toolbox, **{"n": 2} | OPTIONS | option)


def test_a_missing_tool_is_named(toolbox):
    toolbox.unregister("population")
    with pytest.raises(ValueError, match="no 'population'"):
        initEDDA(toolbox, 2, **OPTIONS)
