"""One call of `eaGPSO`: its generations, how it ends, and rolling back after an exception."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self

from deap import base

from deap_gpso.randomness import random_state_kept
from deap_gpso.runs.budget import Budget
from deap_gpso.runs.checkpoint import Checkpoint
from deap_gpso.runs.checkpoint.state import Snapshot
from deap_gpso.runs.log import Log
from deap_gpso.runs.progress import progress_bar
from deap_gpso.runs.resuming import resume
from deap_gpso.runs.signals import terminate_as_interrupt
from deap_gpso.scoring import score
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
        file: Checkpoint | None,
        *,
        pset: Any,
        progress: bool,
        has_callback: bool,
    ) -> None:
        self._swarm, self._toolbox, self._budget, self._log = swarm, toolbox, budget, log
        self._file, self._pset, self._progress = file, pset, progress
        self._has_callback = has_callback
        self._finished: Snapshot | None = None
        self._unsaved = self._confirmed = self._outdated = False
        self._counted = 0  # the evaluations that the logbook holds

    def __enter__(self) -> Self:
        swarm, log = self._swarm, self._log
        with ExitStack() as stack:
            if file := self._file:
                stack.enter_context(terminate_as_interrupt())
                stack.enter_context(file.locked())
                if saved := file.open(swarm, self._toolbox, self._pset, log.stats):
                    self._outdated = resume(
                        file, saved, swarm, self._toolbox, log.logbook, self._has_callback
                    )
            self._counted, self._rescored = swarm.evaluations, swarm.rescoring.count
            if log.logbook:
                self._budget.watch(swarm.population)
                self._note_generation()
            bar = progress_bar(self._budget.total, "eval", show=self._progress, done=self._counted)
            self._bar = stack.enter_context(bar)
            log.write = self._bar.write
            self._resources = stack.pop_all()
        return self

    def __exit__(self, _kind: Any, error: BaseException | None, _traceback: Any) -> None:
        with self._resources:
            if error is None:
                return
            snapshot = self._finished
            if snapshot:
                snapshot.restore(self._swarm, self._log.logbook)
            elif isinstance(error, KeyboardInterrupt):  # keep the scores that generation 0 has
                snapshot, self._unsaved = self._snapshot(), True
            if self._file and snapshot and self._unsaved:
                self._file.save_despite(error, snapshot)

    def generations(self) -> Iterator[None]:
        """Yield once for each generation that the budget allows."""
        swarm, budget, logbook = self._swarm, self._budget, self._log.logbook
        while True:
            if logbook and budget.on_target:
                self.finish()  # a lucky score must not end the run
            # A limit may have cut the last generation short.
            reopen = bool(logbook) and swarm.mid_generation
            if logbook and (budget.reached or len(logbook) - reopen > budget.last_gen):
                return
            if reopen:
                self._counted -= self._log.withdraw()["nevals"]
            self._confirmed = False
            yield
            if self._has_callback:  # it may have drawn numbers, or changed the task
                self._note_generation()
            if self._file and self._file.is_due:
                self._save()

    def moves(self) -> Iterator[int | None]:
        """Yield the most trees that may be scored, until the generation is over."""
        yield self._budget.left or None
        while self._swarm.mid_generation and not self._budget.reached:
            yield self._budget.left

    def score(self, trees: list[Individual]) -> None:
        """Score the trees that have no fitness, and hand all of them back to the swarm."""
        self._bar.update(score(trees, self._toolbox))
        self._swarm.observe(trees)
        self._budget.watch(trees)

    def record(self) -> None:
        """End a generation."""
        self._record(quiet=False)
        self._unsaved = True
        self._finished = self._snapshot()

    def finish(self) -> None:
        """Save the run, and then make sure of its answer, so that a longer run begins the same."""
        if self._confirmed:
            return
        self._confirmed = True
        swarm, rescoring = self._swarm, self._swarm.rescoring
        self._note_generation()
        self._save()
        room = min(self._budget.total - swarm.evaluations, len(swarm.population))
        if self._outdated and rescoring.count == self._rescored:
            rescoring.announced, room = True, len(swarm.population)
        can_probe = self._budget.on_target or rescoring.can_afford_last_probe(swarm.evaluations)
        points = rescoring.probe() if room > 0 and can_probe and rescoring.settled else []
        while room > 0 and (points := points or rescoring.unsettled(int(min(room, swarm.size)))):
            self.score(swarm.generate_again(points))
            room, points = room - len(points), []
        if swarm.evaluations > self._counted:
            self._counted -= self._log.withdraw()["nevals"]
            with random_state_kept():
                self._record(quiet=True)
        swarm.report()

    def _record(self, quiet: bool) -> None:
        swarm = self._swarm
        if self._has_callback or not swarm.rescoring.steady:  # otherwise the list can wait
            swarm.report()
            self._budget.watch([swarm.best])
        self._log.record(
            swarm.leaders if self._log.stats else [], swarm.evaluations - self._counted, quiet
        )
        self._counted = swarm.evaluations

    def _note_generation(self) -> None:
        self._swarm.notice_deletions()
        self._finished = self._snapshot()

    def _snapshot(self) -> Snapshot:
        return Snapshot.take(self._swarm, self._log.logbook, to_save=self._file is not None)

    def _save(self) -> None:
        if self._file and self._finished and self._unsaved:
            self._file.save(self._finished)
            self._unsaved = False
