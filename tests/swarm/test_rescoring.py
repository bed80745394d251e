"""The answer under a fitness that is noisy, or changes."""

import itertools
import random
from statistics import mean

import numpy as np
import pytest
from deap import gp, tools

from deap_gpso import Evaluator, Swarm, eaGPSO
from tests.support import fly, script_toolbox, spy_on, step, summary

X = np.linspace(-1, 1, 9)
PSET = gp.PrimitiveSet("main", 1)
for function in (np.add, np.subtract, np.multiply):
    PSET.addPrimitive(function, 2)
OUTPUTS = Evaluator(PSET, X)
FIRST, SECOND = X**2 + X, X**3 - 2 * X


def error(tree, target=FIRST):
    return float(np.abs(OUTPUTS(tree) - target).mean())


def toolbox_for(score):
    return script_toolbox(lambda tree: (score(tree),), PSET)


def noisy(tree):
    return error(tree) + random.gauss(0, 0.1)


def delete_fitness(swarm):
    for tree in swarm.population:
        del tree.fitness.values


def answer_of(toolbox, ngen, n=150, **options):
    """Return the answer, once all the ways of asking for it agree."""
    famous, scored = tools.HallOfFame(2), spy_on(toolbox)
    population, log = fly(toolbox, ngen, n, halloffame=famous, **options)
    values = [tree.fitness.values for tree in population]
    assert values == sorted(values)
    assert len(set(map(id, population))) == n
    assert tools.selBest(population, 1)[0].fitness.values == famous[0].fitness.values == values[0]
    assert sum(log.select("nevals")) == len(scored) <= (ngen + 1) * n
    return population[0]


@pytest.mark.parametrize(
    "ending",
    [{"ngen": 8}, {"max_evaluations": 1313}, {"callback": lambda _, log: len(log) == 2}],
    ids=["ngen", "budget", "callback"],
)
def test_under_noise_the_answer_claims_its_true_error(ending):
    answers = [answer_of(toolbox_for(noisy), seed=s, **{"ngen": 99} | ending) for s in range(6)]
    assert abs(mean(tree.fitness.values[0] - error(tree) for tree in answers)) < 0.1 / 3
    assert mean(map(error, answers)) < 0.05


def test_without_rescoring_the_luckiest_score_wins():
    assert answer_of(toolbox_for(noisy), 8, rescore=False).fitness.values[0] < -0.1


def test_a_lucky_score_does_not_reach_the_target():
    population, log = fly(toolbox_for(noisy), 6, 150, target=-0.08)
    assert len(log) == 7
    assert population[0].fitness.values[0] > -0.08


def test_a_noisy_tree_reaches_the_target_on_its_mean():
    population, log = fly(toolbox_for(noisy), 50, 150, target=0.1)
    assert len(log) < 10
    assert error(population[0]) <= 0.1


def test_a_mean_leaves_out_the_score_that_chose_the_tree():
    scores = itertools.chain([-50], itertools.cycle([1, 3]))
    lucky = "add(ARG0, ARG0)"
    toolbox = toolbox_for(lambda tree: next(scores) if str(tree) == lucky else 10 + random.random())
    population = toolbox.population(60)
    population[:] = [tree for tree in population if str(tree) != lucky][:30]
    population[0][0 : len(population[0])] = gp.PrimitiveTree.from_string(lucky, PSET)
    eaGPSO(population, toolbox, 25, verbose=False)
    assert str(population[0]) == lucky
    assert population[0].fitness.values[0] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("n", [20, 100, 300])
@pytest.mark.parametrize("ending", [{}, {"callback": lambda _, log: len(log) == 11}])
def test_an_exact_fitness_pays_under_one_percent(n, ending):
    toolbox, seen, repeats = script_toolbox(lambda tree: (len(tree) % 17,)), set(), 0
    scored = spy_on(toolbox)
    fly(toolbox, 12, n, **ending)
    for index, text in enumerate(map(str, scored)):
        repeats += text in seen and index >= n
        seen.add(text)
    assert 0 < repeats < len(scored) / 100


@pytest.mark.parametrize("n", [60, 150])
@pytest.mark.parametrize("offset", [0, 45])
def test_one_easy_generation_does_not_own_the_answer(n, offset):
    calls = itertools.count(offset)
    toolbox = toolbox_for(lambda tree: error(tree) - 5 * (next(calls) // n == 5))
    answer = answer_of(toolbox, 12, n)
    assert answer.fitness.values[0] == error(answer) < 1e-12


@pytest.mark.parametrize("announce", [delete_fitness, lambda swarm: None])
@pytest.mark.parametrize("n", [30, 150])
def test_after_a_change_every_score_is_on_the_present_task(n, announce):
    task = {"target": FIRST}

    def change(swarm, log):
        if len(log) == 8:
            task["target"] = SECOND
            announce(swarm)

    toolbox = toolbox_for(lambda tree: error(tree, task["target"]))
    population, _ = fly(toolbox, 30, n, callback=change)
    assert all(tree.fitness.values == (error(tree, SECOND),) for tree in population)
    assert error(population[0], SECOND) < 0.4 < error(population[0], FIRST)


def test_a_callback_may_score_the_population_on_the_new_task_itself():
    def change(swarm, log):
        if len(log) == 5:
            shift.append(7)
            for tree in swarm.population:
                tree.fitness.values = (error(tree) + 7,)

    shift = []
    population, _ = fly(toolbox_for(lambda tree: error(tree) + sum(shift)), 9, callback=change)
    errors = [tree.fitness.values[0] for tree in population]
    assert errors == sorted(error(tree) + 7 for tree in population)


def test_a_change_is_noticed_under_noise_too():
    calls = itertools.count()
    answer = answer_of(toolbox_for(lambda tree: noisy(tree) + 3 * (next(calls) > 1500)), 14)
    assert answer.fitness.values[0] == pytest.approx(error(answer) + 3, abs=0.1)


def test_a_change_by_the_callback_that_ends_the_run_is_noticed():
    shift = []
    toolbox = toolbox_for(lambda tree: error(tree) + sum(shift))
    answer = answer_of(toolbox, 9, callback=lambda _, log: len(log) == 4 and not shift.append(7))
    assert answer.fitness.values[0] == error(answer) + 7


@pytest.mark.parametrize("rescore", [True, False])
def test_deleted_bests_are_scored_again_before_they_guide(rescore):
    task = {"target": FIRST}
    toolbox = toolbox_for(lambda tree: error(tree, task["target"]))
    swarm = Swarm(toolbox.population(60), toolbox, swarm_size=10, rescore=rescore)
    for _ in range(7):
        step(swarm, toolbox)
    bests, task["target"] = set(map(str, swarm.leaders)), SECOND
    delete_fitness(swarm)
    again = step(swarm, toolbox) + step(swarm, toolbox)
    assert bests <= set(map(str, again[:13]))
    assert all(tree.fitness.values == (error(tree, SECOND),) for tree in swarm.population)


def test_after_a_change_trees_seen_before_are_tried_again():
    toolbox = toolbox_for(error)
    swarm = Swarm(toolbox.population(30), toolbox, swarm_size=10, inertia=1, mutpb=0, rescore=False)
    step(swarm, toolbox)
    before = set(map(str, swarm.positions))
    assert not before & set(map(str, step(swarm, toolbox)))
    delete_fitness(swarm)
    step(swarm, toolbox)
    before = set(map(str, swarm.positions))
    assert set(map(str, step(swarm, toolbox))) <= before


@pytest.mark.parametrize("announce", [delete_fitness, lambda swarm: None])
@pytest.mark.parametrize("n", [30, 150])
def test_with_a_new_instance_each_generation_the_answer_is_best_on_average(n, announce):
    instances, noise = np.random.default_rng(1), np.zeros(9)

    def rotate(swarm, _):
        noise[:] = instances.normal(0, 0.3, 9)
        announce(swarm)

    toolbox = toolbox_for(lambda tree: error(tree, FIRST + noise))
    answer = answer_of(toolbox, 40, n, callback=rotate)
    assert error(answer) < 0.05
    assert answer.fitness.values[0] == pytest.approx(0.3 * np.sqrt(2 / np.pi), abs=0.04)


def test_on_a_task_that_drifts_the_answer_claims_its_present_score():
    shifts = []
    toolbox = toolbox_for(lambda tree: error(tree) + len(shifts))
    answer = answer_of(toolbox, 15, callback=lambda *_: shifts.append(1))
    assert answer.fitness.values[0] == error(answer) + 15


@pytest.mark.parametrize("sd", [0, 0.1])
@pytest.mark.parametrize("stop", [{"ngen": 5}, {"ngen": 6}, {"ngen": 20, "max_evaluations": 371}])
def test_a_resumed_run_equals_an_unbroken_one_through_noise_and_change(tmp_path, sd, stop):
    def run(ngen, **options):
        def rotate(swarm, log):
            if log[-1]["nevals"] == 60 and len(log) > 4:
                target[:] = FIRST + np.random.normal(0, 0.3, 9)
                delete_fitness(swarm)

        famous = tools.HallOfFame(3)
        toolbox = toolbox_for(lambda tree: error(tree, target) + random.gauss(0, sd))
        population, log = fly(toolbox, ngen, 60, callback=rotate, halloffame=famous, **options)
        return summary(population), summary(famous), list(log), random.random()

    target = FIRST.copy()
    expected = run(14)
    target, file = FIRST.copy(), {"checkpoint": tmp_path / "run.json", "pset": PSET}
    run(**stop, **file)
    assert run(14, seed=2, **file) == expected
