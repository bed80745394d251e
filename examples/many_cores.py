"""Evaluation in several processes. The result is that of one process."""

import multiprocessing
import random

import deap_gpso
from deap_gpso.problems import SantaFeAnt

if __name__ == "__main__":  # workers that are spawned import this file
    random.seed(1)
    toolbox = SantaFeAnt().toolbox()
    with multiprocessing.Pool(2) as pool:
        toolbox.register("map", pool.map)
        population, _ = deap_gpso.eaGPSO(toolbox.population(100), toolbox, ngen=5)
    print(population[0].fitness)
