"""Where new rows are likely to lie, and a proof by interval arithmetic that no pole lies there."""

import math

import numpy as np

from deap_gpso.regression import operators as op
from deap_gpso.regression.kernels import Floats


def surrounding_box(columns: Floats) -> Floats:
    """Return `(low, high)` for each column: its range, with a margin for rows not yet seen.

    The margin is a tenth of the range, or more where the outermost values are far apart, as in a
    long tail or a small table. It never takes a column across zero.
    """
    box = np.empty((len(columns), 2))
    for limits, column in zip(box, columns, strict=True):
        ordered = np.sort(column)
        low, high, inner = ordered[0], ordered[-1], min(3, len(column) - 1)
        least = (high - low) / 10
        below = low - max(least, 2 * (ordered[inner] - low))
        above = high + max(least, 2 * (high - ordered[-1 - inner]))
        limits[0] = max(below, low / 4) if low >= 0 else below
        limits[1] = min(above, high / 4) if high <= 0 else above
    return box


def is_defined(program: Floats, box: Floats) -> bool:
    """Return whether every node is sure to be finite all over the box, without its protection.

    So no divisor reaches zero, no logarithm or root meets a negative number, and nothing overflows.
    """
    stack: list[tuple[float, float]] = []
    for opcode, operand in reversed(program.tolist()):
        if opcode == op.CONSTANT:
            low, high = operand, operand
        elif opcode == op.VARIABLE:
            low, high = box[int(operand)].tolist()
        else:
            entry = op.BY_OPCODE[opcode]
            low, high = entry.interval(*[stack.pop() for _ in range(entry.arity)])
        if not (math.isfinite(low) and math.isfinite(high)):
            return False
        stack.append((low, high))
    return True
