import math
import random

import numpy as np
import pytest

from deap_gpso import parse_tree, tree_size
from deap_gpso.experiments import SemanticGP, run_study
from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.run import run_method
from deap_gpso.problems import Regression, Sextic
from deap_gpso.vectorfield import RuleProblem, VectorField


class Scored(Sextic):
    """Maximises any function of the tree, and keeps every tree that it scored."""

    def __init__(self, score):
        super().__init__()
        self.score, self.trees = score, []

    def evaluate(self, individual):
        self.trees.append(individual)
        return (self.score(individual),)


def search(problem, evaluations, **options):
    random.seed(0)
    meter = Meter(problem, evaluations)
    return run_method(SemanticGP(**{"population": 5} | options), meter)[0], meter


def is_semantic(tree):
    return tree.root.name == "gs_add"


@pytest.mark.parametrize("start", ["edda", "ramped"])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_every_system_improves_a_rule_and_spends_its_budget_exactly(start, share):
    problem = RuleProblem(
        VectorField.named("tornado"), optima=2, runs=1, steps=10, warm_start=False
    )
    best, meter = search(problem, 300, gsgp_share=share, start=start)
    assert meter.spent == 300
    assert problem.evaluate(best)[0] < min(error for spent, error in meter.curve if spent <= 5)


def test_gp_keeps_to_height_17_while_gsgp_grows_past_200():
    gp_best, _ = search(Scored(lambda tree: tree.height), 1000, gsgp_share=0)
    gsgp_best, _ = search(Scored(lambda tree: tree.height), 1400, gsgp_share=1, tournament=20)
    assert gp_best.height == 17
    assert "gs_" not in str(gp_best)
    assert gsgp_best.height > 200


def test_crossover_runs_far_past_the_size_that_can_be_written_out():
    X = np.linspace(-1, 1, 20)[:, np.newaxis]
    problem = Regression(X, np.sin(3 * X[:, 0]))
    methods = {"GSGP": SemanticGP(gsgp_share=1, cxpb=0.7, population=5, start="ramped")}
    run = run_study({"sine": problem}, methods, evaluations=1000, seeds=1).iloc[0]
    best = parse_tree(run["best"], problem.pset)
    assert run["size"] == pytest.approx(tree_size(best))
    assert tree_size(best) > 2**64
    assert problem.evaluate(best)[0] == pytest.approx(run["fitness"])


def test_deflation_keeps_rules_smaller_and_still_improves_them():
    problem = RuleProblem(
        VectorField.named("tornado"), optima=2, runs=1, steps=10, warm_start=False
    )
    inflated, _ = search(problem, 400, gsgp_share=1, start="ramped")
    slim, meter = search(problem, 400, gsgp_share=1, start="ramped", deflate=0.7)
    assert len(slim) < len(inflated) / 2
    assert meter.curve[-1][1] < min(error for spent, error in meter.curve if spent <= 5)


def test_edda_starts_with_a_deme_and_ramped_with_the_population():
    for start, first_mutant in (("edda", 10), ("ramped", 5)):
        problem = Scored(len)
        search(problem, 20, gsgp_share=1, start=start)
        assert [is_semantic(tree) for tree in problem.trees].index(True) == first_mutant


def test_nan_does_not_take_over_the_population():
    problem = Scored(lambda tree: math.nan if is_semantic(tree) else -len(tree))
    search(problem, 600, gsgp_share=0.5, start="ramped", population=20, tournament=8)
    assert max(str(tree).count("gs_add") for tree in problem.trees) <= 2


@pytest.mark.parametrize(
    "option",
    [{"gsgp_share": 25}, {"start": "half"}, {"population": 0}, {"cxpb": 70}, {"deflate": -1}],
)
def test_bad_options_are_refused_before_a_run(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        SemanticGP(**option)
