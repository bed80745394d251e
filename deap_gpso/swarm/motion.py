"""One particle's move: a convex combination, then mutation (Togelius et al., algorithm 2)."""

import random
from typing import Any, NamedTuple

from deap import base, gp

from deap_gpso.operators.convex import Steps, combine_genomes, combine_individuals, first_returned
from deap_gpso.operators.layout_mate import LayoutMate, layout_mate
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.swarm.settings import Limits
from deap_gpso.trees.geometry import Individual
from deap_gpso.trees.identity import fingerprint
from deap_gpso.trees.layout import Genome, genome_of, set_genome

MUTATION_TRIES = 10  # bounded, so that a search space that is used up cannot hang a run


class Point(NamedTuple):
    """A scored individual."""

    individual: Individual
    genome: Genome
    rank: tuple[Any, ...]
    rescores: int = 0


class Motion:
    """Makes new positions with the toolbox's operators, within the limits."""

    def __init__(
        self,
        toolbox: base.Toolbox,
        steps: Steps,
        mutpb: float,
        limits: Limits,
        unique: bool,
    ) -> None:
        self.toolbox = toolbox
        self.steps = steps
        self.mutpb = mutpb
        self.limits = limits
        self.unique = unique
        self.seen = SeenTrees()
        self._mate: Any = None
        self._layout_mate: LayoutMate | None = None

    def move(self, *parents: Point) -> tuple[Individual, Genome]:
        """Return the unscored position that follows (position, neighbourhood best, own best)."""
        toolbox = self.toolbox
        if toolbox.mate is not self._mate:  # it may be registered or decorated in mid-run
            self._mate = toolbox.mate
            is_forest = not isinstance(parents[0].individual, gp.PrimitiveTree)
            self._layout_mate = layout_mate(toolbox.mate, is_forest=is_forest)
        if self._layout_mate:
            genomes = parents[0].genome, parents[1].genome, parents[2].genome
            genome = combine_genomes(genomes, self.steps, self._layout_mate)
            child = self.unscored(parents[0].individual, genome)
        else:
            individuals = [parent.individual for parent in parents]
            child = combine_individuals(individuals, self.steps, toolbox.mate, toolbox.clone)
            genome = genome_of(child)
        if not self.limits.allow(genome):
            # The particle stays. If it began beyond the limits, it joins a guide within them.
            allowed = (parent for parent in parents if self.limits.allow(parent.genome))
            genome = next(allowed, parents[0]).genome
            set_genome(child, genome)
        if random.random() < self.mutpb:
            child, genome = self._mutate(child, genome)
        return self.make_new(child, genome) if self.unique else (child, genome)

    def make_new(self, child: Individual, genome: Genome) -> tuple[Individual, Genome]:
        """Mutate a tree that was seen before until it is new, and remember it."""
        tries = MUTATION_TRIES
        while not self.seen.add(fingerprint(genome)) and tries:
            child, genome = self._mutate(child, genome)
            tries -= 1
        return child, genome

    def unscored(self, template: Individual, genome: Genome) -> Individual:
        """Return a clone of `template` that holds `genome` and has no fitness."""
        child = self.toolbox.clone(template)
        set_genome(child, genome)
        del child.fitness.values
        return child

    def _mutate(self, child: Individual, genome: Genome) -> tuple[Individual, Genome]:
        mutant = first_returned(self.toolbox.mutate(child), "mutate", "(individual,)")
        mutated = genome_of(mutant)
        del mutant.fitness.values
        if self.limits.allow(mutated):
            return mutant, mutated
        set_genome(mutant, genome)
        return mutant, genome
