"""Scoring one candidate: tune its constants, charge for its nodes, and reject it if it is wild."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deap_gpso.regression.domain import is_defined
from deap_gpso.regression.formula import Inputs
from deap_gpso.regression.kernels import Floats, run_program
from deap_gpso.regression.least_squares import fit_line, tune_constants
from deap_gpso.regression.operators import OPERATORS
from deap_gpso.trees.geometry import Node

EXACT = 1e-14  # errors below this share of the target's variance are rounding
_TUNING_EVALUATIONS = 16
MOST_EVALUATIONS = _TUNING_EVALUATIONS + 2  # one more for the error, and one for the probes

_PROBE_ROWS = 512
# A larger intercept, in standard deviations of the target, means cancellation that loses digits.
_LARGEST_INTERCEPT = 1e4
_COSTS = {"constant": 2.0} | {name: entry.cost for name, entry in OPERATORS.items()}


class Candidate(NamedTuple):
    """A candidate after tuning. If it was rejected, its error and score are infinite."""

    program: Floats
    evaluations: int
    error: float = math.inf
    score: float = math.inf
    intercept: float = 0.0
    slope: float = 0.0


class Scorer:
    """Scores trees on rows with a standardised target. Threads may share it.

    A score, to minimise, is the log of the error plus a charge for the nodes, so that the mean of
    the target scores 0. The seed draws the probes: points between two rows, with no known target.
    """

    def __init__(self, columns: Floats, target: Floats, inputs: Inputs, seed: int) -> None:
        self.columns, self.target, self.interpreter = columns, target, inputs.interpreter
        self._box, self._rows = inputs.box, len(target)
        rng = np.random.default_rng(seed)
        first, second = rng.integers(self._rows, size=(2, _PROBE_ROWS))
        share = rng.random(_PROBE_ROWS)
        probes = share * columns[:, first] + (1 - share) * columns[:, second]
        self._probes = np.ascontiguousarray(probes)
        low, high = float(target.min()), float(target.max())
        self._tame = 2 * low - high, 2 * high - low
        # The best of n useless columns lowers rows × log(error) by about 2 log(n).
        self._costs = _COSTS | dict.fromkeys(
            self.interpreter.pset.arguments, 1 + 2 * math.log(len(columns))
        )

    def score(self, tree: Sequence[Node], bar: float) -> Candidate:
        """Tune a tree while it promises a score below `bar`; reject it if it does not get there."""
        goal = math.exp(min(bar - self._charge(tree), 0.0))
        candidate = self.refit(tree, _TUNING_EVALUATIONS, tolerance=1e-3, goal=goal)
        if candidate.score >= bar or abs(candidate.intercept) > _LARGEST_INTERCEPT:
            return Candidate(candidate.program, candidate.evaluations)
        if self._is_tame(candidate):
            return candidate._replace(evaluations=candidate.evaluations + 1)
        return Candidate(candidate.program, candidate.evaluations + 1)

    def refit(
        self, tree: Sequence[Node], budget: int, *, tolerance: float = 1e-6, goal: float = math.inf
    ) -> Candidate:
        """Tune a tree within `budget` evaluations, and spend one more on its error."""
        columns, target, box = self.columns, self.target, self._box
        program = self.interpreter.program(tree)
        if not is_defined(program, box):
            return Candidate(program, 1)
        program, spent = tune_constants(
            program, columns, target, box, max_evaluations=budget, tolerance=tolerance, goal=goal
        )
        intercept, slope, error = fit_line(run_program(program, columns), target)
        score = math.log(error + EXACT) + self._charge(tree)
        return Candidate(program, spent + 1, error, score, intercept, slope)

    def _charge(self, tree: Sequence[Node]) -> float:
        # As in the corrected AIC, it soars when the tree could nearly pass through every row.
        spare_rows = max(self._rows - len(tree) / 2, 0.1)
        return sum([self._costs[node.name] for node in tree]) / spare_rows

    def _is_tame(self, candidate: Candidate) -> bool:
        """Tell whether, between the rows, it stays within one width of the target's range."""
        outputs = run_program(candidate.program, self._probes)
        low, high = self._tame
        ends = float(outputs.min()), float(outputs.max())
        return all(low <= candidate.intercept + candidate.slope * end <= high for end in ends)
