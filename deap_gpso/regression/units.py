"""The change of units that makes every column about 1 in size for the search."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from deap_gpso.regression.kernels import Floats

# Zero is kept where it is, for the sake of ratios and logarithms, unless a column lies more than
# this many standard deviations away from it, as years and timestamps do.
_FAR_FROM_ZERO = 20


@dataclass(frozen=True)
class Units:
    """Maps column i to `factors[i] * (column - offsets[i])`."""

    offsets: Floats
    factors: Floats

    @classmethod
    def of(cls, columns: Floats) -> "Units":
        """Return the units in which each column has a root mean square of 1."""
        offsets, factors = np.zeros(len(columns)), np.ones(len(columns))
        for index, column in enumerate(columns):
            mean, deviation = mean_and_deviation(column)
            if abs(mean) > _FAR_FROM_ZERO * deviation > 0:
                offsets[index] = round(mean, -math.floor(math.log10(deviation)))
            size = math.hypot(mean - offsets[index], deviation) or 1
            factors[index] = 1 / max(size, sys.float_info.min)
        return cls(offsets, factors)

    def apply(self, columns: Floats) -> Floats:
        """Convert columns in place, and return them."""
        columns -= self.offsets[:, np.newaxis]
        columns *= self.factors[:, np.newaxis]
        return columns


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    """Return the mean and standard deviation, also of numbers whose squares overflow."""
    if values.min() == values.max():
        return float(values[0]), 0.0
    largest = max(np.abs(values).max(), sys.float_info.min)
    shrunk = values / largest
    return float(shrunk.mean() * largest), float(shrunk.std() * largest)
