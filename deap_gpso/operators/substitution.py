"""Giving a script's toolbox another crossover, under the script's own decorators."""

import inspect
import random
from collections.abc import Callable
from functools import partial, update_wrapper
from types import CellType, FunctionType
from typing import Any

from deap import base, gp

from deap_gpso.trees.geometry import Individual, Tree, trees_of


def swap_subtrees(ind1: Individual, ind2: Individual) -> tuple[Individual, Individual]:
    """`gp.cxOnePoint`, for lists of trees too, and repeatable on typed sets.

    DEAP draws the type of the subtrees from a set, whose order differs between processes.
    """
    for tree1, tree2 in zip(trees_of(ind1), trees_of(ind2), strict=True):
        if tree1.root.ret is object:
            gp.cxOnePoint(tree1, tree2)
            continue
        places1, places2 = _places_by_type(tree1), _places_by_type(tree2)
        if common := [kind for kind in places1 if kind in places2]:
            kind = random.choice(common)
            cut1 = tree1.searchSubtree(random.choice(places1[kind]))
            cut2 = tree2.searchSubtree(random.choice(places2[kind]))
            tree1[cut1], tree2[cut2] = tree2[cut2], tree1[cut1]
    return ind1, ind2


def layers(operator: Any) -> list[Any]:
    """Return an operator, and each function that its registering and decorating have wrapped."""
    inner = (
        operator.func if isinstance(operator, partial) else getattr(operator, "__wrapped__", None)
    )
    return [operator] if inner is None else [operator, *layers(inner)]


def undecorated(operator: Any) -> Any:
    """Return the function behind `toolbox.register` and `toolbox.decorate`."""
    return layers(operator)[-1]


def takes_weight(mate: Any) -> bool:
    """Tell whether a crossover is one for a swarm."""
    parameters = inspect.signature(undecorated(mate)).parameters
    return "weight" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def replace_crossover(toolbox: base.Toolbox, crossover: Callable[..., Any]) -> None:
    """Register a crossover as `mate`, and keep decorators such as `gp.staticLimit` around it."""
    toolbox.register("mate", _rewrapped(getattr(toolbox, "mate", None), crossover))


def _places_by_type(tree: Tree) -> dict[type, list[int]]:
    places: dict[type, list[int]] = {}
    for index in range(1, len(tree)):
        places.setdefault(tree[index].ret, []).append(index)
    return places


def _rewrapped(operator: Any, crossover: Callable[..., Any]) -> Any:
    """A toolbox forgets its decorators, so each wrapper is copied with another function inside."""
    while isinstance(operator, partial):
        operator = operator.func
    if not hasattr(operator, "__wrapped__"):
        return crossover
    old, new = operator.__wrapped__, _rewrapped(operator.__wrapped__, crossover)
    cells = getattr(operator, "__closure__", None) or ()
    if not any(cell.cell_contents is old for cell in cells):
        raise TypeError(
            f"The decorator of toolbox.mate cannot be put around {crossover.__name__}. Write it as "
            "gp.staticLimit is written: a function that returns an inner function."
        )
    closure = tuple(CellType(new) if cell.cell_contents is old else cell for cell in cells)
    wrapper = FunctionType(
        operator.__code__, operator.__globals__, None, operator.__defaults__, closure
    )
    wrapper.__kwdefaults__ = operator.__kwdefaults__
    return update_wrapper(wrapper, new)
