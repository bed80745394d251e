"""The swarm against elitist GP in large `map` calls, and a simulation of many workers. Resumable.

The simulation counts time in evaluations of equal length. A call of b trees on w workers takes
ceil(b / w) of them, and the search itself takes none.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from suite import SUITE

from deap_gpso.experiments import GPSO, ElitistGP, run_study, table

FIRST_SEED = 3000  # tuning used smaller ones
DEFAULT_BATCH, POPULATION = 30, 300
BUDGETS = {DEFAULT_BATCH: 9_000, 100: 9_000, 300: 12_000, 1_000: 20_000}
WORKERS = 1, 10, 30, 100, 300, 1_000
TARGET_AFTER = 3_000  # evaluations, after which the default swarm's median fitness is the target


def methods_for(batch):
    methods = {"swarm": GPSO(options={"batch_size": batch})}
    if batch >= POPULATION:
        methods["elitist GP"] = ElitistGP(population=batch, size=batch)
    return methods


def merit(run, fitness):
    """Return a fitness with larger for better, and alike for all that count as solved."""
    return fitness if run.maximize else -max(fitness, 1e-12)


def time_to_target(run, target, batch, workers):
    spent = next((at for at, fitness in run.curve if merit(run, fitness) >= target), math.inf)
    start = max(batch, POPULATION)
    calls = np.ceil(max(spent - start, 0) / batch)
    return math.ceil(start / workers) + calls * math.ceil(batch / workers)


def simulate(results):
    """Return the median time to each problem's target, by method and workers."""
    rows = []
    for problem in (name for name in SUITE if name != "noisy"):  # its curve has too few points
        runs = {batch: frame[frame["problem"] == problem] for batch, frame in results.items()}
        target = np.median(
            [
                max(merit(run, fitness) for at, fitness in run.curve if at <= TARGET_AFTER)
                for run in runs[DEFAULT_BATCH].itertuples()
            ]
        )
        for workers in WORKERS:
            fitting = max(workers, DEFAULT_BATCH)
            for name, method, batch in (
                ("swarm, default calls", "swarm", DEFAULT_BATCH),
                ("swarm, batch_size=workers", "swarm", fitting),
                ("elitist GP", "elitist GP", max(workers, POPULATION)),
            ):
                own = runs[batch][runs[batch]["method"] == method].itertuples()
                time = np.median([time_to_target(run, target, batch, workers) for run in own])
                rows.append({"problem": problem, "method": name, "workers": workers, "time": time})
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    options = {"seeds": range(FIRST_SEED, FIRST_SEED + args.seeds), "jobs": args.jobs}
    results = {}
    for batch, budget in reversed(BUDGETS.items()):
        out = args.out / f"{batch}.jsonl"
        results[batch] = run_study(
            SUITE, methods_for(batch), evaluations=budget, out=out, **options
        )
        if batch >= POPULATION:
            runs = results[batch]
            runs["score"] = runs["true_error"].fillna(runs["fitness"])
            runs.loc[~runs["maximize"], "score"] = runs["score"].clip(lower=1e-12)
            print(f"\nCalls of {batch:,} trees")
            print(table(runs.assign(fitness=runs["score"]), reference="elitist GP"))
            sizes = runs.groupby(["problem", "method"], sort=False)["size"].median()
            print(f"\nMedian size\n{sizes.unstack(sort=False).to_string()}", flush=True)

    times = simulate(results)
    by_problem = times.pivot(index=["method", "problem"], columns="workers", values="time")
    overall = by_problem.groupby("method").median()
    print(f"\nTime to the target\n{by_problem.to_string()}\n\nMedians\n{overall.to_string()}")
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    overall.T.plot(ax=figure.subplots(), loglog=True, marker="o").set(
        ylabel="time to the target, in evaluations"
    )
    figure.savefig(args.out / "workers.png", dpi=100)


if __name__ == "__main__":
    main()
