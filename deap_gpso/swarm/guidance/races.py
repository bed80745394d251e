"""Races on fresh scores, which choose the answer when one score proves little."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deap_gpso.swarm.guidance.base import Point, Stateful, by_rank

FINALISTS = 6
ENOUGH_SCORES = 32  # under noise, for a tree to become the answer
ENOUGH_TASKS = 4  # the same, when each generation has a new task
REMEMBERED_TASKS = 40

WithFitness = Callable[[Point, Any], Point]  # a copy of a point with other weighted values


class NoiseRace(Stateful):
    """One challenger at a time is scored until it falls behind the answer, or has enough scores.

    Attributes:
        finalists: The best two points that have had enough scores.
        challenger: One point, or none.
    """

    def __init__(self) -> None:
        self.finalists: list[Point] = []
        self.challenger: list[Point] = []

    def answer(self) -> Point | None:
        """Return the best finalist or, until there is one, the challenger."""
        return max(self.finalists or self.challenger, key=by_rank, default=None)

    def entries(self, candidates: Sequence[Point], slots: int) -> list[Point]:
        """Return the points to score in this move; a point may come several times."""
        if self.challenger and self.challenger[0].rescores >= ENOUGH_SCORES:
            self.finalists = sorted(self.finalists + self.challenger, key=by_rank)[-2:]
            self.challenger = []
        answer = [max(self.finalists, key=by_rank)] if self.finalists else []
        known = set(map(id, self.finalists))
        rivals = [point for point in candidates if point.rescores and id(point) not in known]
        bar = answer[0].rank if answer else ()
        if not (self.challenger and self.challenger[0].rank > bar):
            self.challenger = sorted((p for p in rivals if p.rank > bar), key=by_rank)[-1:]
        # The answer is scored on, so that the luck which it won with fades.
        return (self.challenger * max(1, slots - 2 * len(answer)) + answer * 2)[:slots]


class TaskRace(Stateful):
    """Finalists meet every new task, and are compared on the tasks that they have shared.

    Attributes:
        finalists: The points, with their scores on the present task, the oldest first.
        scores: For each, an array of its weighted values with one row a task.
    """

    def __init__(self, with_fitness: WithFitness) -> None:
        self._with_fitness = with_fitness
        self.finalists: list[Point] = []
        self.scores: list[Any] = []

    def enter(self, point: Point) -> None:
        """Add a finalist. The score that chose it does not count."""
        if any(point is finalist for finalist in self.finalists):
            return
        if len(self.finalists) == FINALISTS:
            judged = [index for index, scores in enumerate(self.scores) if len(scores) > 1]
            worst = min(judged, key=self._merit, default=0)
            del self.finalists[worst], self.scores[worst]
        self.finalists.append(point)
        self.scores.append(np.empty((0, len(point.individual.fitness.weights))))

    def note_task(self) -> None:
        """Record the finalists' present scores. One that failed the task drops out."""
        racing, self.finalists, before, self.scores = self.finalists, [], self.scores, []
        for point, scores in zip(racing, before, strict=True):
            if point.rank and np.isfinite(row := np.array(point.wvalues, float)).all():
                self.finalists.append(point)
                self.scores.append(np.vstack([scores, row])[-REMEMBERED_TASKS:])

    def forget_tasks(self) -> None:
        """Let only the present task count, since it has lasted."""
        self.scores = [scores[:0] for scores in self.scores]

    def answer(self) -> Point | None:
        """Return the best finalist with its mean fitness, unless the present task should decide."""
        earned = [index for index, scores in enumerate(self.scores) if len(scores) >= ENOUGH_TASKS]
        if not earned or _drifts(self.scores[0].sum(axis=1)):
            return None
        best = max(earned, key=self._merit)
        scores, oldest = self.scores[best], self.scores[0]
        # The oldest finalist shows how much easier or harder than usual these tasks were.
        mean = oldest.mean(axis=0) + (scores - oldest[-len(scores) :]).mean(axis=0)
        return self._with_fitness(self.finalists[best], mean.clip(scores.min(0), scores.max(0)))

    def _merit(self, index: int) -> tuple[Any, ...]:
        """Rank by the lead over the oldest finalist, discounted where few tasks show it."""
        scores, oldest = self.scores[index], self.scores[0]
        lead = (scores - oldest[-len(scores) :]).sum(axis=0) / (len(scores) + ENOUGH_TASKS)
        return self._with_fitness(self.finalists[index], oldest.mean(axis=0) + lead).rank


def _drifts(totals: Any) -> bool:
    """Tell whether a score is nearer to the one before it than to the mean (von Neumann ratio)."""
    return bool(np.mean(np.diff(totals) ** 2) <= np.var(totals, ddof=1))
