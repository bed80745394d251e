"""The steps of one particle's move, made with the toolbox's operators and within the limits."""

from random import Random
from typing import Any

from deap import base

from deap_gpso.operators.convex import Steps, combine_genomes, combine_individuals, first_returned
from deap_gpso.operators.crossover import core_of
from deap_gpso.swarm.guidance.base import Point
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.swarm.settings import Limits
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

    def combine(self, *parents: Point) -> tuple[Individual, Genome]:
        """Return the convex combination of a position, its leader and its memory."""
        toolbox = self.toolbox
        if toolbox.mate is not self._mate:  # it may be registered or decorated in mid-run
            self._mate = toolbox.mate
            self._core, self._is_limited = core_of(toolbox.mate)
        if self._core:
            genomes = parents[0].genome, parents[1].genome, parents[2].genome
            genome = combine_genomes(genomes, self.steps, self._core, self.rng)
            child = self.unscored(parents[0].individual, genome)
        else:
            trees = [parent.individual for parent in parents]
            child = combine_individuals(trees, self.steps, toolbox.mate, toolbox.clone, self.rng)
            genome = genome_of(child)
        if self.limits.allow(genome) and self._script_allows(child):
            return child, genome
        # The particle stays. If it began beyond the limits, it joins a guide within them.
        stay = next((parent for parent in parents if self.limits.allow(parent.genome)), parents[0])
        return self.unscored(stay.individual, stay.genome), stay.genome

    def mutate(self, child: Individual, genome: Genome) -> tuple[Individual, Genome]:
        """Apply `toolbox.mutate`, and undo it if it breaks a limit."""
        mutant = first_returned(self.toolbox.mutate(child), "mutate", "(individual,)")
        mutated = genome_of(mutant)
        del mutant.fitness.values
        if self.limits.allow(mutated):
            return mutant, mutated
        set_genome(mutant, genome)
        return mutant, genome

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

    def _script_allows(self, child: Individual) -> bool:
        """Put a child of the core to the `staticLimit` on `mate`, in a crossover of weight 0."""
        if not (self._core and self._is_limited):
            return True
        return self._mate(child, ind2=child, weight=0)[0] is child
