"""Two cores against one, the cost of checkpoints, and memory over a million evaluations."""

import multiprocessing
import random
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil
from distributed import Client

import deap_gpso
from deap_gpso.problems import Sextic
from deap_gpso.runs.checkpoint import Checkpoint

PROBLEM = Sextic(seed=0)


def slow_evaluate(individual):
    """Keep a core busy for 20 ms."""
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        pass
    return PROBLEM.evaluate(individual)


def seconds(evaluations, evaluate=PROBLEM.evaluate, mapper=map, **options):
    random.seed(0)
    toolbox = PROBLEM.toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("map", mapper)
    population = toolbox.population(60)
    list(mapper(evaluate, population[:8]))  # workers load their kernels off the clock
    started = time.perf_counter()
    deap_gpso.eaGPSO(population, toolbox, max_evaluations=evaluations, verbose=False, **options)
    return time.perf_counter() - started


def two_cores():
    serial = seconds(600, slow_evaluate)
    with multiprocessing.Pool(2) as pool:
        print(
            f"multiprocessing: {serial / seconds(600, slow_evaluate, pool.map):.2f} times as fast"
        )
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1") as client:
        mapper = deap_gpso.DaskMap(client)
        print(f"Dask: {serial / seconds(600, slow_evaluate, mapper):.2f} times as fast")


def a_million_evaluations():
    saves, save = [], Checkpoint.save

    def timed_save(*arguments):
        started = time.perf_counter()
        save(*arguments)
        saves.append(time.perf_counter() - started)

    def report_memory(swarm, logbook):
        if swarm.evaluations % 200_000 < 60:
            megabytes = psutil.Process().memory_info().rss / 2**20
            print(
                f"{swarm.evaluations:>9,} evaluations: {megabytes:.0f} MiB, {len(logbook)} records"
            )

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Checkpoint, "save", timed_save):
        path = Path(folder, "run.json")
        total = seconds(10**6, checkpoint=path, pset=PROBLEM.pset, callback=report_memory)
        print(
            f"{len(saves)} saves took {sum(saves) / total:.1%} of {total:.0f} s; "
            f"the file has {path.stat().st_size / 2**20:.1f} MiB"
        )


if __name__ == "__main__":
    two_cores()
    a_million_evaluations()
