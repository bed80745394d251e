"""One run of one method on one problem, and the row of results that it leaves."""

import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeAlias

from deap import base, gp

from deap_gpso.experiments.assessment import COLUMNS, Row, assess
from deap_gpso.experiments.meter import Meter, RunOver
from deap_gpso.experiments.methods import Method
from deap_gpso.experiments.settings import resolve_settings, signature
from deap_gpso.problems.base import Problem
from deap_gpso.problems.from_toolbox import ToolboxProblem
from deap_gpso.randomness import random_state_kept, seed_generators
from deap_gpso.trees.geometry import Individual

ProblemSource: TypeAlias = Problem | base.Toolbox | Callable[[], Problem | base.Toolbox]

_ASSESSMENT_SEED = 2**31 + 1  # added to the run's, so that answers meet draws that no run has met


def seeded_problem(source: ProblemSource, seed: int) -> Problem:
    """Seed the global generators and return the problem, which a factory makes anew."""
    seed_generators(seed)
    problem = source() if callable(source) else source
    if isinstance(problem, base.Toolbox):
        return ToolboxProblem(problem)
    if not isinstance(problem, Problem):
        raise TypeError(
            "Expected a toolbox, a deap_gpso.problems.Problem, or a function that makes one, "
            f"got {problem!r:.80}."
        )
    return problem


def try_out(problem: Problem) -> Problem:
    """Score one tree, which compiles any kernel, and return the problem with a weight a value."""
    with random_state_kept():
        individual = problem.toolbox().individual()
        values: Any = problem.evaluate(individual)
    is_single = problem.weights is None and len(individual.fitness.weights) == 1
    if is_single and isinstance(values, tuple | list) and len(values) > 1:
        problem = copy(problem)
        vars(problem)["weights"] = (1.0 if problem.maximize else -1.0,) * len(values)
    return problem


def run_method(method: Method, meter: Meter) -> list[Individual]:
    """Let a method search until its run is over, and return its answer, or else its front."""
    returned = None
    with suppress(RunOver):
        returned = method(meter.counted_problem(), meter)
    criterion = meter.criterion
    if hasattr(returned, "fitness") or isinstance(returned, gp.PrimitiveTree):
        return [criterion.individual(returned)]
    trees = meter.front or ([] if meter.best is None else [meter.best])
    if isinstance(returned, list):
        scored = [tree for tree in returned if hasattr(tree, "fitness") and tree.fitness.valid]
        trees = scored or trees
    front = criterion.front([tree.fitness.values for tree in trees])
    if not front:
        raise ValueError("The method scored no tree through `evaluate`, or every tree scored NaN.")
    return [trees[index] for index in front]


@dataclass(frozen=True)
class Run:
    """A run still to make.

    Attributes:
        labels: The columns that identify its row.
        settings: What `resolve_settings` gave in the process of the study.
    """

    labels: Row
    settings: Row
    problem: ProblemSource
    method: Method

    def __call__(self) -> Row:
        """Make the run. An error becomes a row too, so that the study goes on and reports it."""
        try:
            with random_state_kept():
                return self.labels | self._outcome()
        except Exception:
            return self.labels | {"error": traceback.format_exc()}

    def _outcome(self) -> Row:
        seed, budget = self.labels["seed"], self.labels["budget"]
        problem = seeded_problem(self.problem, seed)
        before = resolve_settings(problem, self.method, budget)
        meter = Meter(try_out(problem), budget, problem.optimum)
        started = time.perf_counter()
        answers = run_method(self.method, meter)
        seconds = time.perf_counter() - started
        if not meter.spent:
            raise ValueError(
                "The method made no evaluation that the study could count. Score trees with its "
                "second argument, `evaluate`, or with the toolbox of its first, `problem`."
            )
        seed_generators(_ASSESSMENT_SEED + seed)
        row: Row = {"error": None, "evaluations": meter.spent, "seconds": seconds}
        row |= assess(answers, meter)
        # What a run changes, such as a cache or a counter, is no setting.
        after = resolve_settings(problem, self.method, budget)
        steady = {k: v for k, v in self.settings.items() if before.get(k) == after.get(k)}
        row |= {"signature": signature(steady), "settings": steady}
        return {name: row[name] for name in COLUMNS if name in row} | row
