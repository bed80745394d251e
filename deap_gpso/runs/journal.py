"""The logbook of a run, kept as `algorithms.eaSimple` keeps it."""

from collections.abc import Callable, Sequence
from typing import Any

from deap import tools

from deap_gpso.trees.geometry import Individual


class Journal:
    """Records one line a generation, and prints it if `verbose`."""

    def __init__(self, stats: Any, verbose: bool) -> None:
        self.stats = stats
        self.verbose = verbose
        self.write: Callable[[str], Any] = print
        self.logbook = tools.Logbook()
        self.logbook.header = ["gen", "nevals", *(stats.fields if stats else [])]

    def record(self, population: Sequence[Individual], nevals: int) -> None:
        """Add the next generation."""
        figures = self.stats.compile(population) if self.stats else {}
        self.logbook.record(gen=len(self.logbook), nevals=nevals, **figures)
        if self.verbose:
            self.write(self.logbook.stream)

    def withdraw(self) -> Any:
        """Take back the last record, so that its generation can go on."""
        return _pop(self.logbook)


def _pop(logbook: tools.Logbook) -> Any:
    for chapter in logbook.chapters.values():
        _pop(chapter)
    return logbook.pop(len(logbook) - 1)
