"""Whether stored runs belong to the study at hand: by their settings and by fresh scores."""

import math
import warnings
from collections.abc import Callable, Mapping
from itertools import chain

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
    for row in (rows[place] for place in places):
        if noisy:
            _check_mean(row, scorer(row))
        else:
            noisy = _check_scores(row, scorer(row))
    _warn_of_old_defaults(rows, methods)
    return [_brought_up(row, scorer(row), noisy) if row["format"] == 1 else row for row in rows]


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


def _differ(one: Row, other: Row) -> bool:
    error = math.hypot(one["fitness_sd"], other["fitness_sd"]) / math.sqrt(REPEATS)
    return bool(abs(one["fitness"] - other["fitness"]) > _STANDARD_ERRORS * error)


def _brought_up(row: Row, scorer: Scorer, noisy: bool) -> Row:
    """Format 1 holds no directions, and under noise the luckiest score."""
    tree = scorer.parse(row["best"]) if noisy else None
    fresh = {} if tree is None else scorer.figures(tree, noisy=True)
    return row | fresh | {"directions": dict(scorer.problem.directions)}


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
