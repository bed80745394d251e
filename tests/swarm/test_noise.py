"""Noise of every size and kind ends with an honest answer, at a cost in proportion to it."""

import math
import operator
import random
from copy import copy
from functools import partial
from statistics import mean

import numpy as np
import pytest
from deap import creator, gp, tools

from deap_gpso import Evaluator, Swarm, eaGPSO
from deap_gpso.problems.individuals import WeightedTree
from tests.support import chain, fly, script_toolbox, step

X = np.arange(-10, 10) / 10
PSET = gp.PrimitiveSet("main", 1)
for function in (operator.add, operator.sub, operator.mul):
    PSET.addPrimitive(function, 2)
PSET.addEphemeralConstant("real", partial(random.uniform, -1, 1))
OUTPUTS = Evaluator(PSET, X)
SEEDS = range(3)


def error(tree):
    return float(np.mean((OUTPUTS(tree) - (X**4 + X**3 + X**2 + X)) ** 2))


def chance_of_losing(tree, least=0.05):
    return least + (0.95 - least) * error(tree) / (0.2 + error(tree))


def search(score, seed, ngen=19, kind="Minimal", **options):
    """Return the population, and the text, true error and score of each tree scored."""
    scored = []

    def evaluate(tree):
        values = score(tree)
        scored.append((str(tree), error(tree), values[0]))
        return values

    return fly(script_toolbox(evaluate, PSET, kind), ngen, 100, seed, **options)[0], scored


def share_of_repeats(scored):
    texts = [text for text, *_ in scored]
    return 1 - len(set(texts[100:]) - set(texts[:100])) / len(texts[100:])


@pytest.mark.parametrize("wobble", [1e-7, 1e-3])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_wobble_costs_little_and_keeps_the_best_tree(wobble, seed):
    fame = tools.HallOfFame(1)
    population, scored = search(
        lambda tree: (error(tree) * random.gauss(1, wobble),), seed, halloffame=fame
    )
    assert share_of_repeats(scored) < 0.05
    assert error(population[0]) <= min(truth for _, truth, _ in scored) * (1 + 10 * wobble) + 1e-30
    assert fame[0] == population[0]


def test_a_wobble_does_not_stop_the_drift_over_a_plateau():
    toolbox = script_toolbox(lambda tree: ((1 + (len(tree) < 4)) * random.gauss(1, 1e-7),))
    swarm = Swarm(toolbox.population(100), toolbox, swarm_size=20, restart=False)
    for _ in range(30):
        moved = step(swarm, toolbox)
    assert len(set(map(str, moved)) & set(map(str, swarm.population))) >= 10


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_time_that_breaks_ties_does_not_cost_the_best_tree(seed):
    timed = lambda tree: (error(tree), len(tree) * random.lognormvariate(0, 0.5))  # noqa: E731
    population, scored = search(timed, seed, kind="MinimalTwo")
    assert error(population[0]) == min(truth for _, truth, _ in scored)
    assert share_of_repeats(scored) < 0.05


@pytest.mark.parametrize("failure", [math.nan, math.inf, 1e6])
@pytest.mark.parametrize("seed", SEEDS)
def test_rare_failures_do_not_cost_the_best_tree(failure, seed):
    population, scored = search(lambda t: (failure if random.random() < 0.1 else error(t),), seed)
    best = min(score for *_, score in scored if score == score)
    assert error(population[0]) == population[0].fitness.values[0] == best
    assert share_of_repeats(scored) < 0.05


@pytest.mark.parametrize("sd", [1e-6, 0.01])
def test_runs_that_share_a_hall_of_fame_leave_the_best_of_their_answers(sd):
    fame = tools.HallOfFame(1)
    answers = [
        search(lambda t: (error(t) + random.gauss(0, sd),), seed, ngen, halloffame=fame)[0][0]
        for seed, ngen in enumerate([3, 20, 5, 3, 1])
    ]
    best = min(answers, key=lambda tree: tree.fitness.values)
    assert best is not answers[-1]
    assert (fame[0], fame[0].fitness.values) == (best, best.fitness.values)


def test_islands_that_take_turns_share_a_hall_of_fame():
    fame = tools.HallOfFame(2)
    toolbox = script_toolbox(lambda tree: (error(tree) + random.gauss(0, 1e-6),), PSET)
    islands = [Swarm(toolbox.population(30), toolbox, halloffame=fame) for _ in range(3)]
    for _ in range(15):
        for island in islands:
            step(island, toolbox)
        assert fame[0].fitness.values == min(island.best.fitness.values for island in islands)


def test_an_earlier_entry_returns_when_the_score_that_displaced_it_proves_lucky():
    fame, earlier = tools.HallOfFame(1), creator.Minimal(gp.PrimitiveTree.from_string("ARG0", PSET))
    earlier.fitness.values = (-0.2,)
    fame.update([earlier])
    _, scored = search(lambda tree: (error(tree) + random.gauss(0, 0.3),), 0, 9, halloffame=fame)
    assert min(score for *_, score in scored[:300]) < -0.2
    assert (fame[0], fame[0].fitness.values) == (earlier, (-0.2,))


@pytest.mark.parametrize("seed", range(8))
def test_a_lucky_win_does_not_reach_the_target(seed):
    lost = lambda tree: (float(random.random() < chance_of_losing(tree, 0.5)),)  # noqa: E731
    population, scored = search(lost, seed, 5, target=0.0)
    assert len(scored) == 600
    assert population[0].fitness.values[0] > 0.2


def test_wins_and_losses_lead_to_a_tree_that_mostly_wins_and_says_how_often():
    lost = lambda tree: (float(random.random() < chance_of_losing(tree)),)  # noqa: E731
    answers = [search(lost, seed, 39)[0][0] for seed in range(4)]
    assert mean(map(chance_of_losing, answers)) < 0.25
    assert abs(mean(chance_of_losing(tree) - tree.fitness.values[0] for tree in answers)) < 0.08


@pytest.mark.parametrize("size", [30, 100])
def test_many_short_calls_on_one_population_end_with_an_honest_fitness(size):
    toolbox = script_toolbox(lambda tree: (error(tree) + random.gauss(0, 0.1),), PSET)
    population, excess = toolbox.population(size), []
    for _ in range(30):
        eaGPSO(population, toolbox, 1, verbose=False)
        excess.append(population[0].fitness.values[0] - error(population[0]))
    assert abs(mean(excess[10:])) < 0.04


def test_a_lead_that_dwarfs_the_noise_needs_no_race():
    toolbox = script_toolbox(lambda tree: (0.1 + 20 * (tree.height != 9) + random.gauss(0, 1),))
    swarm = Swarm(toolbox.population(100), toolbox, max_height=8)
    for _ in range(15):
        step(swarm, toolbox)
    trees = swarm.generate()
    trees[-1][0 : len(trees[-1])] = chain("sin", 9)
    for tree in trees:
        tree.fitness.values = toolbox.evaluate(tree)
    swarm.update(trees)
    assert swarm.best.height == 9


def test_under_noise_a_new_task_is_raced_afresh():
    task = {"sign": 1}

    def change(swarm, log):
        if len(log) == 15:
            task["sign"] = -1
            for tree in swarm.population:
                del tree.fitness.values

    def truth(tree):
        return 5 * (task["sign"] < 0) + float(np.mean((OUTPUTS(tree) - task["sign"] * X) ** 2))

    answer = search(lambda t: (truth(t) + random.gauss(0, 0.2),), 0, 19, callback=change)[0][0]
    assert answer.fitness.values[0] == pytest.approx(truth(answer), abs=0.2)
    assert truth(answer) < 5.5  # the old answer now has 6.3


def test_an_evaluate_that_tunes_constants_in_place_is_exact(tmp_path):
    def tuned(tree):
        for index, node in enumerate(tree):
            if node.name == "real":
                before, tree[index] = error(tree), copy(node)
                tree[index].value = node.value * 1.01
                if error(tree) >= before:
                    tree[index] = node
        return (error(tree),)

    file = {"checkpoint": tmp_path / "run.json", "pset": PSET}
    search(tuned, 0, 5, **file)
    population, scored = search(tuned, 0, 15, **file)
    assert all(tree.fitness.values == (error(tree),) for tree in population)
    assert error(population[0]) == min(truth for _, truth, _ in scored[8:])
    assert share_of_repeats(scored) < 0.05


@pytest.mark.parametrize("size", [1, 4])
def test_with_cases_the_hall_of_fame_leads_with_the_best_total_of_all_runs(size):
    def errors(tree):
        return tuple(np.abs(OUTPUTS(tree) - (X**4 + X**3 + X**2 + X)))

    toolbox, fame, totals = script_toolbox(errors, PSET), tools.HallOfFame(size), []
    toolbox.register("select", tools.selLexicase)
    for ngen in (8, 0):
        population = [WeightedTree(toolbox.expr(), (-1.0,) * 20) for _ in range(60)]
        eaGPSO(population, toolbox, ngen, halloffame=fame, verbose=False)
        totals.append(sum(errors(population[0])))
        assert sum(errors(fame[0])) == totals[0]
    in_fame = [sum(tree.fitness.values) for tree in fame]
    assert (in_fame, len(set(map(str, fame)))) == (sorted(in_fame), size)
    assert totals[0] < totals[1]


@pytest.mark.parametrize("select", [None, lambda trees, k: tools.selNSGA2(trees, k)])
def test_weights_of_unknown_meaning_need_a_guidance_before_any_evaluation(select):
    toolbox = script_toolbox(pytest.fail, PSET, "MinimalTwo")
    toolbox.register("select", select) if select else toolbox.unregister("select")
    with pytest.raises(ValueError, match='guidance="pareto"'):
        fly(toolbox)


@pytest.mark.parametrize("guidance", ["cases", "pareto", "ranked"])
@pytest.mark.parametrize("weights", [(-1.0, -1.0), (-1, -1)])
def test_a_fitness_beyond_the_range_of_floats_is_ranked(guidance, weights):
    toolbox = script_toolbox(lambda tree: (10**400 if len(tree) > 5 else 9 - len(tree), 1), PSET)
    population = [WeightedTree(toolbox.expr(), weights) for _ in range(60)]
    eaGPSO(population, toolbox, 6, guidance=guidance, verbose=False)
    assert population[0].fitness.values == (4, 1)
