"""An evaluator that holds every method to the same budget."""

import math
from collections.abc import Callable
from copy import copy
from operator import ge
from typing import Any, NamedTuple, NoReturn

from deap import base

from deap_gpso.experiments.criterion import Criterion, Values
from deap_gpso.problems.base import Problem
from deap_gpso.randomness import random_state_kept
from deap_gpso.trees.geometry import Individual

_CONFIRMATIONS = 5


class RunOver(Exception):
    """Raised by a method's `evaluate` when the budget is spent or the optimum reached.

    A method may let it pass, or catch it to return an answer of its own.
    """


class Milestone(NamedTuple):
    """A tree that was a run's answer from some evaluation on."""

    spent: int
    individual: Individual


class Meter:
    """The `evaluate` that a method is given. It counts, and ends the run by raising `RunOver`.

    Attributes:
        problem: The problem, whose own `evaluate` is not counted.
        budget: The evaluations allowed.
        spent: The evaluations made.
        best: The best tree so far, or None.
        criterion: What the problem's fitness values mean.
        improvements: Each tree that became the best, or with objectives joined the front.
        recommendations: What the method passed to `recommend`.
        front: With objectives, the trees that no other has dominated.
        noisy: Whether a tree that reached the target failed to repeat its score.
    """

    def __init__(self, problem: Problem, budget: int, target: float | None = None) -> None:
        self.budget, self.spent = budget, 0
        self.best: Individual | None = None
        self.criterion = Criterion(problem)
        self.improvements: list[Milestone] = []
        self.recommendations: list[Milestone] = []
        self.front: list[Individual] = []
        self.noisy = False
        self.problem, self._limit = problem, budget
        self._target = None if self.criterion.kind == "pareto" else target
        self._record: tuple[float, ...] = ()

    def __call__(self, individual: Individual) -> Any:
        """Score a tree."""
        if self.spent >= self._limit:
            raise RunOver
        values = self.problem.evaluate(individual)
        self._count(individual, plain_values(values, len(self.criterion.weights)))
        return values

    @property
    def curve(self) -> list[tuple[int, float]]:
        """The evaluations spent and the fitness at each improvement."""
        fitness = self.criterion.fitness
        return [(spent, fitness(tree.fitness.values)) for spent, tree in self.improvements]

    def errors(self, individual: Individual) -> Any:
        """Return the problem's `errors` of a tree, at the cost of one evaluation."""
        if self.spent >= self._limit:
            raise RunOver
        errors = self.problem.errors(individual)
        self._count(individual, (self.problem.fitness_of(errors),))
        return errors

    def recommend(self, individual: Individual) -> None:
        """Name the answer so far. Under noise, curves follow these and not the luckiest scores."""
        self.recommendations.append(Milestone(self.spent, self.criterion.individual(individual)))

    def counted_problem(self) -> Problem:
        """Return a copy of the problem that scores through this meter, as do its toolboxes."""
        problem = copy(self.problem)

        def toolbox(*arguments: Any, **options: Any) -> base.Toolbox:
            made = copy(self.problem.toolbox(*arguments, **options))
            made.evaluate = self.errors if options.get("cases") else self
            made.register("map", map)
            return made

        counted: dict[str, Callable[..., Any]] = {"evaluate": self, "errors": self.errors}
        vars(problem).update(counted, toolbox=toolbox)
        return problem

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A study's evaluate cannot be copied or sent to another process, where its calls "
            "would go uncounted. Use the built-in map, and pass jobs= to run_study."
        )

    def _count(self, individual: Individual, values: Values) -> None:
        self.spent += 1
        criterion = self.criterion
        rank = criterion.rank(values)
        on_front = criterion.kind == "pareto" and rank and self._make_room_on_front(rank)
        if not (rank > self._record or on_front):
            return
        kept = criterion.individual(individual, values)
        self.improvements.append(Milestone(self.spent, kept))
        if on_front:
            self.front.append(kept)
        if rank > self._record:
            self._record, self.best = rank, kept
            if self._target is not None and criterion.reaches(
                criterion.fitness(values), self._target
            ):
                self._stop_unless_lucky(kept, criterion.fitness(values))

    def _make_room_on_front(self, point: tuple[float, ...]) -> bool:
        if any(all(map(ge, other.fitness.wvalues, point)) for other in self.front):
            return False
        self.front = [tree for tree in self.front if not all(map(ge, point, tree.fitness.wvalues))]
        return True

    def _stop_unless_lucky(self, individual: Individual, fitness: float) -> None:
        with random_state_kept():
            again = [self.problem.evaluate(individual) for _ in range(_CONFIRMATIONS)]
        criterion = self.criterion
        scores = [criterion.fitness(plain_values(one, len(criterion.weights))) for one in again]
        if all(math.isclose(score, fitness, abs_tol=1e-13) for score in scores):
            self._limit = self.spent
        else:
            self._target, self.noisy = None, True


def plain_values(values: Any, count: int) -> tuple[float, ...]:
    """Return what `evaluate` gave as floats, be they numpy's numbers or arrays of one element."""
    try:
        if len(values) == count:
            return tuple([float(v.item() if hasattr(v, "item") else v) for v in values])
    except (TypeError, ValueError):
        pass
    raise TypeError(
        f"Expected evaluate to return a tuple of {count} number(s), one for each fitness weight, "
        f"got {values!r:.80}. A single value needs a comma: return (value,)"
    )
