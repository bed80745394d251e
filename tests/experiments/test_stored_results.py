import itertools
import json
import logging
import random
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from deap import tools

from deap_gpso import Swarm, experiments
from deap_gpso.experiments import GPSO, MutationSearch, SimpleGP, load_results, run_study
from deap_gpso.problems import SantaFeAnt, Sextic, ToolboxProblem
from tests.support import script_toolbox, squared_error

HERE = Path(__file__).parent
METHODS = {"swarm": GPSO(population=30), "GP": SimpleGP(population=30)}
OPTIONS = {"walkers": 1}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "runs.jsonl"


@pytest.fixture
def study(out):
    def study(problem=Sextic, methods=METHODS, **options):
        return run_study(
            {"p": problem}, methods, **{"evaluations": 90, "seeds": 1} | options, out=out
        )

    return study


@pytest.fixture
def refused(study, out):
    def refused(reason, *arguments, **options):
        out.write_bytes(before := out.read_bytes() + b'{"format": 2, "pro')
        with pytest.raises(ValueError, match=f"other settings.*{reason}"):
            study(*arguments, **options)
        assert out.read_bytes() == before

    return refused


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_opens_whole(version):
    path = HERE / f"results-v{version}.jsonl"
    results = load_results(path)
    assert results.to_dict("records") == list(map(json.loads, path.read_text().splitlines()))
    assert experiments.summarize(results)["runs"].tolist() == [2]
    assert "swarm" in experiments.table(results)


def test_version_1_resumes_and_is_checked(out):
    out.write_bytes(old := (HERE / "results-v1.jsonl").read_bytes())
    arguments = {"evaluations": 150, "seeds": 3, "out": out}
    with pytest.raises(ValueError, match="other settings"):
        run_study({"ant": SantaFeAnt}, {"swarm": GPSO(population=31)}, **arguments)
    with pytest.warns(UserWarning, match="defaults of release 0.1.0"):
        results = run_study({"ant": SantaFeAnt}, {"swarm": METHODS["swarm"]}, **arguments)
    assert results["format"].tolist() == [1, 1, 2]
    assert results["fitness"].tolist()[:2] == [24, 14]
    assert out.read_bytes().startswith(old)


def walker(problem, evaluate):
    MutationSearch(population=OPTIONS["walkers"])(problem, evaluate)


def walk_by(steps):
    return lambda problem, evaluate: MutationSearch(population=steps)(problem, evaluate)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"evaluations": 91}, "the budget was 90 and is 91 now"),
        ({"methods": {"swarm": GPSO(population=31)}}, "population was 30 and is 31 now"),
        ({"methods": {"swarm": SimpleGP(population=30)}}, "the method was GPSO"),
        ({"methods": {"own": walk_by(2)}, "seeds": [5]}, "steps in <lambda>"),
        ({"methods": {"own": walker}}, "the code"),
        ({"problem": Sextic(seed=9)}, "the problem's points"),
    ],
)
def test_other_settings_are_refused_by_name(study, refused, change, reason):
    study(methods=METHODS | {"own": walk_by(1)})
    refused(reason, **change)


def test_a_changed_global_is_noticed(study, refused, monkeypatch):
    study(methods={"own": walker})
    monkeypatch.setitem(OPTIONS, "walkers", 2)
    refused("OPTIONS in walker", methods={"own": walker})


def test_a_changed_default_of_the_swarm_is_noticed(study, refused, monkeypatch):
    study()
    monkeypatch.setitem(Swarm.__init__.__kwdefaults__, "mutpb", 0.9)
    refused("the swarm's mutpb was .* and is 0.9 now")


def test_a_changed_table_among_the_settings_is_noticed(study, refused):
    problem, frame = Sextic(seed=0), pd.DataFrame({"a": np.arange(500.0), "b": "text"})
    problem.settings = lambda: {"frame": frame}
    study(problem)
    frame.loc[250, "a"] = 0
    refused("the problem's frame", problem)


def test_a_changed_operator_is_noticed(study, refused):
    toolbox = script_toolbox()
    study(toolbox)
    toolbox.register("select", tools.selTournament, tournsize=4)
    refused("toolbox.select", toolbox)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_evaluate_is_known_by_its_scores(study, refused, noise):
    def toolbox(offset):
        return script_toolbox(lambda one: (squared_error(one)[0] + random.gauss(offset, noise),))

    first = study(toolbox(0))
    rewritten = script_toolbox(lambda one: (random.gauss(*squared_error(one), noise),))
    assert study(rewritten).equals(first)
    refused("the fitness has changed", toolbox(0.5))


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("period", [1, 50])
def test_a_rotating_fitness_resumes(study, period, noise):
    calls = itertools.count()

    def on_next_batch(individual):
        return (squared_error(individual)[0] + random.gauss(next(calls) // period % 7, noise),)

    first = study(script_toolbox(on_next_batch), evaluations=200)
    for _ in range(3):
        assert study(script_toolbox(on_next_batch), evaluations=200).equals(first)


def test_a_changed_measure_is_noticed_and_a_new_one_filled_in(study, refused):
    others = {"luck": lambda _: time.time(), "twice": lambda tree: 2 * tree.fitness.values[0]}

    def problem(**measures):
        return ToolboxProblem(script_toolbox(), measures=measures | others)

    study(problem(nodes=len))
    results = study(problem(nodes=len, size=lambda tree: -len(tree)))
    assert results["measure_size"].tolist() == (-results["nodes"]).tolist()
    refused("the measure nodes", problem(nodes=lambda tree: len(tree) + 1))


def test_a_method_may_use_a_kernel_and_a_logger(study):
    kernel, logger = numba.njit(lambda x: x + 1), logging.getLogger("own")
    methods = {"own": lambda *run: logger.debug(kernel(1)) or walker(*run)}
    first = study(methods=methods)
    logging.getLogger("another")
    assert study(methods=methods).equals(first)


def test_what_a_method_writes_to_is_no_setting(study):
    calls = []
    methods = {"own": lambda *run: calls.append(1) or walker(*run)}
    study(methods=methods)
    study(methods=methods, seeds=2)
    assert len(calls) == 2


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        bytes.rstrip,
    ],
)
def test_a_file_that_an_editor_saved_loses_nothing(study, out, saved):
    first = study()
    out.write_bytes(content := saved(out.read_bytes()))
    assert study(seeds=2).head(2).equals(first)
    assert out.read_bytes().startswith(content)
    assert len(load_results(out)) == 4


ROW = {"format": 2, "problem": "a", "method": "b", "seed": 0, "error": "it failed"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("my notes", "Line 1 .* not the result"),
        (json.dumps(ROW) * 2, "Line 1 .* not the result"),
        (json.dumps(ROW | {"format": 99}), "newer format"),
    ],
)
def test_a_foreign_file_is_refused_and_kept(study, out, text, message):
    out.write_text(text)
    with pytest.raises(ValueError, match=message):
        study()
    assert out.read_text() == text


def test_names_that_a_file_cannot_hold_are_refused_before_the_runs(study, out):
    with pytest.raises(TypeError, match=r"names of methods .* got \('swarm', 30\)"):
        study(methods={("swarm", 30): GPSO()})
    assert not out.exists()


def test_a_second_study_on_one_file_is_refused(study):
    with pytest.warns(UserWarning, match="Another study is writing"):
        study(methods={"nested": lambda *run: study()})
    assert study()["error"].isna().all()
