"""One call of `eaGPSO`: its generations, its progress, resuming, and rolling back."""

from collections.abc import Iterator
from os import PathLike
from typing import Any, Self

from deap import base

from deap_gpso.randomness import set_random_state
from deap_gpso.runs.budget import Budget
from deap_gpso.runs.checkpoint import Checkpoint
from deap_gpso.runs.checkpoint.state import Snapshot
from deap_gpso.runs.log import Log
from deap_gpso.runs.progress import progress_bar
from deap_gpso.scoring import admit, score
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual


class Run:
    """Entering it resumes from the checkpoint. An exception rolls back to the last generation."""

    def __init__(
        self,
        swarm: Swarm,
        toolbox: base.Toolbox,
        budget: Budget,
        log: Log,
        checkpoint: str | PathLike[str] | Checkpoint | None,
        pset: Any,
        progress: bool,
    ) -> None:
        self._swarm, self._toolbox, self._budget, self._log = swarm, toolbox, budget, log
        is_path = not (checkpoint is None or isinstance(checkpoint, Checkpoint))
        self._file: Any = Checkpoint(checkpoint) if is_path else checkpoint  # type: ignore[arg-type]
        self._pset, self._progress = pset, progress
        self._finished: Snapshot | None = None
        self._nevals: Any = None  # of this generation; None until one begins

    def __enter__(self) -> Self:
        swarm, log = self._swarm, self._log
        if self._file and (saved := self._file.open(swarm, self._toolbox, self._pset, log.stats)):
            saved.restore(swarm, log.logbook)
            set_random_state(saved.random_state)
            if not saved.halloffame:
                admit(swarm.halloffame, swarm.population)
            self._finished = Snapshot.take(swarm, log.logbook)
            self._budget.watch(swarm.population)
        total = self._budget.total
        self._bar = progress_bar(total, "eval", show=self._progress, done=swarm.evaluations)
        log.write = self._bar.write
        return self

    def __exit__(self, _kind: Any, error: BaseException | None, _traceback: Any) -> None:
        self._bar.close()
        if error is None:
            if self._file and self._nevals is not None:
                self._file.save(Snapshot.take(self._swarm, self._log.logbook))
        elif self._finished:
            self._finished.restore(self._swarm, self._log.logbook)
            if self._file:
                self._file.save_despite(error, self._finished)

    def generations(self) -> Iterator[None]:
        """Yield once for each generation that the budget allows."""
        logbook = self._log.logbook
        while not (logbook and self._budget.reached(self._swarm)):
            # A limit may have cut the last generation of a resumed run short.
            cut_short = len(logbook) > 1 and self._has_room(logbook[-1]["nevals"])
            if len(logbook) - cut_short > self._budget.last_gen:
                return
            self._nevals = self._log.withdraw()["nevals"] if cut_short else 0
            yield
            self._finished = Snapshot.take(self._swarm, logbook)  # a callback may have drawn
            if self._file:
                self._file.save_if_due(self._finished)

    def moves(self) -> Iterator[int | None]:
        """Yield the evaluations left, once for each move of this generation."""
        swarm, budget = self._swarm, self._budget
        yield budget.evaluations_left(swarm) or None
        while self._log.logbook and not budget.reached(swarm) and self._has_room(self._nevals):
            yield budget.evaluations_left(swarm)

    def score(self, trees: list[Individual]) -> None:
        """Score the trees that have no fitness, and count them."""
        spent = score(trees, self._toolbox)
        self._nevals += spent
        self._bar.update(spent)
        self._budget.watch(trees)

    def record(self) -> None:
        """End a generation."""
        self._log.record(self._swarm.population, self._nevals)
        self._finished = Snapshot.take(self._swarm, self._log.logbook)

    def _has_room(self, nevals: int) -> bool:
        return nevals + self._swarm.due <= len(self._swarm.population)
