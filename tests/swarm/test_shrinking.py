"""The swarm takes nodes out of its best tree while it searches."""

import pytest
from deap import creator, gp

from deap_gpso import Swarm, cxWeightedHomologous
from tests.support import MIXED, TYPED, chain, fly, is_sound, script_toolbox, spy_on, step, tree


def has_y(individual):
    return (float(MIXED.mapping["y"] not in individual),)


def answer_size(toolbox, **options):
    """One tree of 61 nodes has the best score, and neither crossover nor mutation changes it."""
    toolbox.register("mutate", lambda individual: (individual,))
    population = [creator.Minimal(chain("sin", 60, "y"))]
    population += [creator.Minimal(tree("cos(x)")) for _ in range(29)]
    swarm = Swarm(population, toolbox, inertia=1, restart=False, **options)
    for _ in range(70):
        step(swarm, toolbox)
    assert swarm.best.fitness.values == (0,)
    return len(swarm.best)


def test_nodes_that_do_not_help_leave_the_answer():
    assert answer_size(script_toolbox(has_y)) < 10


@pytest.mark.parametrize("options", [{"max_size": None}, {"unique": False}, {"min_height": 60}])
def test_these_options_keep_the_nodes(options):
    assert answer_size(script_toolbox(has_y), **options) == 61


def test_a_decorator_on_mate_can_refuse_a_shrunken_tree():
    toolbox = script_toolbox(has_y)
    seen = spy_on(toolbox)
    toolbox.decorate("mate", gp.staticLimit(lambda individual: -len(individual), -40))
    assert answer_size(toolbox) == 40
    assert {len(each) for each in seen if has_y(each) == (0,)} == set(range(40, 62))


def test_trees_of_one_shape_keep_it_under_operators_that_do():
    toolbox = script_toolbox()
    seen = spy_on(toolbox)
    toolbox.register("mate", cxWeightedHomologous)
    toolbox.register("mutate", gp.mutNodeReplacement, pset=MIXED)
    toolbox.register("population", lambda n: [creator.Minimal(chain("sin", 30)) for _ in range(n)])
    fly(toolbox, ngen=10)
    assert set(map(len, seen)) == {31}


def test_shrunken_trees_keep_their_types():
    toolbox = script_toolbox(lambda individual: (-min(len(individual), 60),), TYPED)
    seen = spy_on(toolbox)
    answer = fly(toolbox, ngen=40)[0][0]
    assert len(answer) == 60
    assert all(is_sound(each, TYPED) for each in seen)
