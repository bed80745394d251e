import itertools
import math
import tracemalloc

import numpy as np
import pytest
from deap import gp

from deap_gpso.vectorfield import VectorField, simulate
from deap_gpso.vectorfield.flight.objectives import OBJECTIVES

TORNADO = VectorField.named("tornado")


def plain_value(nodes, inputs, draws):
    """The rule language for one particle, written from its definition."""
    node = next(nodes)
    if not node.arity:
        value = next(draws) if node.value == "R" else inputs.get(node.value, node.value)
        return np.ones(2) * value
    a, b = [*(plain_value(nodes, inputs, draws) for _ in range(node.arity)), None][:2]
    name = node.name.removeprefix("gs_")
    if name == "logistic":
        return 1 / (1 + np.exp(np.minimum(-a, 700)))
    if name in ("add", "sub", "mul"):
        return {"add": a + b, "sub": a - b, "mul": a * b}[name]
    dot, cross = a[0] * b[0] + a[1] * b[1], a[0] * b[1] - a[1] * b[0]
    lengths = math.sqrt(sum(a * a)) * math.sqrt(sum(b * b))
    sin, cos = (cross / lengths, dot / lengths) if lengths else (0, 0)
    return np.ones(2) * {"dot": dot, "cross": cross, "sin_angle": sin, "cos_angle": cos}[name]


def plain_push(field, x, v):
    """Cut the move at every grid line, and look up the middle of each piece."""
    counts = field.u.shape[::-1]
    lines = [np.linspace(*edges, n + 1) for edges, n in zip(field.bounds, counts, strict=True)]
    times = [(line - x[k]) / v[k] for k in (0, 1) if v[k] for line in lines[k]]
    cuts = sorted([0, 1, *(time for time in times if 0 < time < 1)])
    cells = set()
    for time in [0, *((a + b) / 2 for a, b in itertools.pairwise(cuts))]:
        point = x + time * v
        if all(lines[k][0] <= point[k] <= lines[k][-1] for k in (0, 1)):
            cells.add(tuple(np.searchsorted(lines[k][1:-1], point[k], "right") for k in (1, 0)))
    return sum(np.array([field.u[cell], field.v[cell]]) for cell in cells)


def test_the_kernel_equals_a_plain_simulator_on_random_rules(random_rules, uneven_field):
    """Each step starts from the kernel's state, since swarms amplify rounding errors."""
    for seed, rule in enumerate(random_rules):
        # 166 cases fill more than one block of swarms, and the last is in a partial one.
        options = {"optima": 83, "runs": 2, "particles": 5, "steps": 4, "max_speed": 1.5}
        flight = simulate(uneven_field, rule, seed=seed, paths=True, **options)
        optimum, run = [(0, 0), (82, 1)][seed % 2]
        x, v = flight.paths.positions[optimum, run], flight.paths.velocities[optimum, run]
        errors = ((x - flight.optima[optimum]) ** 2).sum(axis=-1)
        for time, i in itertools.product(range(4), range(5)):
            seen = errors[: time + 1]
            centre = x[time].mean(axis=0)
            inputs = {
                "x": x[time, i],
                "v": v[time, i],
                "pbest": x[seen[:, i].argmin(), i],
                "gbest": x[np.unravel_index(seen.argmin(), seen.shape)],
                "drift": x[time, i] - x[time - 1, i] - v[time, i] if time else 0,
                "centre": centre,
                "spread": np.mean([math.dist(point, centre) for point in x[time]]),
            }
            draws = (values[i] for values in flight.draws(time, run=run))
            velocity = plain_value(iter(rule), inputs, draws)
            velocity *= 1.5 / max(math.hypot(*velocity), 1.5)
            np.testing.assert_allclose(v[time + 1, i], velocity, atol=1e-9, err_msg=str(rule))
            end = x[time, i] + velocity + plain_push(uneven_field, x[time, i], velocity)
            np.testing.assert_allclose(x[time + 1, i], np.clip(end, (-2, 1), (4, 8)), atol=1e-9)
        assert flight.best_values[optimum, run] == errors.min()


def test_without_a_field_the_standard_rule_is_ordinary_pso():
    flight = simulate(VectorField.named("none"), max_speed=math.inf, steps=30, paths=True)
    x = flight.paths.positions[0, 0, 0]
    v, pbest = np.zeros_like(x), x.copy()

    def error(points):
        return ((points - flight.optima[0]) ** 2).sum(axis=1)

    for time in range(30):
        phi1, phi2 = itertools.islice(flight.draws(time), 2)
        v = 0.6 * v + phi1 * (pbest - x) + phi2 * (pbest[error(pbest).argmin()] - x)
        x = np.clip(x + v, -15, 15)
        pbest = np.where((error(x) < error(pbest))[:, None], x, pbest)
        np.testing.assert_allclose(flight.paths.positions[0, 0, time + 1], x, atol=1e-9)
        np.testing.assert_allclose(flight.paths.personal_bests[0, 0, time + 1], pbest, atol=1e-9)
    np.testing.assert_allclose(flight.best_positions[0, 0], pbest[error(pbest).argmin()])


def first_velocities(rule, **options):
    flight = simulate(TORNADO, rule, steps=1, max_speed=math.inf, paths=True, **options)
    return flight.paths.velocities[0, 0, 1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mul(x, x)", (9, 16)),
        ("dot(x, 2.0)", (14, 14)),
        ("cross(x, 1.0)", (-1, -1)),
        ("sin_angle(1.0, x)", [1 / 50**0.5] * 2),
        ("cos_angle(1.0, x)", [7 / 50**0.5] * 2),
        ("add(sin_angle(v, x), cos_angle(x, v))", (0, 0)),
        ("centre", (0, 0)),
        ("spread", (5, 5)),
        ("gbest", (-3, -4)),
        ("mul(1e308, x)", (0, 0)),
        ("logistic(mul(1e308, x))", (1, 1)),
        ("add(1.0, logistic(sub(mul(1e308, x), mul(1e308, x))))", (0, 0)),
    ],
)
def test_values_worked_by_hand(rule, text, expected):
    velocities = first_velocities(rule(text), particles=[(3, 4), (-3, -4)], optima=[(-9, -9)])
    np.testing.assert_allclose(velocities[0], expected)


def test_the_logistic_is_exact_to_rounding_over_its_whole_range(rule):
    starts = np.random.default_rng(0).uniform(-14, 14, (2000, 2))
    velocities = first_velocities(rule("logistic(mul(50.0, x))"), particles=starts)
    np.testing.assert_allclose(velocities, 1 / (1 + np.exp(-50 * starts)), rtol=2e-15)


def test_draws_are_uniform_and_independent_across_occurrences_steps_particles_and_runs():
    flight = simulate(TORNADO, particles=4000, runs=2, steps=0)
    columns = np.hstack(
        [
            values
            for time, run in itertools.product(range(4), range(2))
            for values in itertools.islice(flight.draws(time, run=run), 3)
        ]
    )
    assert np.histogram(columns, 10, (0, 1))[0] == pytest.approx(columns.size / 10, rel=0.03)
    correlations = np.corrcoef(np.hstack([columns[1:], columns[:-1]]).T)
    assert np.abs(correlations - np.eye(96)).max() < 0.075


def test_in_the_paper_optima_share_a_runs_start_and_do_not_affect_each_other():
    both = simulate(TORNADO, optima=[(1, 2), (-5, 7)], runs=2, paths=True)
    starts = both.paths.positions[:, :, 0]
    assert (starts[0] == starts[1]).all()
    assert (starts[0, 0] != starts[0, 1]).all()
    assert simulate(TORNADO, optima=[(-5, 7)]).best_values[0, 0] == both.best_values[1, 0]


def test_defaults_follow_the_bounds():
    larger = VectorField(64 * TORNADO.u, 64 * TORNADO.v, bounds=[(-960, 960)] * 2, push="cells")
    expected = 64**2 * simulate(TORNADO, optima=5).best_values
    np.testing.assert_allclose(simulate(larger, optima=5).best_values, expected)


@pytest.mark.parametrize(
    ("name", "at_one_two"),
    [("sphere", 5), ("rosenbrock", 101), ("ackley", 20 - 20 * math.exp(-0.2 * 2.5**0.5))],
)
def test_built_in_objectives_are_zero_at_the_optimum(name, at_one_two):
    assert OBJECTIVES[name](np.array([[0.0, 0], [1, 2]])) == pytest.approx([0, at_one_two])


def test_a_users_objective_steers_the_swarm_and_nan_never_leads():
    def patchy(offsets):
        return np.where(offsets[:, 0] < 0, np.nan, np.abs(offsets).sum(axis=1))

    flight = simulate(VectorField.named("none"), objective=patchy, optima=[(4, 4)], runs=5)
    assert (flight.best_positions[..., 0] >= 4).all()
    assert np.median(flight.best_values) < 0.01


def test_memory_does_not_grow_with_steps():
    def peak(steps):
        tracemalloc.start()
        simulate(TORNADO, optima=10, steps=steps)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)  # loads the kernels
    assert peak(1000) < 1.2 * peak(10)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"field": "tornado"}, TypeError, "VectorField.named"),
        ({"rule": "add(x, v)"}, TypeError, "parse_tree"),
        ({"rule": []}, ValueError, "one whole tree"),
        ({"rule": [gp.Terminal("y", True, object)]}, ValueError, "got 'y'"),
        ({"rule": [gp.Terminal(math.nan, False, object)]}, ValueError, "finite number"),
        ({"rule": [gp.Primitive("div", [], object)]}, ValueError, "got 'div'"),
        ({"objective": "bowl"}, ValueError, "sphere, rosenbrock, ackley"),
        ({"objective": np.sum}, ValueError, r"\(20,\), got \(1,\)"),
        ({"optima": (1, 2)}, ValueError, r"\[\(x, y\)\]"),
        ({"optima": [(1, 99)]}, ValueError, r"point \[1.0, 99.0\]"),
        ({"particles": 0}, ValueError, "particles"),
        ({"runs": 1.5}, ValueError, "runs"),
        ({"steps": -1}, ValueError, "steps"),
        ({"max_speed": math.nan}, ValueError, "max_speed"),
        ({"steps": 10**9}, ValueError, "at most 100,000"),
        ({"optima": 10**12}, ValueError, "At most 5,000,000 particles"),
        ({"optima": 1000, "steps": 10_000, "paths": True}, ValueError, "20,000,000 moves"),
        ({"seed": None}, ValueError, "seed"),
    ],
)
def test_bad_input_is_explained(options, error, message):
    with pytest.raises(error, match=message):
        simulate(**{"field": TORNADO} | options)
