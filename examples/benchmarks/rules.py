"""The default `run vector-field` command against tuned PSO, on measured and on named fields.

    python examples/benchmarks/rules.py results.jsonl --data FOLDER
    python examples/benchmarks/rules.py results.jsonl --named

FOLDER holds arctic20_surface_currents.nc (MET Norway) and global_200hPa_uwnd.nc and
global_200hPa_vwnd.nc (NCEP reanalysis). Runs that the results file holds are not made again.
"""

import argparse
import contextlib
import io
import json
import time
from pathlib import Path

import pandas as pd

from deap_gpso import cli

SEEDS = range(301, 306)
NAMED = ("cross", "rotation", "sheared", "wave", "tornado")


def measured_tasks(folder):
    winds = [folder / f"global_200hPa_{name}.nc" for name in ("uwnd", "vwnd")]
    fields = {
        "Arctic currents": [folder / "arctic20_surface_currents.nc", "--dt", 21600],
        "Atlantic wind": [*winds, "--dt", 3600, "--sel", "latitude=20..50", "longitude=280..330"],
    }
    return {
        f"{name}, {robots} robots": [*options, "--particles", robots]
        for name, options in fields.items()
        for robots in (5, 20)
    }


def run(options, seed):
    arguments = ["run", "vector-field", "--json", "--seed", seed, "--field", *options]
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        if status := cli.main(list(map(str, arguments))):
            raise SystemExit(status)
    return json.loads(output.getvalue()) | {"cpu_seconds": time.process_time() - started}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--named", action="store_true")
    args = parser.parse_args()
    tasks = measured_tasks(args.data) if args.data else {}
    tasks |= {name: [name] for name in NAMED if args.named}

    args.results.touch()
    rows = [json.loads(line) for line in args.results.read_text().splitlines()]
    done = {(row["task"], row["seed"]) for row in rows}
    for seed in SEEDS:
        for task in (task for task in tasks if (task, seed) not in done):
            rows.append({"task": task, "seed": seed} | run(tasks[task], seed))
            with args.results.open("a") as file:
                print(json.dumps(rows[-1]), file=file)

    runs = pd.DataFrame(rows)
    runs["ratio_to_tuned"] = runs["test_error"] / runs["tuned_test_error"]
    medians = runs.groupby("task", sort=False).median(numeric_only=True).drop(columns="seed")
    print(medians.T.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
