"""`Evaluator` against `gp.compile`: on the trees that runs visit, and in whole runs."""

import argparse
import gc
import operator
import random
import resource
import time
from contextlib import suppress
from functools import partial
from statistics import mean, median

import numpy as np
from deap import algorithms, base, creator, gp, tools

import deap_gpso

creator.create("Fitness", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Fitness)

ROWS = (50, 1000, 20_000)
LAWS = {
    "pagie": lambda x, y: 1 / (1 + x**-4) + 1 / (1 + y**-4),
    "waves": lambda x, y: x * y + np.sin((x - 1) * (y - 1)),
    "peak": lambda x, y: np.exp(-((x - 1) ** 2)) / (1.2 + (y - 2.5) ** 2),
}


def div(left, right):
    return np.where(np.abs(right) > 1e-9, np.divide(left, right), 1.0)


def primitive_set(kind):
    """The functions of DEAP's numpy example, or the cheapest that there are."""
    pset = gp.PrimitiveSet("main", 2)
    for function in (np.add, np.subtract, np.multiply):
        # A function of the user's own might edit its arguments, so it is given copies.
        own = partial(function) if kind == "own arithmetic" else function
        pset.addPrimitive(own, 2, name=function.__name__)
    if kind == "numpy example":
        pset.addPrimitive(div, 2)
        for function in (np.negative, np.cos, np.sin):
            pset.addPrimitive(function, 1)
    pset.addEphemeralConstant("constant", partial(random.uniform, -1, 1))
    return pset


def table(law, rows):
    columns = np.random.default_rng(0).uniform(0.2, 3, (2, rows))
    return columns, LAWS[law](*columns)


def compiled(pset, *columns):
    return lambda tree: gp.compile(tree, pset)(*columns)


def search(method, pset, run, target, seed, on_score):
    """Run a script with the settings of DEAP's example: 300 trees for 40 generations."""

    def evaluate(tree):
        error = np.mean((run(tree) - target) ** 2)
        error = float(error) if np.isfinite(error) else np.inf
        on_score(tree, error)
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
        algorithms.eaSimple(population, toolbox, 0.5, 0.1, 40, verbose=False)
    else:
        deap_gpso.eaGPSO(population, toolbox, 40, verbose=False, progress=False)


def visited(method, pset, law, seed):
    trees = []
    columns, target = table(law, 50)
    run = deap_gpso.Evaluator(pset, *columns)
    search(method, pset, run, target, seed, lambda tree, _: trees.append(gp.PrimitiveTree(tree)))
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
    for kind, method in [
        ("numpy example", "eaGPSO"),
        ("numpy example", "eaSimple"),
        ("arithmetic", "eaGPSO"),
        ("own arithmetic", "eaGPSO"),
    ]:
        pset = primitive_set(kind)
        runs = [visited(method, pset, law, seed) for law, seed in zip(LAWS, seeds, strict=False)]
        cells = []
        for rows in ROWS:
            columns, _ = table("pagie", rows)
            stock = mean(seconds_each(compiled(pset, *columns), trees[::10]) for trees in runs)
            ours = mean(seconds_each(deap_gpso.Evaluator(pset, *columns), trees) for trees in runs)
            cells.append(f"{1e6 * stock:.0f} / {1e6 * ours:.0f} = {stock / ours:.1f}")
        nodes = mean(mean(map(len, trees)) for trees in runs)
        print(kind, method, f"{nodes:.0f}", *cells, sep=" | ", flush=True)


class Reached(Exception):
    """Ends a run at its goal."""


def timed_run(method, make_run, law, rows, seed, goal=-1.0):
    """Return the seconds until the best error was first seen, and that error."""
    pset, (columns, target) = primitive_set("numpy example"), table(law, rows)
    started, found, best = time.process_time(), 0.0, np.inf

    def on_score(_, error):
        nonlocal found, best
        if error < best:
            found, best = time.process_time() - started, error
        if error <= goal:
            raise Reached

    with suppress(Reached):
        search(method, pset, make_run(pset, *columns), target, seed, on_score)
    return found, best


def whole_runs(seeds, rows):
    """A run that misses `eaSimple`'s final error counts as never reaching it."""
    ratios, stock_seconds, cached_ratios = [], [], []
    for law in LAWS:
        for seed in seeds:
            stock, goal = timed_run("eaSimple", compiled, law, rows, seed)
            cached, _ = timed_run("eaSimple", deap_gpso.Evaluator, law, rows, seed, goal)
            swarm, best = timed_run("eaGPSO", deap_gpso.Evaluator, law, rows, seed, goal)
            stock_seconds.append(stock)
            cached_ratios.append(stock / cached)
            ratios.append(stock / swarm if best <= goal else 0)
    low, middle, high = np.percentile(ratios, [25, 50, 75])
    print(
        f"{rows} rows: eaSimple {median(stock_seconds):.1f} s; with Evaluator "
        f"{median(cached_ratios):.1f} times as fast; the swarm with Evaluator {middle:.1f} "
        f"({low:.1f} to {high:.1f}), reaching it in {np.count_nonzero(ratios)} of {len(ratios)}",
        flush=True,
    )


def memory():
    """A million trees that each bring a new constant and two new outputs of 1,000 rows."""
    pset = primitive_set("arithmetic")
    run = deap_gpso.Evaluator(pset, *table("pagie", 1000)[0])
    tree = deap_gpso.parse_tree("add(ARG1, multiply(ARG0, 0.5))", pset)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # KiB, on Linux
    for count in range(1, 1_000_001):
        tree[-1] = pset.mapping["constant"]()
        run(tree)
        if count in (100_000, 1_000_000):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            print(f"{count:,} trees: the process has grown by {(peak - before) / 1024:.0f} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["trees", "runs", "memory"])
    part = parser.parse_args().part
    np.seterr(all="ignore")
    if part == "trees":
        on_visited_trees(range(100, 103))
    elif part == "runs":
        for rows in ROWS:
            whole_runs(range(100, 104), rows)
    else:
        memory()
