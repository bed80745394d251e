"""The swarm's speed beside stock DEAP, and how it scales. Run it on a quiet machine."""

import operator
import random
import time
from collections import defaultdict
from copy import deepcopy
from functools import partial
from itertools import product
from statistics import mean

import numpy as np
from deap import algorithms, base, creator, gp, tools
from suite import SUITE, SYMBREG, Ordinary
from supervised_problems import symbreg

import deap_gpso
from deap_gpso.problems import Problem, SantaFeAnt, Sextic

creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Fitness)
creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Minimal", gp.PrimitiveTree, fitness=creator.Error)


def microseconds_each(search):
    """Time a search that returns a logbook."""
    started = time.process_time()
    _, logbook = search(verbose=False)
    return 1e6 * (time.process_time() - started) / sum(logbook.select("nevals"))


def stock_toolbox(pset, evaluate):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
    return toolbox


def plain_evaluator(problem):
    """Score through `gp.compile`, with a plain Python simulator or plain Python primitives."""
    if isinstance(problem, SantaFeAnt):
        return lambda tree: (problem.run(gp.compile(tree, problem.pset)),)
    cases = list(zip(problem.points.tolist(), problem.targets.tolist(), strict=True))
    problem.pset.context["div"] = lambda left, right: left / right if right else 1.0

    def count_hits(tree):
        function = gp.compile(tree, problem.pset)
        return (sum(abs(function(x) - y) < 0.01 for x, y in cases),)

    return count_hits


def paper_run(problem, seed, **options):
    random.seed(seed)
    toolbox = problem.toolbox(paper=True)
    options |= problem.paper_settings()
    return partial(
        deap_gpso.eaGPSO, toolbox.population(100), toolbox, 499, progress=False, **options
    )


def against_stock_deap(make, seeds=range(5)):
    """Stock DEAP varies and scores a sample of the very trees that the paper's run visits."""
    ours, stock, sizes = [], [], []
    for seed in seeds:
        visited = []
        problem = make()
        record = partial(
            lambda trees, swarm, _: trees.extend(
                random.Random(len(trees)).sample(swarm.positions, 4)
            ),
            visited,
        )
        paper_run(problem, seed, callback=record)(verbose=False)
        ours.append(microseconds_each(paper_run(problem, seed)))
        toolbox = stock_toolbox(problem.pset, plain_evaluator(problem))
        toolbox.register("select", tools.selRandom)  # tournaments would change the trees' size
        sample = [creator.Individual(tree) for tree in visited]
        for tree in sample:
            tree.fitness.values = (0,)
        stock.append(microseconds_each(partial(algorithms.eaSimple, sample, toolbox, 1, 0.1, 1)))
        sizes.append(mean(map(len, visited)))
    print(
        f"{make.__name__}: {mean(ours):.1f} µs an evaluation, stock DEAP {mean(stock):.0f} µs, "
        f"ratio {mean(stock) / mean(ours):.1f}, at {mean(sizes):.0f} nodes"
    )


class Symbreg(Problem):
    """DEAP's example, with its functions and its constants of -1, 0 and 1."""

    def __init__(self):
        script = symbreg()
        self.pset = script.primitive_set()
        self.task = deap_gpso.Supervised(self.pset, script.rows, script.targets)

    def evaluate(self, individual):
        return self.task(individual)

    def settings(self):
        return {}


EXAMPLES = {"symbreg": partial(Ordinary, Symbreg, SYMBREG)} | {
    name: SUITE[name] for name in ("parity", "ant", "quartic")
}


def replayed(name, algorithm, seed, is_limited=True):
    """Run one of DEAP's examples, and return a call that repeats it with no cost for `evaluate`."""
    problem, scores, sizes = EXAMPLES[name](), [], []
    example, toolbox = problem.example, problem.toolbox()
    kind = creator.Individual if problem.maximize else creator.Minimal
    toolbox.register("clone", deepcopy)
    toolbox.register("mate", deap_gpso.cxWeightedSubtree if algorithm == "swarm" else gp.cxOnePoint)
    if is_limited:
        for alias in ("mate", "mutate"):
            toolbox.decorate(alias, gp.staticLimit(operator.attrgetter("height"), 17))
    stats = tools.Statistics(lambda tree: tree.fitness.values)
    if example is SYMBREG:
        stats = tools.MultiStatistics(fitness=stats, size=tools.Statistics(len))
    for function in (np.mean, np.std, np.min, np.max):
        stats.register(function.__name__, function)

    def run(evaluate):
        random.seed(seed)
        toolbox.register("evaluate", evaluate)
        population = [kind(toolbox.expr()) for _ in range(300)]
        options = {"ngen": 40, "stats": stats, "halloffame": tools.HallOfFame(1)}
        if algorithm == "swarm":
            return microseconds_each(partial(deap_gpso.eaGPSO, population, toolbox, **options))
        rates = example.cxpb, example.mutpb
        return microseconds_each(
            partial(algorithms.eaSimple, population, toolbox, *rates, **options)
        )

    def record(tree):
        sizes.append(len(tree))
        scores.append(problem.evaluate(tree))
        return scores[-1]

    run(record)
    return lambda: run(partial(next, iter(scores))), mean(sizes)


def overhead(seeds=range(5)):
    """What an algorithm costs beside `evaluate`: the best of three runs, as a mean of seeds."""
    for name, is_limited in product(EXAMPLES, (True, False)):
        costs, sizes = defaultdict(list), defaultdict(list)
        for seed, algorithm in product(seeds, ("eaSimple", "swarm")):
            run, size = replayed(name, algorithm, seed, is_limited)
            costs[algorithm].append(min(run() for _ in range(3)))
            sizes[algorithm].append(size)
        each = [f"{it} {mean(costs[it]):.1f} µs at {mean(sizes[it]):.0f} nodes" for it in costs]
        print(
            f"{name}, {'with' if is_limited else 'no'} limit:",
            *each,
            f"ratio {mean(costs['swarm']) / mean(costs['eaSimple']):.2f}",
            sep="  ",
        )


def by_particles():
    ant = SantaFeAnt()
    toolbox = ant.toolbox(paper=True, crossover="one-point")  # the trees keep their size
    for count in (100, 1000, 10_000):
        population = toolbox.population(count)
        options = ant.paper_settings(crossover="one-point") | {"max_evaluations": 100_000}
        search = partial(deap_gpso.eaGPSO, population, toolbox, progress=False, **options)
        print(f"{count:>6} particles: {microseconds_each(search):.1f} µs an evaluation")


def by_nodes():
    pset = Sextic().pset
    operators = {
        name: getattr(deap_gpso, name)
        for name in ("cxWeightedSubtree", "cxWeightedHomologous", "cxWeightedOnePoint", "shd")
    }
    operators["mutBlend"] = lambda tree, _: deap_gpso.mutBlend(tree, pset)
    for name, function in operators.items():
        costs = []
        for height in (6, 9, 12, 16):
            trees = [gp.genFull(pset, height, height) for _ in range(2)]
            trees[0][-3:] = trees[0][-1:]  # equal shapes would take a quicker path
            repeats = 2 ** (18 - height)
            pairs = [[gp.PrimitiveTree(tree) for tree in trees] for _ in range(repeats)]
            started = time.process_time()
            for pair in pairs:
                function(*pair)
            costs.append(1e9 * (time.process_time() - started) / repeats / len(trees[1]))
        print(f"{name}: ns a node at 127, 1,023, 8,191, 131,071:", *(f"{ns:.0f}" for ns in costs))


if __name__ == "__main__":
    against_stock_deap(SantaFeAnt)
    against_stock_deap(Sextic)
    overhead()
    by_particles()
    by_nodes()
