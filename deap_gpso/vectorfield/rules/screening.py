"""Training flights that show the rare ways of getting lost.

A rule's mean error is ruled by the one flight in hundreds that ends behind an island or downwind.
A plain sample of 128 seldom holds one, so a search trades safety for precision that nobody needs.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from deap_gpso.vectorfield.arrays import Array
from deap_gpso.vectorfield.flight.cases import Cases, draw_cases
from deap_gpso.vectorfield.flight.simulator import Simulator
from deap_gpso.vectorfield.language import DRIFT, extended, rule_pset, standard_rule

MAX_POOL_PARTICLES = 1_000_000
EVEN_SHARE = 0.25  # of the chance of being picked, which ignores difficulty

_PSET = rule_pset(drift=True)
# One swarm that settles quickly and one that roams, since they get lost in different ways.
_PILOTS = [
    extended(standard_rule(_PSET, w=w, c1=c1, c2=c2), [(-0.5, DRIFT)], _PSET)
    for w, c1, c2 in ((0.5, 1.0, 2.0), (1.1, 4.0, 1.0))
]


def screened(
    simulator: Simulator, particles: int | ArrayLike, flights: int, pool: int, seed: int
) -> tuple[Simulator, Array]:
    """Pick flights from a larger pool, the hard ones most often, and weigh them to undo that.

    This is priority sampling. The weights have the mean 1, and the weighted mean of any rule's
    errors estimates its mean over the whole pool.
    """
    pool = max(flights + 1, min(pool, MAX_POOL_PARTICLES // simulator.cases.keys.shape[2]))
    cases = draw_cases(simulator.field, pool, 1, particles, seed)
    misses = [replace(simulator, cases=cases).fly(pilot).distances.ravel() for pilot in _PILOTS]
    difficulty = np.mean([miss / (miss.mean() or 1.0) for miss in misses], axis=0)
    chances = EVEN_SHARE + (1 - EVEN_SHARE) * difficulty
    priorities = chances / (1 - np.random.default_rng(seed).random(pool))
    order = np.argsort(-priorities)
    picked = np.sort(order[:flights])
    weights = np.maximum(1, priorities[order[flights]] / chances[picked])
    kept = Cases(cases.optima[picked], cases.starts[picked], cases.keys[picked])
    return replace(simulator, cases=kept), weights / weights.mean()
