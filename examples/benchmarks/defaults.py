"""The default swarm against GP on eight problems, and an ablation of its defaults. Resumable."""

import argparse
from pathlib import Path

import pandas as pd
from suite import SUITE, ExampleGP

from deap_gpso.experiments import GPSO, ElitistGP, compare, run_study, summarize
from deap_gpso.problems import SantaFeAnt, Sextic

RIVALS = {"swarm": GPSO(), "eaSimple": ExampleGP(), "elitist GP": ElitistGP()}
ABLATIONS = {
    "swarm": GPSO(),
    "all 300 fly": GPSO(options={"swarm_size": "all"}),
    "no unique": GPSO(options={"unique": False}),
    "no restart": GPSO(options={"restart": False}),
    "no size limit": GPSO(options={"max_size": None}),
}


def report(title, results):
    """Print the means; + or - marks a method significantly better or worse than the swarm."""
    if "true_error" in results:
        results = results.assign(fitness=results["true_error"].fillna(results["fitness"]))
    table = summarize(results).set_index(["problem", "method"])
    marks = pd.Series("", table.index)
    for test in compare(results, reference="swarm").itertuples():
        if test.better:
            marks[test.problem, test.second] = "-" if test.better == "swarm" else "+"
    solved = (table["success"] * table["runs"]).map(lambda count: f" ({count:.0f})" * (count > 0))
    cells = table["mean"].map("{:.4g}".format) + marks + solved
    print(
        f"\n{title}: mean fitness (runs solved)\n{cells.unstack(sort=False).to_string()}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()

    def study(problems, methods, evaluations, seeds):
        out = args.out / f"{evaluations}.jsonl"
        return run_study(
            problems, methods, evaluations=evaluations, seeds=seeds, out=out, jobs=args.jobs
        )

    built_in = {"built-in ant": SantaFeAnt, "built-in sextic": Sextic}
    print(summarize(study(built_in, {"swarm": GPSO()}, 50_000, 20)).to_string())
    for evaluations in (5_000, 50_000):
        report(f"{evaluations:,} evaluations", study(SUITE, RIVALS, evaluations, 20))
    for evaluations, seeds in ((5_000, 20), (50_000, 10)):
        report(f"Ablation at {evaluations:,}", study(SUITE, ABLATIONS, evaluations, seeds))
    unchecked = {"swarm": GPSO(), "no rescore": GPSO(options={"rescore": False})}
    report("Ablation at 50,000", study({"noisy": SUITE["noisy"]}, unchecked, 50_000, 20))


if __name__ == "__main__":
    main()
