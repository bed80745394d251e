"""The types that all parts of the regression share."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Nodes: TypeAlias = list[str | float]  # in prefix order: names of operators and columns, and numbers
