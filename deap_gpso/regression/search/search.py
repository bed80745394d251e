"""The search for a formula: which rounds to run, and the best that they have found of each size."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from random import Random
from typing import Any

import numpy as np

from deap_gpso.counting import Allowance, RunOver
from deap_gpso.regression.search.climbing import Library, Setting
from deap_gpso.regression.search.links import Link, links_for
from deap_gpso.regression.search.rounds import Round
from deap_gpso.regression.search.scoring import NOISY, Candidate, Scorer, by_score
from deap_gpso.regression.search.terms import ONE, Sum, call, sums_in
from deap_gpso.regression.search.tuning import Tuner, failures_ignored
from deap_gpso.regression.search.workers import Workers

_TRIAL_MOVES = 2
_CONFIRMATIONS = 3  # fresh rounds that end on the best formula again
_EARLY_SHARE = 0.35  # of the budget, in which a poor fit may still turn into a law
_LIBRARY_DRAWS = 1200
_WRAPPED = 3  # candidates of each move under a link


class Search:
    """Finds the best formula of each size.

    Args:
        weigh: Gives the scorer to go on with, from the best formula so far and whether it is late.
        budget: The most evaluations.
        seed: Fixes the search.
        workers: Make the climbs.

    Attributes:
        scorer: The present one, by which all records are scored.
    """

    def __init__(
        self,
        weigh: Callable[[Candidate | None, bool], Scorer],
        budget: float,
        seed: int,
        workers: Workers,
    ) -> None:
        self._allowance, self.scorer = Allowance(budget), weigh(None, False)
        self._weigh, self._rng, self._workers = weigh, Random(seed), workers
        self._language = self.scorer.language
        self._records: dict[int, Candidate] = {}

    @property
    def evaluations(self) -> float:
        """The number spent so far."""
        return self._allowance.spent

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
        tuner, found = Tuner(self.scorer, self._allowance), None
        with suppress(RunOver), failures_ignored():
            found = tuner.refine(self._language.simplify(terms))
        self._record([found] if found else [])
        return found

    def moves(self) -> Iterator[None]:
        """Search, and yield after each move, until more is unlikely to help or to be paid for."""
        self.offer(self._linear_model())
        with suppress(RunOver):
            draws = int(min(_LIBRARY_DRAWS, self._allowance.limit / 40))
            self._allowance.spend(draws / 12)
            self._library = Library.drawn(self.scorer, self._rng, self._columns(), draws)
            yield from self._run(self._onward_round(), _TRIAL_MOVES)
            plan, confirmations = self._plan(), 0
            while confirmations < _CONFIRMATIONS:
                self._reweigh()
                before = self.best
                if before.error <= self.scorer.floor:  # only a simpler form is left to find
                    yield from self._run(self._onward_round([before]), 1)
                    if self.best.score >= before.score:
                        return
                    continue
                round_, moves = next(plan)
                yield from self._run(round_, moves)
                if _shape(self.best) != _shape(before):
                    confirmations = 0
                elif round_.is_fresh and round_.history:
                    confirmations += _shape(self._unlinked(round_)) == _shape(before)

    def _plan(self) -> Iterator[tuple[Round, float]]:
        """Yield the rounds to run, with their most moves: a trial of each link, and then a mix."""
        rng, trials = self._rng, []
        if self._allowance.limit < 20_000:  # too little to start again
            while True:
                yield self._onward_round(), math.inf
        for link in links_for(self.scorer.table[-2], self._language):
            trials.append(self._fresh_round(link, 0.55))
            yield trials[-1], _TRIAL_MOVES
        trials = [trial for trial in trials if trial.history]
        links = [trial.link for trial in sorted(trials, key=lambda trial: trial.history[-1].score)]
        choices = [*links[:1], *links[:2], *links, *[None] * (len(links) + 1)]
        while True:
            yield self._onward_round(), math.inf
            for _ in range(3 if self.best.error < NOISY else 2):
                share = rng.choice((0.35, 0.45, 0.55, 0.7 if self.best.error < NOISY else 1.0))
                yield self._fresh_round(rng.choice(choices), share), math.inf

    def _onward_round(self, starts: Sequence[Candidate] = ()) -> Round:
        """Return a round that goes on from the front, with every function and the full size."""
        setting = Setting(self.scorer, self._library, self._language.calls)
        return Round(setting, starts or self.front(), self._language.max_size, None, self._rng)

    def _fresh_round(self, link: Link | None, share: float) -> Round:
        """Return a round from nothing. Fewer nodes and functions leave fewer ways to miss a law."""
        rng, language = self._rng, self._language
        waves = rng.random() < 0.7
        calls = [
            entry
            for entry in language.calls
            if (waves if entry.name in ("sin", "cos") else rng.random() < share)
        ]
        scorer = self.scorer.retargeted(*link.undo(self.scorer.table[-2])) if link else self.scorer
        largest = min(max(round(share * language.max_size), 12), language.max_size)
        return Round(Setting(scorer, self._library.within(calls), calls), [], largest, link, rng)

    def _run(self, round_: Round, moves: float) -> Iterator[None]:
        for done in count(1):
            self._allowance.spend(1)
            least = min(record.error for record in self._records.values())
            left = self._allowance.left
            found, spent = round_.move(self._workers, self._columns(), least, left)
            self._allowance.spent += spent
            if round_.link is None:
                self._record(found)
            else:
                for candidate in sorted(found, key=by_score)[:_WRAPPED]:
                    self.offer(round_.link.wrap(candidate.terms))
            yield
            if done >= moves or round_.has_stalled() or self.best.error <= self.scorer.floor:
                return

    def _unlinked(self, round_: Round) -> Candidate | None:
        """Return a round's best as a formula for the target."""
        best = round_.history[-1]
        return self.offer(round_.link.wrap(best.terms)) if round_.link else best

    def _record(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            held = self._records.get(len(candidate.nodes))
            if held is None or candidate.score < held.score:
                self._records[len(candidate.nodes)] = candidate

    def _reweigh(self) -> None:
        """Let the best formula choose the rows' weights, and if they change, tune the front."""
        self._allowance.spend(1)
        is_late = self.evaluations > _EARLY_SHARE * self._allowance.limit
        scorer, front = self._weigh(self.best, is_late), self.front()
        if scorer is not self.scorer and self._allowance.left > 40 * len(front):
            before, complete = (self.scorer, self._records), False
            try:
                self.scorer, self._records = scorer, {}
                for record in sorted(front, key=by_score):
                    self.offer(record.terms)
                complete = bool(self._records)
            finally:
                if not complete:  # as after Ctrl-C
                    self.scorer, self._records = before

    def _linear_model(self) -> Sum:
        """Return the sum of the columns that explain most on their own."""
        most = min(self.scorer.rows // 2, self._language.max_size // 2)
        names = sorted(
            self._language.varying, key=self._explained(self.scorer.table[-2]).__getitem__
        )
        return (*ONE, *[(call(name), 1.0) for name in names[::-1][:most]])

    def _explained(self, values: Any) -> dict[str, float]:
        """Return the share of the variance of some values that each column explains."""
        names, factors = self._language.varying, self.scorer.table[-1]
        vectors = np.vstack([self.scorer.table[[int(name[1:]) for name in names]], values])
        vectors = (vectors - np.average(vectors, 1, factors**2)[:, np.newaxis]) * factors
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300
        return dict(zip(names, (np.sum(vectors[:-1] * vectors[-1], 1) ** 2).tolist(), strict=True))

    def _columns(self) -> list[str]:
        """Return the names to draw from. In a wide table, those that matter are repeated."""
        names, best = self._language.varying, self.best
        if len(names) <= 10:
            return names
        shares = self._explained(self.scorer.table[-2] - self.scorer.values(best.terms))
        promising = sorted(names, key=shares.__getitem__)[-4:]
        used = [node for node in best.nodes if isinstance(node, str) and node in shares]
        return names + (promising + used) * (2 * len(names) // (len(used) + 4))


def _shape(candidate: Candidate | None) -> list[Any]:
    """Return what two formulas share if they differ in their coefficients alone."""
    return [
        [(name, round(exponent, 1)) for (name, _), exponent in factors]
        for inner, _ in sums_in(candidate.terms if candidate else ())
        for factors, _ in inner
    ]
