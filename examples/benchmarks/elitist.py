"""The swarm's fair rival: elitist GP with the swarm's mutation, limits and duplicate check."""

from dataclasses import dataclass

from deap import algorithms, gp, tools

from deap_gpso.swarm.move import Move
from deap_gpso.swarm.settings import Limits
from deap_gpso.trees.identity import fingerprint
from deap_gpso.trees.layout import genome_of, set_genome


@dataclass(frozen=True)
class ElitistGP:
    """`eaMuPlusLambda` from the best of 300 trees; the best survives, and tournaments follow."""

    size: int = 100
    tournament: int = 7
    cxpb: float = 0.7

    def __call__(self, problem, evaluate):
        toolbox = problem.toolbox()
        population = toolbox.population(300)
        genomes = [genome_of(individual) for individual in population]
        limits = Limits.resolve(genomes, "auto", "auto", "auto")
        motion = Move(toolbox, [], limits, None)
        for individual, genome in zip(population, genomes, strict=True):
            individual.fitness.values = evaluate(individual)
            motion.seen.add(fingerprint(genome))

        def limited(operator):
            def vary(individual, *others):
                before = list(individual)
                child, *rest = operator(individual, *others)
                genome = genome_of(child)
                if not limits.allow(genome):
                    genome = genome_of(before)
                    set_genome(child, genome)
                return motion.make_new(child, genome)[0], *rest

            return vary

        def select(candidates, count):
            # Children come last, and win ties as they do in the swarm.
            best = tools.selBest(candidates[::-1], 1)
            return best + tools.selTournament(candidates, count - 1, self.tournament)

        rival = problem.toolbox()
        rival.evaluate, rival.select = evaluate, select
        rival.mate, rival.mutate = limited(gp.cxOnePoint), limited(toolbox.mutate)
        start = tools.selBest(population, self.size)
        rates = self.cxpb, 1 - self.cxpb
        algorithms.eaMuPlusLambda(
            start, rival, self.size, self.size, *rates, evaluate.budget, verbose=False
        )
