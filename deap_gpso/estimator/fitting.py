"""From a table to its front of formulas: change units, search a sample, then refit on all rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import chain, starmap
from typing import Any, NamedTuple

import numpy as np

from deap_gpso.deap_internals import make_ephemeral
from deap_gpso.estimator.formula import Formula, Inputs
from deap_gpso.estimator.judge import EXACT, Judge
from deap_gpso.estimator.search import Record, Search
from deap_gpso.estimator.units import Units, mean_and_deviation
from deap_gpso.problems.base import MinTree
from deap_gpso.problems.kernels import Floats
from deap_gpso.problems.regression import Regression, write_constants

SCALING_NODES = 4  # add(intercept, mul(slope, ...))
_REFIT_EVALUATIONS = 9  # for each member of the front: three steps, and then its error


class Settings(NamedTuple):
    """The estimator's parameters, checked."""

    max_evaluations: int
    max_time: float
    max_size: int
    max_samples: int
    functions: Sequence[str]
    threads: int
    seed: int


class Fit(NamedTuple):
    """The formulas by rising size, the one to predict with, their set and the evaluations spent."""

    front: list[Formula]
    chosen: Formula
    pset: Any
    evaluations: int


def fit_formulas(
    columns: Floats, target: Floats, names: Sequence[str] | None, settings: Settings
) -> Fit:
    """Find the front of error against size. `columns` is overwritten."""
    units = Units.of(columns)
    mean, deviation = mean_and_deviation(target)
    standardised = (target - mean) / (deviation or 1)
    problem = Regression(units.apply(columns).T, standardised, functions=settings.functions)
    inputs = Inputs(names, units, problem.box, problem.interpreter)
    add, mul, ephemeral = (problem.pset.mapping[name] for name in ("add", "mul", "constant"))
    front = [Formula([make_ephemeral(ephemeral, mean)], deviation, inputs)]
    if not deviation:
        return Fit(front, front[0], problem.pset, 0)

    judge = Judge(problem, problem.box, settings.seed)
    trees, evaluations = _search(problem, judge, settings)
    tuning = _REFIT_EVALUATIONS - 1 if len(target) > settings.max_samples else 0
    scores, last_error = [0.0], 1.0
    for tree in trees:
        verdict = judge.refit(tree, tuning)
        evaluations += verdict.evaluations
        if verdict.error + EXACT < last_error * (1 - 1e-6):
            write_constants(tree, verdict.program)
            intercept = make_ephemeral(ephemeral, mean + deviation * verdict.intercept)
            slope = make_ephemeral(ephemeral, deviation * verdict.slope)
            error = deviation * math.sqrt(verdict.error)
            front.append(Formula([add, intercept, mul, slope, *tree], error, inputs))
            scores.append(verdict.score)
            last_error = verdict.error
    return Fit(front, front[int(np.argmin(scores))], problem.pset, evaluations)


def _search(problem: Regression, judge: Judge, settings: Settings) -> tuple[list[MinTree], int]:
    """Return the trees worth a refit, by rising size, and the evaluations spent on finding them."""
    if len(problem.target) > settings.max_samples:
        rng = np.random.default_rng(settings.seed)
        rows = rng.choice(len(problem.target), settings.max_samples, replace=False)
        sample = Regression(problem.columns.T[rows], problem.target[rows], pset=problem.pset)
        problem, judge = sample, Judge(sample, problem.box, settings.seed)
    max_size = settings.max_size - SCALING_NODES
    refits = min(max_size, settings.max_evaluations // (4 * _REFIT_EVALUATIONS))
    search = Search(problem, judge, max_size, settings.seed)
    budget = settings.max_evaluations - refits * _REFIT_EVALUATIONS
    with ThreadPoolExecutor(settings.threads) as pool:
        map_ = map if settings.threads == 1 else partial(_map_in_shares, pool, settings.threads)
        search.run(budget, settings.max_time, map_)
    leaders: list[Record] = []
    for _, record in sorted(search.records.items()):
        if not leaders or record.error < leaders[-1].error:
            leaders.append(record)
    leaders.sort(key=lambda record: record.score)
    return sorted((record.tree for record in leaders[:refits]), key=len), search.evaluations


def _map_in_shares(
    pool: Executor, shares: int, function: Callable[..., Any], *arguments: Iterable[Any]
) -> Iterator[Any]:
    """Map with one task for each thread: a task costs about as much as a small evaluation."""
    calls = list(zip(*arguments, strict=True))
    length = math.ceil(len(calls) / shares)
    tasks = [
        starmap(function, calls[start : start + length]) for start in range(0, len(calls), length)
    ]
    return chain.from_iterable(pool.map(list, tasks))
