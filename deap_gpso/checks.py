"""Checks of what a user hands to an algorithm, made before any evaluation is spent."""

import inspect
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any

from deap import base

from deap_gpso.randomness import random_state_kept
from deap_gpso.trees.geometry import Individual, trees_of

_LINES = {
    "evaluate": 'toolbox.register("evaluate", your_fitness_function)',
    "mate": 'toolbox.register("mate", deap_gpso.cxWeightedSubtree)',
    "mutate": 'toolbox.register("mutate", deap_gpso.mutBlend, pset=pset)',
    "clone": 'toolbox.register("clone", copy.deepcopy)',
    "map": 'toolbox.register("map", map)',
    "individual": 'toolbox.register("individual", tools.initIterate, creator.Individual, '
    "toolbox.expr)",
}
_FOREST_LINES = """
    def mutate_one_tree(individual):
        index = random.randrange(len(individual))
        (individual[index],) = gp.mutUniform(individual[index], toolbox.expr, psets[index])
        return (individual,)

    toolbox.register("mutate", mutate_one_tree)
or:
    toolbox.register("mutate", deap_gpso.mutBlend, pset=psets)"""


def require(toolbox: base.Toolbox, *names: str) -> None:
    """Check that the toolbox has each of the named operators."""
    for name in names:
        if not callable(getattr(toolbox, name, None)):
            raise ValueError(f"The toolbox has no {name!r}. Add: {_LINES[name]}")


def check_population(population: list[Individual]) -> None:
    """Check that a population is a list of trees, or of lists of trees, with fitnesses."""
    if not isinstance(population, list) or hasattr(population, "fitness"):
        raise TypeError(
            f"Expected the population as a list of individuals, got {type(population).__name__}. "
            "Pass toolbox.population(n=300) first, then the toolbox."
        )
    if not population:
        raise ValueError("The population is empty. Make one with toolbox.population(n=300).")
    if len({len(trees_of(individual)) for individual in population}) > 1:
        raise ValueError("Expected every individual to have the same number of trees.")
    if not all(hasattr(individual, "fitness") for individual in population):
        raise TypeError(
            "Expected individuals with a fitness. Make their class with: "
            'creator.create("Individual", gp.PrimitiveTree, fitness=creator.FitnessMin)'
        )


def check_mate(toolbox: base.Toolbox, sample: Individual) -> None:
    """Check that `toolbox.mate` takes two individuals and a `weight`."""
    require(toolbox, "mate")
    try:
        if not _surely_takes(toolbox.mate, sample, sample, weight=0.5):
            _rehearse(toolbox, toolbox.mate, sample, sample, weight=0.5)
    except TypeError as error:
        raise TypeError(
            f"A swarm calls toolbox.mate(ind1, ind2, weight=...), which yours does not fit "
            f"({error}). Write, before any toolbox.decorate: {_LINES['mate']}"
        ) from error


def check_mutate(toolbox: base.Toolbox, sample: Individual) -> None:
    """Check that `toolbox.mutate` takes one whole individual."""
    require(toolbox, "mutate")
    is_forest = trees_of(sample)[0] is not sample
    try:
        if is_forest or not _surely_takes(toolbox.mutate, sample):
            _rehearse(toolbox, toolbox.mutate, sample)
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"A swarm calls toolbox.mutate(individual) on a whole individual, which yours does "
            f"not fit ({error}). Write: {_FOREST_LINES if is_forest else _LINES['mutate']}"
        ) from error


def check_evaluated(evaluated: list[Individual], asked: int) -> None:
    """Check what comes back to `Swarm.update`."""
    if not asked:
        raise RuntimeError("Expected generate() before update(), which takes its trees back.")
    if len(evaluated) != asked:
        raise ValueError(
            f"Expected the {asked} trees of the last generate(), got {len(evaluated)}. "
            "Hand back all of them, in order."
        )
    for index, individual in enumerate(evaluated):
        if not (hasattr(individual, "fitness") and individual.fitness.valid):
            raise ValueError(
                f"Expected scored individuals, but number {index} has no fitness. First set: "
                "tree.fitness.values = toolbox.evaluate(tree)"
            )


def check_callable(**options: Any) -> None:
    """Check that each option is a function, or None."""
    for name, value in options.items():
        if value is not None and not callable(value):
            raise TypeError(f"Expected {name} to be a function, got {value!r:.60}.")


def check_halloffame(halloffame: Any) -> None:
    """Check that a hall of fame is one, or None."""
    if halloffame is not None and not hasattr(halloffame, "update"):
        raise TypeError(f"Expected halloffame=tools.HallOfFame(1) or the like, got {halloffame!r}.")


def check_count(name: str, value: Any, least: int) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"Expected {name} to be a whole number, {least} or more, got {value!r}.")
    return int(value)


def check_chance(name: str, value: Any) -> float:
    """Return `value` if it is a probability."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"Expected {name} to be a chance from 0 to 1, got {value!r}.")
    return float(value)


def _surely_takes(operator: Callable[..., Any], *arguments: Any, **options: Any) -> bool:
    """Tell from the signature, where it can tell, so that most operators need no trial call."""
    if isinstance(operator, partial):  # it carries its function's __wrapped__, which misleads
        return _surely_takes(
            operator.func, *operator.args, *arguments, **operator.keywords | options
        )
    try:
        signature = inspect.signature(operator)
        signature.bind(*arguments, **options)
    except (TypeError, ValueError):
        return False
    hidden = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return not any(parameter.kind in hidden for parameter in signature.parameters.values())


def _rehearse(
    toolbox: base.Toolbox, operator: Callable[..., Any], *individuals: Individual, **options: Any
) -> None:
    with random_state_kept():
        operator(*map(toolbox.clone, individuals), **options)
