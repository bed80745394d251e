"""The study whose results release 0.2.0 wrote to `results-0.2.0.jsonl`."""

import random

from deap import tools

from deap_gpso import experiments
from deap_gpso.problems import SantaFeAnt, Sextic, ToolboxProblem
from tests.support import script_toolbox, squared_error


def hill_climb(problem, evaluate):
    toolbox = problem.toolbox()
    current = toolbox.individual()
    while True:
        (mutant,) = toolbox.mutate(toolbox.clone(current))
        current = min(mutant, current, key=evaluate)


def run(out, seeds=1, **replaced):
    noisy = script_toolbox(lambda tree: (squared_error(tree)[0] + random.gauss(0, 0.1),))
    two = script_toolbox(lambda tree: (squared_error(tree)[0], len(tree)), kind="MinimalTwo")
    two.register("select", tools.selNSGA2)
    script = ToolboxProblem(script_toolbox(), measures={"nodes": len}, directions={"nodes": "min"})
    scripts = {"script": script, "noisy": noisy, "two": two}
    methods = {
        "swarm": experiments.GPSO(population=30),
        "elitist": experiments.ElitistGP(population=30, size=20),
        "own": hill_climb,
    }
    papers = {
        "paper": experiments.GPSO(paper=True, population=9, options={"inertia": 0.2}),
        "crowding": experiments.Crowding(paper=True, population=10),
    }
    options = {"evaluations": 150, "seeds": seeds, "out": out}
    return [
        experiments.run_study(scripts, methods | replaced, **options),
        experiments.run_study({"ant": SantaFeAnt, "sextic": Sextic}, papers, **options),
    ]
