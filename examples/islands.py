"""Islands: four swarms search apart, and `tools.migRing` passes their best trees round a ring."""

import random

from deap import tools

import deap_gpso
from deap_gpso.problems import SantaFeAnt

random.seed(1)
toolbox = SantaFeAnt().toolbox()  # or the toolbox of your own script
islands = [toolbox.population(n=50) for _ in range(4)]
hall_of_fame = tools.HallOfFame(1)

for epoch in range(5):
    for island in islands:
        # Each call goes on from the scored trees in the list, and leaves its best one first.
        deap_gpso.eaGPSO(island, toolbox, ngen=10, halloffame=hall_of_fame, verbose=False)
    print(f"epoch {epoch}: food eaten", [island[0].fitness.values[0] for island in islands])
    tools.migRing(islands, k=2, selection=tools.selBest, replacement=tools.selWorst)

best = deap_gpso.prune(hall_of_fame[0], toolbox)
print(f"{best.fitness.values[0]:g} eaten by {best}")
