"""Rescoring: bests are scored again, so that no lucky or outdated score guides or wins."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from deap_gpso.noise import same_values
from deap_gpso.swarm.guidance.base import Point, Stateful, distinct
from deap_gpso.swarm.guidance.races import NoiseRace, TaskRace
from deap_gpso.swarm.guidance.restarts import Restarts
from deap_gpso.trees.geometry import Individual

FIRST_PROBE, PROBE_EVERY = 200, 125  # evaluations; an exact fitness pays under 1%
CHECKS = 2  # trees scored twice on one task, which tells noise from change
MEMORY = 100  # the scores that a mean rests on, at most
RACE_SHARE = 1 / 6  # of a move, under noise
OUTLIERS, USUAL = 8, 40  # under noise, so many surprises in a row, after so many scores, are change

Pairs = list[tuple[Point, Point]]  # a point, and the same tree with a fresh score


class Rescoring(Stateful):
    """Wraps a guidance, names the bests to score again, and revises them.

    Now and then it probes the answer. A score that differs starts a refresh, in which the bests are
    scored again before the next move. If a tree's score differs even then, the fitness is noisy,
    and from then on bests are judged by the mean of their fresh scores.

    Attributes:
        noisy: Whether a tree has had two scores on one task.
        changed: Whether the task has changed in this generation.
        announced: Whether the user has said that it has, since the last move.
        tasks: The number of changes so far.
        probes: The number of probes so far.
        count: The number of all fresh scores so far.
        due: The points that the refresh has yet to score.
        fresh: Those that it has scored.
        held: Particles and their positions, scored on a task that the bests have yet to meet.
        checks: Points that have just been scored, to be scored once more.
        moves: Moves since the last refresh.
        surprises: Under noise, how far the latest scores were from their trees' means.
    """

    def __init__(
        self, inner: Restarts, enabled: bool, clone: Callable[[Individual], Individual], moves: int
    ) -> None:
        self.inner = inner
        self._guidance, self._enabled, self._clone = inner.inner, enabled, clone
        self._generation = self.moves = moves
        self.noise_race, self.task_race = NoiseRace(), TaskRace(self._with_fitness)
        self.noisy = self.changed = self.announced = False
        self.tasks = self.probes = self.count = 0
        self.due: list[Point] = []
        self.fresh: Pairs = []
        self.held: list[tuple[int, Point]] = []
        self.checks: list[Point] = []
        self.surprises: list[float] = []

    @property
    def steady(self) -> bool:
        """Whether a single score can be trusted now."""
        return not (self.noisy or self.changed)

    @property
    def settled(self) -> bool:
        """Whether the answer has had the scores that it needs."""
        racing = self.noisy and not (self.noise_race.finalists or self.task_race.answer())
        return not (self.announced or self.due or self.checks or racing)

    def next_generation(self) -> None:
        """A task that changed in the last generation is expected to change again."""
        if not (self.changed or self.announced):
            self.task_race.forget_tasks()
        expected = self.changed and (self.due or (self._enabled and not self.noisy))
        self.changed, self.checks = False, []
        if expected and not self.announced:
            self._begin_refresh([])

    def next_move(self) -> list[Point] | None:
        """Count a move. If it begins with a restart, return the new positions."""
        self.moves += 1
        positions = None if self.due or self.announced else self.inner.next_move()
        if positions:
            self.due = [point for point in self.inner.bests() if point.stale]
        return positions

    def urgent(self, slots: int) -> list[Point]:
        """Return the points that must be scored again before any particle moves."""
        if self.announced:
            self.announced, self.changed = False, True
            self._begin_refresh([])
        return self.due[:slots]

    def beside(self, slots: int, evaluations: int, spare: int | None) -> list[Point]:
        """Return the points to score again beside a move, in the place of some particles.

        Args:
            slots: The evaluations that the move has left.
            evaluations: Those spent so far.
            spare: How many probes must be left in hand after one, or None for no probe.
        """
        if self.checks:
            return self.checks[:slots]
        if self.noisy:
            draw = self._guidance.rng.random
            bests = self._guidance.order(self.inner.bests())
            again = [point for point in bests if draw() * (1 + point.rescores) < 1]
            race = slots * RACE_SHARE * (1 if self.noise_race.finalists else 2)
            return (self._race(int(race + draw())) + again)[: max(slots // 2, draw() < 0.5)]
        if spare is None or evaluations < FIRST_PROBE + PROBE_EVERY * (self.probes + spare):
            return []
        return self.probe(skip_known=bool(spare))

    def probe(self, skip_known: bool = False) -> list[Point]:
        """Return the answer, unless there is no use in scoring it again."""
        answer = self.inner.found()[0]
        known = skip_known and any(answer is point for point in self.task_race.finalists)
        if known or not (self._enabled and self.steady and answer.rank):
            return []
        self.probes += 1
        return [answer]

    def can_afford_last_probe(self, evaluations: int) -> bool:
        """Tell whether one more probe keeps their share under 1%."""
        return evaluations >= max(FIRST_PROBE, 101 * (self.probes + 1))

    def unsettled(self, slots: int) -> list[Point]:
        """Return the next points to score, for a run that is ending."""
        if self.settled:
            return []
        return self.urgent(slots) or self.checks[:slots] or self._race(slots)

    def observer(self) -> Callable[[int, Point], None]:
        """Return what takes new positions. They wait until the bests have met their task."""
        if self.due:
            return lambda particle, point: self.held.append((particle, point))
        return self.inner.observer()

    def reobserve(self, pairs: Pairs) -> None:
        """Take the fresh scores of the points that were asked for."""
        self.count += len(pairs)
        differ = any(not (old.stale or same_values(old.wvalues, new.wvalues)) for old, new in pairs)
        if self.due and pairs[0][0] is self.due[0]:
            self.due, self.fresh = self.due[len(pairs) :], self.fresh + pairs
            self.changed |= differ
            if not self.due:
                self._end_refresh()
        elif self.noisy or (self.checks and differ):
            self.noisy, self.checks = True, []
            self._average(pairs)
        elif self.checks:
            self.checks = []
        elif differ:
            self.changed = True
            self._begin_refresh(pairs)
        else:
            self.task_race.enter(pairs[0][0])  # to fall back on, if a passing change misleads

    def found(self) -> list[Point]:
        """Return the answer, and after it the points whose scores do not outrank it."""
        answer = self.task_race.answer()
        if self.changed and self.fresh and not answer:  # the run ends in a refresh
            return self._guidance.order(new for _, new in self.fresh + self.held)
        found = self.inner.found()
        answer = answer or self.noise_race.answer()
        if answer is None:
            return found
        return [answer, *(p for p in found if p is not answer and p.rank <= answer.rank)]

    def revise(self, revised: Callable[[Point], Point]) -> None:
        for part in (self.inner, self.noise_race, self.task_race):
            part.revise(revised)

    def _begin_refresh(self, fresh: Pairs) -> None:
        """Spend a third of the evaluations at most, on the finalists and then the best bests."""
        self._release()
        self.fresh = fresh
        size = len(self._guidance.neighbourhoods)
        room = max(1, min(self.moves, self._generation) * size // 3)
        bests = self._guidance.order(self.inner.bests())[:size]
        finalists = self.task_race.finalists + self.noise_race.finalists
        earlier = [point for point in self.inner.found()[:3] if not point.stale]
        scored = {id(old) for old, _ in self.fresh}
        points = distinct(bests[:1] + finalists + earlier + bests)
        self.due = [point for point in points if id(point) not in scored][:room]
        self.moves, self.checks = 0, []
        if not self.due:
            self._end_refresh()

    def _end_refresh(self) -> None:
        # Otherwise the task has lasted, or only members that have just taken off were out of date.
        is_new_task = self.changed and not all(old.stale for old, _ in self.fresh)
        fresh = {
            id(old): new._replace(rescores=1) for old, new in self.fresh if is_new_task or old.stale
        }
        ranked = self._guidance.order(fresh.values())
        stand_ins = cycle(ranked)
        for point in self.inner.bests():
            if id(point) not in fresh and (is_new_task or point.stale):
                fresh[id(point)] = next(stand_ins)

        def revised(point: Point) -> Point:
            if id(point) not in fresh and is_new_task and not point.stale:
                fresh[id(point)] = point._replace(rank=(), stale=True)
            return fresh.get(id(point), point)

        self.revise(revised)
        self.fresh = []
        if is_new_task:
            self.tasks += 1
            self.noise_race, self.surprises = NoiseRace(), []
            self.task_race.note_task()
            self.task_race.enter(ranked[0])
            if self._enabled and not self.noisy:
                self.checks = ranked[:CHECKS]
        self._release()

    def _release(self) -> None:
        for particle, point in self.held:
            self.inner.observe(particle, point)
        self.held = []

    def _race(self, slots: int) -> list[Point]:
        if self.task_race.answer():
            return []
        return self.noise_race.entries(self.inner.bests(), slots)

    def _average(self, pairs: Pairs) -> None:
        """Average each tree's fresh scores. Its first is left out, as luck may have chosen it."""
        means: dict[int, Point] = {}
        for old, new in pairs:
            mean = means.get(id(old), old)
            count = min(mean.rescores, MEMORY - 1)
            if count and mean.rank and new.rank:
                before, now = np.array(mean.wvalues, float), np.array(new.wvalues, float)
                new = self._with_fitness(new, (before * count + now) / (count + 1))
                if count >= 12:  # a young mean may be all of the new task
                    self.surprises.append(abs(float(now.sum()) - float(before.sum())))
            means[id(old)] = new._replace(rescores=count + 1)
        self.revise(lambda point: means.get(id(point), point))
        self.surprises = self.surprises[-OUTLIERS - USUAL :]
        usual, latest = sorted(self.surprises[:-OUTLIERS]), self.surprises[-OUTLIERS:]
        if len(usual) >= USUAL / 2 and min(latest) > usual[-len(usual) // 10] + 1e-12:
            self.announced, self.surprises = True, []

    def _with_fitness(self, point: Point, wvalues: Sequence[float] | Any) -> Point:
        individual = self._clone(point.individual)
        individual.fitness.wvalues = tuple(map(float, wvalues))
        return point._replace(individual=individual, rank=self._guidance.rank(individual))
