"""The swarm against the paper: algorithm 2, its weights, and its presets."""

import random
from copy import deepcopy
from statistics import mean

import numpy as np
import pytest
from deap import creator, gp, tools
from scipy.stats import ks_2samp

import deap_gpso
from deap_gpso import Swarm
from deap_gpso.problems import SantaFeAnt, Sextic
from tests.support import MIXED, PLAIN, fly, script_toolbox, spy_on, step, tree


def algorithm_2(positions, toolbox, inertia, memory, sociality, moves):
    """Togelius et al., on their 10 × 10 torus. It returns every position that it scores."""

    def cross(first, second, weight):  # section III-D: the roles are drawn at random
        if random.random() < 0.5:
            return toolbox.mate(deepcopy(first), deepcopy(second), weight=weight)[0]
        return toolbox.mate(deepcopy(second), deepcopy(first), weight=1 - weight)[0]

    def near(i):
        row = i - i % 10
        return [(i - 10) % 100, (i + 10) % 100, row + (i - 1) % 10, row + (i + 1) % 10, i]

    visited, bests, scores = list(positions), list(positions), [(-1,)] * 100
    for _ in range(moves):
        for i, position in enumerate(positions):
            if (score := toolbox.evaluate(position)) >= scores[i]:
                bests[i], scores[i] = position, score
        for i, position in enumerate(positions):
            leader = bests[max(near(i), key=scores.__getitem__)]
            if sociality:  # section II-C
                position = cross(position, leader, sociality / (inertia + sociality))
            position = cross(position, bests[i], memory)
            positions[i] = toolbox.mutate(position)[0] if random.random() < 0.1 else position
        visited += positions
    return visited


@pytest.mark.parametrize(
    ("crossover", "weights"),
    [("subtree", (0.8, 0.2, 0)), ("one-point", (0.2, 0.6, 0.2)), ("homologous", (0.4, 0.4, 0.2))],
)
def test_the_papers_preset_is_algorithm_2_draw_for_draw(crossover, weights):
    problem = Sextic(seed=1)
    toolbox = problem.toolbox(paper=True, crossover=crossover)
    random.seed(1)
    expected = algorithm_2(toolbox.population(100), toolbox, *weights, moves=5)
    next_draw = random.random()
    scored = spy_on(toolbox)
    fly(toolbox, 5, 100, **problem.paper_settings(crossover=crossover))
    assert list(map(str, scored)) == list(map(str, expected))
    assert random.random() == next_draw


@pytest.mark.parametrize(
    ("kind", "crossover", "weights"),
    [
        (SantaFeAnt, "subtree", (0.2, 0.4, 0.4)),
        (SantaFeAnt, "one-point", (0.2, 0.6, 0.2)),
        (SantaFeAnt, "homologous", (0.2, 0.8, 0.0)),
        (Sextic, "subtree", (0.8, 0.2, 0)),
        (Sextic, "one-point", (0.2, 0.6, 0.2)),
        (Sextic, "homologous", (0.4, 0.4, 0.2)),
    ],
)
def test_the_presets_are_the_papers(kind, crossover, weights):
    assert kind().paper_settings(crossover=crossover) == {
        **dict(zip(["inertia", "memory", "sociality"], weights, strict=True)),
        **{"mutpb": 0.1, "topology": "lattice", "swarm_size": "all"},
        **{"min_height": 0, "max_height": None, "max_size": None},
        **{"unique": False, "restart": False, "rescore": False},
    }


def sines(count):
    return "sin(" * count + "x" + ")" * count


@pytest.mark.parametrize(
    ("weight", "heights"), [("inertia", [5, 6]), ("memory", [1, 2]), ("sociality", [1, 1])]
)
def test_each_weight_alone_copies_its_own_parent(weight, heights):
    toolbox = script_toolbox(lambda individual: (individual.height,))
    population = [creator.Minimal(tree(sines(count))) for count in (1, 2)]
    swarm = Swarm(population, toolbox, topology="global", **{weight: 1}, **PLAIN)
    step(swarm, toolbox)
    step(swarm, toolbox, edit=[tree(sines(5)), tree(sines(6))])  # worse than the bests
    assert [moved.height for moved in swarm.generate()] == heights


def weights_passed_to_mate(**options):
    """For each of 2,000 moves, the pull of the memory on what the first crossover made."""
    toolbox, pulls = script_toolbox(lambda _: (0,)), []

    def mate(first, second, weight):
        pulls.append(1 - weight if hasattr(second, "crossed") else weight)
        first.crossed = True
        return first, second

    toolbox.register("mate", mate)
    swarm = Swarm(toolbox.population(2000), toolbox, swarm_size="all", **PLAIN, **options)
    step(swarm, toolbox)
    swarm.generate()
    return pulls[1::2]


def test_weights_that_are_given_are_the_same_in_every_move():
    assert weights_passed_to_mate(memory=0.4) == pytest.approx([0.4] * 2000)


def test_with_no_weight_given_each_move_scales_each_by_a_uniform_draw():
    drawn = np.random.default_rng(0).random((20_000, 3)) * (0.01, 0.69, 0.3)
    assert ks_2samp(weights_passed_to_mate(), drawn[:, 1] / drawn.sum(axis=1)).pvalue > 0.01


def test_a_child_over_the_limits_leaves_the_particle_where_it_was():
    toolbox = script_toolbox(lambda individual: (individual.height,))
    toolbox.register("mate", lambda a, b, weight: (creator.Minimal(tree(sines(9))), b))
    population = [creator.Minimal(tree(sines(count))) for count in (1, 2)]
    swarm = Swarm(population, toolbox, max_height=8, **PLAIN)
    step(swarm, toolbox)
    step(swarm, toolbox, edit=[tree(sines(5)), tree(sines(6))])
    assert [moved.height for moved in swarm.generate()] == [5, 6]


def test_mutpb_is_the_chance_of_a_mutation():
    toolbox, mutated = script_toolbox(len_of), []
    toolbox.register("mutate", lambda individual: mutated.append(1) or (individual,))
    fly(toolbox, 20, 100, **PLAIN | {"mutpb": 0.3})
    assert len(mutated) == pytest.approx(0.3 * 2000, abs=60)


def len_of(individual):
    return (len(individual),)


def moves_before_restarts(gains, moves):
    """Score move m better than all before it if m is in `gains`. Return the moves that restart."""
    population = [creator.Minimal(tree(sines(count))) for count in (1, 2, 3)]
    toolbox, level, restarts = script_toolbox(lambda individual: (level,)), 0, []
    swarm = Swarm(population, toolbox, swarm_size=1, **PLAIN | {"restart": True, "inertia": 1})
    step(swarm, toolbox)
    for move in range(1, moves + 1):
        level = -move if move in gains else 0
        before = str(swarm.positions[0])
        if str(step(swarm, toolbox)[0]) != before:
            restarts.append(move)
    return restarts


@pytest.mark.parametrize(
    ("gains", "restarts"),
    [
        ([], [82, 103, 124, 145, 166, 187, 208]),  # 80 moves at first, and 20 when behind
        ([50], [132, 153, 174, 195, 216]),  # a gain resets the clock
        ([50, 100], [202]),  # a late gain earns as many moves again
        ([90], [82, 172, 193, 214]),  # a start that beats the earlier ones earns 80
    ],
)
def test_a_restart_follows_a_stall(gains, restarts):
    assert moves_before_restarts(gains, 220) == restarts


def test_the_swarm_beats_random_search():
    def error(search, seed):
        random.seed(seed)
        toolbox = script_toolbox(quartic_error)
        population, _ = search(toolbox.population(60), toolbox, 15, verbose=False)
        return tools.selBest(population, 1)[0].fitness.values[0]

    def quartic_error(individual):
        function = gp.compile(individual, MIXED)
        points = (-1, -0.6, -0.2, 0.2, 0.6, 1, 1.4)
        return (sum(abs(function(x, 1, 2) - x**4 - x**3 - x**2 - x) for x in points),)

    swarm, blind = (
        mean(error(search, seed) for seed in range(5))
        for search in (deap_gpso.eaGPSO, deap_gpso.eaRandomSearch)
    )
    assert swarm < 0.75 * blind
