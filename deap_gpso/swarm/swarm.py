"""The geometric particle swarm over trees, driven by `generate` and `update`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from deap import base

from deap_gpso import checks
from deap_gpso.operators.convex import convex_steps
from deap_gpso.scoring import admit, rank
from deap_gpso.swarm.flight import Flight
from deap_gpso.swarm.motion import Motion, Point
from deap_gpso.swarm.roster import Roster
from deap_gpso.swarm.seen import SeenState, SeenTrees
from deap_gpso.swarm.settings import (
    Limit,
    Limits,
    SwarmSize,
    resolve_swarm_size,
    resolve_weights,
)
from deap_gpso.swarm.topology import Topology, neighbourhoods
from deap_gpso.trees.geometry import Individual
from deap_gpso.trees.identity import fingerprint, holds
from deap_gpso.trees.layout import Genome, genome_of


class Trial(NamedTuple):
    """A tree that waits for its score."""

    particle: int
    individual: Individual
    genome: Genome
    is_rescore: bool = False


class SwarmState(NamedTuple):
    """All that a swarm has learnt. Later moves leave it alone."""

    origins: list[Point]
    records: list[Point]
    launched: int
    flight: Flight
    waiting: list[Trial]
    seen: SeenState
    evaluations: int
    noisy: bool


class Swarm:
    """A particle swarm over trees, for your own loop or `algorithms.eaGenerateUpdate`.

    In a move, each particle becomes a convex combination of its position, its neighbourhood's
    best and its own best, made by `toolbox.mate`, and may then pass through `toolbox.mutate`.

    Examples:
        >>> from deap_gpso import problems
        >>> toolbox = problems.SantaFeAnt().toolbox()
        >>> swarm = Swarm(toolbox.population(60), toolbox)
        >>> for _ in range(5):
        ...     trees = swarm.generate()
        ...     for tree in trees:
        ...         tree.fitness.values = toolbox.evaluate(tree)
        ...     swarm.update(trees)
        >>> swarm.evaluations
        180

    Args:
        population: Trees, or lists of trees. The list is kept holding the personal bests.
        toolbox: Gives `clone`, `mutate`, and a `mate` that takes `weight`.
        inertia: The weight of a particle's position; 0.25 by default.
        memory: The weight of its own best; 0.4 by default.
        sociality: The weight of its neighbourhood's best; 0.35 by default. The three sum to 1.
            Those that you leave out share the rest, in the proportions of their defaults.
        mutpb: The chance of a mutation, for each particle and move.
        topology: "lattice", "ring", "global", or a list of neighbours for each particle.
        swarm_size: How many members fly at a time, the best first: a number, "all", or "auto"
            for about 30.
        min_height: The least height of a new tree. "auto" is 1, which rules out lone terminals,
            unless the population has one.
        max_height: The greatest height of a new tree, or None. "auto" is 17, or the
            population's greatest if that is more.
        max_size: The most nodes in a new tree, or None. "auto" is 127, or twice the
            population's most if that is more.
        unique: Mutate a tree that was seen before again, up to ten times, until it is new.
            This mutates beyond `mutpb`.
        restart: When the particles stall, fly the next members from their initial trees.
        rescore: Score a leader of ten moves' standing once more. If the score differs, the
            fitness is noisy, and from then on leaders are judged by the mean of fresh scores.
        key: A function of a scored individual that is larger for better ones. By default
            DEAP's `Fitness` comparison decides. NaN ranks last either way.
        halloffame: Sees every tree that scored, except those that scored NaN.

    Attributes:
        population: The list passed in.
        size: The number of particles.
        evaluations: The number of scores that the swarm has asked for and received.
    """

    def __init__(
        self,
        population: list[Individual],
        toolbox: base.Toolbox,
        *,
        inertia: float | None = None,
        memory: float | None = None,
        sociality: float | None = None,
        mutpb: float = 0.2,
        topology: Topology = "lattice",
        swarm_size: SwarmSize = "auto",
        min_height: Limit = "auto",
        max_height: Limit = "auto",
        max_size: Limit = "auto",
        unique: bool = True,
        restart: bool = True,
        rescore: bool = True,
        key: Callable[[Individual], Any] | None = None,
        halloffame: Any = None,
    ) -> None:
        checks.check_population(population)
        weights = resolve_weights(inertia=inertia, memory=memory, sociality=sociality)
        mutpb = checks.check_chance("mutpb", mutpb)
        checks.require(toolbox, "clone")
        checks.check_mate(toolbox, population[0])
        if mutpb or unique:
            checks.check_mutate(toolbox, population[0])
        checks.check_callable(key=key)
        checks.check_halloffame(halloffame)
        self.population = population
        self.halloffame = halloffame
        self.size = resolve_swarm_size(swarm_size, topology, len(population))
        self.evaluations = 0
        self._neighbourhoods = neighbourhoods(topology, self.size)
        self._limits = {"min_height": min_height, "max_height": max_height, "max_size": max_size}
        self._restart, self._rescore, self.key = restart, rescore, key

        genomes = [genome_of(individual) for individual in population]
        steps = convex_steps([weights["inertia"], weights["sociality"], weights["memory"]])
        self._motion = Motion(
            toolbox, steps, mutpb, Limits.resolve(genomes, **self._limits), unique
        )
        self._roster = Roster(population, toolbox.clone)
        self._flight: Flight | None = None
        self._waiting = list(map(Trial, range(len(population)), population, genomes))
        self._asked = 0
        self._already_scored = sum(individual.fitness.valid for individual in population)
        self._noisy = False
        self.settings = (
            weights
            | self._limits
            | {
                "mutpb": mutpb,
                "topology": topology if isinstance(topology, str) else self._neighbourhoods,
                "swarm_size": self.size,
                "unique": unique,
                "restart": restart,
                "rescore": rescore,
            }
        )

    @property
    def positions(self) -> list[Individual]:
        """Where each particle is now. Do not edit these trees; clone them first."""
        return [point.individual for point in self._airborne().positions]

    @property
    def best(self) -> Individual:
        """The best tree found so far."""
        self._airborne()
        return self._roster.best().individual

    @property
    def due(self) -> int:
        """The number of trees that the next `generate()` gives."""
        return len(self._waiting) or self.size

    def generate(self, limit: int | None = None) -> list[Individual]:
        """Return the trees to score: the initial population first, and then one move each time.

        Args:
            limit: The most trees of a move to return. The rest come with the next call. The
                initial population always comes whole.
        """
        if self._asked:
            raise RuntimeError(
                f"Expected update() with the {self._asked} trees of the last generate(), got "
                "another generate(). Score them and call update(trees) first."
            )
        if limit is not None:
            checks.check_count("limit", limit, 1)
        if not self._waiting:
            self._waiting = self._plan_move(self._airborne())
        trials = self._waiting[:limit] if self._flight else self._waiting
        self._asked = len(trials)
        return [trial.individual for trial in trials]

    def update(self, evaluated: Sequence[Individual]) -> None:
        """Take back the trees of `generate`, in order and scored. You may have improved them."""
        evaluated = list(evaluated)
        checks.check_evaluated(evaluated, self._asked)
        trials = self._waiting[: self._asked]
        points = []
        for trial, individual in zip(trials, evaluated, strict=True):
            genome = trial.genome if holds(individual, trial.genome) else genome_of(individual)
            points.append(Point(individual, genome, rank(individual, self.key)))
        admit(self.halloffame, evaluated)
        self._waiting, self._asked = self._waiting[self._asked :], 0
        self.evaluations += len(points)
        if self._flight:
            self._finish_trials(self._flight, trials, points)
        else:
            self.evaluations -= self._already_scored
            self._begin(points)
        self._roster.cover_nan()

    def snapshot(self) -> SwarmState:
        """Return the state between two moves, for `eaGPSO` to save or to fall back on."""
        roster = self._roster
        return SwarmState(
            list(roster.origins),
            list(roster.records),
            roster.launched,
            self._airborne().copy(),
            self._waiting,
            self._motion.seen.state(),
            self.evaluations,
            self._noisy,
        )

    def restore(self, state: SwarmState) -> None:
        """Return to a `snapshot`."""
        self._roster.fill(state.origins, state.records, state.launched)
        self._flight, self._waiting, self._asked = state.flight.copy(), state.waiting, 0
        for trial in state.waiting:
            del trial.individual.fitness.values
        self._motion.seen = SeenTrees(*state.seen.fingerprints())
        genomes = [origin.genome for origin in state.origins]
        self._motion.limits = Limits.resolve(genomes, **self._limits)
        self.evaluations, self._noisy = state.evaluations, state.noisy

    def _airborne(self) -> Flight:
        if self._flight is None:
            raise RuntimeError(
                "The initial population has no scores yet. Call generate() and update() first."
            )
        return self._flight

    def _begin(self, points: list[Point]) -> None:
        self._motion.limits = Limits.resolve([point.genome for point in points], **self._limits)
        if self._motion.unique:
            for point in points:
                self._motion.seen.add(fingerprint(point.genome))
        self._roster.fill(points, points, launched=0)
        self._flight = self._roster.launch(self.size)

    def _plan_move(self, flight: Flight) -> list[Trial]:
        """Move every particle from the same bests, as a synchronous update needs."""
        if self._restart and flight.has_stalled():
            flight = self._flight = self._roster.launch(self.size)
        leaders = flight.leaders(self._neighbourhoods)
        doubted = flight.doubted(leaders, self._noisy) if self._rescore else ()
        positions, bests, motion = flight.positions, flight.bests, self._motion
        trials = []
        for particle, leader in enumerate(leaders):
            best = bests[particle]
            if particle in doubted:
                again = motion.unscored(best.individual, best.genome)
                trials.append(Trial(particle, again, best.genome, is_rescore=True))
            else:
                child, genome = motion.move(positions[particle], bests[leader], best)
                trials.append(Trial(particle, child, genome))
        return trials

    def _finish_trials(self, flight: Flight, trials: list[Trial], points: list[Point]) -> None:
        for trial, point in zip(trials, points, strict=True):
            particle = trial.particle
            before = flight.bests[particle]
            if trial.is_rescore and point.genome is trial.genome:
                flight.correct(particle, self._reestimate(before, point))
                self._roster.correct(flight.members[particle], before, flight.bests[particle])
            else:
                flight.arrive(particle, point)
                if flight.bests[particle] is point:
                    self._roster.offer(flight.members[particle], point)
        if not self._waiting:
            flight.age += 1

    def _reestimate(self, best: Point, again: Point) -> Point:
        """Average a tree's fresh scores. Its first is left out, since luck may have chosen it."""
        fitness, count = again.individual.fitness, best.rescores
        pairs = list(zip(best.individual.fitness.wvalues, fitness.wvalues, strict=True))
        if best.rank and not all(math.isclose(old, new) for old, new in pairs):
            self._noisy = True
        if not self._noisy:
            return best
        if count:
            fitness.wvalues = tuple((old * count + new) / (count + 1) for old, new in pairs)
        return Point(again.individual, again.genome, rank(again.individual, self.key), count + 1)
