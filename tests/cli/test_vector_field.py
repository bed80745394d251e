import json
import runpy

import numpy as np
import pytest

from deap_gpso import parse_tree
from deap_gpso.cli import main
from deap_gpso.vectorfield import RuleProblem, VectorField, equation

SMALL = ["run", "vector-field", "--optima", "2", "--runs", "1", "--steps", "5", "--population", "4"]


@pytest.fixture
def run(capsys):
    def run(*options):
        assert main([*SMALL, "--evaluations", "200", "--json", *map(str, options)]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("method", ["gpso", "gp", "gsgp", "mix-12.5"])
def test_the_report_is_true_of_the_rule_it_prints(run, method):
    result = run("--field", "wave", "--method", method, "--objective", "ackley", "--seed", 3)
    options = {"objective": "ackley", "optima": 2, "runs": 1, "steps": 5, "seed": 3}
    problem = RuleProblem(VectorField.named("wave"), **options)
    rule = parse_tree(result["best"], problem.pset)
    expected = problem.measures(rule) | {
        "fitness": problem.evaluate(rule)[0],
        "equation": equation(rule),
        "size": len(rule),
        "evaluations": 200,
    }
    assert result.items() >= expected.items()


def test_the_report_sets_both_rivals_beside_the_rule(run):
    result = run("--field", "cross", "--radius", 3)
    problem = RuleProblem(VectorField.named("cross"), optima=2, runs=1, steps=5)
    tuned = problem.tuned_rule(200)
    assert result["tuned_equation"] == equation(tuned)
    rule = parse_tree(result["best"], problem.pset)
    for prefix, flown in (("", rule), ("standard_", problem.standard_rule()), ("tuned_", tuned)):
        squares = problem.unseen().fly(flown).best_values
        assert result[f"{prefix}test_error"] == pytest.approx(squares.mean())
        assert result[f"{prefix}median_distance"] == pytest.approx(np.median(squares**0.5))
        assert result[f"{prefix}within_radius"] == (squares <= 9).mean()


def test_by_default_each_training_flight_has_its_own_start_also_on_resuming(tmp_path, capsys):
    command = [
        "run",
        "vector-field",
        "--steps",
        "4",
        "--particles",
        "3",
        "--population",
        "6",
        "--json",
        "--checkpoint",
    ]
    problem = RuleProblem(VectorField.named("tornado"), optima="picked", steps=4, particles=3)
    starts = problem.fly(problem.standard_rule(), paths=True).paths.positions[:, 0, 0, 0]
    assert len(np.unique(starts, axis=0)) == 256
    for evaluations in ("18", "30"):
        assert main([*command, str(tmp_path / "run.json"), "--evaluations", evaluations]) == 0
        result = json.loads(capsys.readouterr().out)
        assert (result["fitness"],) == problem.evaluate(parse_tree(result["best"], problem.pset))


def test_an_export_that_cannot_be_written_is_refused_before_the_search(tmp_path, monkeypatch):
    monkeypatch.setattr(RuleProblem, "evaluate", lambda *_: pytest.fail("It searched."))
    (tmp_path / "file").touch()
    assert main([*SMALL, "--export", str(tmp_path / "file" / "rule.py")]) == 2


def test_methods_and_starts_reach_the_search(run, monkeypatch):
    # The choice on held-out flights may fall on an early rule, which searches can share.
    monkeypatch.setattr(RuleProblem, "choose", lambda _, rules: rules[0])
    monkeypatch.setattr("deap_gpso.cli.vector_field.pruned", lambda rule, _: rule)

    def best(*options):
        return run("--method", *options)["best"]

    assert best("gp") == best("mix-0") != best("gp", "--start", "ramped")
    assert best("gpso") == best("gpso", "--start", "warm") != best("gpso", "--start", "ramped")
    assert best("gp", "--start", "warm") != best("gp", "--start", "ramped")
    assert best("gsgp") == best("mix-100")
    assert "gs_add" in best("gsgp")
    assert "gs_add" not in best("gp")


def test_a_measured_field_goes_in_and_a_module_comes_out(run, tmp_path):
    np.savez(tmp_path / "wind.npz", u=np.ones((3, 4)), v=np.eye(3, 4), bounds=((0, 400), (0, 200)))
    result = run("--field", tmp_path / "wind.npz", "--export", tmp_path / "out" / "rule.py")
    module = runpy.run_path(tmp_path / "out" / "rule.py")
    assert module["MAX_SPEED"] == 20
    problem = RuleProblem(VectorField.named("none"), max_speed=20, drift=True)
    compiled = problem.compile(parse_tree(result["best"], problem.pset))
    state = [*np.random.default_rng(0).random((3, 5, 2)), (0, 0)]
    np.testing.assert_array_equal(
        module["velocity"](*state, np.random.default_rng(1), drift=state[0]),
        compiled(*state, np.random.default_rng(1), drift=state[0]),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--field", "storm"], "or .npz file, got 'storm'"),
        (["--field", "partial.npz"], "no array named v or bounds"),
        (["--start", "edda"], "--start edda does not apply"),
        (["--method", "gp", "--inertia", "0.5"], "--inertia does not apply"),
        (["--export", "partial.npz"], "a .py file"),
        (["--dt", "60"], "--dt applies to NetCDF and CSV"),
        (["--radius", "nan"], "positive length"),
        (["--steps", "1000000000"], "at most 100,000"),
        (["--optima", "1000000000"], "At most 5,000,000 particles"),
        (["--particles", "5000"], "at most 1,000 particles"),
        (["--max-speed", "0"], "max_speed must be positive"),
    ],
)
def test_bad_options_are_explained(options, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("partial.npz", u=np.ones((2, 2)))
    assert main([*SMALL, *options]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("method", ["mix-101", "mix", "mix--5", "edda"])
def test_unknown_methods_are_refused(method, capsys):
    with pytest.raises(SystemExit):
        main([*SMALL, "--method", method])
    assert "mix-M with M from 0 to 100" in capsys.readouterr().err
