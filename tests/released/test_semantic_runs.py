"""Seeded runs of the semantic operators give what version 0.2.0 gave."""

import operator
import random
from functools import partial
from zlib import crc32

import numpy as np
import pytest
from deap import algorithms, gp, tools

import deap_gpso
from deap_gpso.experiments import SemanticGP, run_study
from deap_gpso.experiments.papers.vector_fields import STEP
from deap_gpso.vectorfield import RuleProblem, VectorField
from tests.support import script_toolbox


def script(gsgp_share):
    pset = gp.PrimitiveSet("main", 1)
    pset.addPrimitive(operator.sub, 2)
    pset.addPrimitive(operator.mul, 2)
    x = np.linspace(-1, 1, 8)
    run = deap_gpso.Evaluator(pset, x)
    toolbox = script_toolbox(lambda it: (round(np.abs(run(it) - np.cos(3 * x)).sum(), 9),), pset)
    options = {"expr": partial(gp.genGrow, min_=0, max_=2)}
    options["ops"] = deap_gpso.semantic_primitives(pset)
    toolbox.register("mate", deap_gpso.cxGeometricSemantic, **options)
    toolbox.register("mutate", deap_gpso.mutMix, gsgp_share=gsgp_share, **options)
    random.seed(0)
    population, _ = algorithms.eaSimple(toolbox.population(6), toolbox, 0.8, 0.5, 13, verbose=False)
    text = str(tools.selBest(population, 1)[0])
    return text.count(",") + text.count("(") + 1, crc32(text.encode())


def rules(gsgp_share):
    problem = RuleProblem(
        VectorField.named("tornado"), optima=2, runs=1, steps=10, warm_start=False
    )
    method = SemanticGP(gsgp_share=gsgp_share, population=4, step=STEP)
    run = run_study({"tornado": problem}, {"system": method}, evaluations=300, seeds=1).iloc[0]
    return int(run["size"]), crc32(run["best"].encode())


@pytest.mark.parametrize(
    ("search", "gsgp_share", "size_and_checksum"),
    [
        (script, 1, (15039, 563560738)),
        (script, 0.5, (150999, 2852851421)),
        (rules, 0, (6, 1390224350)),
        (rules, 0.5, (112, 1693676746)),
        (rules, 1, (91, 4025860875)),
    ],
)
def test_the_answer_is_the_same_tree(search, gsgp_share, size_and_checksum):
    assert search(gsgp_share) == size_and_checksum
