"""A run with everything that a checkpoint must hold. As a script: resumable.py FILE NGEN."""

import random
import sys
import warnings

import numpy as np
from deap import gp, tools

from tests.support import fly, script_toolbox, summary


def lambda_pset():
    pset = gp.PrimitiveSet("main", 1)
    pset.addPrimitive(np.add, 2)
    pset.addPrimitive(np.negative, 1)
    with warnings.catch_warnings(action="ignore"):  # DEAP warns that lambdas do not pickle
        pset.addEphemeralConstant("number", lambda: random.uniform(-1, 1))
        pset.addEphemeralConstant("vector", lambda: np.random.randint(-9, 9, 2))
    return pset


def noisy_error(individual):
    total = sum(np.sum(node.value) for node in individual if node.name in ("number", "vector"))
    return (round(abs(total - 20)) + np.random.randint(2) + (random.random() < 0.2),)


def run(path, ngen, evaluate=noisy_error, **options):
    """Return all that two equal runs share."""
    pset, swarms = lambda_pset(), []
    famous = tools.HallOfFame(4, similar=lambda first, second: str(first) == str(second))
    stats = tools.MultiStatistics(size=tools.Statistics(len))
    stats.register("mean", np.mean)
    population, log = fly(
        script_toolbox(evaluate, pset),
        ngen,
        **{"n": 12, "swarm_size": 4, "stats": stats, "halloffame": famous, "pset": pset}
        | {"checkpoint": path, "callback": lambda swarm, _: swarms.append(swarm)}
        | options,
    )
    return {
        "population": summary(population),
        "famous": summary(famous),
        "log": str(log),
        "positions": swarms and summary(swarms[-1].positions),
        "seen": swarms and swarms[-1].state()["seen"].fingerprints(),
        "draws": (random.random(), np.random.random()),
    }


if __name__ == "__main__":
    run(sys.argv[1], int(sys.argv[2]))
