"""Land on a grid: how far away it is, which water is connected, and where a move meets it.

Positions here are in cells, so that the cell `[row, column]` covers row ≤ y < row + 1 and
column ≤ x < column + 1.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from deap_gpso.vectorfield.arrays import Mask, compiled

Indices = NDArray[np.int32]

_SHORE_GAP = 1e-6  # cells; far more than rounding, so that a stopped particle is surely afloat


def clearance_from(land: Mask) -> Indices:
    """For each cell, the number of king's moves to the nearest land."""
    return np.asarray(ndimage.distance_transform_cdt(~land), dtype=np.int32)


def nearest_known(missing: Mask) -> Indices:
    """For each cell, the flat index of the nearest one that is not missing."""
    places = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    return np.asarray(np.ravel_multi_index(places, missing.shape), dtype=np.int32)


def largest_water(land: Mask) -> Indices:
    """The flat indices of the largest body of water, whose cells are joined by their sides."""
    bodies = ndimage.label(~land)[0].ravel()
    return np.flatnonzero(bodies == 1 + np.bincount(bodies)[1:].argmax()).astype(np.int32)


@compiled
def _exit_time(start: float, move: float, cell: int, reach: int) -> float:
    time = (cell + 0.5 + math.copysign(reach + 0.5, move) - start) / move  # with no branch
    return time if move else math.inf


@compiled
def _meet(clearance: Indices, x: float, y: float, dx: float, dy: float) -> tuple[float, int]:
    """The share of a move that is in the water, and the axis across the shore, or −1 for none.

    It jumps across the largest square of water around each cell, so a fine grid costs little.
    """
    rows, columns = clearance.shape
    row, column = min(int(y), rows - 1), min(int(x), columns - 1)
    while True:
        reach = clearance[row, column] - 1
        to_x, to_y = _exit_time(x, dx, column, reach), _exit_time(y, dy, row, reach)
        time, axis = (to_x, 0) if to_x <= to_y else (to_y, 1)
        if time > 1 + 1e-9:
            return 1.0, -1
        if axis == 0:
            row = min(max(int(y + time * dy), row - reach), row + reach, rows - 1)
            column += reach + 1 if dx > 0 else -reach - 1
        else:
            column = min(max(int(x + time * dx), column - reach), column + reach, columns - 1)
            row += reach + 1 if dy > 0 else -reach - 1
        if not (0 <= row < rows and 0 <= column < columns):
            return 1.0, -1
        if clearance[row, column] == 0:
            return max(time - _SHORE_GAP / abs(dy if axis else dx), 0.0), axis


@compiled
def keep_afloat(
    clearance: Indices, x: float, y: float, dx: float, dy: float
) -> tuple[float, float]:
    """Mirror a move at the shore, and end it where the straight line there would touch land."""
    share, axis = _meet(clearance, x, y, dx, dy)
    if axis < 0:
        return dx, dy
    turned = 2 * share - 1
    dx, dy = (dx, dy * turned) if axis else (dx * turned, dy)
    dx, dy = min(max(dx, -x), clearance.shape[1] - x), min(max(dy, -y), clearance.shape[0] - y)
    share, _ = _meet(clearance, x, y, dx, dy)
    return dx * share, dy * share
