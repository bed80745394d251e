import itertools
import math
import runpy

import numpy as np
import pytest
from deap import gp

from deap_gpso.vectorfield import RuleProblem, VectorField, equation, simulate

FIELD = VectorField.named("tornado")
PROBLEM = RuleProblem(FIELD)


@pytest.fixture
def load(tmp_path):
    numbers = itertools.count()

    def load(source):
        assert "deap" not in source
        path = tmp_path / f"rule{next(numbers)}.py"
        path.write_text(source)
        return runpy.run_path(path)["velocity"]

    return load


def assert_gives_the_simulators_velocities(function, rule, **options):
    flight = simulate(FIELD, rule, steps=3, particles=6, paths=True, **options)
    paths = flight.paths
    state = (paths.positions, paths.velocities, paths.personal_bests, paths.global_bests)
    for time in range(3):
        now = (series[0, 0, time] for series in state)
        velocities = function(*now, flight.draws(time), drift=paths.drifts[0, 0, time])
        np.testing.assert_allclose(
            velocities, paths.velocities[0, 0, time + 1], atol=1e-9, err_msg=str(rule)
        )


@pytest.mark.filterwarnings("error")
def test_exported_and_compiled_rules_give_the_simulators_velocities(
    random_rules, tall_rule, rule, load
):
    extremes = [rule(text) for text in ("mul(1e308, x)", "mul(1e300, x)", "sub(-1.0, -2.0)", "0")]
    for tree in [*random_rules, tall_rule, *extremes]:
        assert_gives_the_simulators_velocities(load(PROBLEM.export(tree)), tree)
        assert_gives_the_simulators_velocities(PROBLEM.toolbox().compile(expr=tree), tree)


def test_an_export_keeps_the_problems_speed_limit(load):
    rule = PROBLEM.standard_rule()
    for max_speed in (0.25, math.inf):
        function = load(RuleProblem(FIELD, max_speed=max_speed).export(rule))
        assert_gives_the_simulators_velocities(function, rule, max_speed=max_speed)


def test_the_standard_rule_is_equation_2():
    x, v, pbest, phi1, phi2 = np.random.default_rng(0).random((5, 7, 2))
    problem = RuleProblem(FIELD, max_speed=math.inf)
    velocity = problem.compile(problem.standard_rule(w=0.7, c1=1.2, c2=1.9))
    np.testing.assert_allclose(
        velocity(x, v, pbest, pbest[3], [phi1, phi2]),
        0.7 * v + 1.2 * phi1 * (pbest - x) + 1.9 * phi2 * (pbest[3] - x),
    )


def test_an_export_draws_each_r_afresh_or_from_the_given_generator(rule, load):
    velocity = load(PROBLEM.export(rule("sub(R, R)")))
    state = [*np.zeros((3, 4, 2)), (0, 0)]
    assert len(np.unique(velocity(*state))) == 8
    first, second = np.random.default_rng(5).random((2, 4, 2))
    np.testing.assert_array_equal(velocity(*state, np.random.default_rng(5)), first - second)
    with pytest.raises(ValueError, match="draws has too few"):
        velocity(*state, [first])
    with pytest.raises(ValueError, match="whole swarm"):
        velocity(*np.zeros((4, 2)))


def test_a_rule_that_feels_the_field_is_not_run_without_its_drift(rule, load):
    state = [*np.ones((3, 4, 2)), (0, 0)]
    for function in (load(PROBLEM.export(rule("drift"))), PROBLEM.compile(rule("drift"))):
        with pytest.raises(TypeError, match="drift=x - previous_x - v"):
            function(*state)


def test_deaps_compile_runs_a_rule_unless_it_would_repeat_a_draw(rule):
    inputs = [np.array([3.0, 4.0])] * 6
    assert gp.compile(rule("dot(x, v)"), PROBLEM.pset)(*inputs) == 25
    for text in ("mul(x, R)", "mul(0.5, R)", "logistic(R)"):
        with pytest.raises(TypeError, match=r"problem\.compile"):
            gp.compile(rule(text), PROBLEM.pset)(*inputs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sub(sub(x, v), sub(pbest, R))", "x - v - (pbest - R)"),
        ("mul(add(x, v), mul(R, 0.123456))", "(x + v) * R * 0.123"),
        ("sub(mul(-1.0, x), mul(-2.0, v))", "-1 * x - (-2 * v)"),
        ("sub(x, mul(R, add(v, x)))", "x - R * (v + x)"),
        ("gs_add(x, gs_logistic(dot(sub(x, v), spread)))", "x + logistic(dot(x - v, spread))"),
    ],
)
def test_equations_have_only_the_brackets_they_need(rule, text, expected):
    assert equation(rule(text)) == f"v' = {expected}"


def test_a_tall_rule_prints_as_a_flat_sum(tall_rule):
    assert equation(tall_rule).count(" + 0.01 * (logistic(") == 1100
