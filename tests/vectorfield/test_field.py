import math

import numpy as np
import pytest

from deap_gpso.vectorfield import VectorField

BOX = ((0, 1), (0, 1))
X, Y = 5.5, -12.5  # the centre of row 2, column 20


@pytest.mark.parametrize(
    ("name", "direction"),
    [
        ("cross", (Y, X)),
        ("rotation", (-Y, X)),
        ("sheared", (X + Y, Y)),
        ("wave", (-math.sin(Y), math.cos(X * (Y - X)))),
        ("tornado", (-X - Y, X)),
    ],
)
def test_named_fields_follow_their_formulas_at_unit_strength(name, direction):
    field = VectorField.named(name)
    assert math.atan2(field.v[2, 20], field.u[2, 20]) == pytest.approx(math.atan2(*direction[::-1]))
    assert np.hypot(field.u, field.v).max() == pytest.approx(1)
    np.testing.assert_allclose(VectorField.named(name, strength=2.5).u, 2.5 * field.u)


def test_no_field_is_zero():
    field = VectorField.named("none")
    assert not np.any([field.u, field.v])


def test_a_function_is_sampled_at_cell_centres_with_y_along_rows():
    field = VectorField.from_function(lambda x, y: (x, y), bounds=((0, 6), (10, 11)), shape=(2, 3))
    np.testing.assert_array_equal(field.u, [[1, 3, 5], [1, 3, 5]])
    np.testing.assert_array_equal(field.v, [[10.25] * 3, [10.75] * 3])


def test_arrays_are_copied_at_their_own_scale():
    u = np.full((2, 2), 70.0)
    field = VectorField(u, u)
    u[0, 0] = 0
    assert (field.u == 70).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((2, 3)), np.zeros((3, 2))), r"\(2, 3\) and \(3, 2\)"),
        ((np.zeros(4), np.zeros(4)), r"u must have the shape .* got \(4,\)"),
        (([[]], [[]]), r"got \(1, 0\)"),
        (([[0, 0]], [[0, math.inf]]), r"v\[0, 1\] is inf"),
        (([[0, 0]], [[0, math.nan]], BOX, "cells"), "has no land"),
        (([[math.nan]], [[0]]), "has no water"),
        (([[0]], [[0]], BOX, "sum"), "push must be"),
        ((np.zeros((2, 3, 3)), np.zeros((2, 3, 3))), "each of the 2 frames"),
        ((np.broadcast_to(0, (10**5, 10**5)), [[0]]), "at most 20,000,000 cells"),
        (([[0]], [[0]], ((-1e308, 1e308), (0, 1))), r"within ±1e\+15"),
        (([[0]], [[0]], ((1e12, 1e12 + 1), (0, 1))), "a nearer origin"),
        (([[0, 0], [0]], [[0]]), "u must be a rectangular array"),
        (([[0]], [[0]], (0, 1, 0, 1)), "bounds must be"),
        (([[0]], [[0]], ((0, 1), (1, 0))), "flip the arrays"),
        (([[0]], [[0]], ((0, math.inf), (0, 1))), "bounds must be"),
    ],
)
def test_bad_arrays_and_bounds_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        VectorField(*arguments)


def test_a_cell_that_is_missing_in_any_frame_or_component_is_land():
    u = np.ma.masked_equal([[[1, -999, 1, 1]], [[1, 1, 1, 1]]], -999)
    v = [[[0, 0, 0, 0]], [[0, 0, math.nan, 0]]]
    assert VectorField(u, v, times=[0, 1]).land.tolist() == [[False, True, True, False]]


def test_bad_names_and_functions_are_explained():
    with pytest.raises(ValueError, match="tornado, got 'storm'"):
        VectorField.named("storm")
    with pytest.raises(ValueError, match=r"must return the pair \(u, v\)"):
        VectorField.from_function(lambda x, y: x + y)
    with pytest.raises(ValueError, match=r"must return the pair \(u, v\)"):
        VectorField.from_function(lambda x, y: x + y, shape=(2, 3))
    with pytest.raises(ValueError, match="shape must be"):
        VectorField.from_function(lambda x, y: (x, y), shape=30)
