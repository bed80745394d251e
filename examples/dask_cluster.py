"""Evaluation on a Dask cluster. Give `Client` a scheduler's address to go beyond one machine."""

import random

from dask.distributed import Client

import deap_gpso
from deap_gpso.problems import SantaFeAnt

if __name__ == "__main__":  # a local cluster's workers import this file
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        random.seed(1)  # after the cluster has started, which draws random numbers
        toolbox = SantaFeAnt().toolbox()
        toolbox.register("map", deap_gpso.DaskMap(client))
        population, _ = deap_gpso.eaGPSO(toolbox.population(100), toolbox, ngen=5)
    print(population[0].fitness)
