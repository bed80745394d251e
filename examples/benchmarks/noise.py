"""The default swarm against a tuned elitist GP, under noise and change. Resumable."""

import argparse
import random
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.stats import mannwhitneyu
from uncertain import PROBLEMS

from deap_gpso import eaGPSO
from deap_gpso.experiments import ElitistGP
from deap_gpso.experiments.meter import Meter

TUNING_SEEDS, SEEDS = range(5), range(2000, 2040)
GP_SETTINGS = [(30, 3), (100, 3), (100, 7), (200, 7)]  # survivors, tournament


def run(name, evaluations, settings, seed):
    """Run the GP with these settings, or else the swarm, which is not told of any change."""
    random.seed(seed)
    problem = PROBLEMS[name]()

    def rotate():
        problem.next_instance()
        return True

    if settings:
        size, tournament = settings
        callback = rotate if problem.rotates else None
        gp = ElitistGP(size=size, tournament=tournament, rescore=True, callback=callback)
        answer = gp(problem, Meter(problem, evaluations))
    else:
        toolbox = problem.toolbox()
        callback = (lambda *_: problem.next_instance()) if problem.rotates else None
        search = partial(eaGPSO, max_evaluations=evaluations, verbose=False, progress=False)
        answer = search(toolbox.population(300), toolbox, callback=callback)[0][0]
    measures = problem.measures(answer)
    excess = (answer.fitness.values[0] - measures["truth"]) / measures["sd"]
    return {"truth": measures["truth"], "bias": excess, "miss": abs(excess), "size": len(answer)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--evaluations", type=int, default=10_000)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    args = parser.parse_args()
    stored = Memory(args.out, verbose=0).cache(run)

    def runs(name, settings, seeds):
        return pd.DataFrame([stored(name, args.evaluations, settings, seed) for seed in seeds])

    for name in args.only:
        kind = PROBLEMS[name]
        tuning = {each: runs(name, each, TUNING_SEEDS)["truth"].median() for each in GP_SETTINGS}
        tuned = (max if kind.maximize else min)(tuning, key=tuning.get)
        swarm, gp = runs(name, None, SEEDS), runs(name, tuned, SEEDS)
        print(f"{name}: GP {tuned}, p = {mannwhitneyu(swarm['truth'], gp['truth']).pvalue:.2g}")
        for label, results in [("swarm", swarm), ("GP", gp)]:
            print(
                f"  {label}: median truth {results['truth'].median():.4g}, median size "
                f"{results['size'].median():g}, claim − truth {results['bias'].mean():+.2f} sd, "
                f"absolute {results['miss'].mean():.2f} sd",
                flush=True,
            )


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main()
