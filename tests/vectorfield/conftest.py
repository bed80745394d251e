import random
from functools import partial

import numpy as np
import pytest
from deap import gp

from deap_gpso.operators.semantic import (
    cxGeometricSemantic,
    mutGeometricSemantic,
    semantic_primitives,
)
from deap_gpso.trees.references import expanded
from deap_gpso.trees.text import parse_tree
from deap_gpso.vectorfield import VectorField
from deap_gpso.vectorfield.language import rule_pset, standard_rule

PSET = rule_pset(drift=True)
small_tree = partial(gp.genGrow, min_=0, max_=2)


@pytest.fixture
def rule():
    return partial(parse_tree, pset=PSET)


@pytest.fixture
def uneven_field():
    """Unequal sides, cells that are not square, and bounds away from the origin."""
    u, v = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 5, 9))
    return VectorField(u, v, bounds=((-2, 4), (1, 8)), push="cells")


@pytest.fixture
def coast():
    """A changing current around a peninsula, with scattered rocks and a lake in the corner."""
    generator = np.random.default_rng(0)
    u, v = generator.uniform(-40, 40, (2, 3, 20, 30))
    land = generator.random((20, 30)) < 0.04
    land[:15, 14], land[16, 25:], land[16:, 25] = True, True, True
    u[:, land] = np.nan
    return VectorField(u, v, ((1000, 4000), (-500, 500)), times=[0, 10, 30])


@pytest.fixture(scope="session")
def random_rules():
    random.seed(0)
    ops = semantic_primitives(PSET)
    rules = [gp.PrimitiveTree(gp.genHalfAndHalf(PSET, 0, 4)) for _ in range(60)]
    for first, second in zip(rules[:10], rules[10:20], strict=True):
        mutGeometricSemantic(first, small_tree, ops=ops)
        cxGeometricSemantic(first, second, small_tree, ops=ops)
    return rules


@pytest.fixture(scope="session")
def tall_rule():
    """Taller than both gp.compile and Python's recursion allow."""
    random.seed(1)
    tree, ops = standard_rule(), semantic_primitives(PSET)
    for _ in range(1100):
        mutGeometricSemantic(tree, partial(gp.genGrow, min_=0, max_=0), ops=ops, step=0.01)
    return gp.PrimitiveTree(expanded(tree))
