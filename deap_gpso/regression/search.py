"""The search for a formula: rounds of a swarm whose particles climb after every move."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from random import Random
from typing import Any

import numpy as np
from deap import base, gp

from deap_gpso.operators.crossover import cxWeightedOnePoint
from deap_gpso.regression.climbing import NOISY, Library, Round, Targets
from deap_gpso.regression.formula import nodes_to_tree, tree_to_nodes
from deap_gpso.regression.scoring import Candidate, Scorer
from deap_gpso.regression.size_guidance import SizeGuidance
from deap_gpso.regression.terms import ONE, Sum, call, sums_in
from deap_gpso.regression.tuning import BudgetSpent, Tuner, failures_ignored
from deap_gpso.regression.workers import Workers
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Node

_PARTICLES = 16
_LEAST_ALLOWANCE, _MOST_ALLOWANCE = 60, 1500  # evaluations, for one climb
_PILOT_MOVES, _MOVES_TO_STALL, _MOVES_TO_SIMPLIFY = 2, 5, 2
_CONFIRMATIONS = 3
_LIBRARY_DRAWS = 1200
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

by_score = attrgetter("score")


class _Score(base.Fitness):
    weights = (-1.0,)


class _Position(gp.PrimitiveTree):
    def __init__(self, nodes: Iterable[Node]) -> None:
        super().__init__(nodes)
        self.fitness = _Score()


class Search:
    """Finds the best formula of each size.

    Args:
        weigh: Gives the scorer to go on with, from the best formula so far, or at first from None.
        budget: The most evaluations.
        seed: Fixes the search.
        workers: Make the climbs.

    Attributes:
        evaluations: The number spent so far.
        scorer: The present one, by which all records are scored.
    """

    def __init__(
        self,
        weigh: Callable[[Candidate | None], Scorer],
        budget: float,
        seed: int,
        workers: Workers,
    ) -> None:
        self.evaluations, self.scorer = 0.0, weigh(None)
        self._weigh, self._budget, self._rng, self._workers = weigh, budget, Random(seed), workers
        self._language = self.scorer.language
        self._records: dict[int, Candidate] = {}

    @property
    def best(self) -> Candidate:
        """The record with the lowest score."""
        return min(self._records.values(), key=by_score)

    def front(self) -> list[Candidate]:
        """Return the best, and the records that no smaller one equals in error, by rising size."""
        front: list[Candidate] = []
        best = self.best
        for _, record in sorted(self._records.items()):
            if not front or record is best or record.error < front[-1].error > self.scorer.floor:
                front.append(record)
        return front

    def offer(self, terms: Sum) -> Candidate | None:
        """Tune a sum, and keep it if it is a record."""
        tuner, found = Tuner(self.scorer, self._budget - self.evaluations), None
        with suppress(BudgetSpent), failures_ignored():
            found = tuner.refine(terms)
        self.evaluations += tuner.spent
        self._record([found] if found else [])
        return found

    def moves(self) -> Iterator[None]:
        """Search, and yield after each move, until more is unlikely to help or to be paid for."""
        self.offer(self._linear_model())
        with suppress(BudgetSpent):
            draws = int(min(_LIBRARY_DRAWS, self._budget / 40))
            self._spend(draws / 12)
            self._library = Library.drawn(self.scorer, self._rng, self._columns(self.best), draws)
            for _ in zip(range(_PILOT_MOVES), self._round(self.front()), strict=False):
                yield
            confirmations, is_fresh = 0, self.best.error < NOISY
            while confirmations < _CONFIRMATIONS:
                self._reweigh()
                before = self.best
                if before.error <= self.scorer.floor:
                    for _ in zip(range(_MOVES_TO_SIMPLIFY), self._round([before]), strict=False):
                        yield
                    if self.best.score >= before.score:
                        return
                    continue
                share = self._rng.choice((0.35, 0.45, 0.55, 0.7)) if before.error < NOISY else 1.0
                yield from self._round([], share) if is_fresh else self._round(self.front())
                if _shape(self.best) != _shape(before):
                    confirmations = 0
                elif is_fresh and _shape(self._round_best) == _shape(before):
                    confirmations += 1
                is_fresh = not is_fresh or self._rng.random() < (
                    0.75 if before.error < NOISY else 0.3
                )

    def _round(self, starts: Sequence[Candidate], share: float = 1.0) -> Iterator[None]:
        """Fly one swarm, from some candidates or from nothing, until it stalls."""
        language, rng, scorer = self._language, self._rng, self.scorer
        largest = min(max(round(share * language.max_size), 12), language.max_size)
        known = {candidate.nodes: candidate for candidate in starts}
        toolbox = base.Toolbox()
        toolbox.register("clone", _Position)
        toolbox.register("mate", cxWeightedOnePoint)
        spaced = [starts[i * len(starts) // _PARTICLES] for i in range(_PARTICLES) if starts]
        spaced[-1:] = [min(starts, key=by_score)] if starts else []
        population = [
            _Position(nodes_to_tree(nodes, language.pset))
            for nodes in [start.nodes for start in spaced] or [(1.0,)] * _PARTICLES
        ]
        swarm = Swarm(
            population,
            toolbox,
            guidance=SizeGuidance(),
            max_size=language.max_size,
            rng=rng,
            **_SWARM_SETTINGS,
        )
        calls = language.calls
        if share < 1:  # fewer functions mean fewer ways to approximate a law without finding it
            waves = rng.random() < 0.6
            calls = [
                f for f in calls if (waves if f.name in ("sin", "cos") else rng.random() < 0.4)
            ]
        shared = Round(scorer, self._library.within(calls), calls)
        history: list[Candidate] = []
        while not self._has_stalled(history):
            positions = swarm.generate()
            columns = self._columns(history[-1] if history else self.best)
            left = self._budget - self.evaluations
            count = int(min(len(positions), left // _LEAST_ALLOWANCE))
            if not count:
                raise BudgetSpent
            allowance = min(_MOST_ALLOWANCE, left / count)

            bars = np.full(largest + 1, math.inf)
            for candidate in known.values():
                size = min(len(candidate.nodes), largest)
                bars[size] = min(bars[size], candidate.error)
            least = min(record.error for record in self._records.values())
            bars = np.minimum.accumulate(bars).tolist()
            origins = [known.get(nodes, nodes) for nodes in map(tree_to_nodes, positions[:count])]
            seeded = [(origin, rng.getrandbits(32)) for origin in origins]
            climbs = self._workers.climb(shared, Targets(columns, bars, least, allowance), seeded)
            for position in positions:
                position.fitness.values = (math.nan,)
            for index, result in enumerate(climbs):
                self.evaluations += result.evaluations
                self._record(result.found)
                found = min(result.found, key=by_score, default=None)
                if found := found or known.get(tree_to_nodes(positions[index])):
                    known[found.nodes] = found
                    positions[index] = _Position(nodes_to_tree(found.nodes, language.pset))
                    positions[index].fitness.values = (found.score,)
            swarm.update(positions)
            self._spend(1)
            self._round_best = min(known.values(), key=by_score, default=self.best)
            history.append(self._round_best)
            yield
            if self._round_best.error <= scorer.floor and len(starts) != 1:
                return

    def _has_stalled(self, history: Sequence[Candidate]) -> bool:
        if len(history) <= _MOVES_TO_STALL:
            return False
        # Where little is left unexplained, any further term gains a few percent.
        needed = 0.005 if history[-1].error > NOISY else 0.3
        return history[-1 - _MOVES_TO_STALL].score - history[-1].score < needed * self.scorer.rows

    def _spend(self, evaluations: float) -> None:
        if self.evaluations + evaluations > self._budget:
            raise BudgetSpent
        self.evaluations += evaluations

    def _record(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            held = self._records.get(len(candidate.nodes))
            if held is None or candidate.score < held.score:
                self._records[len(candidate.nodes)] = candidate

    def _reweigh(self) -> None:
        """Let the best formula choose the rows' weights, and if they change, tune the front."""
        self._spend(1)
        scorer, front = self._weigh(self.best), self.front()
        if scorer is not self.scorer and self._budget - self.evaluations > 40 * len(front):
            before = self.scorer, self._records
            try:
                self.scorer, self._records = scorer, {}
                for record in sorted(front, key=by_score):
                    self.offer(record.terms)
            except BaseException:
                self.scorer, self._records = before
                raise

    def _linear_model(self) -> Sum:
        """Return the sum of the columns that explain most on their own."""
        count = min(self.scorer.rows // 2, self._language.max_size // 2)
        names = sorted(
            self._language.varying, key=self._explained(self.scorer.table[-2]).__getitem__
        )
        return self._language.simplify((*ONE, *[(call(name), 1.0) for name in names[::-1][:count]]))

    def _explained(self, values: Any) -> dict[str, float]:
        """Return the share of the variance of some values that each column explains."""
        names, factors = self._language.varying, self.scorer.table[-1]
        vectors = np.vstack([self.scorer.table[[int(name[1:]) for name in names]], values])
        vectors = (vectors - np.average(vectors, 1, factors**2)[:, np.newaxis]) * factors
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300
        return dict(zip(names, (np.sum(vectors[:-1] * vectors[-1], 1) ** 2).tolist(), strict=True))

    def _columns(self, best: Candidate) -> list[str]:
        """Return the names to draw from. In a wide table, those that matter are repeated."""
        names = self._language.varying
        if len(names) <= 10:
            return names
        shares = self._explained(self.scorer.table[-2] - self.scorer.values(best.terms))
        promising = sorted(names, key=shares.__getitem__)[-4:]
        used = [node for node in best.nodes if isinstance(node, str) and node in shares]
        return names + (promising + used) * (2 * len(names) // (len(used) + 4))


def _shape(candidate: Candidate) -> list[Any]:
    """Return what two formulas share if they differ in their coefficients alone."""
    return [
        [(name, round(exponent, 1)) for (name, _), exponent in factors]
        for inner, _ in sums_in(candidate.terms)
        for factors, _ in inner
    ]
