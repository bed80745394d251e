"""The compiled ant. numba's cache misses edits in other files, so all it calls stays here."""

import numpy as np
from numpy.typing import NDArray

from deap_gpso.jit import njit

# The functions come first, so that a code below LEFT marks a node with children.
IF_FOOD_AHEAD, PROGN2, PROGN3, LEFT, RIGHT, MOVE = range(6)
MALFORMED = -1


@njit()
def walk(
    nodes: bytes,
    known: bytes,
    food: NDArray[np.uint8],
    row: int,
    column: int,
    steps: int,
    path: NDArray[np.int64],
) -> int:
    """Run a prefix program until its steps are spent, and return the pellets eaten.

    `nodes` holds the address of each node, and `known` that of the node with each code. The pellets
    are taken out of `food`. If `path` has rows, row k receives the ant's cell after k + 1 steps.
    """
    addresses, table = np.frombuffer(nodes, np.intp), np.frombuffer(known, np.intp)
    size = len(addresses)
    # For each node: its code, the index past its subtree, the first node in that which looks or
    # acts, and the one to run after it. Two spare places take what runs off the end. The loops
    # choose values and do not branch, since no processor predicts the shape of a random tree.
    program, ends, entry, after = np.full((4, size + 2), size + 1)
    unknown = 0
    for index in range(size - 1, -1, -1):
        code = -1
        for candidate in range(MOVE + 1):
            code = candidate if addresses[index] == table[candidate] else code
        unknown += code < 0
        end = ends[ends[index + 1]]
        ends[index] = index + 1 if code >= LEFT else ends[end] if code == PROGN3 else end
        program[index] = code
        entry[index] = entry[index + 1] if (code == PROGN2) | (code == PROGN3) else index
    if unknown or size == 0 or ends[0] != size:
        return MALFORMED
    after[0] = entry[0]
    for index in range(size):
        code, then, second = program[index], after[index], ends[index + 1]
        third = ends[second]
        after[index + 1 if code < LEFT else size] = entry[second] if code else then
        after[second if code < LEFT else size] = entry[third] if code == PROGN3 else then
        after[third if code == PROGN3 else size] = then

    rows, columns = food.shape
    down, across = 0, 1
    eaten, index, earlier, eaten_earlier = 0, entry[0], -1, 0
    for step in range(steps):
        next_row, next_column = row + down, column + across
        next_row += rows * ((next_row < 0) - (next_row == rows))
        next_column += columns * ((next_column < 0) - (next_column == columns))
        is_food = food[next_row, next_column]
        while program[index] == IF_FOOD_AHEAD:
            index = entry[index + 1 if is_food else ends[index + 1]]
        if program[index] == MOVE:
            row, column = next_row, next_column
            eaten += is_food
            food[row, column] = 0
        else:
            turn = 1 if program[index] == RIGHT else -1
            down, across = turn * across, -turn * down
        index = after[index]
        state = ((index * rows + row) * columns + column) * 8 + 3 * down + across + 3
        if len(path):
            path[step, 0], path[step, 1] = row, column
        elif state == earlier and eaten == eaten_earlier:
            break  # it goes round in a circle with no food on it
        elif step % 64 == 0:
            earlier, eaten_earlier = state, eaten
    return eaten
