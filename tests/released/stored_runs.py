"""Runs that release 0.2.0 (commit fff1756) saved, and the calls that resume them.

Under that release, `python -m tests.released.stored_runs FOLDER` wrote the files.
"""

import itertools
import json
import random
import sys
from contextlib import suppress
from pathlib import Path

from deap import gp, tools

from deap_gpso.problems.individuals import WeightedTree
from deap_gpso.swarm.guidance import Guidance
from tests.support import MIXED, fly, script_toolbox, summary


class BySize(Guidance):
    def start(self, points):
        self.cells = {}
        for point in points:
            self.observe(0, point)
        return points[: len(self.neighbourhoods)]

    def guides(self):
        return [tuple(self.rng.choices(self.bests(), k=2)) for _ in self.neighbourhoods]

    def observe(self, particle, point):
        if point.rank >= self.cells.get(cell := len(point.individual) // 8, point).rank:
            self.cells[cell] = point

    def bests(self):
        return list(self.cells.values())


def errors(tree, shift=0.0):
    function = gp.compile(tree, MIXED)
    return tuple(abs(function(x, 1, 2) - x**3 - x - shift) for x in (-1, -0.4, 0.3, 0.9))


def error(tree, shift=0.0):
    return sum(errors(tree, shift))


def shift_in(name, gen):
    """How far the task has moved by a generation."""
    if name.startswith("rotating"):
        return random.Random(gen).gauss(0, 0.3)
    return 3.0 * (name.endswith(("change", "refresh")) and gen >= 18)


# The evaluations after which each file was saved; a generation has 12.
STOPS = {
    "ranked": 240,
    "cut-move": 246,
    "cases": 120,
    "pareto": 120,
    "own-guidance": 120,
    "noise": 333,
    "after-change": 264,
    "in-refresh": 217,
    "rotating": 300,
    "generation-0": 7,
}


def run(name, path, evaluations, gen=0, interrupt_at=None):
    """Return the population, the hall of fame and the log of a run that begins in `gen`."""
    task, calls = {"shift": shift_in(name, gen)}, itertools.count()

    def evaluate(tree):
        if next(calls) == interrupt_at:
            raise KeyboardInterrupt
        if name == "cases":
            return errors(tree)
        value = error(tree, **task) + (random.gauss(0, 0.1) if name == "noise" else 0)
        return (value, len(tree)) if name == "pareto" else (value,)

    def change(swarm, log):
        if log[-1]["nevals"] == 12 and task["shift"] != shift_in(name, len(log)):
            task["shift"] = shift_in(name, len(log))
            for tree in swarm.population:
                del tree.fitness.values

    weights = (-1.0,) * {"cases": 4, "pareto": 2}.get(name, 1)
    toolbox, fame = script_toolbox(evaluate), tools.HallOfFame(3)
    toolbox.register(
        "population", lambda n: [WeightedTree(toolbox.expr(), weights) for _ in range(n)]
    )
    guidance = {"cases": "cases", "pareto": "pareto", "own-guidance": BySize()}.get(name, "auto")
    stats = tools.MultiStatistics(size=tools.Statistics(len))
    stats.register("max", max)
    population, log = fly(
        toolbox,
        None,
        12,
        **{"max_evaluations": evaluations, "swarm_size": 4, "guidance": guidance, "stats": stats},
        **{"halloffame": fame, "callback": change, "checkpoint": path, "pset": MIXED},
    )
    return population, fame, log


if __name__ == "__main__":
    folder, results = Path(sys.argv[1]), {}
    for name, stop in STOPS.items():
        with suppress(KeyboardInterrupt):
            early = {"interrupt_at": stop} if name == "generation-0" else {}
            population, fame, log = run(name, folder / f"{name}.json", max(stop, 12), **early)
            results[name] = {
                "population": summary(population),
                "halloffame": summary(fame),
                "nevals": log.select("nevals"),
            }
    folder.joinpath("results.json").write_text(json.dumps(results))
