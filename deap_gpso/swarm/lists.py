"""Operators on lists of trees. A script's own may take a whole list, or one tree at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

from deap import gp

from deap_gpso.deap_internals import inside_static_limits
from deap_gpso.operators.substitution import layers
from deap_gpso.randomness import get_random_state, set_random_state
from deap_gpso.trees.geometry import Individual

MUTATE_ADVICE = """with psets the primitive set of each tree, in order:

    def mutate_one_tree(individual, mutate=toolbox.mutate):
        index = random.randrange(len(individual))
        (individual[index],) = mutate(individual[index], pset=psets[index])
        return (individual,)

    toolbox.register("mutate", mutate_one_tree)"""


class ListOperator:
    """Applies an operator to whole lists or tree by tree, as its first call shows to work."""

    def __init__(
        self, name: str, whole: Callable[[Any], Any], by_tree: Callable[[Any], Any]
    ) -> None:
        self._name, self._ways = name, [whole, by_tree]
        self._operator: Any = None
        self._way = whole

    def __call__(self, operator: Callable[..., Any], argument: Any) -> Any:
        if operator is self._operator:
            return self._way(argument)
        # DEAP's mutations, and staticLimit(len, ...), accept a list and then do nothing.
        for_trees = any(map(_is_for_trees, layers(operator)))
        state, errors = get_random_state(), []
        for way in self._ways[::-1] if for_trees else self._ways:
            try:
                result = way(argument)
            except (AttributeError, TypeError, ValueError) as error:
                set_random_state(state)  # a resumed run makes this first call again
                errors.append(error)
            else:
                self._operator, self._way = operator, way
                return result
        errors[0].add_note(
            f"toolbox.{self._name} failed both on a list of trees and on one tree ({errors[1]!r})."
        )
        raise errors[0]


def check_one_set(mutate: Callable[..., Any], population: list[Individual]) -> None:
    """Refuse a mutation of single trees that would fill them from another tree's set."""
    bound = [layer.keywords.get("pset") for layer in layers(mutate) if isinstance(layer, partial)]
    pset = next((pset for pset in bound if isinstance(pset, gp.PrimitiveSetTyped)), None)
    if pset is None:
        return
    known = {node.name for node in pset.mapping.values()}
    functions = {name for name, node in pset.mapping.items() if isinstance(node, gp.Primitive)}
    nodes = [node for individual in population for tree in individual for node in tree]
    used = {node.name for node in nodes if node.arity or isinstance(node.value, str)}
    if used - known or functions - pset.context.keys():  # an ADF has a name and no function
        raise TypeError(
            f"toolbox.mutate draws from the set {pset.name!r} alone, but the trees of an "
            f"individual come from several. Write, {MUTATE_ADVICE}"
        )


def _is_for_trees(layer: Any) -> bool:
    is_deaps = getattr(layer, "__module__", None) == gp.__name__
    return is_deaps or inside_static_limits(layer) is not layer
