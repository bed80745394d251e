"""Where a study's runs are made: in this process, in local processes or on a Dask cluster."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from deap_gpso.experiments.run import Row, Run
from deap_gpso.extras import needs_extra
from deap_gpso.runs.pickling import dumps

with needs_extra("deap_gpso.experiments"):
    import joblib

_CHILD = (
    "import pathlib, pickle, sys;"
    "pathlib.Path(sys.argv[1]).write_bytes(pickle.dumps(pickle.load(sys.stdin.buffer)()))"
)


def execute(runs: list[Run], jobs: int, scheduler: str | None) -> Iterator[Row]:
    """Yield the rows as the runs end."""
    if scheduler:
        yield from _on_cluster(runs, scheduler)
    elif jobs == 1:
        yield from (run() for run in runs)
    else:
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        yield from parallel(joblib.delayed(_run_here)(dumps(run)) for run in runs)


def _on_cluster(runs: list[Run], scheduler: str) -> Iterator[Row]:
    with needs_extra("Running a study on a cluster"):
        import distributed

    with distributed.Client(scheduler) as client:
        futures = {client.submit(_run_apart, dumps(run), pure=False): run for run in runs}
        for future in distributed.as_completed(futures):
            error = future.exception()
            yield futures[future].labels | {"error": str(error)} if error else future.result()


def _run_here(run: bytes) -> Row:
    row: Row = pickle.loads(run)()
    return row


def _run_apart(run: bytes) -> Row:
    """Run in a new process: a Dask worker's threads draw from the generator that a run seeds."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with TemporaryDirectory() as folder:
        path = Path(folder, "row")
        command = [sys.executable, "-c", _CHILD, str(path)]
        child = subprocess.run(command, input=run, stderr=subprocess.PIPE, env=environment)
        if child.returncode:
            said = child.stderr.decode(errors="replace")
            raise RuntimeError(f"The run's process ended with status {child.returncode}.\n{said}")
        row: Row = pickle.loads(path.read_bytes())
        return row
