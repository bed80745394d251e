import os
import random
import signal
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from functools import partial, wraps

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from deap import creator, gp, tools
from distributed import LocalCluster

from deap_gpso import experiments, parse_tree
from deap_gpso.experiments import GPSO, Crowding, MutationSearch, RandomSearch, SimpleGP, run_study
from deap_gpso.problems import Problem, Regression, SantaFeAnt, Sextic, ToolboxProblem
from tests.support import MIXED, forest_toolbox, script_toolbox, squared_error, tree

METHODS = {"swarm": GPSO(population=30), "GP": SimpleGP(population=30)}
study = partial(run_study, {"sextic": Sextic}, evaluations=150, seeds=2)


def untimed(results):
    return results.drop(columns="seconds").to_dict("records")


def test_every_method_gets_the_same_budget_and_leaves_a_tree_that_scores_as_stated():
    methods = METHODS | {"a": Crowding(), "b": RandomSearch(), "c": MutationSearch(paper=True)}
    methods["d"] = experiments.ElitistGP(population=30, size=20)
    ant = SantaFeAnt()
    results = run_study({"ant": ant}, methods, evaluations=257, seeds=[7])
    assert list(results["evaluations"]) == [257] * 6
    for run in results.itertuples():
        best = parse_tree(run.best, ant.pset)
        assert (ant.evaluate(best)[0], len(best)) == (run.fitness, run.size)
        assert run.curve[-1][1] == run.fitness


def test_a_run_ends_at_the_optimum():
    results = run_study({"easy": SantaFeAnt(trail=["S##"])}, METHODS, evaluations=999, seeds=1)
    assert results["solved"].all()
    assert results["evaluations"].max() < 30


def test_local_processes_and_a_cluster_give_identical_results():
    methods = METHODS | {
        "own": lambda problem, evaluate: RandomSearch(population=3)(problem, evaluate)
    }
    expected = untimed(study(methods))
    assert untimed(study(methods, jobs=2)) == expected
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with LocalCluster(n_workers=1, **options) as cluster:
        assert untimed(study(methods, seeds=1, scheduler=cluster.scheduler_address)) == expected[:3]


@pytest.mark.parametrize("jobs", [1, 2])
def test_threads_of_joblib_do_not_change_the_results(jobs):
    expected = untimed(study(METHODS, evaluations=600))
    call = partial(study, METHODS, evaluations=600, jobs=jobs)
    with joblib.parallel_config("threading"):
        assert untimed(call()) == expected
    with warnings.catch_warnings(action="ignore"):  # joblib's, that nested loops take turns
        nested = joblib.Parallel(2, "threading")(joblib.delayed(call)() for _ in range(2))
    assert list(map(untimed, nested)) == [expected] * 2


def test_a_wrong_option_raises_before_any_run():
    with pytest.raises(ValueError, match="mutpb"):
        study({"first": lambda *run: pytest.fail("it ran"), "b": GPSO(options={"mutpb": 5})})


def test_a_killed_study_resumes_without_repeating_or_losing_runs(tmp_path):
    out = tmp_path / "runs.jsonl"
    code = f"from tests.experiments.test_study import *;study(METHODS, seeds=500, out={str(out)!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while not out.exists() or out.read_text().count("\n") < 3:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    stored = out.read_text()
    out.write_text(stored + stored[:40])  # as if killed while writing
    seeds = stored.count("\n") // 2 + 2
    resumed = study(METHODS, seeds=seeds, out=out)
    assert out.read_text().startswith(stored)
    assert untimed(resumed) == untimed(study(METHODS, seeds=seeds))
    assert len(pd.read_json(out, lines=True)) == len(experiments.load_results(out)) == 2 * seeds


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_runs_end_with_their_study_or_their_dask_worker(tmp_path, on_cluster, ending):
    code = f"""
import os, pathlib, time
from distributed import LocalCluster
from deap_gpso import experiments, problems
def endless(problem, evaluate):
    pathlib.Path({str(tmp_path)!r}, str(os.getpid())).touch()
    time.sleep(100)
options = dict(jobs=2)
if {on_cluster}:
    cluster = LocalCluster(1, processes=False, protocol="tcp", host="127.0.0.1",
                           dashboard_address="127.0.0.1:0")
    options = dict(scheduler=cluster.scheduler_address)
try:
    experiments.run_study(dict(a=problems.Sextic), dict(b=endless), evaluations=9, seeds=1,
                          **options)
except KeyboardInterrupt:
    input("interrupted\\n")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        while not os.listdir(tmp_path):
            assert process.poll() is None
            time.sleep(0.02)
        worker = psutil.Process(int(os.listdir(tmp_path)[0]))
        others = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(ending)  # the Dask worker is a thread of this process
        if ending == signal.SIGTERM:
            assert process.stdout.readline() == "interrupted\n"
        deadline = time.monotonic() + 20
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)
        for other in others:  # idle workers leave only after some minutes
            with suppress(psutil.NoSuchProcess):
                other.kill()
        process.communicate("\n")


def test_a_failed_run_is_reported_and_tried_again(tmp_path):
    switch = tmp_path / "mended"
    methods = {"shaky": lambda *run: switch.read_text() or METHODS["GP"](*run)}
    with pytest.warns(UserWarning, match="FileNotFoundError"):
        results = study(methods, out=tmp_path / "runs.jsonl")
    assert experiments.summarize(results).loc[0, ["runs", "failed"]].tolist() == [0, 2]
    switch.touch()
    assert study(methods, out=tmp_path / "runs.jsonl")["error"].isna().all()


def noisy_error(individual):
    return (min(squared_error(individual)[0], 5) + random.gauss(0, 1),)


def test_noisy_answers_are_scored_afresh_and_luck_ends_no_run():
    true_error = {"true": lambda individual: min(squared_error(individual)[0], 5)}
    problem = ToolboxProblem(script_toolbox(noisy_error), optimum=-1, measures=true_error)
    results = run_study({"noisy": problem}, METHODS, evaluations=300, seeds=4)
    # The mean of 30 scores has a standard error of 0.18; the luckiest of 300 is off by 2 or more.
    assert (results["fitness"] - results["true"]).abs().max() < 0.7
    assert results["noisy"].all()
    assert not results["solved"].any()
    assert set(results["evaluations"]) == {300}
    gap = (
        experiments.curves(results)["fitness"] - experiments.curves(results, column="true")["true"]
    )
    assert abs(gap.mean()) < 0.3


def test_runs_in_other_processes_do_not_share_the_noise_of_a_generator():
    rng = np.random.default_rng(0)
    toolbox = script_toolbox(lambda individual: (rng.normal(),))
    results = run_study({"noise": toolbox}, {"a": RandomSearch()}, evaluations=9, seeds=3, jobs=2)
    assert results["fitness"].nunique() == 3


def test_scores_through_the_problem_are_counted_and_others_are_an_error():
    def through_toolbox(problem, evaluate):
        toolbox = problem.toolbox()
        while True:
            toolbox.evaluate(toolbox.individual())
            problem.evaluate(toolbox.individual())

    assert set(study({"own": through_toolbox})["evaluations"]) == {150}
    with pytest.warns(UserWarning, match="no evaluation that the study could count"):
        study({"own": lambda problem, evaluate: problem.toolbox().individual()})


def test_a_method_can_catch_the_end_and_return_its_own_answer():
    def stubborn(problem, evaluate):
        try:
            RandomSearch()(problem, evaluate)
        except experiments.RunOver:
            return tree("x")

    run = run_study({"p": script_toolbox()}, {"own": stubborn}, evaluations=50, seeds=1).iloc[0]
    assert (run["best"], run["fitness"]) == ("x", pytest.approx(1 + 0.4**6 + 0.3**6 + 0.9**6))


def test_the_swarm_answers_by_its_key():
    shortest = GPSO(population=30, options={"key": lambda one: (one.fitness, -len(one))})
    flat = script_toolbox(lambda individual: (0,))
    assert run_study({"p": flat}, {"a": shortest}, evaluations=300, seeds=1)["size"][0] <= 2


class TwoTrees(Problem):
    pset = (MIXED, MIXED)

    def evaluate(self, individual):
        return (sum(squared_error(part)[0] for part in individual),)

    def settings(self):
        return {}


def test_lists_of_trees_run_and_resume(tmp_path):
    methods = METHODS | {"a": experiments.ElitistGP(population=30, size=9), "b": Crowding()}
    arguments = {"evaluations": 150, "seeds": 1, "out": tmp_path / "runs.jsonl"}
    results = run_study({"two": TwoTrees}, methods, **arguments)
    for run in results.itertuples():
        assert TwoTrees().evaluate(list(map(tree, run.best.split("; ")))) == (run.fitness,)
    assert run_study({"two": TwoTrees}, methods, **arguments).equals(results)


def test_every_method_keeps_to_the_limits_of_a_script():
    toolbox = script_toolbox(lambda individual: (-len(individual),))
    toolbox.register("mate", gp.cxOnePoint)
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(len, 40))
    methods = METHODS | {"a": experiments.ElitistGP(population=30, size=9), "b": Crowding()}
    results = run_study({"grow": toolbox}, methods, evaluations=600, seeds=1)
    assert results["size"].between(35, 40).all()


@pytest.mark.parametrize("named", [wraps, lambda operator: lambda wrapper: wrapper])
def test_every_method_keeps_to_a_limit_that_the_script_wrote_itself(named):
    def at_most_40(operator):
        @named(operator)
        def limited(*parents, **options):
            before = [toolbox.clone(parent) for parent in parents]
            children = zip(operator(*parents, **options), before, strict=True)
            return [child if len(child) <= 40 else parent for child, parent in children]

        return limited

    toolbox = script_toolbox(lambda individual: (-len(individual),))
    for name in ("mate", "mutate"):
        toolbox.decorate(name, at_most_40)
    methods = METHODS | {"a": experiments.ElitistGP(population=30, size=9), "b": Crowding()}
    results = run_study({"grow": toolbox}, methods, evaluations=600, seeds=1)
    assert results["size"].between(35, 40).all()


def test_a_script_s_operators_of_single_trees_serve_lists():
    toolbox = forest_toolbox()
    toolbox.register("evaluate", lambda trees: (-sum(map(len, trees)),))
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.mutate = script_toolbox().mutate
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(len, 40))
    methods = METHODS | {"a": experiments.ElitistGP(population=30, size=9), "b": Crowding()}
    results = run_study({"grow": toolbox}, methods, evaluations=600, seeds=1)
    assert results["size"].between(41, 80).all()


def test_deap_s_mutation_gets_the_set_of_each_tree_in_every_method():
    other = gp.PrimitiveSet("other", 1)
    other.addPrimitive(abs, 1)
    toolbox = script_toolbox(lambda trees: (-min(len(trees[1]), 30),))
    starts = [toolbox.expr, lambda: tree("abs(ARG0)", other)]
    toolbox.register("individual", tools.initCycle, creator.Forest, starts)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    problem = ToolboxProblem(toolbox, pset=[MIXED, other])
    for text in run_study({"p": problem}, METHODS, evaluations=200, seeds=1)["best"]:
        assert len(tree(text.split("; ")[1], other)) > 2


def test_curves_of_a_test_measure_end_at_the_answers():
    X = np.random.uniform(-1, 1, (60, 2))
    y = X[:, 0] * X[:, 1] ** 2 + np.sin(3 * X[:, 1])
    problem = Regression(X[:30], y[:30], test=(X[30:], y[30:]))
    results = run_study({"p": problem}, METHODS, evaluations=400, seeds=1)
    by_method = experiments.curves(results, column="test_r2").groupby("method", sort=False)
    assert by_method["test_r2"].last().tolist() == results["test_r2"].tolist()
    assert by_method["test_r2"].first().mean() < results["test_r2"].mean()
