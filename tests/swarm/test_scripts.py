"""What DEAP scripts bring along: limits, lists of trees, kinds of fitness, and a history."""

import importlib.util
import operator
import random
import textwrap
from functools import partial

import numpy as np
import pytest
from deap import base, creator, gp, tools

import deap_gpso
from deap_gpso import Swarm, eaGPSO
from tests.support import MIXED, fly, forest_toolbox, script_toolbox, spy_on, squared_error, step

HEIGHT = operator.attrgetter("height")


def test_a_task_that_needs_a_large_tree_is_solved():
    toolbox = script_toolbox(lambda tree: (abs(len(tree) - 299),))
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(len, 1000))
    assert len(fly(toolbox, 60, 100, target=0)[0][0]) == 299


def test_trees_grow_taller_while_that_pays_but_still_compile():
    toolbox = script_toolbox(lambda tree: (-tree.height,))
    toolbox.register("mutate", lambda tree: (type(tree)([MIXED.mapping["sin"]] * 30 + tree),))
    scored = spy_on(toolbox)
    population, _ = fly(toolbox, 25, 10, mutpb=1)
    assert 169 < population[0].height == max(map(HEIGHT, scored))
    assert abs(gp.compile(population[0], MIXED)(1, 2, 3)) <= 1


def test_trees_do_not_grow_when_nothing_is_gained():
    toolbox = script_toolbox(lambda tree: (len(tree) < 10,))
    toolbox.register("mutate", deap_gpso.mutBlend, pset=MIXED)
    population, scored = toolbox.population(30), spy_on(toolbox)
    for _ in range(3):
        eaGPSO(population, toolbox, 15, mutpb=1, verbose=False)
        assert 40 < max(map(len, population)) <= 95
        assert len(population[0]) == min(len(tree) for tree in scored if len(tree) >= 10)


@pytest.mark.parametrize(("gain", "least", "most"), [(1e-9, 10, 40), (1e-2, 85, 9999)])
def test_trees_grow_only_as_far_as_that_pays(gain, least, most):
    def evaluate(tree):  # each of the first ten sines gains much, and each further node `gain`
        sines = sum(node.name == "sin" for node in tree)
        return (20 * (1 - gain) ** len(tree) + 10 - min(sines, 10),)

    toolbox = script_toolbox(evaluate)
    toolbox.register("mutate", deap_gpso.mutBlend, pset=MIXED)
    population, _ = fly(toolbox, 30, 32)
    assert least < np.median(list(map(len, population))) < most


def test_a_double_tournament_keeps_trees_small():
    toolbox = script_toolbox(lambda tree: (len(tree) < 10,))
    toolbox.register("select", tools.selDoubleTournament, fitness_size=3, parsimony_size=1.4)
    population = [tree for tree in toolbox.population(60) if len(tree) < 15]
    eaGPSO(population, toolbox, 25, mutpb=1, verbose=False)
    assert 15 < max(map(len, population)) <= 23


def test_only_the_scripts_own_mutation_makes_a_lone_terminal():
    toolbox = script_toolbox(lambda tree: (len(tree),))
    assert len(fly(toolbox, 10)[0][0]) == 1
    toolbox.register("mutate", deap_gpso.mutBlend, pset=MIXED)
    assert len(fly(toolbox, 10)[0][0]) == 2


def test_the_population_is_sorted_by_key():
    def key(tree):
        return tree.fitness, len(tree)

    population, _ = fly(script_toolbox(lambda tree: (len(tree) > 12,)), 10, key=key)
    assert len(population[0]) == 12
    assert list(map(key, population)) == sorted(map(key, population), reverse=True)


def test_stats_follow_the_particles_in_the_air():
    stats = tools.Statistics(len)
    stats.register("least", min)
    stats.register("count", len)
    _, log = fly(script_toolbox(lambda tree: (abs(len(tree) - 40),)), 3, 300, stats=stats)
    assert log[-1]["least"] > 35
    assert set(log.select("count")) <= {30, 31}


@pytest.mark.parametrize("wrap", [lambda value: (np.array([value]),), lambda v: np.array([[v]])])
def test_a_fitness_may_be_an_array_of_one_element(wrap):
    population, _ = fly(script_toolbox(lambda tree: wrap(squared_error(tree)[0])), 12)
    assert population[0].fitness.values == squared_error(population[0])


def test_violators_of_a_constrained_fitness_rank_last():
    class Constrained(base.ConstrainedFitness):
        weights = (1.0,)

    toolbox, famous = script_toolbox(), tools.HallOfFame(1)
    population = toolbox.population(30)
    for tree in population:
        tree.fitness = Constrained()
    swarm = Swarm(population, toolbox, halloffame=famous)
    for _ in range(25):
        trees = swarm.generate()
        for tree in trees:
            tree.fitness.constraint_violation = [len(tree) > 15]
            if len(tree) <= 15:
                tree.fitness.values = (len(tree),)
        swarm.update(trees)
    assert len(population[0]) == len(famous[0]) == max(map(len, population)) == 15


@pytest.mark.parametrize("limit_first", [True, False])
def test_a_history_is_a_true_genealogy(limit_first):
    toolbox, history = script_toolbox(), tools.History()
    decorators = [gp.staticLimit(len, 9), history.decorator][:: 1 if limit_first else -1]
    for name in ("mate", "mutate"):
        toolbox.decorate(name, *decorators)
    population = toolbox.population(30)
    history.update(population)
    swarm = Swarm(population, toolbox, mutpb=0.5, max_height=3)
    assert len(history.genealogy_history) == 30
    for _ in range(10):
        for tree in step(swarm, toolbox):
            assert str(history.genealogy_history[tree.history_index]) == str(tree)


def passthrough(operator):
    return lambda *individuals, **options: operator(*individuals, **options)


@pytest.mark.parametrize("mutation", ["uniform", "shrink", "blend"])
@pytest.mark.parametrize(("key", "more"), [(HEIGHT, []), (len, []), (HEIGHT, [passthrough])])
def test_tree_operators_and_limits_apply_to_each_tree_of_a_list(mutation, key, more):
    toolbox = forest_toolbox()
    toolbox.register("evaluate", lambda trees: (-sum(map(key, trees)),))
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=MIXED)
    if mutation == "shrink":
        toolbox.register("mutate", gp.mutShrink)
    elif mutation == "blend":
        toolbox.register("mutate", deap_gpso.mutBlend, pset=[MIXED, MIXED])
    bound = 5 if key is HEIGHT else 40
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(key, bound), *more)
    scored = spy_on(toolbox)
    fly(toolbox, 25)
    assert [max(key(trees[index]) for trees in scored) for index in (0, 1)] == [bound, bound]


def test_a_limit_on_a_whole_list_holds_too():
    toolbox = forest_toolbox()
    toolbox.register("evaluate", lambda trees: (-sum(map(len, trees)),))
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(lambda trees: sum(map(len, trees)), 70))
    assert sum(map(len, fly(toolbox, 15)[0][0])) == 70


@pytest.mark.parametrize("bind", [False, True])
def test_the_advice_for_several_sets_works_when_pasted(bind):
    psets = adf_sets()
    toolbox = script_toolbox(lambda trees: (abs(gp.compileADF(trees, psets)(1) - 11),))
    options = {"pset": psets[0]} if bind else {}
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=1, max_=2), **options)
    population = [
        creator.Forest(gp.PrimitiveTree(gp.genFull(pset, 1, 2)) for pset in psets)
        for _ in range(30)
    ]
    with pytest.raises(TypeError, match="psets") as caught:
        eaGPSO(population, toolbox, 1)
    advice = textwrap.dedent(str(caught.value).split(":\n", 1)[1])
    exec(advice, {"toolbox": toolbox, "psets": psets, "random": random})  # noqa: S102
    assert eaGPSO(population, toolbox, 10, verbose=False)[0][0].fitness.values == (0,)


def test_a_generator_of_ones_own_leaves_the_random_module_alone():
    toolbox = script_toolbox()
    population = toolbox.population(30)
    before = random.getstate()
    eaGPSO(population, toolbox, 9, rng=random.Random(1), mutpb=0, unique=False, verbose=False)
    assert random.getstate() == before


def adf_sets():
    helper, main = gp.PrimitiveSet("helper", 2), gp.PrimitiveSet("main", 1)
    main.addADF(helper)
    for pset in (main, helper):
        pset.addPrimitive(operator.add, 2)
    return [main, helper]


@pytest.mark.parametrize("is_own", [False, True])
def test_trees_of_several_sets_need_no_new_mutation(is_own):
    psets, expr = adf_sets(), partial(gp.genFull, min_=1, max_=2)
    toolbox = script_toolbox(lambda trees: (abs(gp.compileADF(trees, psets)(1) - 11),))

    def mutate_both(trees, pset, other):
        return (
            type(trees)(
                gp.mutUniform(t, expr, s)[0] for t, s in zip(trees, (pset, other), strict=True)
            ),
        )

    if is_own:
        toolbox.register("mutate", mutate_both, pset=psets[0], other=psets[1])
        toolbox.decorate("mutate", gp.staticLimit(lambda trees: max(map(HEIGHT, trees)), 9))
    else:  # as in DEAP's example, whose loop passes each tree's set
        toolbox.register("mutate", gp.mutUniform, expr=expr)
    population = [creator.Forest(gp.PrimitiveTree(expr(pset)) for pset in psets) for _ in range(30)]
    eaGPSO(population, toolbox, 10, pset=None if is_own else psets, verbose=False)
    assert population[0].fitness.values == (0,)


@pytest.mark.parametrize("mutation", ["mutUniform", "mutBlend", "mutBackprop"])
def test_a_projects_own_copy_of_deaps_gp_module_works(mutation, tmp_path):
    spec = importlib.util.spec_from_file_location("deap.own_gp", gp.__file__)
    spec.loader.exec_module(own := importlib.util.module_from_spec(spec))
    pset = own.PrimitiveSet("main", 1)
    pset.addPrimitive(operator.add, 2)
    pset.addPrimitive(operator.mul, 2)
    pset.addEphemeralConstant("whole", partial(random.randint, -2, 2))

    class Tree(own.PrimitiveTree):
        def __init__(self, nodes):
            super().__init__(nodes)
            self.fitness = creator.Least()

    task = deap_gpso.Supervised(pset, [[x] for x in range(5)], [x * x + 2 for x in range(5)])
    toolbox = script_toolbox(task)
    toolbox.register("population", lambda n: [Tree(own.genFull(pset, 1, 2)) for _ in range(n)])
    toolbox.mutate = {
        "mutUniform": partial(own.mutUniform, expr=partial(own.genFull, min_=0, max_=1), pset=pset),
        "mutBlend": partial(deap_gpso.mutBlend, pset=pset),
        "mutBackprop": partial(deap_gpso.mutBackprop, task=task),
    }[mutation]
    toolbox.decorate("mate", own.staticLimit(HEIGHT, 6))
    for ngen in (2, 20):
        answer = fly(toolbox, ngen, checkpoint=tmp_path / "run.json", pset=pset)[0][0]
    assert own.compile(answer, pset)(7) == 51
    assert str(deap_gpso.to_sympy(deap_gpso.prune(answer, toolbox), pset).expand()) == "ARG0**2 + 2"
