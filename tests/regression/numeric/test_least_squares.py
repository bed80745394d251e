import math
import random

import numpy as np
import pytest
from deap import gp

from deap_gpso import pad_pset, parse_tree, semantic_primitives
from deap_gpso.problems import Regression
from deap_gpso.regression.numeric.domain import is_defined
from deap_gpso.regression.numeric.kernels import derivatives, run_program
from deap_gpso.regression.operators import CONSTANT, OPERATORS

X = np.random.default_rng(0).uniform(0.5, 3, (300, 2))
Y = 4 + 3 * np.exp(-1.3 * X[:, 0]) + 0.25 * X[:, 1]


def individual(problem, text):
    return type(problem.toolbox().individual())(parse_tree(text, problem.pset))


@pytest.mark.parametrize("name", [*OPERATORS, "gs_logistic"])
def test_derivatives_agree_with_finite_differences(name):
    problem = Regression(X, Y, functions=list(OPERATORS))
    semantic_primitives(problem.pset)
    arguments = ["sub(-0.3, mul(x0, 0.2))", "sub(div(1.2, x1), 1.4)"]
    if name == "pow":
        arguments[0] = "add(0.3, x0)"
    text = f"{name}({', '.join(arguments[: problem.pset.mapping[name].arity])})"
    program = problem.interpreter.encode(parse_tree(f"mul(0.9, {text})", problem.pset))
    free, weights, vectors = np.flatnonzero(program[:, 0] == CONSTANT), X[:, 0], []
    for node in free:
        nudge = np.zeros_like(program)
        nudge[node, 1] = 1e-6
        ahead, behind = (run_program(program + sign * nudge, problem.columns) for sign in (1, -1))
        vectors.append((ahead - behind) / 2e-6)
    vectors.append(Y - run_program(program, problem.columns))
    found = derivatives(
        program, free[:, np.newaxis].copy(), np.vstack([problem.columns, Y, weights]), 0, len(Y)
    )
    np.testing.assert_allclose(found, np.array(vectors) * weights, rtol=1e-6, atol=1e-7)


def test_tuning_finds_the_constants_and_leaves_clones_alone():
    problem = Regression(X, Y)
    tree = individual(problem, "add(exp(mul(-0.6, x0)), mul(0.5, x1))")
    tree.fitness.values = problem.evaluate(tree)
    twin = problem.toolbox().clone(tree)
    problem.optimize_constants(tree, max_evaluations=60)
    constants = [node.value for node in tree if node.name == "constant"]
    assert constants == pytest.approx([-1.3, 0.25 / 3], rel=1e-5)
    assert not tree.fitness.valid
    assert problem.evaluate(twin) == twin.fitness.values


def test_plain_terminals_are_tuned_too():
    problem = Regression(X, X[:, 0] + 2 * X[:, 1])
    tree = gp.PrimitiveTree.from_string("add(x0, mul(1, x1))", problem.pset)
    problem.optimize_constants(tree)
    assert (tree[3].value, tree[3].name) == (pytest.approx(2), str(tree[3].value))


def test_tuning_random_trees_never_harms_and_keeps_to_its_budget():
    random.seed(1)
    problem, improved = Regression(X, Y), 0
    for _ in range(300):
        tree = gp.PrimitiveTree(gp.genHalfAndHalf(problem.pset, 2, 4))
        before, budget = problem.evaluate(tree)[0], random.randrange(12)
        was_defined = is_defined(problem.interpreter.encode(tree), problem.box)
        assert problem.optimize_constants(tree, max_evaluations=budget) <= budget
        assert problem.evaluate(tree)[0] <= before * (1 + 1e-6)
        assert is_defined(problem.interpreter.encode(tree), problem.box) >= was_defined
        improved += problem.evaluate(tree)[0] < 0.99 * before
    assert improved > 20


def test_what_cannot_be_tuned_is_refused():
    problem = Regression(X, Y)
    padded = parse_tree("sin(0.5, x0)", pad_pset(problem.pset))
    problem.pset.addPrimitive(math.erf, 1)
    with pytest.raises(ValueError, match="unpad"):
        problem.optimize_constants(padded)
    with pytest.raises(ValueError, match="built-in functions"):
        problem.optimize_constants(parse_tree("erf(0.5)", problem.pset))
    with pytest.raises(ValueError, match="needs linear scaling"):
        Regression(X, Y, linear_scaling=False).optimize_constants(individual(problem, "x0"))
