import math

import numpy as np

from deap_gpso import parse_tree
from deap_gpso.problems import Regression
from deap_gpso.regression.formula import Inputs
from deap_gpso.regression.scoring import Scorer

X = np.r_[-1:-0.2:20j, 0.2:1:20j][:, np.newaxis]


def score(text, target, bar=math.inf):
    problem = Regression(X, (target - target.mean()) / target.std())
    inputs = Inputs(None, None, problem.box, problem.interpreter)
    return (
        Scorer(problem.columns, problem.target, inputs, 0)
        .score(parse_tree(text, problem.pset), bar)
        .score
    )


def test_a_spike_in_a_gap_of_the_data_is_rejected_and_a_gentle_peak_is_not():
    x = X[:, 0]
    assert score("div(1.0, add(0.001, square(x0)))", 1 / (0.001 + x**2)) == math.inf
    assert score("div(1.0, add(0.5, square(x0)))", 1 / (0.5 + x**2)) < -20


def test_of_two_equal_fits_the_plainer_scores_better():
    target = X[:, 0] + np.random.default_rng(0).normal(0, 0.1, len(X))
    assert score("x0", target) < score("add(x0, x0)", target) < 0


def test_a_fit_by_cancellation_of_huge_terms_is_rejected():
    assert score("add(x0, 1e7)", X[:, 0]) == math.inf
