"""The change of units for numbers that float64 cannot fit as they are. Others are left alone."""

import math
import sys
from typing import NamedTuple

import numpy as np

from deap_gpso.regression.search.terms import Sum, call
from deap_gpso.regression.types import Floats, Nodes

_FAR_FROM_ZERO = 1000  # standard deviations, as timestamps are
_EXTREME = 40  # decades from 1, beyond which the square of a product may overflow


class Unit(NamedTuple):
    """Maps a column to `factor * (column - offset)`."""

    offset: float
    factor: float

    @classmethod
    def of(cls, column: Floats) -> "Unit":
        """Return the unit in which to search."""
        mean, deviation = mean_and_deviation(column)
        offset = 0.0
        if abs(mean) > _FAR_FROM_ZERO * deviation > 0:
            offset = round(mean, -math.floor(math.log10(deviation)))
        return cls(offset, factor_for(math.hypot(mean - offset, deviation)))

    def nodes(self, name: str) -> Nodes:
        """Return the converted column, written in the original one."""
        nodes: Nodes = ["add", name, -self.offset] if self.offset else [name]
        return nodes if self.factor == 1 else ["mul", self.factor, *nodes]

    def original(self, name: str) -> Sum:
        """Return the original column, written in the converted one."""
        return ((), self.offset), (call(name), 1 / self.factor)


def factor_for(size: float) -> float:
    """Return 1, or the power of ten that brings an extreme size close to 1."""
    decades = round(math.log10(max(size, 1e-300))) if size else 0
    return 10.0**-decades if abs(decades) > _EXTREME else 1.0


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    """Return the mean and standard deviation, also of numbers whose squares overflow."""
    if values.min() == values.max():
        return float(values[0]), 0.0
    largest = max(np.abs(values).max(), sys.float_info.min)
    shrunk = values / largest
    return float(shrunk.mean() * largest), float(shrunk.std() * largest)
