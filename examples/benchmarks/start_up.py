"""The CPU time of `--help`, of the first and a later `fit`, and of `predict`.

    python examples/benchmarks/start_up.py . ../earlier-release

Each argument is a folder that holds a copy of deap_gpso. They take turns, and each has an empty
cache of compiled kernels for its first fit.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

FIT = "fit table.csv --target y --save model.json"
COMMANDS = {
    "first fit": (FIT, 1),
    "later fit": (FIT, 2),
    "--help": ("--help", 5),
    "predict": ("predict model.json table.csv", 3),
}


def cpu_seconds(command, package, folder):
    environment = os.environ | {"PYTHONPATH": str(package), "NUMBA_CACHE_DIR": str(folder)}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    arguments = [sys.executable, "-m", "deap_gpso", *command.split()]
    subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 5, (40, 2)), columns=["a", "b"])
    table["y"] = 2.7 * table["a"] / table["b"] + rng.normal(0, 0.05, 40)
    with tempfile.TemporaryDirectory() as scratch:
        folders = {
            Path(name).resolve(): Path(scratch, str(i)) for i, name in enumerate(sys.argv[1:])
        }
        for folder in folders.values():
            folder.mkdir()
            table.to_csv(folder / "table.csv", index=False)
        for name, (command, repeats) in COMMANDS.items():
            runs = [
                [cpu_seconds(command, *each) for each in folders.items()] for _ in range(repeats)
            ]
            medians = [f"{statistics.median(times):6.2f} s" for times in zip(*runs, strict=True)]
            print(f"{name:10}", *medians, flush=True)


if __name__ == "__main__":
    main()
