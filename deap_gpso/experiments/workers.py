"""Where a study's runs are made: in this process, in local processes or on a Dask cluster."""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from deap_gpso.experiments.assessment import Row
from deap_gpso.experiments.run import Run, seeded_problem, try_out
from deap_gpso.extras import needs_extra
from deap_gpso.parallel.pickling import dumps_with_generators, separate_noise

with needs_extra("deap_gpso.experiments"):
    import joblib

_CHILD = (
    "import pathlib, pickle, sys; from deap_gpso.experiments.workers import _run_here;"
    "path = pathlib.Path(sys.argv[1]); path.write_bytes(pickle.dumps(_run_here(path.read_bytes())))"
)


def execute(runs: list[Run], jobs: int, scheduler: str | None) -> Generator[Row, None, None]:
    """Yield the rows as the runs end. Closing the generator ends the runs in progress."""
    if scheduler:
        yield from _on_cluster(runs, scheduler)
    elif jobs == 1:
        yield from (run() for run in runs)
    else:
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
        rows = parallel(joblib.delayed(_run_here)(dumps_with_generators(run)) for run in runs)
        try:
            for row in rows:  # noqa: UP028, since `yield from` would close it with the warning
                yield row
        finally:
            with warnings.catch_warnings(action="ignore"):  # that runs were cancelled
                rows.close()


def _on_cluster(runs: list[Run], scheduler: str) -> Iterator[Row]:
    with needs_extra("Running a study on a cluster"):
        import distributed

    with distributed.Client(scheduler) as client:
        futures = {
            client.submit(_run_apart, dumps_with_generators(run), pure=False): run for run in runs
        }
        for future in distributed.as_completed(futures):
            error = future.exception()
            yield futures[future].labels | {"error": str(error)} if error else future.result()


def _run_here(data: bytes) -> Row:
    run, generators = pickle.loads(data)
    seed = run.labels["seed"]
    if generators:
        with suppress(Exception):  # the run will meet it again, and report it
            separate_noise(generators, lambda: try_out(seeded_problem(run.problem, seed)), seed)
    row: Row = run()
    return row


def _run_apart(run: bytes) -> Row:
    """Run in a new process: a Dask worker's threads draw from the generator that a run seeds."""
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with TemporaryDirectory() as folder:
        path = Path(folder, "run")
        path.write_bytes(run)
        command = [sys.executable, "-c", _CHILD, str(path)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as child:
            while True:
                try:
                    said = child.communicate(timeout=1)[1].decode(errors="replace")
                    break
                except subprocess.TimeoutExpired:
                    if task.state == "cancelled":  # Dask cannot stop a task that has begun
                        child.kill()
        if child.returncode:
            raise RuntimeError(f"The run's process ended with status {child.returncode}.\n{said}")
        row: Row = pickle.loads(path.read_bytes())
        return row
