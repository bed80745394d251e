"""The size of the swarm's answer when it first reaches the final fitness of `eaSimple`."""

import random
from statistics import median

from suite import SUITE, ExampleGP

from deap_gpso import eaGPSO
from deap_gpso.experiments import run_study

SEEDS, EVALUATIONS = range(2000, 2020), 5_000


def swarm_size(name, seed, target):
    """Return the nodes of the answer, or None if it does not get there in as many evaluations."""
    random.seed(seed)
    problem = SUITE[name]()
    toolbox, quiet = problem.toolbox(), {"verbose": False, "progress": False}
    target = target if problem.maximize else max(target, 1e-12)  # smaller errors are rounding
    answer = eaGPSO(
        toolbox.population(300), toolbox, max_evaluations=EVALUATIONS, target=target, **quiet
    )[0][0]
    is_there = answer.fitness.wvalues[0] >= target * answer.fitness.weights[0]
    return len(answer) if is_there else None


if __name__ == "__main__":
    for name in (name for name in SUITE if name != "noisy"):
        methods = {"eaSimple": ExampleGP()}
        runs = run_study({name: SUITE[name]}, methods, evaluations=EVALUATIONS, seeds=SEEDS)
        pairs = [(swarm_size(name, run.seed, run.fitness), run.size) for run in runs.itertuples()]
        ours, theirs = zip(*(pair for pair in pairs if pair[0]), strict=True)
        print(f"{name}: {median(ours):g} nodes against {median(theirs):g}, in {len(ours)} pairs")
