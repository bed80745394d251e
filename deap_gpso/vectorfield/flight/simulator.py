"""The VF-PSO simulator: swarms that search under the push of a field."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from deap import gp
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.vectorfield.arrays import Array
from deap_gpso.vectorfield.field import VectorField
from deap_gpso.vectorfield.flight import kernel
from deap_gpso.vectorfield.flight.assembler import assemble
from deap_gpso.vectorfield.flight.cases import Cases, draw_cases
from deap_gpso.vectorfield.flight.objectives import Objective, objective_values, resolve_objective
from deap_gpso.vectorfield.language import standard_rule

DEFAULT_PARTICLES = 20
DEFAULT_STEPS = 50
DEFAULT_STEPS_ACROSS = 15  # at top speed, so that the limit is 2 in a space 30 wide
MAX_STEPS = 100_000
MAX_KEPT_MOVES = 20_000_000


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
        drifts: How far the move that led there ended from where the velocity alone would have.
    """

    positions: Array
    velocities: Array
    personal_bests: Array
    global_bests: Array
    best_values: Array
    drifts: Array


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

    @property
    def distances(self) -> Array:
        """How far each swarm's best position is from its optimum, indexed `[optimum, run]`."""
        return np.asarray(np.linalg.norm(self.best_positions - self.optima[:, None], axis=-1))

    def draws(self, time: int, *, optimum: int = 0, run: int = 0) -> Iterator[Array]:
        """Yield the R of the move that left `time`, occurrence by occurrence from the left.

        Each is of shape (particles, 2). An exported rule takes them as its `draws`.
        """
        stream = 0
        while True:
            values = np.empty((2, self._keys.shape[2]))
            for row in values:
                kernel.draw(row, self._keys[optimum, run], time, stream)
                stream += 1
            yield values.T


@dataclass(frozen=True, eq=False)
class Simulator:
    """Flies rules on fixed cases."""

    field: VectorField
    objective: Objective
    cases: Cases
    steps: int
    max_speed: float

    @classmethod
    def checked(
        cls,
        field: VectorField,
        objective: str | Objective,
        optima: int | ArrayLike,
        runs: int,
        particles: int | ArrayLike,
        steps: int,
        max_speed: float | None,
        seed: int,
    ) -> "Simulator":
        """Make one from the arguments of `simulate`."""
        if not isinstance(field, VectorField):
            raise TypeError(
                f"field must be a VectorField, got {field!r}. Use VectorField.named(name), "
                "VectorField(u, v, bounds) or VectorField.from_function(function)."
            )
        if max_speed is None:
            max_speed = field.mean_side / DEFAULT_STEPS_ACROSS
        if not max_speed > 0:
            raise ValueError(
                f"max_speed must be positive, got {max_speed!r}. math.inf is no limit."
            )
        if check_count("steps", steps, 0) > MAX_STEPS:
            raise ValueError(f"steps must be at most {MAX_STEPS:,}, got {steps:,}.")
        cases = draw_cases(field, optima, runs, particles, seed, shared=field.push == "cells")
        return cls(field, resolve_objective(objective), cases, int(steps), float(max_speed))

    def fly(self, rule: gp.PrimitiveTree, *, paths: bool = False) -> Flight:
        """Run every case with one rule."""
        cases, shape = self.cases, self.cases.keys.shape
        if paths:
            check_kept_moves(cases.keys.size, self.steps)
        program = assemble(rule)
        optima = np.repeat(cases.optima.T, shape[1] * shape[2], axis=1)
        keys = cases.keys.ravel()
        leaders = np.empty(shape[0] * shape[1], dtype=np.uint64)

        state = np.zeros((kernel.PBEST_VALUE + 1, keys.size))
        position, velocity, best, drift, _ = np.split(state, range(2, len(state), 2))
        position[:] = best[:] = cases.starts.reshape(-1, 2).T
        state[kernel.PBEST_VALUE] = np.inf
        (vx, vy), history = velocity, []
        for time in range(self.steps + 1):
            if time:
                kernel.steer(state, leaders, keys, time - 1, *program.arguments)
                kernel.limit(vx, vy, self.max_speed)
                intended = position + velocity if paths or program.reads_drift else None
                self.field.move(position, velocity, time - 1)
                if intended is not None:
                    np.subtract(position, intended, out=drift)
            kernel.remember(state, objective_values(self.objective, (position - optima).T), leaders)
            if paths:
                history.append((state.T.reshape(*shape, -1).copy(), _bests(state, leaders, shape)))
        return Flight(
            self.field, cases, _bests(state, leaders, shape), _paths(history) if paths else None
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
    to `max_speed`. The particle moves by that velocity plus the field's push, and stays within the
    bounds and off the land.

    Args:
        field: The field, whose bounds are the search space.
        rule: A tree of `RuleProblem.pset`; by default standard PSO.
        objective: "sphere", "rosenbrock", "ackley", or a function from an (n, 2) array of offsets
            from the optimum to n values, lower being better. NaN never becomes a best.
        optima: The optima as (x, y) points, or how many to draw from the middle 80% of each side.
        runs: Flights for each optimum. Each has its own start and random numbers, except that with
            `push="cells"` all optima share those of a run, as in the paper.
        particles: The starting positions, or how many to draw for each flight.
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
    simulator = Simulator.checked(field, objective, optima, runs, particles, steps, max_speed, seed)
    return simulator.fly(standard_rule() if rule is None else rule, paths=paths)


def check_kept_moves(particles: int, steps: int) -> None:
    """Refuse paths that would not fit in memory."""
    if particles * steps > MAX_KEPT_MOVES:
        raise ValueError(
            f"Paths can hold at most {MAX_KEPT_MOVES:,} moves, but {particles:,} particles over "
            f"all flights × {steps:,} steps are more. Fly fewer cases or steps."
        )


def _bests(state: Array, leaders: kernel.Leaders, shape: tuple[int, ...]) -> Array:
    rows = [kernel.PBEST_X, kernel.PBEST_Y, kernel.PBEST_VALUE]
    return state.T[leaders][:, rows].reshape(*shape[:2], -1)


def _paths(history: list[tuple[Array, Array]]) -> Paths:
    states, bests = (np.stack(series, axis=2) for series in zip(*history, strict=True))
    positions, velocities, personal_bests, drifts = np.split(states[..., :-1], 4, axis=-1)
    return Paths(positions, velocities, personal_bests, bests[..., :2], bests[..., 2], drifts)
