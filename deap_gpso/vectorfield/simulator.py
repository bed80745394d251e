"""The VF-PSO simulator: swarms that search under the push of a field."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from deap import gp
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.vectorfield import kernel, motion
from deap_gpso.vectorfield.assembler import assemble
from deap_gpso.vectorfield.cases import Cases, draw_cases
from deap_gpso.vectorfield.field import Array, VectorField
from deap_gpso.vectorfield.language import standard_rule
from deap_gpso.vectorfield.objectives import Objective, objective_values, resolve_objective

DEFAULT_PARTICLES = 20
DEFAULT_STEPS = 50
DEFAULT_STEPS_ACROSS = 15  # at top speed, so that the limit is 2 in a space 30 wide


@dataclass(frozen=True, eq=False)
class Paths:
    """Everything that happened in a flight, indexed `[optimum, run, time, particle, axis]`.

    Time 0 is the start. The velocity at time t is the one, already limited, that led to the
    position at time t; the bests at time t take that position into account.

    Attributes:
        positions: Where each particle was.
        velocities: Its own velocity, without the field's push.
        personal_bests: The best position it had visited.
        global_bests: The swarm's best position, indexed `[optimum, run, time, axis]`.
        best_values: The objective there, indexed `[optimum, run, time]`.
    """

    positions: Array
    velocities: Array
    personal_bests: Array
    global_bests: Array
    best_values: Array


class Flight:
    """What `simulate` returns.

    Attributes:
        field: The field that was flown in.
        optima: The optima, indexed `[optimum, axis]`.
        best_values: Each swarm's final best value, indexed `[optimum, run]`.
        best_positions: Where it found that, indexed `[optimum, run, axis]`.
        paths: The `Paths`, or None unless they were asked for.

    Examples:
        >>> simulate(VectorField.named("wave"), optima=3, runs=2).best_values.shape
        (3, 2)
    """

    def __init__(
        self, field: VectorField, cases: Cases, bests: Array, paths: Paths | None = None
    ) -> None:
        self.field = field
        self.optima = cases.optima
        self.best_positions, self.best_values = bests[..., :2], bests[..., 2]
        self.paths = paths
        self._keys = cases.keys

    def draws(self, time: int, *, run: int = 0) -> Iterator[Array]:
        """Yield the R of the move that left `time`, occurrence by occurrence from the left.

        Each is of shape (particles, 2). An exported rule takes them as its `draws`.
        """
        stream = 0
        while True:
            values = np.empty((2, self._keys.shape[1]))
            for row in values:
                kernel.draw(row, self._keys[run], time, stream)
                stream += 1
            yield values.T


class Simulator:
    """Flies rules on fixed cases. The arguments are those of `simulate`."""

    def __init__(
        self,
        field: VectorField,
        objective: str | Objective,
        optima: int | ArrayLike,
        runs: int,
        particles: int | ArrayLike,
        steps: int,
        max_speed: float | None,
        seed: int,
    ) -> None:
        if not isinstance(field, VectorField):
            raise TypeError(
                f"field must be a VectorField, got {field!r}. Use VectorField.named(name), "
                "VectorField(u, v, bounds) or VectorField.from_function(function)."
            )
        if max_speed is None:
            max_speed = np.diff(field.bounds).mean() / DEFAULT_STEPS_ACROSS
        if not max_speed > 0:
            raise ValueError(
                f"max_speed must be positive, got {max_speed!r}. math.inf is no limit."
            )
        self.field = field
        self.objective = resolve_objective(objective)
        self.cases = draw_cases(field.bounds, optima, runs, particles, seed)
        self.steps = check_count("steps", steps, 0)
        self.max_speed = float(max_speed)

    def fly(self, rule: gp.PrimitiveTree, *, paths: bool = False) -> Flight:
        """Run every case with one rule."""
        cases, shape = self.cases, self.cases.shape
        program = assemble(rule)
        cells, bounds = motion.bordered_cells(self.field), np.array(self.field.bounds)
        optima = np.repeat(cases.optima.T, cases.keys.size, axis=1)
        keys = np.tile(cases.keys.ravel(), len(cases.optima))
        leaders = np.empty(shape[0] * shape[1], dtype=np.uint64)

        state = np.zeros((kernel.PBEST_VALUE + 1, keys.size))
        position, velocity, best = np.split(state, [kernel.VX, kernel.PBEST_X])
        position[:] = best[:2] = np.tile(cases.starts.reshape(-1, 2).T, len(cases.optima))
        state[kernel.PBEST_VALUE] = np.inf
        history = []
        for time in range(self.steps + 1):
            if time:
                kernel.steer(state, leaders, keys, time - 1, *program)
                motion.move(position, velocity, cells, bounds, self.max_speed)
            kernel.remember(state, objective_values(self.objective, (position - optima).T), leaders)
            if paths:
                history.append((state.T.reshape(*shape, -1).copy(), _bests(best, leaders, shape)))
        return Flight(
            self.field, cases, _bests(best, leaders, shape), _paths(history) if paths else None
        )


def simulate(
    field: VectorField,
    rule: gp.PrimitiveTree | None = None,
    *,
    objective: str | Objective = "sphere",
    optima: int | ArrayLike = 1,
    runs: int = 1,
    particles: int | ArrayLike = DEFAULT_PARTICLES,
    steps: int = DEFAULT_STEPS,
    max_speed: float | None = None,
    seed: int = 0,
    paths: bool = False,
) -> Flight:
    """Fly a swarm through a field, once for each optimum and run.

    Particles start at rest. At each step the rule gives every particle a velocity, which is limited
    to `max_speed`. The particle moves by that velocity plus the vectors of all the cells that the
    straight move passes through, and is stopped at the bounds.

    Args:
        field: The field, whose bounds are the search space.
        rule: A tree of `RuleProblem.pset`; by default standard PSO.
        objective: "sphere", "rosenbrock", "ackley", or a function from an (n, 2) array of offsets
            from the optimum to n values, lower being better. NaN never becomes a best.
        optima: The optima as (x, y) points, or how many to draw from the middle 80% of each side.
        runs: Runs for each optimum. Within a run, all optima share the start and random numbers.
        particles: The starting positions, or how many to draw for each run.
        steps: Moves that each particle makes.
        max_speed: By default a fifteenth of the mean of the field's sides.
        seed: Fixes the optima, the starts and the random numbers.
        paths: Keep every step. Without it, memory does not depend on `steps`.

    Examples:
        >>> flight = simulate(VectorField.named("none"), optima=[(3, -4)], paths=True)
        >>> flight.best_positions[0, 0].round(2)
        array([ 3., -4.])
        >>> flight.paths.positions[0, 0].shape
        (51, 20, 2)
    """
    simulator = Simulator(field, objective, optima, runs, particles, steps, max_speed, seed)
    return simulator.fly(standard_rule() if rule is None else rule, paths=paths)


def _bests(best: Array, leaders: kernel.Leaders, shape: tuple[int, int, int]) -> Array:
    return best.T[leaders].reshape(*shape[:2], -1)


def _paths(history: list[tuple[Array, Array]]) -> Paths:
    states, bests = (np.stack(series, axis=2) for series in zip(*history, strict=True))
    positions, velocities, personal_bests = np.split(states[..., : kernel.PBEST_VALUE], 3, axis=-1)
    return Paths(positions, velocities, personal_bests, bests[..., :2], bests[..., 2])
