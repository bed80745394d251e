"""Drift against exact solutions, and the shore."""

import math

import numpy as np
import pytest

from deap_gpso.vectorfield import VectorField, simulate

BOUNDS = ((0, 2000), (0, 2000))


def moved(field, start, velocity=(0, 0), step=0):
    position = np.array(start, dtype=float).reshape(2, 1)
    field.move(position, np.array(velocity, dtype=float).reshape(2, 1), step)
    return position.ravel()


def drift_of(field, start, velocity=(0, 0), step=0):
    return moved(field, start, velocity, step) - start - velocity


@pytest.mark.parametrize("cell", [1000, 200, 50, 10])
def test_a_uniform_current_drifts_a_robot_alike_on_every_grid(cell, rule):
    field = VectorField.from_function(lambda x, y: (60, 0), bounds=BOUNDS, shape=[2000 // cell] * 2)
    options = {"particles": [(505, 505)], "optima": [(505, 805)], "max_speed": 300, "steps": 1}
    paths = simulate(field, rule("1000.0"), paths=True, **options).paths
    np.testing.assert_allclose(paths.drifts[0, 0, 1, 0], (60, 0), atol=1e-9)
    np.testing.assert_allclose(drift_of(field, (505, 505), (0, 300)), (60, 0), atol=1e-9)


@pytest.mark.parametrize(("angle", "steps", "share"), [(0.1, 60, 0.001), (2.0, 1, 0.01)])
def test_rigid_rotation_carries_a_robot_around_a_circle(angle, steps, share, rule):
    field = VectorField.from_function(lambda x, y: (-angle * y, angle * x))
    flight = simulate(field, rule("0.0"), particles=[(8, 0)], steps=steps, paths=True)
    exact = 8 * np.exp(1j * angle * np.arange(steps + 1))
    assert np.abs(flight.paths.positions[0, 0, :, 0] @ (1, 1j) - exact).max() < share * 8


def test_a_robot_that_swims_through_a_rotation_follows_the_exact_path():
    field = VectorField.from_function(lambda x, y: (-0.2 * y, 0.2 * x))
    centre = 1j * (1 + 1.5j) / 0.2  # where its own velocity cancels the current
    exact = centre + (3 - 2j - centre) * np.exp(0.2j)
    np.testing.assert_allclose(moved(field, (3, -2), (1, 1.5)), (exact.real, exact.imag), atol=1e-3)


def test_drift_converges_to_the_mean_along_the_move_as_the_grid_is_refined():
    def error(cells):
        wave = VectorField.from_function(
            lambda x, y: (60 * np.sin(y / 300), 0), bounds=BOUNDS, shape=(cells, cells)
        )
        exact = 60 * (math.cos(410 / 300) - math.cos(710 / 300))
        return abs(drift_of(wave, (500, 410), (0, 300))[0] - exact)

    coarse, medium, fine = map(error, (8, 32, 128))
    assert coarse > 8 * medium > 40 * fine
    assert fine < 0.03


@pytest.mark.parametrize("start", [700, 760, 830])
def test_a_narrow_jet_is_not_stepped_over(start):
    jet = VectorField.from_function(
        lambda x, y: (60 * np.exp(-(((y - 930) / 25) ** 2)), 0), bounds=BOUNDS, shape=(400, 400)
    )
    exact = 60 * 25 * math.sqrt(math.pi) / 300
    assert drift_of(jet, (500, start), (0, 300))[0] == pytest.approx(exact, rel=0.02)


def test_frames_are_interpolated_and_the_last_one_holds():
    field = VectorField([[[0]], [[40]], [[10]]], np.zeros((3, 1, 1)), BOUNDS, times=[0, 4, 6])
    drifts = [drift_of(field, (900, 900), step=step)[0] for step in (0, 1, 3, 4, 5, 6, 99)]
    assert drifts == pytest.approx([5, 15, 35, 32.5, 17.5, 10, 10])
    assert field.at(1)[0] == 10


def test_a_tide_that_turns_within_a_step_cancels():
    tide = 50.0 * np.array([1, 0, -1, 0] * 2 + [1]).reshape(9, 1, 1)
    field = VectorField(tide, 0 * tide, BOUNDS, times=np.arange(9) / 8)
    assert drift_of(field, (900, 900))[0] == pytest.approx(0, abs=1e-9)


def test_land_does_not_slow_the_current_beside_it():
    u = np.full((4, 4), 60.0)
    u[0] = np.nan
    np.testing.assert_allclose(drift_of(VectorField(u, 0 * u, BOUNDS), (700, 501)), (60, 0))


def test_a_shore_or_wall_mirrors_a_move():
    u = np.zeros((4, 4))
    u[0] = np.nan
    field = VectorField(u, u, BOUNDS)
    np.testing.assert_allclose(moved(field, (700, 520), (50, -100)), (750, 580), atol=1e-2)
    np.testing.assert_allclose(moved(field, (1980, 900), (100, 50)), (1920, 950))


def crosses(starts, ends, low, high):
    """Which segments enter an open box, by clipping them to its two slabs."""
    with np.errstate(all="ignore"):
        a, b = (low - starts) / (ends - starts), (high - starts) / (ends - starts)
    enter, leave = np.minimum(a, b).max(axis=-1), np.maximum(a, b).min(axis=-1)
    return (enter < leave) & (enter < 1) & (leave > 0)


@pytest.mark.parametrize("max_speed", [None, 2000])
def test_no_path_touches_land_or_leaves_the_bounds(coast, random_rules, max_speed):
    options = {"optima": 2, "particles": 8, "steps": 30, "max_speed": max_speed, "paths": True}
    paths = np.concatenate(
        [simulate(coast, rule, **options).paths.positions for rule in [None, *random_rules[:25]]]
    )
    assert ((paths >= (1000, -500)) & (paths <= (4000, 500))).all()
    for row, column in np.argwhere(coast.land):
        low = np.array([1000 + 100 * column, -500 + 50 * row])
        assert not crosses(paths[:, :, :-1], paths[:, :, 1:], low, np.add(low, (100, 50))).any()


def test_a_diagonal_line_of_land_is_watertight():
    u = np.where(np.eye(4), np.nan, 0)
    field = VectorField(u, u, ((0, 4), (0, 4)))
    for start, velocity in [((2.5, 1.5), (-1, 1)), ((2.5, 1.5), (-0.5, 0.5)), ((3, 1), (-2, 2))]:
        x, y = moved(field, start, velocity)
        assert math.floor(x) > math.floor(y)


def test_starts_and_optima_are_in_the_open_water(coast):
    flight = simulate(coast, optima=500, steps=0, paths=True)
    for points in (flight.optima, flight.paths.positions.reshape(-1, 2)):
        columns, rows = ((points - (1000, -500)) // (100, 50)).astype(int).T
        assert not coast.land[rows, columns].any()
        assert not ((rows > 16) & (columns > 25)).any()  # the lake
    assert (np.abs(flight.optima - (2500, 0)) <= (1200, 400)).all()
    with pytest.raises(ValueError, match="off the land"):
        simulate(coast, optima=[(2450, 0)])


@pytest.mark.parametrize("edge", ["wall", "shore"])
def test_a_wall_or_shore_does_not_trap_a_swarm(edge):
    still = np.zeros((102, 102))
    still[0] = still[:, 0] = np.nan
    sea = {"wall": (still[1:, 1:], -10), "shore": (still, -20)}
    u, low = sea[edge]
    field = VectorField(u, u, [(low, 1000)] * 2)
    flight = simulate(field, optima=[(0, 0)], runs=500, particles=10, steps=100)
    # Walls that stop leave 37% on them. Plain PSO with no wall at all ends 9% of these too early.
    assert (flight.best_positions < -9.99).any(axis=-1).mean() < 0.01
    assert (flight.distances > 1).mean() < 0.13


def test_every_flight_has_its_own_start_and_draws(coast):
    flight = simulate(coast, optima=3, runs=2, steps=0, paths=True)
    assert len(np.unique(flight.paths.positions[..., 0])) == 3 * 2 * 20
    draws = [next(flight.draws(0, optimum=o, run=r))[0, 0] for o in range(3) for r in range(2)]
    assert len(set(draws)) == 6
