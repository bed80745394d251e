"""The steps of one particle's move, made with the toolbox's operators and within the limits."""

from random import Random
from typing import Any

from deap import base, gp

from deap_gpso.operators.convex import Steps, combine_genomes, combine_individuals, first_returned
from deap_gpso.operators.crossover import core_of
from deap_gpso.swarm.guidance.base import Point
from deap_gpso.swarm.limits import TRY_BEYOND, Limits
from deap_gpso.swarm.lists import ListOperator
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.trees.geometry import Individual
from deap_gpso.trees.identity import fingerprint
from deap_gpso.trees.layout import Genome, genome_of, set_genome

MUTATION_TRIES = 10  # bounded, so that a search space that is used up cannot hang a run


class Move:
    """Each step returns an unscored individual and its genome."""

    def __init__(self, toolbox: base.Toolbox, steps: Steps, limits: Limits, rng: Random) -> None:
        self.toolbox, self.steps, self.limits, self.rng = toolbox, steps, limits, rng
        self.seen = SeenTrees()
        self._mate: Any = None
        self._beyond_reach = False
        self._mate_lists = ListOperator("mate", self._cross, self._cross_each_tree)
        self._limit_lists = ListOperator("mate", self._passes, self._each_tree_passes)
        self._mutate_lists = ListOperator("mutate", self._mutate, self._mutate_one_tree)

    def combine(self, *parents: Point) -> tuple[Individual, Genome]:
        """Return the convex combination of a position, its leader and its memory."""
        mate, limits = self.toolbox.mate, self.limits
        if mate is not self._mate:  # it may be registered or decorated in mid-run
            self._mate, (self._core, self._is_limited) = mate, core_of(mate)
        self._beyond_reach = limits.is_soft and self.rng.random() < TRY_BEYOND
        is_tree = isinstance(parents[0].individual, gp.PrimitiveTree)
        if self._core:
            genomes = parents[0].genome, parents[1].genome, parents[2].genome
            genome = combine_genomes(genomes, self.steps, self._core, self.rng)
            child = self.unscored(parents[0].individual, genome)
        else:
            trees = [parent.individual for parent in parents]
            child = self._cross(trees) if is_tree else self._mate_lists(mate, trees)
            genome = genome_of(child)
        allowed = limits.allow(genome, self._beyond_reach)
        if allowed and limits.no_lone_terminals:
            allowed = not _makes_lone_terminal(genome, parents)
        if allowed and self._core and self._is_limited:
            allowed = self._passes(child) if is_tree else self._limit_lists(mate, child)
        if allowed:
            return child, genome
        # The particle stays. If it began beyond the limits, it joins a guide within them.
        stay = next((parent for parent in parents if limits.allow(parent.genome)), parents[0])
        return self.unscored(stay.individual, stay.genome), stay.genome

    def mutate(self, child: Individual, genome: Genome) -> tuple[Individual, Genome]:
        """Apply `toolbox.mutate`, and undo it if it breaks a limit."""
        attributes = vars(child).copy()  # such as the index of a `tools.History`
        if isinstance(child, gp.PrimitiveTree):
            mutant = self._mutate(child)
        else:
            mutant = self._mutate_lists(self.toolbox.mutate, child)
        mutated = genome_of(mutant)
        if not self.limits.allow(mutated, self._beyond_reach):
            mutant.__dict__.update(attributes)
            set_genome(mutant, mutated := genome)
        del mutant.fitness.values
        return mutant, mutated

    def make_new(self, child: Individual, genome: Genome) -> tuple[Individual, Genome]:
        """Mutate a tree that was seen before until it is new, and remember it."""
        tries = MUTATION_TRIES
        while not self.seen.add(fingerprint(genome)) and tries:
            child, genome = self.mutate(child, genome)
            tries -= 1
        return child, genome

    def unscored(self, template: Individual, genome: Genome) -> Individual:
        """Return a clone of `template` that holds `genome` and has no fitness."""
        child = self.toolbox.clone(template)
        set_genome(child, genome)
        del child.fitness.values
        return child

    def _cross(self, parents: list[Individual]) -> Individual:
        return combine_individuals(parents, self.steps, self._mate, self.toolbox.clone, self.rng)

    def _cross_each_tree(self, parents: list[Individual]) -> Individual:
        child = self.toolbox.clone(parents[0])
        child[:] = [self._cross(list(trees)) for trees in zip(*parents, strict=True)]
        del child.fitness.values
        return child

    def _passes(self, child: Individual) -> bool:
        """Put a child of the core to the `staticLimit` on `mate`, in a crossover of weight 0."""
        return self._mate(child, ind2=child, weight=0)[0] is child

    def _each_tree_passes(self, child: Individual) -> bool:
        return all(map(self._passes, child))

    def _mutate(self, child: Individual) -> Individual:
        return first_returned(self.toolbox.mutate(child), "mutate", "(individual,)")

    def _mutate_one_tree(self, child: Individual) -> Individual:
        index = self.rng.randrange(len(child))
        child[index] = self._mutate(child[index])
        return child


def _makes_lone_terminal(genome: Genome, parents: tuple[Point, ...]) -> bool:
    """`gp.cxOnePoint` never makes one, so many scripts cannot score one."""
    for index, tree in enumerate(genome):
        if not tree.height and all(parent.genome[index].height for parent in parents):
            return True
    return False
