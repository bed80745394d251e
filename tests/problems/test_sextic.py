import pickle
import random

import numpy as np
from deap import gp

from deap_gpso.problems.sextic import Sextic
from deap_gpso.trees.text import parse_tree


def exact_plus(offset, problem):
    root = "sub(x, mul(x, mul(x, x)))"
    return parse_tree(f"add(mul({root}, {root}), {offset})", problem.pset)


def test_hits_equal_those_of_gp_compile_on_random_trees():
    random.seed(0)
    problem = Sextic()
    trees = problem.toolbox().population(300) + problem.toolbox(paper=True).population(100)
    expected = []
    for tree in trees:
        function = gp.compile(tree, problem.pset)
        errors = [function(x) - (x**6 - 2 * x**4 + x**2) for x in problem.points.tolist()]
        expected.append((sum(abs(error) < 0.01 for error in errors),))
    assert [problem.evaluate(tree) for tree in trees] == expected
    assert len(set(expected)) > 5


def test_a_hit_is_an_error_below_a_hundredth():
    problem = Sextic(seed=3)
    scores = [problem.evaluate(exact_plus(offset, problem)) for offset in (0.0099, -0.0101)]
    assert scores == [(problem.optimum,), (0,)]


def test_outputs_that_are_not_finite_are_misses():
    problem = Sextic(seed=3)
    tree = parse_tree("sub(mul(1e200, 1e200), mul(1e200, 1e200))", problem.pset)
    assert problem.evaluate(tree) == (0,)


def test_a_seed_fixes_the_points_and_leaves_the_random_module_alone():
    state = random.getstate()
    assert Sextic(seed=0).settings() == Sextic(seed=0).settings() != Sextic(seed=1).settings()
    assert random.getstate() == state


def test_without_a_seed_the_points_come_from_the_random_module():
    random.seed(5)
    first, second = Sextic().points, Sextic().points
    random.seed(5)
    assert np.array_equal(Sextic().points, first)
    assert not np.array_equal(first, second)


def test_a_pickled_problem_scores_alike():
    problem = Sextic(seed=2)
    tree = parse_tree("mul(0.1, mul(x, x))", problem.pset)
    assert pickle.loads(pickle.dumps(problem)).evaluate(tree) == problem.evaluate(tree) > (0,)


def test_errors_grow_with_the_log_of_the_distance_and_give_the_hits():
    problem = Sextic(seed=3)
    for offset, error in ((0, 0), (0.0099, 2), (-0.0101, 3), (0.031, 6), (1, 19)):
        assert problem.errors(exact_plus(offset, problem)).tolist() == [error] * 50
    for tree in problem.toolbox().population(100):
        assert (problem.fitness_of(problem.errors(tree)),) == problem.evaluate(tree)
