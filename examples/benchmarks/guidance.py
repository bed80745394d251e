"""The guidances against lexicase GP, elitist GP and NSGA-II. Resumable."""

import argparse
import random
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from guidance_kernels import lexicase
from guidance_problems import FRONTS, PROGRAMS, REGRESSIONS, Program, Script
from suite import SYMBREG

from deap_gpso import eaGPSO
from deap_gpso.experiments import (
    GPSO,
    NSGA2,
    ElitistGP,
    LexicaseGP,
    compare,
    curves,
    run_study,
    summarize,
)
from deap_gpso.problems import SantaFeAnt, Sextic

SEEDS, SUCCESS_SEEDS = range(300, 320), range(400, 450)
SHORT, LONG = 10_000, 50_000


def study(args, problems, methods, evaluations, seeds=SEEDS):
    chosen = {name: make for name, make in problems.items() if name.startswith(tuple(args.only))}
    out = args.out / f"{args.part}-{evaluations}.jsonl"
    options = {"evaluations": evaluations, "seeds": seeds, "out": out, "jobs": args.jobs}
    return run_study(chosen, methods, **options) if chosen else None


def report(title, results):
    """Print the medians, and the tests of the swarm against each other method."""
    groups = results.groupby(["problem", "method"], sort=False)
    print(f"\n{title}\n{groups[['fitness', 'size']].median().join(groups['solved'].sum())}")
    print(compare(results, reference="swarm").to_string(float_format="{:.3g}".format))


def cases(args):
    long, short = [], []
    for problems in (PROGRAMS, REGRESSIONS):
        rival = partial(LexicaseGP, select=partial(lexicase, epsilon=problems is REGRESSIONS))
        methods = {"swarm": GPSO(cases=True), "lexicase GP": rival()}
        long.append(study(args, problems, methods, LONG))
        short.append(study(args, problems, {"lexicase GP, 100": rival(population=100)}, SHORT))
    results = pd.concat(long, ignore_index=True)
    solved = results["solved"].astype(bool)
    early = results.assign(  # a longer run begins as a shorter one does
        fitness=curves(results.assign(budget=SHORT), points=1)["fitness"],
        solved=solved & (results["evaluations"] <= SHORT),
        size=np.nan,
    )
    report(f"Error at {SHORT:,} evaluations", pd.concat([early, *short], ignore_index=True))
    report(f"Error at {LONG:,} evaluations", results)
    sooner = results["fitness"].mask(solved, -1 / results["evaluations"])
    report("The same, with solved runs in order of their speed", results.assign(fitness=sooner))


def totals(args):
    methods = {"swarm": GPSO(cases=False), "elitist GP": ElitistGP()}
    report(f"Error at {SHORT:,} evaluations", study(args, PROGRAMS | REGRESSIONS, methods, SHORT))


def objectives(args):
    results = study(args, FRONTS, {"swarm": GPSO(), "NSGA-II": NSGA2()}, SHORT)
    report(f"Hypervolume at {SHORT:,} evaluations", results)


def built_in(args):
    methods = {"by the total": GPSO(cases=False), "by cases": GPSO(cases=True)}
    results = study(args, {"sextic": Sextic, "ant": SantaFeAnt}, methods, LONG, SUCCESS_SEEDS)
    print(summarize(results).to_string())


def overhead(_args):
    """Print the CPU time that `eaGPSO` adds to an evaluation, DEAP's fitness setter included."""
    for turn, count in enumerate((32, 32, 2_048, 20_000)):
        inputs = np.random.default_rng(0).integers(-100, 100, (4, count))
        problem = Script(partial(Program, inputs, np.ptp(inputs, axis=0)), SYMBREG)
        toolbox, seconds = problem.with_cases(problem.toolbox()), []
        toolbox.register("evaluate", _timed_errors, problem, seconds)
        random.seed(0)
        population, started = toolbox.population(300), time.process_time()
        eaGPSO(population, toolbox, max_evaluations=3_000, verbose=False, progress=False)
        added = (time.process_time() - started - sum(seconds)) / len(seconds)
        if turn:  # the first loads the kernels
            print(f"{count:,} cases: {added * 1e6:.0f} µs an evaluation")


def _timed_errors(problem, seconds, individual):
    started = time.process_time()
    errors = tuple(problem.errors(individual).tolist())
    seconds.append(time.process_time() - started)
    return errors


def main():
    parts = {"cases": cases, "totals": totals, "objectives": objectives}
    parts |= {"built-in": built_in, "overhead": overhead}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--out", type=Path, default=Path("results/guidance"))
    parser.add_argument("--only", nargs="+", default=[""], help="the names of problems")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    parts[args.part](args)


if __name__ == "__main__":
    main()
