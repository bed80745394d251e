"""`DaskMap` on two workers against one, with an evaluator of 50 MB that takes 20 ms a tree."""

import random
import time

import numpy as np
from distributed import Client

import deap_gpso
from deap_gpso.problems import Sextic


class LargeEvaluator:
    def __init__(self):
        self.problem, self.data = Sextic(seed=0), np.random.default_rng(0).random(50 * 2**20 // 8)

    def __call__(self, individual):
        end = time.thread_time() + 0.02
        while time.thread_time() < end:
            pass
        return self.problem.evaluate(individual)


def seconds(evaluate, mapper):
    random.seed(0)
    toolbox = evaluate.problem.toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("map", mapper)
    population = toolbox.population(60)
    list(mapper(evaluate, population[:8]))  # workers get the data and load kernels off the clock
    started = time.perf_counter()
    deap_gpso.eaGPSO(population, toolbox, max_evaluations=450, verbose=False)
    return time.perf_counter() - started


if __name__ == "__main__":
    evaluate = LargeEvaluator()
    times = {"no cluster": seconds(evaluate, map)}
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    for name, workers in (("one worker", 1), ("two workers", 2)):
        with Client(n_workers=workers, **local) as client:
            times[name] = seconds(evaluate, deap_gpso.DaskMap(client))
    for name, taken in times.items():
        print(f"{name}: {taken:.2f} s, {taken / times['two workers']:.2f} times two workers' time")
