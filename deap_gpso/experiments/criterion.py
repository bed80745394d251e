"""What a problem's fitness values mean, and so which of two answers is better."""

import math
from collections.abc import Sequence
from copy import deepcopy
from itertools import compress
from operator import mul
from typing import Any, TypeAlias

import numpy as np

from deap_gpso.problems.base import Problem
from deap_gpso.randomness import random_state_kept
from deap_gpso.swarm.guidance.choice import choose_guidance
from deap_gpso.swarm.guidance.pareto import non_dominated
from deap_gpso.trees.geometry import Individual, replace_nodes, trees_of

Values: TypeAlias = tuple[float, ...] | list[float]


class Criterion:
    """Reads a problem's weights as the swarm does, for every method alike.

    Attributes:
        kind: "ranked", "cases" or "pareto".
        weights: The fitness weights.
        maximize: Whether a larger `fitness` is better.
    """

    def __init__(self, problem: Problem) -> None:
        toolbox = problem.toolbox()
        with random_state_kept():
            self._template = toolbox.individual()
        self.weights = tuple(self._template.fitness.weights)
        self.kind = choose_guidance(problem.guidance, toolbox, self._template, None)[0]
        if problem.reference is not None:
            self.kind = "pareto"
            if len(problem.reference) != len(self.weights):
                raise ValueError(
                    f"Expected a reference point of {len(self.weights)} values, one for each "
                    f"objective, got {problem.reference!r}."
                )
        self.maximize = (max(self.weights) if self.kind == "cases" else self.weights[0]) > 0

    def weighted(self, values: Values) -> tuple[float, ...]:
        """Return the values with larger for better."""
        return tuple(map(mul, values, self.weights))

    def fitness(self, values: Values) -> float:
        """Return the one figure that a study reports: the cases' total, or the first value."""
        if self.kind != "cases":
            return float(values[0])
        return float(sum(self.weighted(values))) * (1 if self.maximize else -1)

    def rank(self, values: Values) -> tuple[float, ...]:
        """Return a key that is larger for better values. NaN gives (), below all others."""
        key = self.weighted(values)
        if self.kind == "cases":
            key = (sum(key),)
        return () if any(map(math.isnan, key)) else key

    def front(self, points: Sequence[Values]) -> list[int]:
        """Return the indices of the distinct points that no other dominates, by falling rank."""
        ranks = {index: rank for index, point in enumerate(points) if (rank := self.rank(point))}
        leads = non_dominated(np.array(list(ranks.values()))) if ranks else []
        return sorted(compress(ranks, leads), key=ranks.__getitem__, reverse=True)

    def reaches(self, fitness: float, target: float) -> bool:
        """Tell whether a fitness is at least as good as `target`."""
        return bool(fitness >= target if self.maximize else fitness <= target)

    def individual(self, trees: Any, values: Values | None = None) -> Individual:
        """Return a copy of a tree or a list of trees, as one of the problem's individuals."""
        if type(trees) is type(self._template):
            individual = deepcopy(trees)
        else:
            individual = deepcopy(self._template)
            for tree, nodes in zip(trees_of(individual), trees_of(trees), strict=True):
                replace_nodes(tree, nodes)
        if values is not None:
            individual.fitness.values = tuple(values)
        return individual
