"""From a table to its front of formulas: change units, search a sample, then refit on all rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel

from deap_gpso.deap_internals import make_ephemeral
from deap_gpso.regression.domain import surrounding_box
from deap_gpso.regression.formula import Formula, Inputs
from deap_gpso.regression.interpreter import Interpreter, write_constants
from deap_gpso.regression.kernels import Floats
from deap_gpso.regression.operators import arithmetic_pset
from deap_gpso.regression.scoring import EXACT, Scorer
from deap_gpso.regression.search import Record, Search, Tree
from deap_gpso.regression.units import Units, mean_and_deviation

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
    pset = arithmetic_pset("regression", dict.fromkeys(settings.functions), len(columns))
    inputs = Inputs(names, units, surrounding_box(units.apply(columns)), Interpreter(pset))
    add, mul, ephemeral = (pset.mapping[name] for name in ("add", "mul", "constant"))
    front = [Formula([make_ephemeral(ephemeral, mean)], deviation, inputs)]
    if not deviation:
        return Fit(front, front[0], pset, 0)

    scorer = Scorer(columns, standardised, inputs, settings.seed)
    trees, evaluations = _search(scorer, inputs, settings)
    tuning = _REFIT_EVALUATIONS - 1 if len(target) > settings.max_samples else 0
    scores, last_error = [0.0], 1.0
    for tree in trees:
        candidate = scorer.refit(tree, tuning)
        evaluations += candidate.evaluations
        if candidate.error + EXACT < last_error * (1 - 1e-6):
            write_constants(tree, candidate.program)
            intercept = make_ephemeral(ephemeral, mean + deviation * candidate.intercept)
            slope = make_ephemeral(ephemeral, deviation * candidate.slope)
            error = deviation * math.sqrt(candidate.error)
            front.append(Formula([add, intercept, mul, slope, *tree], error, inputs))
            scores.append(candidate.score)
            last_error = candidate.error
    return Fit(front, front[int(np.argmin(scores))], pset, evaluations)


def _search(scorer: Scorer, inputs: Inputs, settings: Settings) -> tuple[list[Tree], int]:
    """Return the trees worth a refit, by rising size, and the evaluations spent on finding them."""
    if len(scorer.target) > settings.max_samples:
        rng = np.random.default_rng(settings.seed)
        rows = rng.choice(len(scorer.target), settings.max_samples, replace=False)
        scorer = Scorer(scorer.columns.take(rows, 1), scorer.target[rows], inputs, settings.seed)
    max_size = settings.max_size - SCALING_NODES
    refits = min(max_size, settings.max_evaluations // (4 * _REFIT_EVALUATIONS))
    search = Search(scorer, max_size, settings.seed)
    budget = settings.max_evaluations - refits * _REFIT_EVALUATIONS
    search.run(budget, settings.max_time, Parallel(settings.threads, require="sharedmem"))
    leaders: list[Record] = []
    for _, record in sorted(search.records.items()):
        if not leaders or record.error < leaders[-1].error:
            leaders.append(record)
    leaders.sort(key=lambda record: record.score)
    return sorted((record.tree for record in leaders[:refits]), key=len), search.evaluations
