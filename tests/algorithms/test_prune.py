import itertools
import math
import operator
import random
from statistics import mean

import numpy as np
import pytest
from deap import base, creator, gp
from hypothesis import given, settings
from hypothesis import strategies as st

from deap_gpso import Evaluator, prune
from tests.support import (
    MIXED,
    TYPED,
    chain,
    forest_toolbox,
    is_sound,
    random_tree,
    script_toolbox,
    spy_on,
    tree,
)

POINTS = [Evaluator(MIXED, x, 1, 2) for x in (-1, -0.5, 0.25, 1)]
LAW = "add(mul(x, x), x)"
BLOATED = "add(mul(mul(y, x), choose(z, x, sin(z))), add(x, mul(sub(y, y), cos(mul(x, z)))))"


def misses(individual):
    return tuple(abs(run(individual) - run(tree(LAW))) for run in POINTS)


def error(individual):
    return (sum(misses(individual)),)


def individual_of(text, weights=(-1.0,), fitness=base.Fitness):
    made = creator.Minimal(tree(text))
    made.fitness = type("Fitness", (fitness,), {"weights": weights})()
    return made


def test_dead_code_goes_and_the_original_stays():
    original = individual_of(BLOATED)
    original.fitness.values, original.label = (123,), "mine"
    state = random.getstate()
    pruned = prune(original, script_toolbox(error))
    assert (str(pruned), pruned.fitness.values) == (LAW, (0,))
    assert (type(pruned), pruned.label) == (creator.Minimal, "mine")
    assert (str(original), original.fitness.values) == (BLOATED, (123,))
    assert random.getstate() == state


@pytest.mark.parametrize(
    ("text", "expected"),
    [("sub(z, sub(z, x))", "x"), ("mul(x, sub(mul(x, x), sub(mul(x, x), x)))", "mul(x, x)")],
)
def test_edits_that_only_help_together_are_found(text, expected):
    def same_outputs(individual):
        return (all(run(individual) == run(tree(text)) for run in POINTS),)

    assert str(prune(individual_of(text, (1.0,)), script_toolbox(same_outputs))) == expected


def test_a_branch_gives_way_to_a_leaf_from_elsewhere():
    toolbox = script_toolbox(lambda it: (abs(Evaluator(MIXED, 6, 2, 3)(it) - 36),))
    assert str(prune(individual_of("mul(x, mul(y, z))"), toolbox)) == "mul(x, x)"


@settings(max_examples=25)
@given(st.integers(), st.integers(1, 150))
def test_a_typed_tree_stays_sound_gets_no_worse_and_keeps_to_the_budget(seed, budget):
    random.seed(seed)
    run = Evaluator(TYPED, 0.5, 3)
    toolbox = script_toolbox(lambda it: (round(abs(run(it) - 1), 1),), TYPED)
    original = creator.Minimal(random_tree(TYPED, 2, 4))
    (before,), seen = toolbox.evaluate(original), spy_on(toolbox)
    pruned = prune(original, toolbox, max_evaluations=budget)
    assert len(seen) <= budget
    assert all(is_sound(each, TYPED) and each.height <= original.height for each in seen)
    assert pruned.fitness.values == toolbox.evaluate(pruned) <= (before,)


def test_every_tree_of_a_list_is_pruned():
    toolbox = forest_toolbox()
    toolbox.register("evaluate", lambda trees: (sum(error(part)[0] for part in trees),))
    pruned = prune(creator.Forest([tree(BLOATED), tree(f"mul(y, {LAW})")]), toolbox)
    assert (type(pruned), list(map(str, pruned))) == (creator.Forest, [LAW, LAW])


def test_no_case_or_objective_is_given_up_for_another():
    # x alone is better on the first case and in total, and worse on the last.
    scores = {"sin(cos(x))": (5, 1), "sin(x)": (5, 1), "cos(x)": (6, 0), "x": (0, 2)}
    toolbox = script_toolbox(lambda it: scores[str(it)])
    assert str(prune(individual_of("sin(cos(x))", (-1.0, -1.0)), toolbox)) == "sin(x)"
    assert str(prune(individual_of(BLOATED, (-1.0,) * 4), script_toolbox(misses))) == LAW


def test_a_fitness_with_its_own_order_has_its_say():
    class Nearest(base.Fitness):
        def __lt__(self, other):
            return abs(self.values[0] - 3) > abs(other.values[0] - 3)

    original = individual_of("sin(sin(sin(x)))", fitness=Nearest)
    assert len(prune(original, script_toolbox(lambda it: (len(it),)))) == 2


@pytest.mark.parametrize("spoil", [lambda: (math.nan,), lambda: (1 / 0,)])
def test_nan_and_errors_are_worse_than_any_number(spoil):
    toolbox = script_toolbox(lambda it: spoil() if len(it) < 3 else (7,))
    assert len(prune(individual_of("sin(sin(sin(sin(x))))"), toolbox)) == 3


def test_anything_matches_nan_but_the_original_must_run():
    toolbox = script_toolbox(lambda it: (math.nan if len(it) > 1 else 7,))
    assert prune(individual_of("sin(sin(x))"), toolbox).fitness.values == (7,)
    with pytest.raises(ZeroDivisionError):
        prune(individual_of("sin(x)"), script_toolbox(lambda _: (1 / 0,)))


def test_a_violated_constraint_is_worse_and_a_value_may_be_an_array():
    def evaluate(individual):
        individual.fitness.constraint_violation = [len(individual) < 3]
        return None if len(individual) < 3 else (np.array([7.0]),)

    original = individual_of("sin(sin(sin(sin(x))))", fitness=base.ConstrainedFitness)
    pruned = prune(original, script_toolbox(evaluate))
    assert (len(pruned), pruned.fitness.values) == (3, (7,))


def test_the_scripts_decorators_and_limits_hold():
    toolbox = script_toolbox(lambda _: (0,))
    original = individual_of("sin(sin(sin(sin(x))))")
    toolbox.decorate("mate", gp.staticLimit(lambda it: -len(it), -2))
    assert len(prune(original, toolbox)) == 2
    toolbox.decorate("evaluate", lambda plain: lambda it: plain(it) if len(it) > 2 else (1,))
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 17))
    assert len(prune(original, toolbox)) == 3


def test_a_tree_too_high_for_compile_is_pruned():
    toolbox = script_toolbox(lambda it: (len(it) not in (1, 1501),))
    assert len(prune(creator.Minimal(chain("sin", 1500)), toolbox)) == 1


def noise_source(kind, seed):
    random.seed(seed)
    np.random.seed(seed)
    return {"random": random.gauss, "numpy": np.random.normal}.get(kind, random.Random(seed).gauss)


@pytest.mark.parametrize("kind", ["random", "numpy", "its own"])
def test_under_noise_dead_code_goes_and_luck_is_not_chased(kind):
    # Each cos is worth half the noise's deviation, so a single score would often drop one.
    def truth(individual):
        return -0.5 * sum(node.name == "cos" for node in individual)

    claims, sizes = [], []
    for seed in range(3):
        gauss = noise_source(kind, seed)
        toolbox = script_toolbox(lambda it, gauss=gauss: (truth(it) + gauss(0, 1),))
        seen = spy_on(toolbox)
        pruned = prune(individual_of("sin(cos(add(cos(sin(x)), sin(mul(y, cos(z))))))"), toolbox)
        assert truth(pruned) == -1.5
        sizes.append(len(pruned))
        assert len(seen) <= 2000
        claims += pruned.fitness.values
    assert (min if kind == "its own" else max)(sizes) == 6
    assert mean(claims) == pytest.approx(-1.5, abs=0.3)


def test_a_simulation_that_sometimes_fails_does_not_excuse_a_worse_tree():
    calls = itertools.count()
    toolbox = script_toolbox(lambda it: (math.nan,) if next(calls) % 5 == 1 else error(it))
    pruned = prune(individual_of(f"mul(y, {LAW})"), toolbox, max_evaluations=600)
    assert str(pruned) == LAW


@pytest.mark.parametrize("penalty", [1e6, math.inf, math.nan])
def test_a_rare_penalty_does_not_excuse_a_worse_tree(penalty):
    exact = {}
    for seed in range(12):
        draw = random.Random(seed).random

        def evaluate(individual, draw=draw):
            text = str(individual)
            exact[text] = exact.get(text) or error(individual)
            return (penalty,) if draw() < 0.05 else exact[text]

        pruned = prune(individual_of(f"mul(y, {LAW})"), script_toolbox(evaluate))
        assert error(pruned) == (0,), seed


@pytest.mark.parametrize(("weight", "start"), [(-1.0, 200), (1.0, 200), (-1.0, -200), (1.0, -200)])
@pytest.mark.parametrize(("tolerance", "size"), [(0, 11), (0.01, 9), (0.02, 6), (0.5, 1)])
def test_the_tolerance_bounds_the_whole_loss_and_not_that_of_each_edit(
    weight, start, tolerance, size
):
    # Each node that goes costs 0.75, and 1% of the fitness is 2.
    toolbox = script_toolbox(lambda it: (start - weight * 0.75 * (11 - len(it)),))
    original = individual_of(str(chain("sin", 10)), (weight,))
    pruned = prune(original, toolbox, tolerance=tolerance)
    assert (len(pruned), pruned.fitness.values) == (size, toolbox.evaluate(pruned))


@pytest.mark.parametrize("kind", ["random", "its own"])
def test_the_tolerance_holds_under_noise(kind):
    gauss = noise_source(kind, 1)
    toolbox = script_toolbox(lambda it: (100 + 2 * (6 - len(it)) + gauss(0, 0.5),))
    assert len(prune(individual_of(str(chain("sin", 5))), toolbox, tolerance=0.05)) == 4


def test_a_tree_that_refers_to_its_parents_is_pruned_inside_them():
    original = individual_of(f"@1 = {BLOATED}  mul(y, @1)")
    assert str(prune(original, script_toolbox(error))) == LAW


def test_a_candidate_that_was_lucky_once_is_not_returned():
    lucky = iter([(0,)])
    toolbox = script_toolbox(lambda it: (0,) if len(it) > 1 else next(lucky, (9,)))
    assert str(prune(individual_of("sin(sin(x))"), toolbox)) == "sin(x)"


def test_bad_input_is_named():
    with pytest.raises(TypeError, match="with a fitness"):
        prune(tree("x"), script_toolbox())
    with pytest.raises(ValueError, match="no 'evaluate'"):
        prune(individual_of("x"), base.Toolbox())
    with pytest.raises(ValueError, match="max_evaluations"):
        prune(individual_of("x"), script_toolbox(), max_evaluations=0)
    with pytest.raises(ValueError, match=r"pass 0\.01"):
        prune(individual_of("x"), script_toolbox(), tolerance=1)
