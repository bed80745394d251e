"""The geometric particle swarm over trees, driven by `generate` and `update`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from deap import base, tools

from deap_gpso import checks
from deap_gpso.operators.convex import convex_steps, random_steps
from deap_gpso.operators.substitution import undecorated
from deap_gpso.randomness import python_generator
from deap_gpso.scoring import is_scored, plain_numbers
from deap_gpso.swarm.guidance.base import Guidance, Point
from deap_gpso.swarm.guidance.choice import choose_guidance
from deap_gpso.swarm.guidance.rescoring import Rescoring
from deap_gpso.swarm.guidance.restarts import Restarts
from deap_gpso.swarm.limits import TIGHT_SIZE, Limit, Limits
from deap_gpso.swarm.lists import MUTATE_ADVICE, check_one_set
from deap_gpso.swarm.move import Move
from deap_gpso.swarm.population import Population
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.swarm.settings import SwarmSize, resolve_swarm_size, resolve_weights
from deap_gpso.swarm.topology import Topology, neighbourhoods
from deap_gpso.trees.geometry import Individual, trees_of
from deap_gpso.trees.identity import fingerprint, holds
from deap_gpso.trees.layout import Genome, genome_of


@dataclass(slots=True)
class Trial:
    """A tree that waits for its score: a particle's next position, or a best to score again."""

    individual: Individual
    genome: Genome
    origin: int | Point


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
        population: Trees, or lists of trees. The list is kept holding the bests, the answer first.
        toolbox: Gives `clone`, `mutate`, and a `mate` that takes `weight`.
        guidance: What chooses each particle's guides: "ranked", "cases", "pareto", a `Guidance`,
            or "auto".
        inertia: The weight of a particle's position.
        memory: The weight of its own best.
        sociality: The weight of its neighbourhood's best. By default each move draws the three at
            random. Giving any fixes them all: they sum to 1, and those that you leave out share
            the rest as 0.25 : 0.4 : 0.35.
        mutpb: The chance of a mutation, for each particle and move.
        topology: "lattice", "ring", "global", or a list of neighbours for each particle.
        swarm_size: How many members fly at a time, the best first: a number, "all", or "auto"
            for about 30, or 150 with cases.
        min_height: The least height of a new tree. With "auto", a crossover makes no lone terminal.
        max_height: The greatest height of a new tree, or None. "auto" is 17, but yields to a
            better tree, up to what `gp.compile` can run.
        max_size: The most nodes in a new tree, or None. "auto" is 95, but yields to a better
            tree, and makes the smallest of equally good trees the answer.
        unique: Mutate a tree that was seen before again, up to ten times, until it is new.
            This mutates beyond `mutpb`.
        restart: When the particles stall, fly the next members from their initial trees.
            The guidances by cases and by objectives do not restart.
        rescore: Score the answer again now and then, to notice a noisy or changing fitness. From
            then on the bests are scored again too, and the answer is chosen on fresh scores.
        key: A function of a scored individual that is larger for better ones. By default
            DEAP's `Fitness` comparison decides. NaN ranks last either way.
        halloffame: Sees every tree that scored, except those that scored NaN. Under noise or
            change it holds the best of `population`.
        rng: A `random.Random` for the draws of the swarm and of our undecorated crossovers, in
            place of the `random` module, which all threads share.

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
        guidance: str | Guidance = "auto",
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
        rng: Random | None = None,
    ) -> None:
        checks.check_population(population)
        self._mutpb, self._unique = checks.check_chance("mutpb", mutpb), unique
        checks.require(toolbox, "clone")
        checks.check_mate(toolbox)
        if mutpb or unique:
            is_list = trees_of(population[0])[0] is not population[0]
            checks.check_mutate(toolbox, MUTATE_ADVICE if is_list else None)
            if is_list:
                check_one_set(toolbox.mutate, population)
        checks.check_callable(key=key)
        checks.check_halloffame(halloffame)
        self.population, self.halloffame, self.key = population, halloffame, key
        name, self.guidance = choose_guidance(guidance, toolbox, population[0], key)
        given = {"inertia": inertia, "memory": memory, "sociality": sociality}
        self._random_weights = all(weight is None for weight in given.values())
        weights = resolve_weights(**(self.guidance.weights if self._random_weights else given))
        self.size = resolve_swarm_size(
            swarm_size, topology, len(population), self.guidance.particles
        )
        self.evaluations = 0
        self.guidance.rng = self._rng = rng or python_generator()
        self.guidance.neighbourhoods = neighbourhoods(topology, self.size)
        self._moves_a_generation = len(population) // self.size
        self._restarts = Restarts(self.guidance, restart, smallest=max_size == "auto")
        self.rescoring = Rescoring(self._restarts, rescore, toolbox.clone, self._moves_a_generation)
        self._population = Population(population, halloffame, toolbox.clone)

        self._weights = [weights["inertia"], weights["sociality"], weights["memory"]]
        limits = {"min_height": min_height, "max_height": max_height, "max_size": max_size}
        free_size = self.guidance.free_size
        if undecorated(getattr(toolbox, "select", None)) is tools.selDoubleTournament:
            free_size = TIGHT_SIZE  # the script asks for small trees
        self._move = Move(
            toolbox,
            convex_steps(self._weights),
            Limits(**limits, free_size=free_size),
            self._rng,
        )
        self._positions: list[Point] = []
        self._waiting = [Trial(tree, genome_of(tree), 0) for tree in population]
        self._asked = self._moves = self._slots = 0
        self._already_scored = sum(map(is_scored, population))
        self.settings = {
            "guidance": name,
            **weights,
            "random weights": self._random_weights,
            **limits,
            "mutpb": self._mutpb,
            "topology": topology if isinstance(topology, str) else self.guidance.neighbourhoods,
            "swarm_size": self.size,
            "unique": unique,
            "restart": restart,
            "rescore": rescore,
        }

    @property
    def positions(self) -> list[Individual]:
        """Where each particle is now. Do not edit these trees; clone them first."""
        self._check_started()
        return [point.individual for point in self._positions]

    @property
    def best(self) -> Individual:
        """The answer so far."""
        self._check_started()
        return self.population[0]

    @property
    def leaders(self) -> list[Individual]:
        """The answer, and the bests of the particles in the air."""
        found, flying = self.rescoring.found(), set(map(id, self.guidance.bests()))
        others = [point for point in found[1:] if id(point) in flying and point.rank]
        return [point.individual for point in [found[0], *others]]

    @property
    def due(self) -> int:
        """The most trees that the next `generate()` gives."""
        return len(self._waiting) or self._slots or self.size

    @property
    def mid_generation(self) -> bool:
        """Whether more moves fit in this generation, of `len(population)` evaluations at most."""
        return bool(self._waiting or self._slots or self._moves % self._moves_a_generation)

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
        self.notice_deletions()
        self._waiting = self._waiting or self._plan()
        return self._ask(limit if self._positions else None)

    def update(self, evaluated: Sequence[Individual]) -> None:
        """Take back the trees of `generate`, in order and scored. You may have improved them."""
        self.observe(evaluated)
        self.report()

    def observe(self, evaluated: Sequence[Individual]) -> None:
        """Do the part of `update` that the next move needs."""
        evaluated = list(evaluated)
        checks.check_evaluated(evaluated, self._asked)
        trials, points = self._waiting[: self._asked], []
        plain_numbers(evaluated)
        rank = self.guidance.rank
        for trial, individual in zip(trials, evaluated, strict=True):
            genome = trial.genome if holds(individual, trial.genome) else genome_of(individual)
            points.append(Point(individual, genome, rank(individual)))
        self._waiting, self._asked = self._waiting[self._asked :], 0
        self.evaluations += len(points)
        if self._positions:
            self._arrive(trials, points)
        else:
            self._start(points)
        if self.rescoring.steady:
            self._population.admit(points)

    def report(self) -> None:
        """Do the rest of `update`: fill `population`, whose values a user may then delete."""
        if not self._positions:  # generation 0 was interrupted
            self.population[:] = [trial.individual for trial in self._waiting]
            return
        self._population.show(self.rescoring.found(), self.rescoring.steady)
        self._population.watch(self._positions + self.guidance.bests())

    def notice_deletions(self) -> None:
        """Take fitness values that were deleted since the last `report` as news of a new task."""
        self.rescoring.announced |= self._population.undo_deletions()

    def generate_again(self, points: list[Point]) -> list[Individual]:
        """Return points of `rescoring` to score outside any move, at the end of a run."""
        self._waiting = self._again(points) + self._waiting
        return self._ask(len(points))

    def state(self) -> dict[str, Any]:
        """Return all that the swarm has learnt. Later moves leave it alone."""
        return {
            "evaluations": self.evaluations,
            "given": self._already_scored,
            "moves": self._moves,
            "slots": self._slots,
            "reach": self._move.limits.reach,
            "positions": list(self._positions),
            "waiting": [(Point(t.individual, t.genome, ()), t.origin) for t in self._waiting],
            "seen": self._move.seen.state(),
            "guidance": self.rescoring.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Return to a `state`. `report` then shows it."""
        self._population.undo_deletions()
        self.evaluations, self._already_scored = state["evaluations"], state["given"]
        self._moves, self._slots, self._asked = state["moves"], state["slots"], 0
        self._move.limits.reach = state["reach"] or self._move.limits.reach
        self._positions = list(state["positions"])
        self._waiting = [Trial(new.individual, new.genome, old) for new, old in state["waiting"]]
        self._move.seen = SeenTrees(*state["seen"].fingerprints())
        if self._positions:
            self.rescoring.restore(state["guidance"])
            for trial in self._waiting:
                del trial.individual.fitness.values

    def _plan(self) -> list[Trial]:
        """Fill the `size` slots of a move. Bests that are scored again take those of particles."""
        rescoring, spare = self.rescoring, None
        if not self._slots:
            self._moves, self._slots = self._moves % self._moves_a_generation + 1, self.size
            if self._moves == 1:
                rescoring.next_generation()
            # A callback changes the task before the first move, and a run ends after the last.
            spare = {self._moves_a_generation: 1, 1: 0}.get(self._moves)
            self._positions = rescoring.next_move() or self._positions
        if urgent := rescoring.urgent(self._slots):
            self._slots -= len(urgent)
            return self._again(urgent)
        again = rescoring.beside(self._slots, self.evaluations, spare)
        count, self._slots = self._slots - len(again), 0
        everyone = range(self.size)
        particles = everyone if count == self.size else self._rng.sample(everyone, count)
        return self._again(again) + self._move_particles(particles)

    def _move_particles(self, particles: Sequence[int]) -> list[Trial]:
        """Algorithm 2 of Togelius et al. The guidance keeps the bests of its lines 6 and 7."""
        move, trials, draw = self._move, [], self._rng.random
        guides = self.guidance.guides()  # lines 5 to 8: all particles move from the same bests
        if move.limits.is_soft:
            move.limits.follow(guide.genome for pair in guides for guide in pair)
        for particle in particles:  # line 9
            leader, memory = guides[particle]
            if self._random_weights:
                move.steps = random_steps(self._weights, self._rng)
            child, genome = move.combine(self._positions[particle], leader, memory)  # line 10
            if draw() < self._mutpb:
                child, genome = move.mutate(child, genome)  # line 11
            if self._unique:
                child, genome = move.make_new(child, genome)
            trials.append(Trial(child, genome, particle))
        return trials

    def _again(self, points: list[Point]) -> list[Trial]:
        unscored = self._move.unscored
        return [Trial(unscored(old.individual, old.genome), old.genome, old) for old in points]

    def _ask(self, limit: int | None) -> list[Individual]:
        trees = [trial.individual for trial in self._waiting[:limit]]
        self._asked = len(trees)
        return trees

    def _start(self, points: list[Point]) -> None:
        self.evaluations -= self._already_scored
        if self._unique:
            for point in points:
                self._move.seen.add(fingerprint(point.genome))
        self._positions = self._restarts.start(points)

    def _arrive(self, trials: list[Trial], points: list[Point]) -> None:
        rescoring, limits, tasks = self.rescoring, self._move.limits, self.rescoring.tasks
        origins = [trial.origin for trial in trials]
        if Point in map(type, origins):
            pairs = zip(origins, points, strict=True)
            rescoring.reobserve([(old, new) for old, new in pairs if isinstance(old, Point)])
        if rescoring.tasks != tasks:
            self._move.seen = SeenTrees()
        observe = rescoring.observer()
        for particle, point in zip(origins, points, strict=True):
            if type(particle) is int and (
                not limits.is_soft
                or limits.within_reach(point.genome)
                or self.guidance.is_gain(point)
            ):
                self._positions[particle] = point
                observe(particle, point)

    def _check_started(self) -> None:
        if not self._positions:
            raise RuntimeError(
                "The initial population has no scores yet. Call generate() and update() first."
            )
