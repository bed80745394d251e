"""The estimator's search: a swarm whose trees are tuned between `generate` and `update`."""

import math
import random
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from deap import base, gp
from joblib import Parallel, delayed

from deap_gpso.operators.crossover import cxWeightedOnePoint
from deap_gpso.regression.edits import FormulaEditor
from deap_gpso.regression.interpreter import write_constants
from deap_gpso.regression.kernels import Floats
from deap_gpso.regression.least_squares import fit_line
from deap_gpso.regression.scoring import EXACT, MOST_EVALUATIONS, Candidate, Scorer
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Node

_PARTICLES = 64
_MOVES_TO_REWEIGH = 4
_MOVES_TO_SIMPLIFY = 100  # an exact fit that has not shrunk for this long ends the search
# Every option is given, so that a change to the swarm's defaults cannot change a fit. There is no
# inertia because a position is most often a failed experiment.
_SWARM_SETTINGS: dict[str, Any] = {
    "inertia": 0.0,
    "memory": 0.4,
    "sociality": 0.6,
    "mutpb": 1.0,
    "topology": "lattice",
    "swarm_size": "all",
    "min_height": 0,
    "max_height": None,
    "unique": True,
    "restart": False,
    "rescore": False,
}
_RANDOM_MODULE = threading.Lock()


class _Score(base.Fitness):
    weights = (-1.0,)


class Tree(gp.PrimitiveTree):
    """A particle's position."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        super().__init__(nodes)
        self.fitness = _Score()


class Record(NamedTuple):
    """A tuned tree, with its mean squared error and its score."""

    tree: Tree
    error: float
    score: float


class Search:
    """One run of the swarm on a table.

    Attributes:
        evaluations: The number spent so far.
        records: The best-scoring tree of each size.
    """

    def __init__(self, scorer: Scorer, max_size: int, seed: int) -> None:
        self.evaluations = 0
        self.records: dict[int, Record] = {}
        self._scorer = scorer
        self._random_state = random.Random(seed).getstate()
        self._editor = editor = FormulaEditor(scorer.interpreter.pset, max_size)
        editor.weigh_columns(_column_weights(scorer, scorer.target, []))
        toolbox = base.Toolbox()
        toolbox.register("clone", Tree)
        toolbox.register("mate", cxWeightedOnePoint)
        toolbox.register("mutate", editor.mutate)
        with self._own_random_state():
            population = [Tree(editor.new_tree()) for _ in range(_PARTICLES)]
            self._swarm = Swarm(population, toolbox, max_size=max_size, **_SWARM_SETTINGS)

    def run(self, budget: int, max_time: float, parallel: Parallel) -> None:
        """Search until the evaluations or seconds are spent, or the fit is exact and stays put."""
        deadline, exact_size, moves, settled_moves = math.inf, math.inf, 0, 0
        while time.monotonic() < deadline and settled_moves < _MOVES_TO_SIMPLIFY:
            with self._own_random_state():
                trees = self._swarm.generate()
            # A tree is of use if it beats its particle's best, or the record for its size.
            bests = [(*best.fitness.values, math.inf)[0] for best in self._swarm.population]
            bars = list(map(max, bests, map(self._record_score, trees)))
            done = 0
            while done < len(trees):
                if not (batch := trees[done:][: (budget - self.evaluations) // MOST_EVALUATIONS]):
                    return
                candidates = parallel(map(delayed(self._scorer.score), batch, bars[done:]))
                for tree, candidate in zip(batch, candidates, strict=True):
                    self._accept(tree, candidate)
                done += len(batch)
            self._swarm.update(trees)
            # The clock starts after the first move, which may have had to compile the kernels.
            deadline = min(deadline, time.monotonic() + max_time)
            exact = [size for size, record in self.records.items() if record.error < EXACT]
            settled_moves = settled_moves + 1 if exact and min(exact) == exact_size else 0
            exact_size = min(exact, default=math.inf)
            moves += 1
            if moves % _MOVES_TO_REWEIGH == 0 and self.records and self.evaluations < budget:
                self._reweigh_columns()

    def _reweigh_columns(self) -> None:
        scorer, best = self._scorer, min(self.records.values(), key=attrgetter("score")).tree
        outputs = scorer.interpreter.run(best, scorer.columns)
        self.evaluations += 1
        residuals = scorer.target - fit_line(outputs, scorer.target)[1] * outputs
        self._editor.weigh_columns(_column_weights(scorer, residuals, best))

    def _accept(self, tree: Tree, candidate: Candidate) -> None:
        self.evaluations += candidate.evaluations
        tree.fitness.values = (candidate.score,)
        if candidate.score < math.inf:
            write_constants(tree, candidate.program)
        if candidate.score < self._record_score(tree):
            self.records[len(tree)] = Record(Tree(tree), candidate.error, candidate.score)

    def _record_score(self, tree: Tree) -> float:
        return self.records[len(tree)].score if len(tree) in self.records else math.inf

    @contextmanager
    def _own_random_state(self) -> Iterator[None]:
        """Lend this run's state to the `random` module, from which DEAP's operators draw.

        The lock keeps apart fits that run in threads of one process.
        """
        with _RANDOM_MODULE:
            found = random.getstate()
            random.setstate(self._random_state)
            try:
                yield
            finally:
                self._random_state = random.getstate()
                random.setstate(found)


def _column_weights(scorer: Scorer, residuals: Floats, tree: Sequence[Node]) -> list[float]:
    """Share the draws among all columns, those that explain the residuals, and the tree's own.

    In a wide table, even draws would seldom meet the few columns that matter.
    """
    count, variance = len(scorer.columns), residuals.var() + EXACT
    errors = np.array([fit_line(column, residuals)[2] + EXACT for column in scorer.columns])
    beyond_chance = np.maximum(len(residuals) * (1 - errors / variance) - math.log(count), 0)
    used = np.isin(scorer.interpreter.pset.arguments, [node.name for node in tree])
    weights = 1 / count + beyond_chance / (1 + beyond_chance.sum()) + used / (1 + 2 * used.sum())
    return list(map(float, weights))
