"""`Evaluator` against `gp.compile`, on the trees that runs visit; and its memory."""

import argparse
import gc
import operator
import random
import resource
import time
from functools import partial
from statistics import mean

import numpy as np
from deap import algorithms, base, creator, gp, tools

import deap_gpso

creator.create("Fitness", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Fitness)

ROWS = (50, 1000, 20_000)
LAWS = {
    "ratio": lambda a, b, c, d: a * b / (1 + c) + np.sin(d),
    "waves": lambda a, b, c, d: a * b + np.sin((c - 1) * (d - 1)),
    "peak": lambda a, b, c, d: d * np.exp(-((a - c) ** 2)) / (1.2 + (b - 2.5) ** 2),
}


def div(left, right):
    return np.where(np.abs(right) > 1e-9, np.divide(left, right), 1.0)


def primitive_set(kind):
    """A usual mix of numpy's functions and one of the user's own, or only the cheapest."""
    pset = gp.PrimitiveSet("main", 4)
    for function in (np.add, np.subtract, np.multiply):
        pset.addPrimitive(function, 2)
    if kind == "mixed":
        pset.addPrimitive(np.maximum, 2)
        pset.addPrimitive(div, 2)
        pset.addPrimitive(np.tanh, 1)
    pset.addEphemeralConstant("constant", partial(random.uniform, -1, 1))
    return pset


def table(law, rows):
    columns = np.random.default_rng(0).uniform(0.2, 3, (rows, 4)).T
    return columns, LAWS[law](*columns)


def compiled(pset, *columns):
    return lambda tree: gp.compile(tree, pset)(*columns)


def search(method, pset, run, target, seed, on_score):
    """Run a script with the settings of DEAP's example, for 20 generations."""

    def evaluate(tree):
        error = np.mean((run(tree) - target) ** 2)
        error = float(error) if np.isfinite(error) else np.inf
        on_score(tree)
        return (error,)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint if method == "eaSimple" else deap_gpso.cxWeightedSubtree)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), 17))
    random.seed(seed)
    population = [creator.Individual(gp.genHalfAndHalf(pset, 1, 2)) for _ in range(300)]
    if method == "eaSimple":
        algorithms.eaSimple(population, toolbox, 0.5, 0.1, 20, verbose=False)
    else:
        deap_gpso.eaGPSO(population, toolbox, 20, verbose=False, progress=False)


def visited(method, pset, law, seed):
    trees = []
    columns, target = table(law, 50)
    run = deap_gpso.Evaluator(pset, *columns)
    search(method, pset, run, target, seed, lambda tree: trees.append(gp.PrimitiveTree(tree)))
    return trees


def seconds_each(run, trees):
    gc.freeze()  # a run does not hold all its trees, so the collector should not scan them
    started = time.process_time()
    for tree in trees:
        run(tree)
    return (time.process_time() - started) / len(trees)


def on_visited_trees(seeds):
    """`Evaluator` runs every tree in order. `gp.compile` has no memory, so a tenth will do."""
    print("functions, method, mean nodes, then for each size: gp.compile µs / Evaluator µs = ratio")
    for kind, method in [("mixed", "eaGPSO"), ("mixed", "eaSimple"), ("arithmetic", "eaGPSO")]:
        pset = primitive_set(kind)
        runs = [visited(method, pset, law, seed) for law, seed in zip(LAWS, seeds, strict=False)]
        cells = []
        for rows in ROWS:
            columns, _ = table("ratio", rows)
            stock = mean(seconds_each(compiled(pset, *columns), trees[::10]) for trees in runs)
            ours = mean(seconds_each(deap_gpso.Evaluator(pset, *columns), trees) for trees in runs)
            cells.append(f"{1e6 * stock:.0f} / {1e6 * ours:.0f} = {stock / ours:.1f}")
        nodes = mean(mean(map(len, trees)) for trees in runs)
        print(kind, method, f"{nodes:.0f}", *cells, sep=" | ", flush=True)


def memory():
    """Trees that each bring a new constant and two new outputs of 1,000 rows."""
    pset = primitive_set("arithmetic")
    run = deap_gpso.Evaluator(pset, *table("ratio", 1000)[0])
    tree = deap_gpso.parse_tree("add(ARG1, multiply(ARG0, 0.5))", pset)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # KiB, on Linux
    for count in range(1, 300_001):
        tree[-1] = pset.mapping["constant"]()
        run(tree)
        if count in (100_000, 300_000):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(f"{count:,} trees: the process has grown by {(peak - before) / 1024:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["trees", "memory"])
    part = parser.parse_args().part
    np.seterr(all="ignore")
    if part == "trees":
        on_visited_trees(range(100, 103))
    else:
        memory()
