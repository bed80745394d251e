"""The estimator's search: a swarm whose trees are tuned between `generate` and `update`."""

import math
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from deap_gpso.estimator.edits import FormulaEditor
from deap_gpso.estimator.judge import EXACT, MOST_EVALUATIONS, Judge, Verdict
from deap_gpso.operators.crossover import cxWeightedOnePoint
from deap_gpso.problems.base import MinTree
from deap_gpso.problems.kernels import Floats
from deap_gpso.problems.least_squares import fit_line
from deap_gpso.problems.regression import Regression, write_constants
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


class Record(NamedTuple):
    """A tuned tree, with its mean squared error and its score."""

    tree: MinTree
    error: float
    score: float


class Search:
    """One run of the swarm on a problem.

    Attributes:
        evaluations: The number spent so far.
        records: The best-scoring tree of each size.
    """

    def __init__(self, problem: Regression, judge: Judge, max_size: int, seed: int) -> None:
        self.evaluations = 0
        self.records: dict[int, Record] = {}
        self._problem = problem
        self._judge = judge
        self._random_state = random.Random(seed).getstate()
        self._editor = editor = FormulaEditor(problem.pset, max_size)
        editor.weigh_columns(_column_weights(problem, problem.target, []))
        toolbox = problem.toolbox()
        toolbox.register("mate", cxWeightedOnePoint)
        toolbox.register("mutate", editor.mutate)
        with self._own_random_state():
            population = [MinTree(editor.new_tree()) for _ in range(_PARTICLES)]
            self._swarm = Swarm(population, toolbox, max_size=max_size, **_SWARM_SETTINGS)

    def run(self, budget: int, max_time: float, map_: Callable[..., Iterable[Verdict]]) -> None:
        """Search until the evaluations or seconds are spent, or the fit is exact and stays put."""
        bests = [math.inf] * _PARTICLES
        deadline, exact_size, moves, settled_moves = math.inf, math.inf, 0, 0
        while time.monotonic() < deadline and settled_moves < _MOVES_TO_SIMPLIFY:
            with self._own_random_state():
                trees = self._swarm.generate()
            # A tree is of use if it beats its particle's best, or the record for its size.
            bars = list(map(max, bests, map(self._record_score, trees)))
            done = 0
            while done < len(trees):
                batch = trees[done : done + (budget - self.evaluations) // MOST_EVALUATIONS]
                if not batch:
                    return
                verdicts = map_(self._judge.try_out, batch, bars[done : done + len(batch)])
                for tree, verdict in zip(batch, list(verdicts), strict=True):
                    self._accept(tree, verdict)
                done += len(batch)
            self._swarm.update(trees)
            bests = list(map(min, bests, [tree.fitness.values[0] for tree in trees]))
            # The clock starts after the first move, which may have had to compile the kernels.
            deadline = min(deadline, time.monotonic() + max_time)
            exact = [size for size, record in self.records.items() if record.error < EXACT]
            settled_moves = settled_moves + 1 if exact and min(exact) == exact_size else 0
            exact_size = min(exact, default=math.inf)
            moves += 1
            if moves % _MOVES_TO_REWEIGH == 0 and self.records and self.evaluations < budget:
                self._reweigh_columns()

    def _reweigh_columns(self) -> None:
        problem, best = self._problem, min(self.records.values(), key=attrgetter("score")).tree
        outputs = problem.interpreter.run(best, problem.columns)
        self.evaluations += 1
        residuals = problem.target - fit_line(outputs, problem.target)[1] * outputs
        self._editor.weigh_columns(_column_weights(problem, residuals, best))

    def _accept(self, tree: MinTree, verdict: Verdict) -> None:
        self.evaluations += verdict.evaluations
        tree.fitness.values = (verdict.score,)
        if verdict.score < math.inf:
            write_constants(tree, verdict.program)
        if verdict.score < self._record_score(tree):
            self.records[len(tree)] = Record(MinTree(tree), verdict.error, verdict.score)

    def _record_score(self, tree: MinTree) -> float:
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


def _column_weights(problem: Regression, residuals: Floats, tree: Sequence[Node]) -> list[float]:
    """Share the draws among all columns, those that explain the residuals, and the tree's own.

    In a wide table, even draws would seldom meet the few columns that matter.
    """
    count, variance = len(problem.columns), residuals.var() + EXACT
    errors = np.array([fit_line(column, residuals)[2] + EXACT for column in problem.columns])
    beyond_chance = np.maximum(len(residuals) * (1 - errors / variance) - math.log(count), 0)
    used = np.isin(problem.pset.arguments, [node.name for node in tree])
    weights = 1 / count + beyond_chance / (1 + beyond_chance.sum()) + used / (1 + 2 * used.sum())
    return list(map(float, weights))
