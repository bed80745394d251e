"""The geometric particle swarm over trees, driven by `generate` and `update`."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

from deap import base

from deap_gpso import checks
from deap_gpso.operators.convex import convex_steps
from deap_gpso.randomness import python_generator
from deap_gpso.scoring import admit
from deap_gpso.swarm.guidance.base import Guidance, Point
from deap_gpso.swarm.guidance.choice import choose_guidance
from deap_gpso.swarm.guidance.rescoring import Rescoring
from deap_gpso.swarm.guidance.restarts import Restarts
from deap_gpso.swarm.move import Move
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.swarm.settings import Limit, Limits, SwarmSize, resolve_swarm_size, resolve_weights
from deap_gpso.swarm.topology import Topology, neighbourhoods
from deap_gpso.trees.geometry import Individual
from deap_gpso.trees.identity import fingerprint, holds
from deap_gpso.trees.layout import Genome, genome_of


class Trial(NamedTuple):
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
        population: Trees, or lists of trees. The list is kept holding the personal bests.
        toolbox: Gives `clone`, `mutate`, and a `mate` that takes `weight`.
        guidance: What chooses each particle's guides: "ranked", a `Guidance`, or "auto".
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
        weights = resolve_weights(inertia=inertia, memory=memory, sociality=sociality)
        self._mutpb, self._unique = checks.check_chance("mutpb", mutpb), unique
        checks.require(toolbox, "clone")
        checks.check_mate(toolbox, population[0])
        if mutpb or unique:
            checks.check_mutate(toolbox, population[0])
        checks.check_callable(key=key)
        checks.check_halloffame(halloffame)
        self.population, self.halloffame, self.key = population, halloffame, key
        name, self.guidance = choose_guidance(guidance, toolbox, population[0], key)
        self.size = resolve_swarm_size(
            swarm_size, topology, len(population), self.guidance.particles
        )
        self.evaluations = 0
        self.guidance.rng = self._rng = rng or python_generator()
        self.guidance.neighbourhoods = neighbourhoods(topology, self.size)
        self._restarts = Restarts(self.guidance, restart)
        self._rescoring = Rescoring(self._restarts, rescore)

        genomes = [genome_of(individual) for individual in population]
        steps = convex_steps([weights["inertia"], weights["sociality"], weights["memory"]])
        self._limits = {"min_height": min_height, "max_height": max_height, "max_size": max_size}
        self._move = Move(toolbox, steps, Limits.resolve(genomes, **self._limits), self._rng)
        self._positions: list[Point] = []
        self._waiting = list(map(Trial, population, genomes, range(len(population))))
        self._asked = 0
        self._already_scored = sum(individual.fitness.valid for individual in population)
        self.settings = {
            "guidance": name,
            **weights,
            **self._limits,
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
        """The best tree found so far."""
        self._check_started()
        return self.population[0]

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
        self._waiting = self._waiting or self._plan_move()
        trials = self._waiting[:limit] if self._positions else self._waiting
        self._asked = len(trials)
        return [trial.individual for trial in trials]

    def update(self, evaluated: Sequence[Individual]) -> None:
        """Take back the trees of `generate`, in order and scored. You may have improved them."""
        evaluated = list(evaluated)
        checks.check_evaluated(evaluated, self._asked)
        trials, points = self._waiting[: self._asked], []
        for trial, individual in zip(trials, evaluated, strict=True):
            genome = trial.genome if holds(individual, trial.genome) else genome_of(individual)
            points.append(Point(individual, genome, self.guidance.rank(individual)))
        admit(self.halloffame, evaluated)
        self._waiting, self._asked = self._waiting[self._asked :], 0
        self.evaluations += len(points)
        if not self._positions:
            self._start(points)
        else:
            for trial, point in zip(trials, points, strict=True):
                if isinstance(trial.origin, Point):
                    self._rescoring.reobserve(trial.origin, point)
                else:
                    self._positions[trial.origin] = point
                    self._restarts.observe(trial.origin, point)
        self._fill_population()

    def state(self) -> dict[str, Any]:
        """Return all that the swarm has learnt. Later moves leave it alone."""
        return {
            "evaluations": self.evaluations,
            "positions": list(self._positions),
            "waiting": [
                (Point(tree, genome, ()), origin) for tree, genome, origin in self._waiting
            ],
            "seen": self._move.seen.state(),
            "guidance": {"noisy": self._rescoring.noisy, "inner": self._restarts.state()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Return to a `state`."""
        self.evaluations, self._positions = state["evaluations"], list(state["positions"])
        self._waiting = [
            Trial(tree, genome, origin) for (tree, genome, *_), origin in state["waiting"]
        ]
        self._asked = 0
        for trial in self._waiting:
            del trial.individual.fitness.values
        self._move.seen = SeenTrees(*state["seen"].fingerprints())
        self._rescoring.noisy = state["guidance"]["noisy"]
        self._restarts.restore(state["guidance"]["inner"])
        genomes = [point.genome for point in self._restarts.queue]
        self._move.limits = Limits.resolve(genomes, **self._limits)
        self._fill_population()

    def _plan_move(self) -> list[Trial]:
        """Algorithm 2 of Togelius et al. `update` and the guidance keep the bests of lines 6-7."""
        self._positions = self._restarts.next_move() or self._positions
        guides = self._restarts.guides()  # lines 5-8: all particles move from the same bests
        again = self._rescoring.to_rescore(guides)
        move, trials = self._move, []
        for particle, (leader, memory) in enumerate(guides):  # line 9
            if best := again.get(particle):
                trials.append(Trial(move.unscored(*best[:2]), best.genome, best))
                continue
            child, genome = move.combine(self._positions[particle], leader, memory)  # line 10
            if self._rng.random() < self._mutpb:
                child, genome = move.mutate(child, genome)  # line 11
            if self._unique:
                child, genome = move.make_new(child, genome)
            trials.append(Trial(child, genome, particle))
        return trials

    def _start(self, points: list[Point]) -> None:
        self.evaluations -= self._already_scored
        self._move.limits = Limits.resolve([point.genome for point in points], **self._limits)
        if self._unique:
            for point in points:
                self._move.seen.add(fingerprint(point.genome))
        self._positions = self._restarts.start(points)

    def _fill_population(self) -> None:
        """The worst scored tree stands in for NaN, which would mislead `tools.selBest`."""
        found = self._restarts.found()
        trees = [point.individual for point in found if point.rank or not found[0].rank]
        missing = range(len(self.population) - len(trees))
        trees += [self._move.toolbox.clone(trees[-1]) for _ in missing]
        self.population[:] = trees[: len(self.population)]

    def _check_started(self) -> None:
        if not self._positions:
            raise RuntimeError(
                "The initial population has no scores yet. Call generate() and update() first."
            )
