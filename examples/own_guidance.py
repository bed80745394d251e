"""A guidance of one's own: keep the best ant for each place where ants end, and follow those."""

import random

import deap_gpso
from deap_gpso.problems import SantaFeAnt
from deap_gpso.swarm.guidance import Guidance

ant = SantaFeAnt()


class Niches(Guidance):
    """The leader is the best of three niches, and the memory is any niche, as in MAP-Elites."""

    def start(self, points):
        self.elites = {}  # public attributes are what a checkpoint stores
        for point in points:
            self.observe(0, point)
        return self.order(points)[: len(self.neighbourhoods)]

    def guides(self):
        elites, rng = self.bests(), self.rng
        return [
            (self.order(rng.choices(elites, k=3))[0], rng.choice(elites))
            for _ in self.neighbourhoods
        ]

    def observe(self, particle, point):
        niche = str(ant.path(point.individual)[-1] // 8)
        if point.rank >= self.elites.get(niche, point).rank:
            self.elites[niche] = point

    def bests(self):
        return list(self.elites.values())


random.seed(1)
toolbox, niches = ant.toolbox(), Niches()
pop, log = deap_gpso.eaGPSO(toolbox.population(300), toolbox, 10, guidance=niches, verbose=False)
print(f"{len(niches.elites)} niches; the best ant eats {pop[0].fitness.values[0]:.0f} pellets")
