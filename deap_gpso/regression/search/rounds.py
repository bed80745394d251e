"""One round of the search: a swarm whose particles climb after every move."""

import math
from collections.abc import Iterable, Sequence
from random import Random
from typing import Any

import numpy as np
from deap import base, gp

from deap_gpso.counting import RunOver
from deap_gpso.operators.crossover import cxWeightedOnePoint
from deap_gpso.regression.expression.nodes import nodes_to_tree, tree_to_nodes
from deap_gpso.regression.search.climbing import Outcome, Setting, Targets
from deap_gpso.regression.search.links import Link
from deap_gpso.regression.search.scoring import NOISY, Candidate, by_score
from deap_gpso.regression.search.size_guidance import SizeGuidance
from deap_gpso.regression.search.workers import Workers
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Node

_PARTICLES = 16
_LEAST_ALLOWANCE, _MOST_ALLOWANCE = 60, 1500  # evaluations, for one climb
_MOVES_TO_STALL = 4
# Every option is given, so that a change to the swarm's defaults cannot change a fit. There is no
# inertia because a position is most often a failed experiment, and no mutation but the climb.
_SWARM_SETTINGS: dict[str, Any] = {
    "inertia": 0.0,
    "memory": 0.4,
    "sociality": 0.6,
    "mutpb": 0.0,
    "swarm_size": "all",
    "min_height": 0,
    "max_height": None,
    "unique": False,
    "restart": False,
    "rescore": False,
}


class _Score(base.Fitness):
    weights = (-1.0,)


class _Position(gp.PrimitiveTree):
    def __init__(self, nodes: Iterable[Node]) -> None:
        super().__init__(nodes)
        self.fitness = _Score()


class Round:
    """A swarm that starts from some candidates, or from a constant.

    Args:
        setting: For its climbs.
        starts: By rising size.
        largest: The most nodes in a formula that is no breakthrough.
        link: What has been undone on the target of the setting's scorer, if anything.
        rng: The source of every draw.

    Attributes:
        history: The best candidate after each move.
        is_fresh: Whether it started from a constant.
    """

    def __init__(
        self,
        setting: Setting,
        starts: Sequence[Candidate],
        largest: int,
        link: Link | None,
        rng: Random,
    ) -> None:
        self.link, self._setting, self._largest, self._rng = link, setting, largest, rng
        self.history: list[Candidate] = []
        self.is_fresh = not starts
        self._known = {candidate.nodes: candidate for candidate in starts}
        origins: list[Sequence[str | float]] = [(1.0,)] * _PARTICLES
        if starts:
            origins = [starts[i * len(starts) // _PARTICLES].nodes for i in range(_PARTICLES)]
            origins[0] = min(starts, key=by_score).nodes  # a small budget pays for the first alone
        toolbox = base.Toolbox()
        toolbox.register("clone", _Position)
        toolbox.register("mate", cxWeightedOnePoint)
        self._swarm = Swarm(
            list(map(self._position, origins)),
            toolbox,
            guidance=SizeGuidance(),
            max_size=setting.scorer.language.max_size,
            rng=rng,
            **_SWARM_SETTINGS,
        )

    def move(
        self, workers: Workers, columns: Sequence[str], least_error: float, budget: float
    ) -> Outcome:
        """Move the swarm, and climb from as many positions as the budget pays for."""
        count = int(min(_PARTICLES, budget // _LEAST_ALLOWANCE))
        if count < 1:
            raise RunOver
        known, allowance = self._known, min(_MOST_ALLOWANCE, budget / count)
        moved = list(map(tree_to_nodes, self._swarm.generate()))
        starts = [(known.get(nodes, nodes), self._rng.getrandbits(32)) for nodes in moved[:count]]
        targets = Targets(columns, self._bars(), least_error, allowance)
        outcomes = workers.climb(self._setting, targets, starts)
        for particle, outcome in enumerate(outcomes):
            if best := min(outcome.found, key=by_score, default=None):
                known[best.nodes], moved[particle] = best, best.nodes
        positions = list(map(self._position, moved))
        for position, nodes in zip(positions, moved, strict=True):
            position.fitness.values = (known[nodes].score if nodes in known else math.nan,)
        self._swarm.update(positions)
        self.history += [min(known.values(), key=by_score)] if known else []
        found = [candidate for outcome in outcomes for candidate in outcome.found]
        return Outcome(found, sum(outcome.evaluations for outcome in outcomes))

    def has_stalled(self) -> bool:
        """Tell whether the last moves have gained too little to go on."""
        history = self.history
        if len(history) <= _MOVES_TO_STALL:
            return not history
        # Where little is left unexplained, any further term gains a few percent.
        needed = self._setting.scorer.rows * (0.01 if history[-1].error > NOISY else 0.3)
        return history[-1 - _MOVES_TO_STALL].score - history[-1].score < max(needed, 1)

    def _bars(self) -> list[float]:
        errors = np.full(self._largest + 1, math.inf)
        for candidate in self._known.values():
            size = min(len(candidate.nodes), self._largest)
            errors[size] = min(errors[size], candidate.error)
        return list(np.minimum.accumulate(errors).tolist())

    def _position(self, nodes: Sequence[str | float]) -> _Position:
        return _Position(nodes_to_tree(nodes, self._setting.scorer.language.pset))
