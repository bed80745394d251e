"""The problem of evolving a swarm's velocity rule for a field."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from deap import base, gp
from numpy.typing import ArrayLike

from deap_gpso.checks import check_count
from deap_gpso.problems.base import Problem, digest
from deap_gpso.vectorfield import language
from deap_gpso.vectorfield.arrays import Array
from deap_gpso.vectorfield.field import VectorField
from deap_gpso.vectorfield.flight.cases import draw_cases
from deap_gpso.vectorfield.flight.objectives import (
    Objective,
    check_minimum,
    objective_values,
    probe_offsets,
)
from deap_gpso.vectorfield.flight.simulator import (
    DEFAULT_PARTICLES,
    DEFAULT_STEPS,
    Flight,
    Simulator,
)
from deap_gpso.vectorfield.rules import variation
from deap_gpso.vectorfield.rules.export import RuleFunction, rule_source
from deap_gpso.vectorfield.rules.screening import screened
from deap_gpso.vectorfield.rules.tuning import tuning_trials

OPTIMA, RUNS = 32, 4
FLIGHTS = 128  # picked for training; twice as many for a small swarm, which is lost more often
SMALL_SWARM = 10
POOL_FACTOR = 64
UNSEEN_OPTIMA, UNSEEN_RUNS = 200, 10
UNSEEN_PARTICLES = 160_000  # over all flights, where each has its own start
HELD_OUT_FACTOR = 8  # held-out flights for each training flight
MAX_HELD_OUT = 4096
CANDIDATES, FINALISTS = 200, 24
TUNING_EVALUATIONS = 600
RADIUS = 0.01  # of the mean side
MAX_SWARM = 1000
# Far from any seed that a series of runs might train on.
UNSEEN_SEED_OFFSET, HELD_OUT_SEED_OFFSET = 2**64, 2**80


class RuleProblem(Problem):
    """Evolve the velocity rule of a swarm that searches under the push of a field.

    A rule's fitness is the mean error with which its swarms end. All rules meet the same starts and
    random numbers, so the fitness is repeatable.

    Where the field drifts and neither `optima` nor `runs` is given, or with `optima="picked"`, the
    128 training flights (256 for fewer than 10 particles) are picked from 64 times as many, the
    hard ones most often, and weighted so that the mean stays fair.

    Args:
        field: The field, whose bounds are the search space.
        objective: "sphere", "rosenbrock", "ackley", or a function from an (n, 2) array of offsets
            from the optimum to n values, which is lowest at the offset (0, 0).
        optima: The optima as (x, y) points, how many to draw from the middle 80% of each side, or
            "picked". By default they are picked where the field drifts, and otherwise 32.
        runs: Flights for each optimum, as in `simulate`; 4 unless flights are picked.
        particles: The starting positions, or how many to draw for each flight.
        steps: Moves that each particle makes.
        max_speed: By default a fifteenth of the mean of the field's sides.
        seed: Fixes the optima, the starts and the random numbers.
        warm_start: Make variants of PSO of the toolbox's new individuals, among random trees.
            Without it all are random trees, as in the paper.
        drift: Give rules the terminal `drift`. By default they have it unless the field has
            `push="cells"`, whose language is the paper's.

    Attributes:
        pset: The rule language.
        field: The field.
        optima: The optima, of shape (n, 2).
        max_speed: The speed limit.
        target: The objective's value at an optimum.

    Examples:
        >>> from deap_gpso.trees.text import parse_tree
        >>> problem = RuleProblem(VectorField.named("tornado"))
        >>> drifting = parse_tree("0.0", problem.pset)
        >>> problem.evaluate(problem.standard_rule()) < problem.evaluate(drifting)
        True
    """

    def __init__(
        self,
        field: VectorField,
        *,
        objective: str | Objective = "sphere",
        optima: int | ArrayLike | Literal["picked"] | None = None,
        runs: int | None = None,
        particles: int | ArrayLike = DEFAULT_PARTICLES,
        steps: int = DEFAULT_STEPS,
        max_speed: float | None = None,
        seed: int = 0,
        warm_start: bool = True,
        drift: bool | None = None,
    ) -> None:
        picked = isinstance(optima, str) and optima == "picked"
        if picked and runs is not None:
            raise ValueError("Picked flights each have their own optimum, so leave out runs.")
        optima = None if picked else optima
        cases = OPTIMA if optima is None else optima, RUNS if runs is None else runs
        simulator = Simulator.checked(field, objective, *cases, particles, steps, max_speed, seed)
        self._swarm_size = simulator.cases.keys.shape[2]
        if self._swarm_size > MAX_SWARM:
            raise ValueError(
                f"A rule can be evolved for at most {MAX_SWARM:,} particles, got "
                f"{self._swarm_size:,}."
            )
        self.field = field
        self.max_speed = simulator.max_speed
        self.target = float(objective_values(simulator.objective, np.zeros((1, 2)))[0])
        offsets = probe_offsets(field.mean_side / 2)
        self._probed = objective_values(simulator.objective, offsets)
        check_minimum(self.target, offsets, self._probed)

        self._drifts = field.push == "drift"
        self._own_starts = self._drifts or picked
        self._picks = optima is None and runs is None
        self._fixed_optima = simulator.cases.optima if np.ndim(cases[0]) else None
        self._particles, self._seed, self._warm_start = particles, int(seed), warm_start
        self._simulator = simulator
        self._weights = np.ones(len(simulator.cases.optima))
        if self._picks and self._own_starts:
            flights = FLIGHTS * (2 if self._swarm_size < SMALL_SWARM else 1)
            self._simulator, self._weights = screened(
                simulator, particles, flights, POOL_FACTOR * flights, self._seed
            )
        self.optima = self._simulator.cases.optima
        self.pset = language.rule_pset(drift=self._drifts if drift is None else drift)

    def semantics(self, individual: gp.PrimitiveTree) -> Array:
        """Return, for each optimum, the swarm's final best value averaged over the runs."""
        return np.asarray(self.fly(individual).best_values.mean(axis=1))

    def errors(self, individual: gp.PrimitiveTree) -> Array:
        """Return each optimum's distance from the target, times its weight if it was picked."""
        return self._errors_of(self.fly(individual), self._weights)

    def evaluate(self, individual: gp.PrimitiveTree) -> tuple[float]:
        """Return the mean of the rule's errors."""
        return (float(self.errors(individual).mean()),)

    def fly(self, individual: gp.PrimitiveTree, *, paths: bool = False) -> Flight:
        """Return what `simulate` gives for the rule on this problem's cases."""
        return self._simulator.fly(individual, paths=paths)

    def standard_rule(
        self, *, w: float = 0.6, c1: float = 1.0, c2: float = 1.0
    ) -> gp.PrimitiveTree:
        """Return the tree of ordinary PSO: w v + c1 R (pbest − x) + c2 R (gbest − x)."""
        return language.standard_rule(self.pset, w=w, c1=c1, c2=c2)

    def tuned_rule(self, evaluations: int = TUNING_EVALUATIONS) -> gp.PrimitiveTree:
        """Return ordinary PSO with w, c1 and c2 tuned on the training cases, by way of `choose`."""
        budget = check_count("evaluations", evaluations, 1)
        return self.choose(tuning_trials(self.evaluate, self.pset, budget))

    def choose(self, rules: Iterable[gp.PrimitiveTree]) -> gp.PrimitiveTree:
        """Return the one of these rules that does best on flights that no search has met.

        Up to 24 finalists, drawn from the best 200 and most densely from the very best, fly eight
        times as many flights as in training. These are not the flights of `unseen`.
        """

        def fitness(rule: Any) -> float:
            scored = hasattr(rule, "fitness") and rule.fitness.valid
            return float(np.mean(rule.fitness.values if scored else self.evaluate(rule)))

        by_fitness = {fitness(rule): rule for rule in reversed(list(rules))}
        if not by_fitness:
            raise ValueError("Expected rules to choose from, such as a population, got none.")
        ranked = [by_fitness[value] for value in sorted(by_fitness)][:CANDIDATES]
        places = np.arange(FINALISTS) + np.linspace(0, 1, FINALISTS) ** 2 * (
            len(ranked) - FINALISTS
        )
        finalists = [ranked[int(i)] for i in places] if len(ranked) > FINALISTS else ranked
        simulator, weights = self._held_out
        return min(finalists, key=lambda rule: self._errors_of(simulator.fly(rule), weights).mean())

    def unseen(self) -> "RuleProblem":
        """Return the same task on new cases, drawn plainly.

        For 20 particles they are 8,000 flights, or with `push="cells"` 200 optima × 10 runs.
        Optima and starts that were given as points are part of the task, and stay.
        """
        return self._unseen

    def measures(self, individual: gp.PrimitiveTree) -> dict[str, float]:
        """Return the rule's error on unseen cases, and standard PSO's on seen and unseen ones."""
        return {"test_error": self._unseen.evaluate(individual)[0], **self._standard_measures}

    def assess(self, rule: gp.PrimitiveTree, *, radius: float | None = None) -> dict[str, float]:
        """Return how a rule does on unseen cases, in figures that a few lost flights cannot sway.

        Beside `test_error`, they are the `median_distance` of a swarm's best position from the
        source, and the share of flights in which it is `within_radius`. The radius is in the
        field's units, and by default a hundredth of its mean side.
        """
        flight = self._unseen.fly(rule)
        radius = RADIUS * self.field.mean_side if radius is None else radius
        return {
            "test_error": float(self._errors_of(flight, self._unseen._weights).mean()),
            "median_distance": float(np.median(flight.distances)),
            "within_radius": float((flight.distances <= radius).mean()),
        }

    def compile(self, expr: gp.PrimitiveTree) -> RuleFunction:
        """Return the rule as `velocity(x, v, pbest, gbest, draws=None, *, drift=None)`."""
        return RuleFunction(gp.PrimitiveTree(expr), self.max_speed)

    def export(self, individual: gp.PrimitiveTree) -> str:
        """Return the source of a module that defines that function and needs only numpy."""
        return rule_source(individual, self.max_speed)

    def toolbox(self, *, cases: bool = False) -> base.Toolbox:
        """Return a toolbox with `population(n)`, ready for `eaGPSO` or `algorithms.eaSimple`.

        Args:
            cases: Give each rule a fitness value for each of its `errors`.
        """
        toolbox = super().toolbox()
        toolbox.register("compile", self.compile)
        # With the paper's few starts, a richer search only fits those starts.
        rich = self._own_starts
        warm = variation.extended_or_random_rule if rich else variation.pso_or_random_rule
        start = warm if self._warm_start else variation.random_rule
        self._register_population(toolbox, start, pset=self.pset)
        if rich:
            toolbox.register("mutate", variation.nudge_or_blend, pset=self.pset)
        return self.with_cases(toolbox) if cases else toolbox

    def settings(self) -> dict[str, Any]:
        """Return all that decides a score, and how a search starts."""
        simulator, field = self._simulator, self.field
        own = slice(None) if self._own_starts else 0
        settings = {
            "field": [digest(field.u), digest(field.v)],
            "bounds": [list(edges) for edges in field.bounds],
            # A function is known by its values: names are shared, and bodies get edited. Single
            # precision hides the last bits, in which machines differ.
            "objective": digest(self._probed.astype(np.float32)),
            "optima": digest(self.optima),
            "starts": digest(simulator.cases.starts[own]),
            "draws": digest(simulator.cases.keys[own]),
            "steps": simulator.steps,
            "max_speed": repr(self.max_speed),  # JSON has no infinity
            "warm_start": self._warm_start,
        }
        # The paper's set-up has no further keys, so that stored studies of it still match.
        feels_drift = language.DRIFT in self.pset.arguments
        if self._drifts or feels_drift:
            settings |= {"push": field.push, "times": digest(field.times), "drift": feels_drift}
        if self._own_starts and not self._drifts:
            settings["picked flights"] = True
        return settings

    @cached_property
    def _unseen(self) -> "RuleProblem":
        simulator = self._simulator
        if self._drifts:
            flights = max(UNSEEN_OPTIMA * UNSEEN_RUNS, UNSEEN_PARTICLES // self._swarm_size)
            optima, runs = self._optima_and_runs(flights)
        else:
            optima = UNSEEN_OPTIMA if self._fixed_optima is None else self._fixed_optima
            runs = max(simulator.cases.keys.shape[1], UNSEEN_RUNS)
        return type(self)(
            self.field,
            objective=simulator.objective,
            optima=optima,
            runs=runs,
            particles=self._particles,
            steps=simulator.steps,
            max_speed=self.max_speed,
            seed=self._seed + UNSEEN_SEED_OFFSET,
            warm_start=self._warm_start,
            drift=language.DRIFT in self.pset.arguments,
        )

    @cached_property
    def _held_out(self) -> tuple[Simulator, Array]:
        """The flights for `choose`, each with its own start, and their weights."""
        simulator, seed = self._simulator, self._seed + HELD_OUT_SEED_OFFSET
        trained = simulator.cases.keys[..., 0].size
        flights = min(HELD_OUT_FACTOR * trained, MAX_HELD_OUT)
        if self._picks:
            return screened(simulator, self._particles, flights, 2 * POOL_FACTOR * trained, seed)
        cases = draw_cases(self.field, *self._optima_and_runs(flights), self._particles, seed)
        return replace(simulator, cases=cases), np.ones(len(cases.optima))

    def _optima_and_runs(self, flights: int) -> tuple[int | Array, int]:
        if self._fixed_optima is None:
            return flights, 1
        return self._fixed_optima, math.ceil(flights / len(self._fixed_optima))

    def _errors_of(self, flight: Flight, weights: Array) -> Array:
        return np.asarray(np.abs(flight.best_values.mean(axis=1) - self.target) * weights)

    @cached_property
    def _standard_measures(self) -> dict[str, float]:
        standard = self.standard_rule()
        return {
            "standard_fitness": self.evaluate(standard)[0],
            "standard_test_error": self._unseen.evaluate(standard)[0],
        }
