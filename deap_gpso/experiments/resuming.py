"""Whether stored runs belong to the study at hand: by their settings and by fresh scores."""

import math
import warnings
from collections.abc import Callable, Mapping
from itertools import chain
from numbers import Real

import numpy as np

from deap_gpso.experiments import format1
from deap_gpso.experiments.assessment import REPEATS, Row, Scorer
from deap_gpso.experiments.criterion import Criterion
from deap_gpso.experiments.methods import GPSO, Method
from deap_gpso.experiments.run import ProblemSource, seeded_problem, try_out

_CHECKED_RUNS = 4  # of each problem
_STANDARD_ERRORS = 6  # between two means of noisy scores, before they count as different
_PATIENCE = 1_000  # evaluations in which a fitness may show that it rotates


class OtherSettings(ValueError):
    """A stored run was not made as the study would now make it."""


def check_stored(
    rows: list[Row],
    source: ProblemSource,
    methods: Mapping[str, Method],
    budget: int,
    settings: Callable[[str, int], Row],
) -> list[Row]:
    """Return the finished runs of one problem, or raise `OtherSettings` with what has changed.

    Args:
        rows: The stored runs.
        source: The problem.
        methods: The methods by name.
        budget: The evaluations of a run.
        settings: Gives today's settings for a method's name and a seed.
    """

    def scorer(row: Row) -> Scorer:
        problem = try_out(seeded_problem(source, row["seed"]))
        return Scorer(problem, Criterion(problem))

    for row in rows:
        if row["format"] == 1:
            problem = seeded_problem(source, row["seed"])
            if row["signature"] != format1.run_signature(problem, methods[row["method"]], budget):
                raise _refusal(row, f"their budget was {row['budget']:,} evaluations")
            continue
        for name, now in settings(row["method"], row["seed"]).items():
            if (then := row["settings"].get(name, now)) != now:
                is_digest = any(str(value).startswith("#") for value in (then, now))
                change = "has changed" if is_digest else f"was {then} and is {now} now"
                raise _refusal(row, f"{name} {change}")

    noisy = any(row.get("noisy") for row in rows)
    places = np.unique(np.linspace(0, len(rows) - 1, _CHECKED_RUNS).round().astype(int))
    names: set[str] = set()
    for row in (rows[place] for place in places):
        checker = scorer(row)
        if noisy:
            _check_mean(row, checker)
        else:
            noisy = _check_scores(row, checker)
        names.update(_check_measures(row, checker))
    _warn_of_old_defaults(rows, methods)
    return [
        row if row["format"] > 1 and names <= row.keys() else _completed(row, scorer(row), noisy)
        for row in rows
    ]


def _check_scores(row: Row, scorer: Scorer) -> bool:
    """Refuse a run whose trees score otherwise now, or return whether their scores vary."""
    criterion = scorer.criterion
    checks = row["checks"] if "checks" in row else [(None, criterion.rank([row["fitness"]]))]
    for text, rank in checks:
        tree = scorer.parse(text or row["best"])
        if tree is not None and not scorer.repeats(tree, rank):
            fresh = {criterion.rank(values) for values in scorer.scores(tree, REPEATS)}
            # Rare noise may have escaped a run, and format 1 did not look for any.
            if tuple(rank) in fresh or (row["format"] == 1 and len(fresh) > 1):
                return True
            raise _refusal(row, "the fitness has changed: a stored tree now scores otherwise")
    return False


def _check_mean(row: Row, scorer: Scorer) -> None:
    """Refuse a run whose noisy answer now scores steadily around another mean."""
    tree = scorer.parse(row["best"])
    if tree is None or not row.get("fitness_sd", 0) > 0:
        return
    stored = {"fitness": row["fitness"], "fitness_sd": row["fitness_sd"]}
    first = scorer.figures(tree, noisy=True)
    later = (scorer.figures(tree, True) for _ in range(min(_PATIENCE, row["budget"]) // REPEATS))
    if all(_differ(stored, now) and not _differ(first, now) for now in chain([first], later)):
        change = f"scored about {row['fitness']:.4g}, and now {first['fitness']:.4g}"
        raise _refusal(row, f"the fitness has changed: a stored answer {change}")


def _check_measures(row: Row, scorer: Scorer) -> Row:
    """Refuse a run whose answer now steadily measures otherwise, or return its measures."""
    if (tree := scorer.parse(row["best"])) is None:
        return {}
    measures = scorer.measures(tree)
    for name, now in measures.items():
        then = row.get(name, now)
        if isinstance(then, Real) and not np.isclose(now, float(then), 1e-6, 1e-12, equal_nan=True):
            again = (scorer.measures(tree).get(name) for _ in range(REPEATS))
            if all(value == now for value in again):
                raise _refusal(row, f"the measure {name} was {then:.6g} and is {now:.6g} now")
    return measures


def _differ(one: Row, other: Row) -> bool:
    error = math.hypot(one["fitness_sd"], other["fitness_sd"]) / math.sqrt(REPEATS)
    return bool(abs(one["fitness"] - other["fitness"]) > _STANDARD_ERRORS * error)


def _completed(row: Row, scorer: Scorer, noisy: bool) -> Row:
    """Add the measures that a run lacks, and replace the luckiest score that format 1 kept."""
    row = row | {"directions": scorer.directions}
    if (tree := scorer.parse(row["best"])) is None:
        return row
    if noisy and row["format"] == 1:
        row |= scorer.figures(tree, noisy=True)
    return row | {k: value for k, value in scorer.measures(tree).items() if k not in row}


def _warn_of_old_defaults(rows: list[Row], methods: Mapping[str, Method]) -> None:
    for name in dict.fromkeys(row["method"] for row in rows if row["format"] == 1):
        if isinstance(method := methods[name], GPSO) and not method.paper:
            warnings.warn(
                f"Stored runs of {name!r} were made with the swarm's defaults of release 0.1.0, "
                "and have format 1 in the results. Choose another file to make them anew.",
                stacklevel=4,
            )


def _refusal(row: Row, reason: str) -> OtherSettings:
    return OtherSettings(
        f"runs of {row['method']!r} on {row['problem']!r} that were made with other settings "
        f"({reason})"
    )
