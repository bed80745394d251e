import json
import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import gp

from deap_gpso import eaGPSO
from deap_gpso.operators.semantic import cxGeometricSemantic, semantic_primitives
from deap_gpso.vectorfield import RuleProblem, VectorField, simulate

FIELD = VectorField.named("tornado")
small_problem = partial(RuleProblem, optima=4, runs=2, steps=20)


def raised_bowl(offsets):
    return 7 + (offsets**2).sum(axis=1)


def test_random_trees_use_every_terminal_and_function_of_the_paper():
    random.seed(0)
    names = {
        node.value if isinstance(getattr(node, "value", 0), str) else node.name
        for tree in small_problem(FIELD).toolbox().population(n=50)
        for node in tree
    }
    terminals = {"x", "v", "pbest", "gbest", "centre", "spread", "C", "R"}
    functions = {"add", "sub", "mul", "sin_angle", "cos_angle", "dot", "cross", "logistic"}
    assert names == terminals | functions


@pytest.mark.parametrize(("options", "share"), [({}, 0.5), ({"warm_start": False}, 0)])
def test_a_warm_start_makes_half_the_rules_distinct_variants_of_standard_pso(options, share):
    random.seed(0)
    problem = small_problem(FIELD, **options)
    shape = [node.name for node in problem.standard_rule()]
    population = problem.toolbox().population(n=300)
    variants = {str(tree) for tree in population if [node.name for node in tree] == shape}
    assert len(variants) == pytest.approx(300 * share, rel=0.2)


def test_semantics_average_the_runs_and_fitness_is_their_distance_from_the_target():
    problem = small_problem(FIELD, objective=raised_bowl, seed=3)
    errors = simulate(FIELD, optima=4, runs=2, steps=20, seed=3).best_values
    rule = problem.standard_rule()
    np.testing.assert_allclose(problem.semantics(rule), 7 + errors.mean(axis=1))
    assert problem.evaluate(rule) == pytest.approx((errors.mean(),))


def test_fitness_is_repeatable_and_leaves_the_global_generator_alone():
    problem = small_problem(FIELD)
    rule, state = problem.standard_rule(), random.getstate()
    assert problem.evaluate(rule) == pickle.loads(pickle.dumps(problem)).evaluate(rule)
    assert random.getstate() == state


def test_unseen_cases_are_new_but_given_optima_stay():
    problem = small_problem(FIELD)
    seen, unseen = problem.settings(), problem.unseen().settings()
    assert {key for key in seen if seen[key] != unseen[key]} == {"optima", "starts", "draws"}
    assert not np.isin(problem.unseen().optima, problem.optima).any()
    assert small_problem(FIELD, optima=[(1, 2)]).unseen().optima.tolist() == [[1, 2]]


def test_measures_set_a_rule_beside_standard_pso(rule):
    problem = small_problem(FIELD)
    standard, drifting = problem.standard_rule(), rule("0.0")
    assert problem.measures(drifting) == {
        "test_error": problem.unseen().evaluate(drifting)[0],
        "standard_fitness": problem.evaluate(standard)[0],
        "standard_test_error": problem.unseen().evaluate(standard)[0],
    }


def test_settings_tell_apart_everything_that_decides_a_score():
    variants = [
        {},
        {"warm_start": False},
        {"field": VectorField(FIELD.u, -FIELD.v, push="cells")},
        {"drift": True},
        {"field": VectorField(FIELD.u, FIELD.v)},
        *({"field": VectorField([FIELD.u] * 2, [FIELD.v] * 2, times=[0, t])} for t in (1, 2)),
        {"objective": lambda offsets: np.abs(offsets).sum(axis=1)},
        {"objective": lambda offsets: np.abs(offsets).max(axis=1)},
        *({name: 5} for name in ("optima", "runs", "particles", "steps", "max_speed", "seed")),
        *({name: 0.5} for name in ("noise", "position_noise")),
        *({"launch": launch} for launch in ("together", (1, 2))),
        {"field": VectorField([FIELD.u] * 2, [FIELD.v] * 2, times=[0, 2]), "departure": 2},
    ]
    problems = [small_problem(**{"field": FIELD} | variant) for variant in [*variants, {}]]
    assert len({json.dumps(problem.settings()) for problem in problems}) == len(variants)


@pytest.mark.parametrize(
    "objective",
    [
        lambda offsets: ((offsets - 1) ** 2).sum(axis=1),
        lambda offsets: np.exp(-(offsets**2).sum(axis=1)),
        lambda offsets: 100 * (offsets[:, 1] - offsets[:, 0] ** 2) ** 2 + (1 - offsets[:, 0]) ** 2,
    ],
)
def test_an_objective_that_is_not_lowest_at_the_origin_is_refused(objective):
    with pytest.raises(ValueError, match="Shift its minimum"):
        small_problem(FIELD, objective=objective)


def test_a_tall_rule_survives_pickle_and_text(tall_rule, rule):
    problem = small_problem(FIELD)
    assert tall_rule.height > 1000
    for saved in (pickle.loads(pickle.dumps(tall_rule)), rule(str(tall_rule))):
        assert problem.evaluate(saved) == problem.evaluate(tall_rule)


def test_crossing_a_rule_with_itself_keeps_its_velocities(rule):
    """A mask that held R would weigh the two copies by shares that do not sum to 1."""
    random.seed(0)
    problem = small_problem(FIELD)
    ops, expr = semantic_primitives(problem.pset), partial(gp.genFull, min_=2, max_=2)
    state = [*np.random.default_rng(0).random((3, 5, 2)), (0, 0)]
    for _ in range(20):
        for child in cxGeometricSemantic(rule("x"), rule("x"), expr, ops=ops):
            np.testing.assert_allclose(problem.compile(child)(*state), state[0])


def test_gpso_evolves_better_rules_than_it_starts_with():
    random.seed(0)
    problem = small_problem(FIELD, warm_start=False)
    toolbox = problem.toolbox()
    population = toolbox.population(n=30)
    initial = min(map(problem.evaluate, population))
    population, _ = eaGPSO(population, toolbox, 20, verbose=False)
    assert min(tree.fitness.values for tree in population)[0] < initial[0] / 2
