"""Equation 1, compiled: the walk through the crossed cells, and the move.

All lanes of a block walk in step, a cell at a time. A loop for each particle would mispredict its
end almost every time, and cost more than the rule.
"""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from deap_gpso.vectorfield.arrays import Array, clamp, compiled

Cells = NDArray[np.uint32]

LANES = 128

# The rows of a walk. For each axis: the grid lines left to cross, the distance to the next, the
# length of the move, and what a crossing adds to the cell's index.
LEFT, GAP, LENGTH, STRIDE = 0, 2, 4, 6
CELL, WALK_ROWS = 8, 9


def bordered_cells(u: Array, v: Array) -> Array:
    """The field as `cells[row, column, axis]`, inside a border of zeros that stands for outside."""
    cells = np.zeros((u.shape[0] + 2, u.shape[1] + 2, 2))
    cells[1:-1, 1:-1, 0], cells[1:-1, 1:-1, 1] = u, v
    return cells


@compiled
def _plan(
    walk: Array, axis: int, position: Array, velocity: Array, edges: Array, count: int, stride: int
) -> None:
    """Start the walks along one axis, which has `count` cells, `stride` apart."""
    low, per_length = edges[0], count / (edges[1] - edges[0])
    for i in range(uint64(position.size)):
        start, length = (position[i] - low) * per_length, velocity[i] * per_length
        end = start + length
        # A grid line belongs to the cell above it, except that the far edge is in the last cell.
        first = np.floor(start) if start < count else count - 1.0
        last = np.floor(end) if end < count else (count if end > max(start, count) else count - 1.0)
        last = last if last > -1.0 else -1.0
        walk[LEFT + axis, i] = abs(last - first)
        walk[GAP + axis, i] = first + 1.0 - start if length > 0 else start - first
        walk[LENGTH + axis, i] = abs(length)
        walk[STRIDE + axis, i] = stride if length > 0 else -stride
        walk[CELL, i] += (first + 1.0) * stride


@compiled
def _cross(walk: Array, lanes: uint64, entered: Cells) -> None:
    """Take every unfinished walk into its next cell."""
    for i in range(lanes):
        # The times to the next grid lines, cross-multiplied. A tie is a corner, crossed in one go.
        to_x, to_y = walk[GAP, i] * walk[LENGTH + 1, i], walk[GAP + 1, i] * walk[LENGTH, i]
        more_x, more_y = walk[LEFT, i] > 0, walk[LEFT + 1, i] > 0
        x = 1.0 if more_x & ~(more_y & (to_y < to_x)) else 0.0
        y = 1.0 if more_y & ~(more_x & (to_x < to_y)) else 0.0
        walk[LEFT, i] -= x
        walk[LEFT + 1, i] -= y
        walk[GAP, i] += x
        walk[GAP + 1, i] += y
        cell = walk[CELL, i] + x * walk[STRIDE, i] + y * walk[STRIDE + 1, i]
        walk[CELL, i] = cell
        entered[i] = np.int32(cell if more_x | more_y else 0.0)  # cell 0 is on the border


@compiled
def move(position: Array, velocity: Array, cells: Array, bounds: Array) -> None:
    """Move the (2, lanes) positions by their velocities and the field, in place."""
    values = cells.ravel().view(np.complex128)  # so that one instruction adds both components
    walk, entered = np.empty((WALK_ROWS, LANES)), np.empty(LANES, np.uint32)
    push = np.empty(LANES, np.complex128)
    for first in range(0, position.shape[1], LANES):
        x, y = position[0, first : first + LANES], position[1, first : first + LANES]
        vx, vy = velocity[0, first : first + LANES], velocity[1, first : first + LANES]
        lanes = uint64(x.size)
        for i in range(lanes):
            walk[CELL, i] = 0.0
        _plan(walk, 0, x, vx, bounds[0], cells.shape[1] - 2, 1)
        _plan(walk, 1, y, vy, bounds[1], cells.shape[0] - 2, cells.shape[1])
        crossings = np.int32(0)
        for i in range(lanes):
            entered[i] = np.int32(walk[CELL, i])
            crossings = max(crossings, np.int32(walk[LEFT, i] + walk[LEFT + 1, i]))
        for i in range(lanes):
            push[i] = values[entered[i]]
        for _ in range(crossings):
            _cross(walk, lanes, entered)
            for i in range(lanes):
                push[i] += values[entered[i]]
        for i in range(lanes):
            x[i] = clamp(x[i] + vx[i] + push[i].real, bounds[0, 0], bounds[0, 1])
        for i in range(lanes):
            y[i] = clamp(y[i] + vy[i] + push[i].imag, bounds[1, 0], bounds[1, 1])
