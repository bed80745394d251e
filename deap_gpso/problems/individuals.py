"""The problems' individuals. A library must not put classes into `deap.creator`."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any, ClassVar

from deap import base, gp


class MaxFitness(base.Fitness):
    """One value, the larger the better."""

    weights = (1.0,)


class MinFitness(base.Fitness):
    """One value, the smaller the better."""

    weights = (-1.0,)


class WeightedFitness(base.Fitness):
    """A fitness that carries its weights, so that it pickles however many there are."""

    def __init__(self, weights: Sequence[float]) -> None:
        self.weights = tuple(weights)

    def __deepcopy__(self, memo: Any) -> "WeightedFitness":
        twin = WeightedFitness(self.weights)
        twin.wvalues = self.wvalues
        return twin


class MaxTree(gp.PrimitiveTree):
    """An individual to maximise."""

    fitness_class: ClassVar[type[base.Fitness]] = MaxFitness

    def __init__(self, content: Any) -> None:
        list.__init__(self, content)
        self.fitness = object.__new__(self.fitness_class)  # skips DEAP's slow checks


class MinTree(MaxTree):
    """An individual to minimise."""

    fitness_class = MinFitness


class WeightedTree(gp.PrimitiveTree):
    """An individual with a value for each case or objective."""

    def __init__(self, content: Any, weights: Sequence[float] = ()) -> None:
        list.__init__(self, content)
        self.fitness = WeightedFitness(weights)

    def __deepcopy__(self, memo: Any) -> Any:
        if len(self.__dict__) > 1:
            return super().__deepcopy__(memo)
        twin = WeightedTree(self, self.fitness.weights)
        twin.fitness.wvalues = self.fitness.wvalues
        return twin


class TreeList(list[gp.PrimitiveTree]):
    """An individual of several trees."""

    def __init__(self, trees: Iterable[Any] = (), weights: Sequence[float] = ()) -> None:
        super().__init__(map(gp.PrimitiveTree, trees))
        self.fitness = WeightedFitness(weights)


clone = deepcopy  # the name in toolboxes that earlier releases pickled
