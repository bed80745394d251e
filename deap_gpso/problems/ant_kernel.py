"""The compiled ant. numba's cache misses edits in other files, so all it calls stays here."""

import numpy as np
from numpy.typing import NDArray

from deap_gpso.jit import njit

# The functions come first, so that a code below LEFT marks a node with children.
IF_FOOD_AHEAD, PROGN2, PROGN3, LEFT, RIGHT, MOVE = range(6)
MALFORMED = -1


@njit()
def walk(
    program: bytes,
    food: NDArray[np.uint8],
    start: tuple[int, int],
    steps: int,
    path: NDArray[np.int64],
) -> int:
    """Run a prefix program until its steps are spent, and return the pellets eaten.

    They are taken out of `food`.
    If `path` has rows, row k receives the ant's cell after k + 1 steps.
    """
    size = len(program)
    ends = np.empty(size + 1, np.int64)
    ends[size] = size + 1
    for index in range(size - 1, -1, -1):
        code = program[index]
        end = index + 1
        for _ in range(0 if code >= LEFT else 3 if code == PROGN3 else 2):
            if end >= size:
                return MALFORMED
            end = ends[end]
        ends[index] = end
    if size == 0 or ends[0] != size:
        return MALFORMED

    # Turn the tree into jumps: `after` is the node that runs once a subtree is done.
    after = np.zeros(size, np.int64)
    for index in range(size):
        if program[index] < LEFT:
            child = index + 1
            while child < ends[index]:
                last = program[index] == IF_FOOD_AHEAD or ends[child] == ends[index]
                after[child] = after[index] if last else ends[child]
                child = ends[child]

    rows, columns = food.shape
    row, column = start
    down, across = 0, 1
    eaten = step = index = 0
    while step < steps:
        code = program[index]
        if code in (PROGN2, PROGN3):
            index += 1
            continue
        next_row, next_column = row + down, column + across
        next_row += rows * ((next_row < 0) - (next_row == rows))
        next_column += columns * ((next_column < 0) - (next_column == columns))
        if code == IF_FOOD_AHEAD:
            index = index + 1 if food[next_row, next_column] else ends[index + 1]
            continue
        if code == MOVE:
            row, column = next_row, next_column
            eaten += food[row, column]
            food[row, column] = 0
        elif code == RIGHT:
            down, across = across, -down
        else:
            down, across = -across, down
        if len(path):
            path[step, 0], path[step, 1] = row, column
        step += 1
        index = after[index]
    return eaten
