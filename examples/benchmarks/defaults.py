"""The default swarm against GP on eight problems, or an ablation of its defaults. Resumable."""

import argparse
from pathlib import Path

from suite import SUITE, ExampleGP

from deap_gpso.experiments import GPSO, ElitistGP, run_study, table

SEEDS = range(2000, 2020)  # tuning used smaller ones
METHODS = {
    "swarm": GPSO(),
    "elitist GP": ElitistGP(),
    "eaSimple": ExampleGP(),
    "fixed weights": GPSO(options={"inertia": 0.25}),
    "all fly": GPSO(options={"swarm_size": "all"}),
    "no unique": GPSO(options={"unique": False}),
    "no restart": GPSO(options={"restart": False}),
    "no size limit": GPSO(options={"max_size": None}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--evaluations", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:3])
    args = parser.parse_args()
    methods = {name: METHODS[name] for name in args.methods}
    for evaluations in args.evaluations:
        out = args.out / f"{evaluations}.jsonl"
        results = run_study(
            SUITE, methods, evaluations=evaluations, seeds=SEEDS, out=out, jobs=args.jobs
        )
        if "true_error" in results:
            results["fitness"] = results["true_error"].fillna(results["fitness"])
        print(f"\n{evaluations:,} evaluations\n{table(results, reference=args.methods[0])}")
        sizes = results.groupby(["problem", "method"], sort=False)["size"].median()
        print(f"\nMedian size\n{sizes.unstack(sort=False).to_string()}", flush=True)


if __name__ == "__main__":
    main()
