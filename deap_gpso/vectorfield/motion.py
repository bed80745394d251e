"""Equation 1, compiled: the walk through the crossed cells, and the move.

All lanes of a block walk in step, a cell at a time. A loop for each particle would mispredict its
end almost every time, and cost more than the rule.
"""

import numpy as np
from numpy import uint64

from deap_gpso.vectorfield.arrays import Array, compiled

LANES = 128

# The rows of a walk. For each axis: the grid lines left to cross, the distance to the next, the
# length of the move, and what a crossing adds to the cell's index.
LEFT, GAP, LENGTH, STRIDE = 0, 2, 4, 6
CELL, ENTERED, PUSH, WALK_ROWS = 8, 9, 10, 12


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
def _cross(walk: Array, lanes: uint64) -> int:
    """Take every unfinished walk into its next cell, and count them."""
    walking = 0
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
        walk[ENTERED, i] = cell if more_x | more_y else 0.0  # cell 0 is on the border
        walking += more_x | more_y
    return walking


@compiled
def _collect(walk: Array, row: int, lanes: uint64, values: Array) -> None:
    for i in range(lanes):
        cell = uint64(np.int64(walk[row, i]))
        walk[PUSH, i] += values[cell]
        walk[PUSH + 1, i] += values[cell + uint64(1)]


@compiled
def move(position: Array, velocity: Array, cells: Array, bounds: Array) -> None:
    """Move the (2, lanes) positions by their velocities and the field, in place."""
    values = cells.ravel()
    walk = np.empty((WALK_ROWS, LANES))
    for first in range(0, position.shape[1], LANES):
        x, y = position[0, first : first + LANES], position[1, first : first + LANES]
        vx, vy = velocity[0, first : first + LANES], velocity[1, first : first + LANES]
        lanes = uint64(x.size)
        for i in range(lanes):
            walk[CELL, i] = walk[PUSH, i] = walk[PUSH + 1, i] = 0.0
        _plan(walk, 0, x, vx, bounds[0], cells.shape[1] - 2, 2)
        _plan(walk, 1, y, vy, bounds[1], cells.shape[0] - 2, 2 * cells.shape[1])
        _collect(walk, CELL, lanes, values)
        while _cross(walk, lanes):
            _collect(walk, ENTERED, lanes, values)
        for axis, (along, speed) in enumerate(((x, vx), (y, vy))):
            low, high = bounds[axis, 0], bounds[axis, 1]
            for i in range(lanes):
                moved = along[i] + speed[i] + walk[PUSH + axis, i]
                along[i] = high if moved > high else (moved if moved > low else low)
