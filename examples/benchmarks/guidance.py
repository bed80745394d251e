"""Guidance by cases against lexicase GP, and by objectives against NSGA-II. Resumable."""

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
from deap_gpso.experiments import GPSO, NSGA2, LexicaseGP, compare, curves, run_study, summarize
from deap_gpso.problems import SantaFeAnt, Sextic

SEEDS = range(100, 120)
FIRST_LOOK = 10_000


def study(args, problems, methods, seeds=SEEDS):
    chosen = {name: make for name, make in problems.items() if name.startswith(tuple(args.only))}
    out = args.out / f"{args.part}-{args.evaluations}.jsonl"
    options = {"evaluations": args.evaluations, "seeds": seeds, "out": out, "jobs": args.jobs}
    return run_study(chosen, methods, **options) if chosen else None


def report(title, results):
    """Print the medians, and the tests of the swarm against each other method."""
    medians = results.groupby(["problem", "method"])["fitness"].median().unstack()
    tests = compare(results, reference="swarm").set_index("problem")
    table = medians.join(tests[["effect", "p_adjusted", "better"]])
    print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}")


def cases(args):
    parts = []
    for problems in (PROGRAMS, REGRESSIONS):
        rival = LexicaseGP(select=partial(lexicase, epsilon=problems is REGRESSIONS))
        methods = {"swarm": GPSO(cases=True), "lexicase GP": rival}
        parts.append(study(args, problems, methods))
    results = pd.concat(parts, ignore_index=True)
    if args.evaluations > FIRST_LOOK:  # a longer run begins as a shorter one does
        early = curves(results.assign(budget=FIRST_LOOK), points=1)["fitness"]
        report(f"Error at {FIRST_LOOK:,} evaluations", results.assign(fitness=early))
    # A solved run counts as better the sooner it was solved.
    solved = results["solved"].astype(bool)
    sooner = results["fitness"].mask(solved, -1 / results["evaluations"])
    report(f"Error at {args.evaluations:,} evaluations", results)
    report("The same, with solved runs in order of their speed", results.assign(fitness=sooner))
    print(summarize(results)[["problem", "method", "success", "size", "evaluations"]].to_string())


def objectives(args):
    results = study(args, FRONTS, {"swarm": GPSO(), "NSGA-II": NSGA2()})
    report(f"Hypervolume at {args.evaluations:,} evaluations", results)


def built_in(args):
    results = study(args, {"sextic": Sextic, "ant": SantaFeAnt}, {"swarm": GPSO()}, range(200, 220))
    print(summarize(results).to_string())


def overhead(_args):
    """Print the CPU time that `eaGPSO` adds to an evaluation, DEAP's fitness setter included."""
    for count in (32, 2_048, 20_000):
        inputs = np.random.default_rng(0).integers(-100, 100, (4, count))
        problem = Script(partial(Program, inputs, np.ptp(inputs, axis=0)), SYMBREG)
        toolbox, seconds = problem.with_cases(problem.toolbox()), []
        toolbox.register("evaluate", _timed_errors, problem, seconds)
        random.seed(0)
        population, started = toolbox.population(300), time.process_time()
        eaGPSO(population, toolbox, max_evaluations=3_000, verbose=False, progress=False)
        added = (time.process_time() - started - sum(seconds)) / len(seconds)
        print(f"{count:,} cases: {added * 1e6:.0f} µs an evaluation")


def _timed_errors(problem, seconds, individual):
    started = time.process_time()
    errors = tuple(problem.errors(individual).tolist())
    seconds.append(time.process_time() - started)
    return errors


def main():
    parts = {"cases": cases, "objectives": objectives, "built-in": built_in, "overhead": overhead}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--out", type=Path, default=Path("results/guidance"))
    parser.add_argument("--evaluations", type=int, default=50_000)
    parser.add_argument("--only", nargs="+", default=[""], help="the names of problems")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    parts[args.part](args)


if __name__ == "__main__":
    main()
