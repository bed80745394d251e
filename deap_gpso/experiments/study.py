"""Any methods on any problems over seeds, at equal numbers of evaluations."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext
from functools import cache, lru_cache, partial
from itertools import product
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from deap import base

from deap_gpso.checks import check_callable, check_count
from deap_gpso.experiments import store
from deap_gpso.experiments.assessment import Row
from deap_gpso.experiments.hypervolume import with_hypervolumes
from deap_gpso.experiments.methods import Method
from deap_gpso.experiments.resuming import OtherSettings, check_stored
from deap_gpso.experiments.run import ProblemSource, Run, seeded_problem
from deap_gpso.experiments.settings import resolve_settings
from deap_gpso.experiments.workers import execute
from deap_gpso.extras import needs_extra
from deap_gpso.problems.from_toolbox import ToolboxProblem
from deap_gpso.randomness import random_state_kept
from deap_gpso.runs.progress import progress_bar
from deap_gpso.runs.signals import terminate_as_interrupt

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

    A run ends when its evaluations are spent, or earlier at the problem's optimum. Its answer
    is then scored afresh, outside the budget, and 30 times if the fitness is noisy. A run that
    raises is reported in a warning and in its row's `error`, and is tried again on resuming.
    SIGTERM ends a study as Ctrl-C does, workers and all.

    Examples:
        >>> from deap_gpso.experiments import GPSO, SimpleGP
        >>> from deap_gpso.problems import Sextic
        >>> methods = {"swarm": GPSO(), "GP": SimpleGP()}
        >>> len(run_study({"sextic": Sextic}, methods, evaluations=400, seeds=2))
        4

    Args:
        problems: By name, each a toolbox, a `Problem`, or a class or function that makes one.
            That is called after seeding, so each seed can have its own data.
        methods: By name, each a callable `method(problem, evaluate)`, such as `GPSO()`.
        evaluations: The budget of each run.
        seeds: The seeds, or how many, counted from 0.
        out: A JSON Lines file that stores each run as it ends. Runs that it holds are not made
            again. If it holds runs of the same names with other settings or scores, it is refused.
        jobs: The number of local processes.
        scheduler: The address of a Dask scheduler to use instead.
        progress: Show a progress bar in a terminal or notebook.
    """
    evaluations = check_count("evaluations", evaluations, 1)
    check_count("jobs", jobs, 1)
    chosen = seeds if isinstance(seeds, Iterable) else range(check_count("seeds", seeds, 1))
    chosen = list(dict.fromkeys(check_count("each seed", seed, 0) for seed in chosen))
    _check_names(problems=problems, methods=methods)
    check_callable(**{f"the method {name!r}": method for name, method in methods.items()})
    sources = {
        name: ToolboxProblem(source) if isinstance(source, base.Toolbox) else source
        for name, source in problems.items()
    }
    problem_at = lru_cache(maxsize=1)(lambda name, seed: seeded_problem(sources[name], seed))

    @cache
    def settings(problem: str, method: str, seed: int) -> Row:
        return resolve_settings(problem_at(problem, seed), methods[method], evaluations)

    # Seeds go outermost, so that an unfinished study covers every method alike.
    cells = [(name, method, seed) for seed, name, method in product(chosen, problems, methods)]
    path = Path(out).resolve() if out else None
    with (
        terminate_as_interrupt(),
        random_state_kept(),
        store.open_store(path) if path else nullcontext(list[Row]()) as stored,
    ):
        rows: dict[tuple[str, str, int], Row] = {}
        done = [row for row in stored if row["method"] in methods and not row["error"]]
        for name, source in sources.items():
            try:
                own = [row for row in done if row["problem"] == name]
                kept = own and check_stored(
                    own, source, methods, evaluations, partial(settings, name)
                )
            except OtherSettings as error:
                remedy = "Choose another place for the results, or restore the settings."
                raise ValueError(f"{out} holds {error}. {remedy}") from None
            rows |= {_cell(row): row for row in kept}
        runs = [
            Run(_labels(*cell, evaluations), settings(*cell), sources[cell[0]], methods[cell[1]])
            for cell in cells
            if cell not in rows
        ]
        if path and runs:
            store.end_last_line(path)
        bar = progress_bar(len(cells), "run", show=progress, done=len(cells) - len(runs))
        with bar, closing(execute(runs, jobs, scheduler)) as made:
            for row in made:
                if path:
                    store.append_row(path, row)
                rows[_cell(row)] = row
                bar.update()
                if row["error"]:
                    warnings.warn(f"The run {_cell(row)} failed:\n{row['error']}", stacklevel=2)
    return pd.DataFrame(with_hypervolumes([rows[cell] for cell in cells]))


def load_results(path: str | PathLike[str]) -> pd.DataFrame:
    """Return the runs that `run_study` stored in a file, also while the study is running."""
    return pd.DataFrame(with_hypervolumes(store.read_rows(Path(path))))


def _check_names(**tables: Any) -> None:
    for kind, given in tables.items():
        if not isinstance(given, Mapping) or not given:
            raise TypeError(f"Expected {kind} as a dict of at least one, by name, got {given!r}.")
        for name in given:
            if not isinstance(name, str | Real) or name != name or name == "":
                raise TypeError(
                    f"Expected the names of {kind} to be text or numbers, which a results file can "
                    f"hold, got {name!r}. Use str(name)."
                )


def _labels(problem: str, method: str, seed: int, budget: int) -> Row:
    cell = {"problem": problem, "method": method, "seed": seed}
    return {"format": store.FORMAT, **cell, "budget": budget}


def _cell(row: Row) -> tuple[str, str, int]:
    return row["problem"], row["method"], row["seed"]
