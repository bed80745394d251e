"""Any methods on any problems over seeds, at equal numbers of evaluations."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from os import PathLike
from pathlib import Path

from deap_gpso.checks import check_count
from deap_gpso.experiments import store
from deap_gpso.experiments.methods import Method
from deap_gpso.experiments.run import ProblemSource, Row, Run, seeded_problem
from deap_gpso.experiments.signature import run_signature
from deap_gpso.experiments.workers import execute
from deap_gpso.extras import needs_extra
from deap_gpso.problems.base import Problem
from deap_gpso.randomness import random_state_kept
from deap_gpso.runs.progress import progress_bar

with needs_extra("deap_gpso.experiments"):
    import pandas as pd


def run_study(
    problems: Mapping[str, ProblemSource],
    methods: Mapping[str, Method],
    *,
    evaluations: int,
    seeds: int | Iterable[int] = 20,
    out: str | PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run every method on every problem with every seed, and return one row a run.

    A run ends when its evaluations are spent, or earlier at the problem's optimum. A run that
    raises is reported in a warning and in its row's `error`, and is tried again on resuming.

    Examples:
        >>> from deap_gpso.experiments import GPSO, SimpleGP
        >>> from deap_gpso.problems import Sextic
        >>> methods = {"swarm": GPSO(), "GP": SimpleGP()}
        >>> len(run_study({"sextic": Sextic}, methods, evaluations=400, seeds=2))
        4

    Args:
        problems: By name, each a `Problem`, or a class or function that makes one. The latter
            is called after seeding, so each seed can have its own data.
        methods: By name, each a callable `method(problem, evaluate)`, such as `GPSO()`.
        evaluations: The budget of each run.
        seeds: The seeds, or how many, counted from 0.
        out: A JSON Lines file that stores each run as it ends. Runs that it holds are not made
            again. If it holds runs of the same names with other settings, it is refused.
        jobs: The number of local processes.
        scheduler: The address of a Dask scheduler to use instead.
        progress: Show a progress bar in a terminal or notebook.
    """
    evaluations = check_count("evaluations", evaluations, 1)
    check_count("jobs", jobs, 1)
    chosen = seeds if isinstance(seeds, Iterable) else range(check_count("seeds", seeds, 1))
    chosen = list(dict.fromkeys(check_count("each seed", seed, 0) for seed in chosen))
    for name, given in (("problems", problems), ("methods", methods)):
        if not isinstance(given, Mapping) or not given:
            raise TypeError(f"Expected {name} as a dict of at least one, by name, got {given!r}.")

    @cache
    def problem_at(name: str, seed: int) -> Problem:
        with random_state_kept():
            return seeded_problem(problems[name], seed)

    def signature(problem: str, method: str, seed: int) -> str:
        return run_signature(problem_at(problem, seed), methods[method], evaluations)

    rows = {}
    for row in store.open_store(Path(out)) if out else []:
        if row["problem"] in problems and row["method"] in methods and not row["error"]:
            if row["signature"] != signature(*_cell(row)):
                raise ValueError(
                    f"{out} holds runs of {row['method']!r} on {row['problem']!r} that were made "
                    f"with other settings (their budget was {row['budget']:,} evaluations). "
                    "Choose another place for the results, or restore the settings."
                )
            rows[_cell(row)] = row

    # Seeds go outermost, so that an unfinished study covers every method alike.
    cells = [
        (problem, method, seed) for seed in chosen for problem in problems for method in methods
    ]
    runs = [
        Run(
            {
                "format": store.FORMAT,
                "problem": problem,
                "method": method,
                "seed": seed,
                "budget": evaluations,
                "signature": signature(problem, method, seed),
            },
            problems[problem],
            methods[method],
        )
        for problem, method, seed in cells
        if (problem, method, seed) not in rows
    ]
    with progress_bar(len(cells), "run", show=progress, done=len(cells) - len(runs)) as bar:
        for row in execute(runs, jobs, scheduler):
            if out:
                store.append_row(Path(out), row)
            rows[_cell(row)] = row
            bar.update()
            if row["error"]:
                warnings.warn(f"The run {_cell(row)} failed:\n{row['error']}", stacklevel=2)
    return pd.DataFrame([rows[cell] for cell in cells])


def load_results(path: str | PathLike[str]) -> pd.DataFrame:
    """Return the runs that `run_study` stored in a file, also while the study is running."""
    return pd.DataFrame(store.read_rows(Path(path)))


def _cell(row: Row) -> tuple[str, str, int]:
    return row["problem"], row["method"], row["seed"]
