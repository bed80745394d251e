"""The logbook of a run, kept as `algorithms.eaSimple` keeps it."""

from collections.abc import Callable, Sequence
from typing import Any

from deap import tools

from deap_gpso.trees.geometry import Individual


class Log:
    """Records one line a generation, and prints it if `verbose`."""

    def __init__(self, stats: Any, verbose: bool) -> None:
        self.stats = stats
        self.verbose = verbose
        self.write: Callable[[str], Any] = print
        self.logbook = tools.Logbook()
        self.logbook.header = ["gen", "nevals", *(stats.fields if stats else [])]

    def record(self, population: Sequence[Individual], nevals: int, quiet: bool = False) -> None:
        """Add the next generation."""
        figures = self.stats.compile(population) if self.stats else {}
        self.logbook.record(gen=len(self.logbook), nevals=nevals, **figures)
        if self.verbose:
            line = self.logbook.stream
            if not quiet:
                self.write(line)

    def withdraw(self) -> Any:
        """Take back the last record, so that its generation can go on."""
        return _pop(self.logbook)


def log_state(logbook: tools.Logbook) -> dict[str, Any]:
    """Return the records and chapters as they are now."""
    chapters = {name: log_state(chapter) for name, chapter in logbook.chapters.items()}
    # A run changes only the last record, so the earlier ones need no copy.
    earlier = max(len(logbook) - 1, 0)
    return {"records": logbook, "earlier": earlier, "last": logbook[-1:], "chapters": chapters}


def records_of(state: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the records that a logbook, or a chapter, had when its `log_state` was taken."""
    return [*state["records"][: state["earlier"]], *state["last"]]


def restore_log(logbook: tools.Logbook, state: dict[str, Any]) -> None:
    """Return to a `log_state`."""
    logbook[:] = records_of(state)
    for name, chapter in state["chapters"].items():
        restore_log(logbook.chapters[name], chapter)


def _pop(logbook: tools.Logbook) -> Any:
    for chapter in logbook.chapters.values():
        _pop(chapter)
    return logbook.pop(len(logbook) - 1)
