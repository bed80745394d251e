"""Scoring a run's answer afresh and outside its budget, the same way for every method."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from deap_gpso.experiments.criterion import Criterion, Values
from deap_gpso.experiments.meter import Meter, Milestone, plain_values
from deap_gpso.problems.base import Problem
from deap_gpso.trees.geometry import Individual, trees_of
from deap_gpso.trees.text import parse_tree, tree_text

Row: TypeAlias = dict[str, Any]

REPEATS = 30  # fresh scores of a noisy answer
_CURVE_POINTS, _CURVE_REPEATS = 20, 5
_NOISE_CHECKS = 4  # trees from all over a run, since a fitness may change slowly
COLUMNS = (
    *("format", "problem", "method", "seed", "budget", "error", "fitness", "fitness_sd", "noisy"),
    *("maximize", "solved", "size", "evaluations", "seconds", "best", "curve", "measure_curves"),
    *("front", "front_trees", "front_curve", "weights", "reference"),
    *("directions", "checks", "signature", "settings"),
)


class Scorer:
    """Gives fresh scores that no budget counts."""

    def __init__(self, problem: Problem, criterion: Criterion) -> None:
        self.problem, self.criterion = problem, criterion
        self.directions = _own_names(problem.directions)

    def scores(self, individual: Individual, count: int) -> list[tuple[float, ...]]:
        """Return the values of `count` evaluations."""
        size = len(self.criterion.weights)
        return [plain_values(self.problem.evaluate(individual), size) for _ in range(count)]

    def mean(self, individual: Individual, count: int) -> list[float]:
        """Return the mean of `count` evaluations."""
        return list(np.mean(self.scores(individual, count), axis=0).tolist())

    def repeats(self, individual: Individual, rank: Values) -> bool:
        """Tell whether a fresh score has this rank, but for rounding."""
        fresh = self.criterion.rank(self.scores(individual, 1)[0])
        return len(fresh) == len(rank) and np.allclose(fresh, rank, rtol=1e-7, atol=1e-13)

    def parse(self, text: str) -> Individual | None:
        """Return the individual that `tree_text` printed, or None if a constant is unreadable."""
        pset, parts = self.problem.pset, text.split("; ")
        psets = pset if isinstance(pset, Sequence) else [pset] * len(parts)
        with suppress(ValueError):
            trees = [parse_tree(part, one) for part, one in zip(parts, psets, strict=True)]
            return self.criterion.individual(trees)
        return None

    def measures(self, individual: Individual) -> Row:
        """Return the problem's measures, under names that no other column has."""
        if not individual.fitness.valid:  # a measure may read the fitness, or what evaluate left
            individual = self.criterion.individual(individual)
            individual.fitness.values = self.scores(individual, 1)[0]
        return _own_names(self.problem.measures(individual))

    def figures(self, individual: Individual, noisy: bool) -> Row:
        """Return the columns that describe an answer's fitness."""
        scores = [
            self.criterion.fitness(values)
            for values in self.scores(individual, REPEATS if noisy else 1)
        ]
        fitness, optimum = float(np.mean(scores)), self.problem.optimum
        with np.errstate(invalid="ignore"):
            spread = float(np.std(scores, ddof=1)) if noisy else 0.0
        solved = None if optimum is None else self.criterion.reaches(fitness, optimum)
        return {"fitness": fitness, "fitness_sd": spread, "noisy": noisy, "solved": solved}


def assess(answers: list[Individual], meter: Meter) -> Row:
    """Return the columns of a run that ended with these answers, the best first."""
    criterion, best = meter.criterion, answers[0]
    scorer = Scorer(meter.problem, criterion)
    rank = criterion.rank(scorer.scores(best, 1)[0])
    earlier = [milestone.individual for milestone in _spread(meter.improvements, _NOISE_CHECKS)]
    claims = [(best, rank)] + [(tree, criterion.rank(tree.fitness.values)) for tree in earlier]
    noisy = meter.noisy or not all(scorer.repeats(*claim) for claim in claims)
    row = scorer.figures(best, noisy) | {
        "maximize": criterion.maximize,
        "size": sum(map(len, trees_of(best))),
        "best": tree_text(best),
        "checks": [] if noisy else _checks(scorer, claims[:3]),
    }
    history = _history(meter, best, noisy)
    if criterion.kind == "pareto":
        row |= _front(scorer, answers, meter.improvements, noisy)
    elif noisy:
        row["curve"] = [
            [spent, criterion.fitness(scorer.mean(tree, _CURVE_REPEATS))]
            for spent, tree in history[:-1]
        ] + [[meter.spent, row["fitness"]]]
    else:
        row["curve"] = list(map(list, meter.curve))
    return _measure_columns(scorer, history) | row


def _spread(milestones: list[Milestone], most: int) -> list[Milestone]:
    places = np.linspace(0, len(milestones) - 1, min(most, len(milestones)))
    return [milestones[round(place)] for place in places]


def _checks(scorer: Scorer, claims: Sequence[tuple[Individual, Values]]) -> list[list[Any]]:
    """Return trees as text, each with the rank that resuming expects. None is the answer's text."""
    checks = []
    for index, (individual, rank) in enumerate(claims):
        text = tree_text(individual)
        if (parsed := scorer.parse(text)) is not None and scorer.repeats(parsed, rank):
            checks.append([text if index else None, list(rank)])
    return checks


def _history(meter: Meter, best: Individual, noisy: bool) -> list[Milestone]:
    """Return the answer so far at evenly spaced moments, where it changed, and at the end."""
    records: list[Milestone] = []
    rank = meter.criterion.rank
    for milestone in meter.improvements:  # with objectives, not all of them lead in the first
        values = milestone.individual.fitness.values
        if not records or rank(values) > rank(records[-1].individual.fitness.values):
            records.append(milestone)
    if noisy and meter.recommendations:
        start = meter.recommendations[0].spent
        records = [record for record in records if record.spent < start] + meter.recommendations
    marks = np.ceil(np.linspace(0, meter.budget, _CURVE_POINTS + 1)[1:]).astype(int)
    marks = marks[marks < meter.spent]
    places = np.searchsorted([record.spent for record in records], marks, side="right") - 1
    changes = zip(*np.unique(places, return_index=True), strict=True)
    history = [Milestone(int(marks[at]), records[i].individual) for i, at in changes if i >= 0]
    return [*history, Milestone(meter.spent, best)]


def _measure_columns(scorer: Scorer, history: list[Milestone]) -> Row:
    curves: dict[str, list[list[float]]] = {}
    for spent, individual in history:
        last = scorer.measures(individual)
        for name, value in last.items():
            curves.setdefault(name, []).append([spent, value])
    return last | {"measure_curves": curves, "directions": scorer.directions}


def _own_names(measures: Mapping[str, Any]) -> Row:
    return {f"measure_{k}" if k in COLUMNS else k: value for k, value in measures.items()}


def _front(scorer: Scorer, answers: list[Individual], joined: list[Milestone], noisy: bool) -> Row:
    criterion, reference = scorer.criterion, scorer.problem.reference
    values = [scorer.mean(tree, REPEATS if noisy else 1) for tree in answers]
    front = criterion.front(values)
    return {
        "solved": None,
        "weights": list(criterion.weights),
        "reference": None if reference is None else list(reference),
        "front": [values[index] for index in front],
        "front_trees": [tree_text(answers[index]) for index in front],
        "front_curve": [
            [spent, *(scorer.mean(tree, 1) if noisy else tree.fitness.values)]
            for spent, tree in joined
        ],
    }
