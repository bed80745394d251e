"""Scoring trees through a toolbox, with errors that lead to the fix."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from deap import base

from deap_gpso.trees.geometry import Individual
from deap_gpso.trees.text import tree_text


class _NamingTheTree:
    """Evaluate, and add the tree to any error. Only the worker that fails knows which it was."""

    def __init__(self, evaluate: Callable[[Individual], Any]) -> None:
        self.evaluate = evaluate

    def __call__(self, individual: Individual) -> Any:
        try:
            return self.evaluate(individual)
        except Exception as error:
            error.add_note(f"While evaluating the tree {tree_text(individual)}")
            raise


def score(individuals: Sequence[Individual], toolbox: base.Toolbox) -> int:
    """Give a fitness to the individuals that lack one, in one `map` call, and count them."""
    unscored = [individual for individual in individuals if not individual.fitness.valid]
    results = toolbox.map(_NamingTheTree(toolbox.evaluate), unscored)
    for individual, values in zip(unscored, results, strict=True):
        try:
            individual.fitness.values = values
        except (TypeError, AssertionError) as error:
            raise TypeError(
                f"Expected evaluate to return a tuple of {len(individual.fitness.weights)} "
                f"number(s), one for each fitness weight, got {values!r:.80}. A single value "
                "needs a comma: return (value,)"
            ) from error
    return len(unscored)


def rank(individual: Individual, key: Callable[[Individual], Any] | None = None) -> tuple[Any, ...]:
    """Return a value that is larger for better individuals. NaN gives (), below all others."""
    fitness = individual.fitness
    total = sum(fitness.wvalues)  # quicker than a loop over thousands of cases
    if total != total and any(value != value for value in fitness.wvalues):
        return ()
    if key is not None:
        value = key(individual)
        return (value,) if value == value else ()
    return (fitness.wvalues if _compares_as_deap(fitness.__class__) else fitness,)


@lru_cache(maxsize=16)
def _compares_as_deap(kind: Any) -> bool:
    """DEAP's own comparison is that of the weighted values, and those compare at C speed."""
    return kind.__lt__ is base.Fitness.__lt__ and kind.__gt__ is base.Fitness.__gt__


def admit(halloffame: Any, individuals: Sequence[Individual]) -> None:
    """Show individuals to a hall of fame, if there is one. NaN would corrupt its order."""
    if halloffame is not None:
        halloffame.update([individual for individual in individuals if rank(individual)])
