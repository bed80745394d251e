"""Older checkpoints, rewritten as today's."""

import math
from typing import Any

from deap_gpso.runs.checkpoint.values import decode_value
from deap_gpso.swarm.guidance.rescoring import PROBE_EVERY

_WEIGHTS = "inertia", "memory", "sociality"
_EARLIER_DEFAULTS = (0.25, 0.4, 0.35), (0.03, 0.37, 0.6)


def migrated(run: dict[str, Any], version: int) -> dict[str, Any]:
    """Return a stored run as today's release reads it."""
    run = _from_version_1(run) if version == 1 else run
    settings = run["settings"]
    # Such a file does not say whether its call gave these weights, so they are not compared.
    if "random weights" not in settings and tuple(map(settings.get, _WEIGHTS)) in _EARLIER_DEFAULTS:
        settings = {name: value for name, value in settings.items() if name not in _WEIGHTS}
    return run | {"settings": settings}


def _from_version_1(run: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew only the ranked guidance, and kept its fields beside the swarm's."""

    def points(numbers: list[int]) -> list[Any]:
        return [{"point": number} for number in numbers]

    def fields(**values: Any) -> dict[str, Any]:
        return {"dict": [list(item) for item in values.items()]}

    stored, waiting = run["points"], []
    for trial in run["waiting"]:
        particle = trial["particle"]
        origin = {"point": run["bests"][particle]} if trial["is_rescore"] else particle
        waiting.append({"tuple": [{"point": len(stored)}, origin]})
        stored.append(trial | {"rescores": 0})
    queue = run["origins"]
    turn = run["launched"] % len(queue)
    queue = sorted(queue, key=lambda number: _weighted_values(stored[number]), reverse=True)
    restarts = fields(
        inner=fields(personal=points(run["bests"])),
        queue=points(queue[turn:] + queue[:turn]),
        kept=points([number for number in run["records"] if number not in run["bests"]]),
        to_beat=points(run["to_beat"]),
        age=run["age"] + bool(waiting),
        last_gain=run["last_gain"],
    )
    records, probes = run["logbook"]["records"], run["evaluations"] // PROBE_EVERY
    return run | {
        "settings": run["settings"] | {"guidance": "ranked"},
        "positions": points(run["positions"]),
        "waiting": waiting,
        "given": 0,
        "moves": math.ceil(records[-1]["nevals"] / len(run["bests"])) if len(records) > 1 else 0,
        "slots": 0,
        "reach": None,
        "guidance": fields(noisy=run["noisy"], probes=probes, inner=restarts),
    }


def _weighted_values(individual: dict[str, Any]) -> tuple[Any, ...]:
    stored = next(filter(None, (holder.get("wvalues") for holder in individual["attributes"])))
    values = decode_value(stored)
    return values if all(value == value for value in values) else ()
