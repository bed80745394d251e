"""A snapshot of a run as JSON data."""

import base64
import math
from typing import Any

from deap_gpso.runs.checkpoint.individuals import IndividualCodec
from deap_gpso.runs.checkpoint.values import decode_value, encode_value
from deap_gpso.runs.snapshot import Snapshot, log_records
from deap_gpso.scoring import rank
from deap_gpso.swarm.flight import Flight
from deap_gpso.swarm.motion import Point
from deap_gpso.swarm.seen import SeenTrees
from deap_gpso.swarm.swarm import Swarm, SwarmState, Trial
from deap_gpso.trees.identity import FINGERPRINT_BYTES
from deap_gpso.trees.layout import genome_of


def encode_snapshot(snapshot: Snapshot, codec: IndividualCodec) -> dict[str, Any]:
    """Return JSON data in which each scored tree stands once, and lists give its number."""
    swarm, flight = snapshot.swarm, snapshot.swarm.flight
    lists = {
        "origins": swarm.origins,
        "records": swarm.records,
        "positions": flight.positions,
        "bests": flight.bests,
        "to_beat": flight.to_beat,
    }
    points = {id(point): point for points in lists.values() for point in points}
    numbers = {identity: number for number, identity in enumerate(points)}
    return {
        "points": [
            codec.encode(point.individual) | {"rescores": point.rescores}
            for point in points.values()
        ],
        **{name: [numbers[id(point)] for point in points] for name, points in lists.items()},
        "members": flight.members,
        "age": flight.age,
        "last_gain": flight.last_gain,
        "launched": swarm.launched,
        "evaluations": swarm.evaluations,
        "noisy": swarm.noisy,
        "waiting": [
            codec.encode(trial.individual)
            | {"particle": trial.particle, "is_rescore": trial.is_rescore}
            for trial in swarm.waiting
        ],
        "seen": [base64.b64encode(b"".join(part)).decode() for part in swarm.seen.fingerprints()],
        "halloffame": [codec.encode(individual) for individual in snapshot.famous],
        "logbook": _encode_log(snapshot.log),
        "random": encode_value(snapshot.random_state, "the state of a random generator"),
    }


def decode_snapshot(data: dict[str, Any], codec: IndividualCodec, swarm: Swarm) -> Snapshot:
    """Undo `encode_snapshot`, for a swarm of the same settings."""
    _check_counts(data, len(swarm.population), swarm.size)
    points = []
    for entry in data["points"]:
        individual = codec.decode(entry)
        values, weights = individual.fitness.wvalues, individual.fitness.weights
        if type(values) is not tuple or len(individual.fitness.values) != len(weights):
            raise ValueError("a fitness does not match the weights")
        ranked = rank(individual, swarm.key)
        points.append(Point(individual, genome_of(individual), ranked, entry["rescores"]))
    origins, records, positions, bests, to_beat = (
        [points[number] for number in data[name]]
        for name in ("origins", "records", "positions", "bests", "to_beat")
    )
    waiting = []
    for entry in data["waiting"]:
        individual = codec.decode(entry)
        waiting.append(
            Trial(entry["particle"], individual, genome_of(individual), entry["is_rescore"])
        )
    state = SwarmState(
        origins,
        records,
        data["launched"],
        Flight(data["members"], positions, bests, to_beat, data["age"], data["last_gain"]),
        waiting,
        SeenTrees(*map(_split_fingerprints, data["seen"])).state(),
        data["evaluations"],
        data["noisy"],
    )
    famous = [codec.decode(entry) for entry in data["halloffame"]]
    return Snapshot(state, famous, _decode_log(data["logbook"]), decode_value(data["random"]))


def _check_counts(data: dict[str, Any], members: int, particles: int) -> None:
    """Refuse numbers that would make the run fail later, and for no clear reason."""
    lengths = {"origins": members, "records": members}
    lengths |= dict.fromkeys(("positions", "bests", "members"), particles)
    counts = [(data[name], math.inf) for name in ("age", "last_gain", "launched", "evaluations")]
    counts += [(point["rescores"], math.inf) for point in data["points"]]
    counts += [(record["nevals"], math.inf) for record in data["logbook"]["records"]]
    counts += [(member, members) for member in data["members"]]
    counts += [(trial["particle"], particles) for trial in data["waiting"]]
    if (
        not data["logbook"]["records"]
        or any(len(data[name]) != length for name, length in lengths.items())
        or not all(type(count) is int and 0 <= count < bound for count, bound in counts)
    ):
        raise ValueError("its counts do not agree")


def _split_fingerprints(text: str) -> list[bytes]:
    joined, size = base64.b64decode(text), FINGERPRINT_BYTES
    return [joined[start : start + size] for start in range(0, len(joined), size)]


def _encode_log(log: dict[str, Any]) -> dict[str, Any]:
    return {
        "records": [
            {name: encode_value(value, f"the statistic {name!r}") for name, value in record.items()}
            for record in log_records(log)
        ],
        "chapters": {name: _encode_log(chapter) for name, chapter in log["chapters"].items()},
    }


def _decode_log(data: dict[str, Any]) -> dict[str, Any]:
    records = [
        {name: decode_value(value) for name, value in record.items()} for record in data["records"]
    ]
    chapters = {name: _decode_log(chapter) for name, chapter in data["chapters"].items()}
    return {"records": records, "earlier": len(records), "last": [], "chapters": chapters}
