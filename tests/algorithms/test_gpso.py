import math
import operator
import os
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from deap import creator, gp, tools

import deap_gpso
from deap_gpso import eaGPSO
from tests.support import (
    fly,
    script_toolbox,
    spy_on,
    squared_error,
    summary,
)


def test_the_population_ends_as_the_personal_bests():
    toolbox = script_toolbox()
    scored = spy_on(toolbox)
    stats = tools.Statistics(lambda individual: individual.fitness.values[0])
    stats.register("min", min)
    stats.register("sum", sum)
    population, famous = toolbox.population(60), tools.HallOfFame(1)
    returned, log = eaGPSO(population, toolbox, 8, stats=stats, halloffame=famous, verbose=False)
    best = min(individual.fitness.values for individual in scored)
    assert returned is population
    assert len(population) == 60
    assert tools.selBest(population, 1)[0].fitness.values == famous[0].fitness.values == best
    assert log.select("gen") == list(range(9))
    assert sum(log.select("nevals")) == len(scored) == 9 * 60
    assert log.select("sum") == sorted(log.select("sum"), reverse=True)
    assert log[-1]["min"] == best[0] < log[0]["min"]
    assert {(type(individual), *vars(individual)) for individual in population} == {
        (creator.Minimal, "fitness")
    }


def test_each_move_is_one_call_of_a_lazy_map():
    toolbox, batches = script_toolbox(), []
    toolbox.register("map", lambda f, trees: batches.append(len(trees)) or map(f, trees))
    _, log = fly(toolbox, ngen=2, n=25, swarm_size=10)
    assert batches == [25, 10, 10, 10, 10]
    assert log.select("nevals") == [25, 20, 20]


def test_members_with_a_fitness_are_not_scored_again():
    toolbox = script_toolbox()
    population, _ = fly(toolbox)
    _, log = eaGPSO(population, toolbox, max_evaluations=7, verbose=False)
    assert log.select("nevals") == [0, 7]


def test_the_budget_is_kept_exactly():
    toolbox = script_toolbox()
    scored = spy_on(toolbox)
    _, log = fly(toolbox, ngen=None, max_evaluations=101)
    assert sum(log.select("nevals")) == len(scored) == 101


def test_a_target_a_callback_and_the_clock_stop_a_run():
    toolbox = script_toolbox()
    population, log = fly(toolbox, ngen=500, target=0.05)
    assert tools.selBest(population, 1)[0].fitness.values[0] <= 0.05
    assert tools.selBest(fly(toolbox, ngen=len(log) - 2)[0], 1)[0].fitness.values[0] > 0.05
    assert len(fly(toolbox, ngen=500, callback=lambda swarm, log: len(log) == 4)[1]) == 4
    assert len(fly(toolbox, ngen=500, max_time=0.01, callback=lambda *_: time.sleep(0.01))[1]) == 1


def test_the_last_probe_is_counted_in_each_chapter_too():
    toolbox, stats = script_toolbox(), tools.MultiStatistics(size=tools.Statistics(len))
    scored = spy_on(toolbox)

    def is_done(_, log):
        return len(log) == 4 or log.chapters["none of the statistics"]

    _, log = fly(toolbox, None, 300, stats=stats, callback=is_done)
    assert sum(log.chapters["size"].select("nevals")) == len(scored) > 4 * 300


def test_nan_ranks_last_and_reaches_neither_population_nor_hall_of_fame():
    toolbox = script_toolbox(lambda t: (math.nan,) if len(t) % 2 else squared_error(t))
    scored, famous = spy_on(toolbox), tools.HallOfFame(3)
    population, _ = fly(toolbox, n=60, swarm_size=10, halloffame=famous)
    best = min(individual.fitness.values for individual in scored if len(individual) % 2 == 0)
    assert all(ind.fitness.values == squared_error(ind) for ind in [*population, *famous])
    assert tools.selBest(population, 1)[0].fitness.values == famous[0].fitness.values == best


def test_a_run_in_which_everything_scores_nan_ends():
    famous = tools.HallOfFame(1)
    _, log = fly(script_toolbox(lambda _: (math.nan,)), ngen=50, n=4, halloffame=famous)
    assert (len(log), len(famous)) == (51, 0)


def test_a_pareto_front_sees_every_tree():
    toolbox = script_toolbox(lambda t: (*squared_error(t), len(t)), kind="MinimalTwo")
    scored, front, expected = spy_on(toolbox), tools.ParetoFront(), tools.ParetoFront()
    fly(toolbox, halloffame=front)
    expected.update(scored)
    assert summary(front) == summary(expected)
    assert len(front) > 1


def test_an_exception_leaves_a_pareto_front_as_the_last_generation_did():
    def run(ngen, most):
        calls, front = [], tools.ParetoFront()

        def evaluate(individual):
            calls.append(1)
            if len(calls) > most:
                raise KeyError
            # Each tree of the unfinished generation would push all others off the front.
            return (*squared_error(individual), len(individual)) if len(calls) <= 90 else (0, 0)

        with suppress(KeyError):
            toolbox = script_toolbox(evaluate, kind="MinimalTwo")
            fly(toolbox, ngen=ngen, n=30, swarm_size=10, rescore=False, halloffame=front)
        return summary(front)

    assert run(5, 115) == run(2, 115) != run(3, 120)


def test_a_users_own_weighted_crossover_and_clone_are_used():
    toolbox, weights, clones = script_toolbox(), set(), []

    def mate(ind1, ind2, weight):
        weights.add(round(weight, 6))
        return gp.cxOnePoint(ind1, ind2)

    toolbox.register("mate", mate)
    toolbox.decorate("clone", lambda clone: lambda ind: clones.append(ind) or clone(ind))
    fly(toolbox, inertia=0.1, memory=0.6)
    assert weights == {0.75, 0.25, 0.6, 0.4}
    assert clones


def test_the_decorators_of_deaps_examples_are_kept():
    toolbox, history = script_toolbox(), tools.History()
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), 3))
    scored = spy_on(toolbox)
    fly(toolbox, mutpb=1)
    assert max(individual.height for individual in scored) == 3
    toolbox.decorate("mate", history.decorator)
    toolbox.decorate("mutate", history.decorator)
    population, _ = fly(toolbox)
    assert history.getGenealogy(tools.selBest(population, 1)[0])


def test_the_logbook_is_printed_and_redirected_output_has_no_bar(capsys):
    fly(script_toolbox(), ngen=1, verbose=True, callback=lambda *_: time.sleep(0.6))
    printed = capsys.readouterr()
    assert (printed.out.split(), printed.err) == (["gen", "nevals", "0", "30", "1", "30"], "")


def test_a_seed_fixes_a_typed_run_across_processes_which_load_no_numba():
    code = (
        "import sys; from tests.support import *;"
        "print(summary(fly(script_toolbox(lambda t: (len(t) % 9,), TYPED))[0]));"
        "assert not {'numba', 'matplotlib', 'pandas'} & set(sys.modules);"
        "assert deap_gpso.problems.Sextic"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_leaves_the_last_finished_generation(failure):
    toolbox, expected_fame = script_toolbox(), tools.HallOfFame(40)
    expected, _ = fly(toolbox, ngen=2, swarm_size=10, halloffame=expected_fame)
    scored, famous, swarms = [], tools.HallOfFame(40), []

    def evaluate(individual):
        scored.append(individual)
        if len(scored) == 3 * 30 + 25:
            raise failure
        return squared_error(individual)

    toolbox.register("evaluate", evaluate)
    with pytest.raises(failure) as caught:
        fly(
            toolbox,
            swarm_size=10,
            halloffame=famous,
            callback=lambda swarm, _: swarms.append(swarm),
        )
    assert summary(swarms[0].population) == summary(expected)
    assert summary(famous) == summary(expected_fame)
    assert failure is KeyboardInterrupt or str(scored[-1]) in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inertia": -0.1}, "not negative or NaN and sum to 1"),
        ({"memory": math.nan}, "memory=nan"),
        ({"inertia": 0.4, "memory": 0.6, "sociality": 0.2}, "the third follows"),
        ({"inertia": 0.7, "memory": 0.6}, "sum to 1"),
        ({"mutpb": 2}, "chance from 0 to 1"),
        ({"topology": "star"}, "'lattice', 'ring', 'global'"),
        ({"topology": [[1], [2]]}, "from 0 to 1"),
        ({"topology": [[1], [0]], "swarm_size": 3}, "each of the 3 particles"),
        ({"swarm_size": 31}, "at most the population's 30"),
        ({"max_size": 0}, "max_size"),
        ({"max_height": 0}, "lower min_height"),
        ({"max_evaluations": 29}, "at least 30"),
        ({"max_time": -1}, "seconds"),
        ({"target": (1, 2)}, "target"),
        ({"ngen": 0.5}, "whole number"),
        ({"ngen": None}, "Nothing would end"),
        ({"n": 0}, "population is empty"),
        ({"inertai": 0.1}, "Did you mean 'inertia'"),
        ({"cxpb": 0.5}, "no cxpb"),
        ({"callback": 3}, "callback to be a function"),
        ({"checkpoint": "unused.json"}, "pset=pset"),
    ],
)
def test_bad_options_are_refused_before_any_evaluation(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toolbox = script_toolbox()
    scored = spy_on(toolbox)
    with pytest.raises((ValueError, TypeError), match=message):
        fly(toolbox, **options)
    assert not scored


def test_easimples_positional_arguments_show_the_call_to_write():
    toolbox = script_toolbox()
    with pytest.raises(TypeError, match=r"Write: eaGPSO\(population, toolbox, ngen=40"):
        eaGPSO(toolbox.population(5), toolbox, 0.5, 0.1, 40)


@pytest.mark.parametrize("name", ["mate", "mutate", "evaluate"])
def test_a_missing_operator_shows_the_line_to_write(name):
    toolbox = script_toolbox()
    toolbox.unregister(name)
    with pytest.raises(ValueError, match=rf'toolbox.register\("{name}"'):
        fly(toolbox)


@pytest.mark.parametrize(
    "mate",
    [
        gp.cxOnePoint,
        deap_gpso.cxHomologous,
        gp.staticLimit(operator.attrgetter("height"), 17)(gp.cxOnePoint),
        lambda *parents, **options: gp.cxOnePoint(*parents, **options),
    ],
)
def test_an_unweighted_mate_shows_the_line_to_write(mate):
    toolbox = script_toolbox()
    scored = spy_on(toolbox)
    toolbox.register("mate", mate)
    with pytest.raises(TypeError, match=r"deap_gpso\.cxWeightedSubtree"):
        fly(toolbox)
    assert not scored


def test_operators_that_return_no_tuple_are_told_about_it():
    with pytest.raises(TypeError, match=r"return \(value,\)"):
        fly(script_toolbox(lambda individual: 1.0))
    toolbox = script_toolbox()
    toolbox.register("mutate", lambda individual: individual)
    with pytest.raises(TypeError, match=r"return \(individual,\)"):
        fly(toolbox)
