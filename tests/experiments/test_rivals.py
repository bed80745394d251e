import itertools
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from deap import gp, tools

from deap_gpso import experiments
from deap_gpso.experiments import GPSO, NSGA2, ElitistGP, LexicaseGP, RandomSearch, run_study
from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.results import with_hypervolumes
from deap_gpso.operators.substitution import swap_subtrees
from deap_gpso.problems import Problem, ToolboxProblem
from tests.support import MIXED, random_tree, script_toolbox, squared_error, tree

POINTS = np.linspace(-1, 1, 8)


class Cubic(Problem):
    pset = MIXED

    def errors(self, individual):
        function = gp.compile(individual, MIXED)
        return np.array([abs(function(x, 1, 2) - x**3 - x) for x in POINTS.tolist()])

    def evaluate(self, individual):
        return (self.errors(individual).mean(),)

    def settings(self):
        return {}


def medians(problem, methods, evaluations=600):
    methods = methods | {"random": RandomSearch()}
    results = run_study({"p": problem}, methods, evaluations=evaluations, seeds=3)
    assert set(results["evaluations"]) == {evaluations}
    return results, results.groupby("method")["fitness"].median()


def test_each_rival_beats_random_search_on_a_problem_with_errors():
    methods = {
        "elitist": ElitistGP(population=40, size=20),
        "lexicase": LexicaseGP(population=40),
        "epsilon": LexicaseGP(population=40, epsilon=True),
        "swarm": GPSO(population=40, cases=True),
    }
    results, fitness = medians(Cubic(), methods)
    assert fitness.idxmax() == "random"
    assert results["fitness"].tolist() == [Cubic().evaluate(tree(t))[0] for t in results["best"]]


def test_a_toolbox_of_cases_is_judged_by_their_total():
    toolbox = Cubic().with_cases(Cubic().toolbox())
    individual = pickle.loads(pickle.dumps(toolbox.clone(toolbox.individual())))
    assert individual.fitness.weights == (-1,) * 8
    methods = {"lexicase": LexicaseGP(population=20), "swarm": GPSO(population=20)}
    results, _ = medians(toolbox, methods | {"elitist": ElitistGP(population=20)}, 100)
    totals = [Cubic().errors(tree(text)).sum() for text in results["best"]]
    assert results["fitness"].tolist() == pytest.approx(totals)


@pytest.mark.parametrize(("rescore", "fooled"), [(None, False), (False, True)])
def test_elitist_gp_sees_through_luck(rescore, fooled):
    def mostly_size(individual):
        return (-1 if len(individual) > 12 and random.random() < 0.2 else len(individual),)

    def noisy(individual):
        return (mostly_size(individual)[0] + random.random(),)

    method = ElitistGP(population=60, size=20, rescore=rescore)
    results = run_study({"p": script_toolbox(noisy)}, {"a": method}, evaluations=900, seeds=3)
    assert (results["size"].median() > 12) == fooled


def test_elitist_gp_follows_a_task_that_changes():
    wanted, generations = [3], itertools.count()

    def change():
        if next(generations) == 10:
            wanted[0] = 300
            return True

    problem = ToolboxProblem(script_toolbox(lambda one: (abs(len(one) - wanted[0]),)))
    meter = Meter(problem, 1500)
    best = ElitistGP(population=20, size=20, callback=change)(problem, meter)
    assert best.fitness.values == (abs(len(best) - 300),)
    assert (len(best) > 200, meter.spent) == (True, 1500)


def test_the_rivals_size_limit_yields_to_better_trees():
    toolbox = script_toolbox(lambda one: (abs(len(one) - 400),))
    method = ElitistGP(population=20, size=20)
    assert run_study({"p": toolbox}, {"a": method}, evaluations=900, seeds=1)["size"][0] > 390


def error_and_size(individual):
    return squared_error(individual)[0], len(individual)


def test_objectives_are_judged_by_the_hypervolume_of_a_true_front():
    toolbox = script_toolbox(error_and_size, kind="MinimalTwo")
    toolbox.register("select", tools.selNSGA2)
    methods = {"NSGA-II": NSGA2(population=40, size=20), "swarm": GPSO(population=40)}
    results, fitness = medians(ToolboxProblem(toolbox, reference=(1, 30)), methods, 900)
    assert fitness.idxmin() == "random"
    for run in results.itertuples():
        front = [error_and_size(tree(text)) for text in run.front_trees]
        assert run.front == list(map(list, front))
        # With whole sizes, the area is a sum of strips one node wide.
        strips = [1 - min([1] + [e for e, size in front if size <= n]) for n in range(30)]
        assert run.fitness == pytest.approx(sum(strips))
    assert "median hypervolume" in experiments.table(results)


def test_a_problem_that_returns_two_values_has_two_objectives(tmp_path):
    problem = Cubic()
    problem.evaluate = error_and_size
    methods = {"swarm": GPSO(population=20), "GP": experiments.SimpleGP(population=20)}
    results = run_study({"p": problem}, methods, evaluations=80, seeds=1, out=tmp_path / "runs")
    assert (results["fitness"] > 0).all()
    assert experiments.load_results(tmp_path / "runs").equals(results)


def test_runs_without_a_reference_share_one_beyond_all_fronts():
    run = {"problem": "p", "weights": [1, -1], "reference": None, "front_curve": [[1, 10, 0]]}
    rows = with_hypervolumes([run | {"front": [[10, 0]]}, run | {"front": [[0, 20]]}])
    assert rows[0]["reference"] == [-1, 22]
    assert [row["fitness"] for row in rows] == [11 * 22, 1 * 2]


def test_the_subtree_swap_is_deap_s_on_untyped_trees():
    def children(crossover):
        random.seed(3)
        return [crossover(random_tree(MIXED), random_tree(MIXED)) for _ in range(30)]

    assert children(swap_subtrees) == children(gp.cxOnePoint)


def test_typed_runs_repeat_in_other_processes():
    code = """
import sys
from functools import partial
from deap import gp
import deap_gpso
from deap_gpso.experiments import Crowding, ElitistGP, SimpleGP
from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.run import run_method, seeded_problem
from deap_gpso.operators.semantic import semantic_primitives
from tests.support import script_toolbox

class Hashed(type):  # stands in for the addresses of classes, which differ between processes
    __hash__ = lambda kind: hash(kind.__name__)

kinds = [Hashed(name, (), {}) for name in "abcd"]
pset = gp.PrimitiveSetTyped("typed", [float, *kinds], float)
for kind in (float, *kinds):
    pset.addPrimitive(max, [float, *kinds[:2]], kind, name="f" + kind.__name__)
    pset.addPrimitive(max, kinds[2:], kind, name="g" + kind.__name__)
toolbox = script_toolbox(lambda tree: (abs(len(str(tree)) - 333),), pset)
for method in (SimpleGP(population=20), Crowding(population=20), ElitistGP(population=20, size=9)):
    print(run_method(method, Meter(seeded_problem(toolbox, 0), 200))[0])
expr, ops = partial(gp.genFull, min_=0, max_=1), semantic_primitives(pset)
print(*deap_gpso.initEDDA(toolbox, 3, expr=expr, ops=ops, gsgp_share=0, deme_size=9))
"""
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }
    assert len(printed) == 1
