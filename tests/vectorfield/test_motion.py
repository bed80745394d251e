import math
from fractions import Fraction

import numpy as np
import pytest

from deap_gpso.vectorfield import VectorField
from deap_gpso.vectorfield.flight import kernel

# Each cell pushes by its own power of two, so that a sum tells which cells went into it.
BITS = 2.0 ** np.arange(16).reshape(4, 4) * 2.0**-30
LABELLED = VectorField(BITS, -BITS, bounds=((0, 4), (0, 4)), push="cells")


def moved(field, starts, velocities, max_speed=math.inf):
    position, velocity = (
        np.array(rows, float).reshape(-1, 2).T.copy() for rows in (starts, velocities)
    )
    kernel.limit(*velocity, max_speed)
    field.move(position, velocity, 0)
    return position.T, velocity.T


@pytest.mark.parametrize(
    ("start", "velocity", "cells"),
    [
        pytest.param((1.25, 2.25), (0.5, 0.5), [(1, 2)], id="within a cell"),
        pytest.param((1.5, 2.5), (0, 0), [(1, 2)], id="at rest"),
        pytest.param((0.5, 0.25), (2, 1), [(0, 0), (1, 0), (2, 1)], id="a corner on the way"),
        pytest.param((0.5, 0.5), (2, 1), [(0, 0), (1, 0), (1, 1), (2, 1)], id="across several"),
        pytest.param((2.5, 1.5), (-2, -1), [(2, 1), (1, 1), (1, 0), (0, 0)], id="backwards"),
        pytest.param((0.5, 2), (2, 0), [(0, 2), (1, 2), (2, 2)], id="along a level grid line"),
        pytest.param((1, 2.5), (0, -2), [(1, 2), (1, 1), (1, 0)], id="along an upright one"),
        pytest.param((0.5, 4), (2, 0), [(0, 3), (1, 3), (2, 3)], id="along the far edge"),
        pytest.param((0.5, 0.5), (2, 2), [(0, 0), (1, 1), (2, 2)], id="through corners"),
        pytest.param((0.5, 2.5), (1, -1), [(0, 2), (1, 1)], id="through a corner, downwards"),
        pytest.param((0.5, 0.5), (0.5, 0), [(0, 0), (1, 0)], id="ending on a grid line"),
        pytest.param((1, 0.5), (-0.5, 0), [(1, 0), (0, 0)], id="leaving a grid line"),
        pytest.param((2.5, 0.5), (9, 0), [(2, 0), (3, 0)], id="off the edge"),
        pytest.param((0.25, 0.5), (-2, 2), [(0, 0)], id="off the edge, slanting"),
        pytest.param((0.5, 4), (2, 1), [(0, 3)], id="outwards from the far edge"),
        pytest.param((2.5, 0.5), (1e300, 0), [(2, 0), (3, 0)], id="far off the edge"),
    ],
)
def test_moves_worked_by_hand(start, velocity, cells):
    push = sum(BITS[row, column] for column, row in cells)
    expected = np.clip(np.add(start, velocity) + np.array([push, -push]), 0, 4)
    np.testing.assert_array_equal(moved(LABELLED, start, velocity)[0], [expected])


def test_cells_that_are_not_square_are_crossed_at_their_own_size():
    field = VectorField(
        [[1, 2], [4, 8], [16, 32]], np.zeros((3, 2)), ((100, 300), (-3, 0)), "cells"
    )
    position, _ = moved(field, (180, -2.5), (30, 2))  # x reaches 200 when y is −1.17
    np.testing.assert_array_equal(position, [(210 + 1 + 4 + 8 + 32, -0.5)])


def test_moves_between_lattice_points_agree_with_exact_arithmetic():
    """On quarters of a cell, a large share of the moves touch corners and grid lines."""
    generator = np.random.default_rng(0)
    starts, ends = generator.integers(1, 16, (2, 400, 2))
    positions, _ = moved(LABELLED, starts / 4, (ends - starts) / 4)
    for start, end, position in zip(starts.tolist(), ends.tolist(), positions, strict=True):
        axes = list(zip(start, end, strict=True))
        times = {Fraction(line - a, b - a) for a, b in axes if a != b for line in (4, 8, 12)}
        cuts = sorted({0, 1} | {time for time in times if 0 < time < 1})
        samples = [0, 1, *(Fraction(sum(cuts[i : i + 2]), 2) for i in range(len(cuts) - 1))]
        cells = {tuple((a + time * (b - a)) // 4 for a, b in axes) for time in samples}
        assert position[0] == end[0] / 4 + sum(BITS[row, column] for column, row in cells)


@pytest.mark.parametrize(
    ("velocity", "limited"),
    [
        ((0.3, 0.4), (0.3, 0.4)),
        ((3, -4), (0.6, -0.8)),
        ((1.2e308, 1.6e308), (0.6, 0.8)),
        ((math.inf, 1), (0, 0)),
        ((1, math.nan), (0, 0)),
    ],
)
def test_velocities_are_limited_in_length_and_zero_unless_finite(velocity, limited):
    np.testing.assert_allclose(moved(LABELLED, (2, 2), velocity, 1.0)[1], [limited])


def test_only_cells_within_the_limited_move_push():
    position, _ = moved(LABELLED, (0.5, 0.5), (64, 0), max_speed=1.0)
    assert position[0, 0] == 1.5 + BITS[0, 0] + BITS[0, 1]
