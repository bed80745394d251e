"""`eaGPSO`: a thin loop over a `Swarm`, in the manner of `algorithms.eaSimple`."""

import inspect
import math
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from os import PathLike
from typing import Any

from deap import base, tools

from deap_gpso import checks
from deap_gpso.runs.checkpoint import Checkpoint
from deap_gpso.runs.journal import Journal
from deap_gpso.runs.progress import progress_bar
from deap_gpso.runs.snapshot import Snapshot
from deap_gpso.runs.stopping import Stopping
from deap_gpso.scoring import score
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual


def eaGPSO(
    population: list[Individual],
    toolbox: base.Toolbox,
    ngen: int | None = None,
    *misplaced: Any,
    stats: Any = None,
    halloffame: Any = None,
    verbose: bool = __debug__,
    progress: bool = True,
    callback: Callable[[Swarm, tools.Logbook], Any] | None = None,
    max_evaluations: int | None = None,
    max_time: float | None = None,
    target: float | Sequence[float] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    pset: Any = None,
    **options: Any,
) -> tuple[list[Individual], tools.Logbook]:
    """Search with a geometric particle swarm, in place of `algorithms.eaSimple`.

    Generation 0 scores the initial population. Each later one makes as many moves of the swarm
    as fit in `len(population)` evaluations. After an exception or Ctrl-C, the population, the
    hall of fame and the checkpoint are those of the last finished generation.

    Examples:
        >>> from deap_gpso import problems
        >>> toolbox = problems.SantaFeAnt().toolbox()
        >>> population, log = eaGPSO(toolbox.population(60), toolbox, ngen=3, verbose=False)
        >>> log.select("nevals")
        [60, 60, 60, 60]

    Args:
        population: Trees, or lists of trees. The list ends up holding the personal bests.
        toolbox: Gives `evaluate`, `map`, `clone`, `mutate`, and a `mate` that takes `weight`.
        ngen: The number of generations. It may be left out if something else ends the run.
        *misplaced: Nothing: `eaSimple`'s positional arguments get an error that shows the fix.
        stats: DEAP statistics, which describe the personal bests.
        halloffame: Sees every tree that scored, except those that scored NaN.
        verbose: Print the logbook as it grows.
        progress: Show a progress bar in a terminal or notebook.
        callback: Called as `callback(swarm, logbook)` after each generation. A true result
            ends the run.
        max_evaluations: The budget, the initial population included. It is kept exactly.
        max_time: Seconds of this call after which no new move starts.
        target: A fitness at which to stop: the first value, or a tuple of the first few.
        checkpoint: A file to save the run in as it goes, and to resume from if it exists.
        pset: The primitive set, or one for each tree of an individual. `checkpoint` needs it.
        **options: The options of `Swarm`.

    Returns:
        The population, and a logbook with `gen`, `nevals` and the statistics.
    """
    _check_call(misplaced, options)
    if all(limit is None for limit in (ngen, max_evaluations, max_time, target, callback)):
        raise TypeError("Nothing would end this run. Pass ngen, max_evaluations or max_time.")
    last_gen = math.inf if ngen is None else checks.check_count("ngen", ngen, 0)
    checks.check_callable(callback=callback)
    swarm = Swarm(population, toolbox, halloffame=halloffame, **options)
    checks.require(toolbox, "evaluate", "map")
    stopping = Stopping(population, max_evaluations, max_time, target)
    journal = Journal(stats, verbose)
    logbook = journal.logbook
    file = None if checkpoint is None else Checkpoint(checkpoint, pset, swarm, toolbox, stats)
    finished = file.resume(logbook) if file else None
    if finished:
        stopping.watch(population)

    total = min((last_gen + 1) * len(population), max_evaluations or math.inf)
    with progress_bar(total, "eval", show=progress, done=swarm.evaluations) as bar:
        journal.write = bar.write
        try:
            while not (logbook and stopping.reached(swarm)):
                # A limit may have cut the last generation of a resumed run short.
                cut_short = len(logbook) > 1 and _has_room(swarm, logbook[-1]["nevals"])
                if len(logbook) - cut_short > last_gen:
                    break
                nevals = journal.withdraw()["nevals"] if cut_short else 0
                while True:
                    spent = _move(swarm, toolbox, stopping)
                    bar.update(spent)
                    nevals += spent
                    if not logbook or stopping.reached(swarm) or not _has_room(swarm, nevals):
                        break
                journal.record(population, nevals)
                finished = Snapshot.take(swarm, logbook)
                if callback:
                    if callback(swarm, logbook):
                        break
                    finished = Snapshot.take(swarm, logbook)  # it may have drawn random numbers
                if file:
                    file.save_if_due(finished)
        except BaseException as error:
            if finished:
                finished.restore(swarm, logbook)
                if file:
                    file.save_despite(error, finished)
            raise
    if file:
        file.save(Snapshot.take(swarm, logbook))
    return population, logbook


def _has_room(swarm: Swarm, nevals: int) -> bool:
    return nevals + swarm.due <= len(swarm.population)


def _move(swarm: Swarm, toolbox: base.Toolbox, stopping: Stopping) -> int:
    trees = swarm.generate(stopping.evaluations_left(swarm) or None)
    spent = score(trees, toolbox)
    swarm.update(trees)
    stopping.watch(trees)
    return spent


def _check_call(misplaced: tuple[Any, ...], options: dict[str, Any]) -> None:
    if misplaced or "cxpb" in options:
        raise TypeError(
            "eaGPSO has no cxpb, since every move is a crossover, and its options are keywords. "
            "Write: eaGPSO(population, toolbox, ngen=40, stats=stats, halloffame=hof)"
        )
    known = [*inspect.signature(Swarm).parameters, *inspect.signature(eaGPSO).parameters]
    for name in options:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else "See help(eaGPSO) and help(Swarm)."
            raise TypeError(f"eaGPSO has no option {name!r}. {hint}")
