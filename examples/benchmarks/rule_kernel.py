"""How fast interpreted rules fly, against the standard rule hard-coded in numba.

The hard-coded rival is a whole flight in one compiled function, the sphere included. It shares the
simulator's random numbers and traversal, and must give the same errors. The interpreted rules go
through `RuleProblem.evaluate`, translation and numpy objective included. Each is timed at its best
of several rounds, in CPU time.

Given the path of a NetCDF file, it also flies the standard rule through that field in steps of six
hours, on its own grid and on one that is ten times as fine.
"""

import random
import sys
import time
import timeit
from functools import partial

import numpy as np
import xarray as xr
from deap import gp
from numba import njit
from scipy.ndimage import zoom

from deap_gpso.vectorfield import RuleProblem, VectorField
from deap_gpso.vectorfield.field.motion import bordered_cells, move
from deap_gpso.vectorfield.flight.kernel import PBEST_VALUE, draw, limit, remember

OPTIMA, RUNS, PARTICLES, STEPS = 32, 4, 20, 50
RULES, NODES = 40, 30
BILINEAR = {"order": 1, "mode": "nearest", "grid_mode": True}


@njit(error_model="numpy")
def fly_standard(cells, bounds, starts, optima, keys):
    lanes = keys.size
    state = np.zeros((PBEST_VALUE + 1, lanes))
    x, v, pbest = state[0:2], state[2:4], state[4:6]
    x[:], pbest[:], state[PBEST_VALUE] = starts, starts, np.inf
    values, phi1, phi2 = np.empty(lanes), np.empty(lanes), np.empty(lanes)
    leaders = np.empty(lanes // PARTICLES, np.uint64)
    for step in range(STEPS + 1):
        for i in range(lanes):
            values[i] = (x[0, i] - optima[0, i]) ** 2 + (x[1, i] - optima[1, i]) ** 2
        remember(state, values, leaders)
        if step == STEPS:
            break
        for axis in range(2):
            draw(phi1, keys, step, axis)
            draw(phi2, keys, step, 2 + axis)
            for case in range(leaders.size):
                gbest = pbest[axis, leaders[case]]
                for particle in range(PARTICLES):
                    i = np.uint64(case * PARTICLES + particle)
                    memory = phi1[i] * (pbest[axis, i] - x[axis, i])
                    v[axis, i] = 0.6 * v[axis, i] + memory + phi2[i] * (gbest - x[axis, i])
        limit(v[0], v[1], 2.0)
        move(x, v, cells, bounds)
    return state[PBEST_VALUE][leaders].mean()


def hard_coded_flight(problem):
    field, cases = problem.field, problem._flights.training.simulator.cases
    starts = np.ascontiguousarray(cases.starts.reshape(-1, 2).T)
    optima = np.repeat(cases.optima.T, RUNS * PARTICLES, axis=1)
    keys = cases.keys.ravel()
    return partial(
        fly_standard, bordered_cells(field.u, field.v), np.array(field.bounds), starts, optima, keys
    )


def random_rules(pset):
    random.seed(0)
    rules = []
    while len(rules) < RULES:
        rule = gp.PrimitiveTree(gp.genHalfAndHalf(pset, 3, 6))
        if len(rule) == NODES:
            rules.append(rule)
    return rules


def steps_per_second(flights):
    seconds = sum(
        min(timeit.repeat(flight, timer=time.process_time, number=1, repeat=10))
        for flight in flights
    )
    return len(flights) * OPTIMA * RUNS * PARTICLES * STEPS / seconds


def measured_speeds(path):
    dataset = xr.open_dataset(path)[["u", "v"]]
    coarse = VectorField.from_xarray(dataset, dt=21600)
    land = np.kron(coarse.land, np.ones((10, 10))) > 0
    u, v = (
        np.where(land, np.nan, zoom(np.nan_to_num(part), (1, 10, 10), **BILINEAR))
        for part in (coarse.u, coarse.v)
    )
    speeds = {}
    for field in (coarse, VectorField(u, v, coarse.bounds, times=coarse.times)):
        problem = RuleProblem(field, optima=OPTIMA, runs=RUNS, particles=PARTICLES, steps=STEPS)
        flight = partial(problem.evaluate, problem.standard_rule())
        speeds[f"drift, {field.land.size:,} cells"] = steps_per_second([flight] * 3)
    return speeds


def main():
    field = VectorField.named("tornado")
    problem = RuleProblem(field, optima=OPTIMA, runs=RUNS, particles=PARTICLES, steps=STEPS)
    hard_coded = hard_coded_flight(problem)
    standard = partial(problem.evaluate, problem.standard_rule())
    np.testing.assert_allclose(hard_coded(), standard()[0], rtol=1e-12)
    speeds = {
        "standard rule, hard-coded": steps_per_second([hard_coded] * 3),
        "standard rule, interpreted": steps_per_second([standard] * 3),
        f"{RULES} random rules of {NODES} nodes": steps_per_second(
            [partial(problem.evaluate, rule) for rule in random_rules(problem.pset)]
        ),
    }
    if sys.argv[1:]:
        speeds |= measured_speeds(sys.argv[1])
    for name, speed in speeds.items():
        ratio = speed / speeds["standard rule, hard-coded"]
        print(f"{name:<30} {speed / 1e6:5.1f} million particle steps a second, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
