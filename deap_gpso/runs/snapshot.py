"""A run of `eaGPSO` as it stood at the end of a generation."""

from typing import Any, NamedTuple

from deap import tools

from deap_gpso.randomness import get_random_state
from deap_gpso.swarm.swarm import Swarm, SwarmState
from deap_gpso.trees.geometry import Individual


class Snapshot(NamedTuple):
    """It shares the trees, which a run never edits, and so costs little to take."""

    swarm: SwarmState
    famous: list[Individual]
    log: dict[str, Any]
    random_state: tuple[Any, Any]

    @classmethod
    def take(cls, swarm: Swarm, logbook: tools.Logbook) -> "Snapshot":
        """Note the state of a run."""
        famous = [] if swarm.halloffame is None else list(swarm.halloffame)
        return cls(swarm.snapshot(), famous, _copy_log(logbook), get_random_state())

    def restore(self, swarm: Swarm, logbook: tools.Logbook) -> None:
        """Put the swarm, its population and hall of fame, and the logbook back."""
        swarm.restore(self.swarm)
        if swarm.halloffame is not None:
            swarm.halloffame.clear()
            for individual in reversed(self.famous):  # of equals, the last inserted comes first
                swarm.halloffame.insert(individual)
        _fill_log(logbook, self.log)


def log_records(log: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the records that a logbook, or a chapter, had when the snapshot was taken."""
    return [*log["records"][: log["earlier"]], *log["last"]]


def _copy_log(logbook: tools.Logbook) -> dict[str, Any]:
    # A run changes only the last record, so the earlier ones need no copy.
    return {
        "records": logbook,
        "earlier": max(len(logbook) - 1, 0),
        "last": logbook[-1:],
        "chapters": {name: _copy_log(chapter) for name, chapter in logbook.chapters.items()},
    }


def _fill_log(logbook: tools.Logbook, log: dict[str, Any]) -> None:
    logbook[:] = log_records(log)
    for name, chapter in log["chapters"].items():
        _fill_log(logbook.chapters[name], chapter)
