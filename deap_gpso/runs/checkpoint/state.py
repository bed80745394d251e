"""A run as it stood at the end of a generation, in memory and as JSON data."""

import base64
from typing import Any, NamedTuple

from deap import tools

from deap_gpso.randomness import get_random_state
from deap_gpso.runs.checkpoint.individuals import IndividualCodec
from deap_gpso.runs.checkpoint.values import decode_value, encode_value
from deap_gpso.runs.log import log_state, records_of, restore_log
from deap_gpso.swarm.guidance.base import Point
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual
from deap_gpso.trees.identity import FINGERPRINT_BYTES
from deap_gpso.trees.layout import genome_of


class Snapshot(NamedTuple):
    """It shares the trees, which a run never edits, and so costs little to take."""

    swarm: dict[str, Any]
    halloffame: list[Individual]
    log: dict[str, Any]
    random_state: tuple[Any, Any]

    @classmethod
    def take(cls, swarm: Swarm, logbook: tools.Logbook, to_save: bool) -> "Snapshot":
        """Note the state of a run. Only a file needs that of the random generators."""
        halloffame = [] if swarm.halloffame is None else list(swarm.halloffame)
        random_state = get_random_state() if to_save else (None, None)
        return cls(swarm.state(), halloffame, log_state(logbook), random_state)

    def restore(self, swarm: Swarm, logbook: tools.Logbook) -> None:
        """Put the swarm, its population and hall of fame, and the logbook back."""
        swarm.restore(self.swarm)
        if swarm.halloffame is not None:
            kept = self.halloffame[: getattr(swarm.halloffame, "maxsize", None)]
            swarm.halloffame.clear()
            for individual in reversed(kept):  # of equals, the last inserted is first
                swarm.halloffame.insert(individual)
        swarm.report()
        restore_log(logbook, self.log)


def encode_snapshot(snapshot: Snapshot, codec: IndividualCodec) -> dict[str, Any]:
    """Return JSON data in which each point stands once, and the swarm's state gives its number."""
    numbers: dict[int, int] = {}
    points: list[Any] = []

    def number(point: Point) -> int:
        if id(point) not in numbers:
            numbers[id(point)] = len(points)
            points.append(
                codec.encode(point.individual) | {"rescores": point.rescores, "stale": point.stale}
            )
        return numbers[id(point)]

    swarm = dict(snapshot.swarm)
    seen = [base64.b64encode(b"".join(part)).decode() for part in swarm.pop("seen").fingerprints()]
    return {
        **{name: encode_value(swarm[name], "the guidance's state", number) for name in swarm},
        "points": points,
        "seen": seen,
        "halloffame": [codec.encode(individual) for individual in snapshot.halloffame],
        "logbook": _encode_log(snapshot.log),
        "random": encode_value(snapshot.random_state, "the state of a random generator"),
    }


def decode_snapshot(data: dict[str, Any], codec: IndividualCodec, swarm: Swarm) -> Snapshot:
    """Undo `encode_snapshot`, for a swarm of the same settings."""
    points = []
    for entry in data["points"]:
        individual = codec.decode(entry)
        values, weights = individual.fitness.wvalues, individual.fitness.weights
        if type(values) is not tuple or len(values) not in (0, len(weights)):
            raise ValueError("a fitness does not match the weights")
        rank = swarm.guidance.rank(individual) if values and not entry.get("stale") else ()
        points.append(
            Point(
                individual,
                genome_of(individual),
                rank,
                entry["rescores"],
                entry.get("stale", False),
            )
        )
    state = {name: decode_value(data[name], points) for name in swarm.state() if name != "seen"}
    state["seen"] = SeenTrees(*map(_split_fingerprints, data["seen"])).state()
    halloffame = [codec.decode(entry) for entry in data["halloffame"]]
    return Snapshot(state, halloffame, _decode_log(data["logbook"]), decode_value(data["random"]))


def _split_fingerprints(text: str) -> list[bytes]:
    joined, size = base64.b64decode(text), FINGERPRINT_BYTES
    return [joined[start : start + size] for start in range(0, len(joined), size)]


def _encode_log(log: dict[str, Any]) -> dict[str, Any]:
    return {
        "records": [
            {name: encode_value(value, f"the statistic {name!r}") for name, value in record.items()}
            for record in records_of(log)
        ],
        "chapters": {name: _encode_log(chapter) for name, chapter in log["chapters"].items()},
    }


def _decode_log(data: dict[str, Any]) -> dict[str, Any]:
    records = [
        {name: decode_value(value) for name, value in record.items()} for record in data["records"]
    ]
    chapters = {name: _decode_log(chapter) for name, chapter in data["chapters"].items()}
    return {"records": records, "earlier": len(records), "last": [], "chapters": chapters}
