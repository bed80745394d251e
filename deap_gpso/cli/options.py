"""The options that every `run` command shares."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from deap_gpso.operators.crossover import WEIGHTED_CROSSOVERS
from deap_gpso.swarm.topology import TOPOLOGIES


def at_least(least: int, *words: str) -> Callable[[str], Any]:
    """Return an argument type for whole numbers from `least` up, or one of `words`."""

    def read(text: str) -> int | str:
        if text in words:
            return text
        if not text.isdecimal() or int(text) < least:
            expected = " or ".join([f"a whole number of {least} or more", *words])
            raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")
        return int(text)

    return read


_SWITCH = {"action": argparse.BooleanOptionalAction}
_SWARM_OPTIONS: dict[str, dict[str, Any]] = {
    "inertia": {"type": float, "help": "weight of a particle's position"},
    "memory": {"type": float, "help": "weight of its personal best"},
    "sociality": {"type": float, "help": "weight of its neighbourhood's best"},
    "mutpb": {"type": float, "help": "chance of a mutation"},
    "topology": {"choices": TOPOLOGIES},
    "swarm_size": {"type": at_least(1, "auto", "all"), "help": "the number of particles"},
    "max_height": {"type": at_least(0, "auto"), "help": "greatest height of a new tree"},
    "max_size": {"type": at_least(1, "auto"), "help": "most nodes in a new tree"},
    "unique": {**_SWITCH, "help": "mutate a tree that was seen before until it is new"},
    "restart": {**_SWITCH, "help": "start afresh when the swarm stalls"},
    "rescore": {**_SWITCH, "help": "score the answer again, to notice noise"},
    "target": {"type": float, "help": "stop at this fitness"},
    "max_time": {"type": float, "metavar": "SECONDS", "help": "stop after this long"},
    "checkpoint": {"type": Path, "metavar": "FILE", "help": "save here; resume if it exists"},
}


def add_run_options(parser: argparse.ArgumentParser, *, evaluations: int) -> None:
    """Add the options of a run and of its swarm; `evaluations` is the default budget."""
    add = parser.add_argument
    add("--seed", type=at_least(0), default=0, help="default: %(default)s")
    add("--evaluations", type=at_least(1), default=evaluations, help="default: %(default)s")
    add("--population", type=at_least(1), help="size of the initial population")
    add("--crossover", choices=tuple(WEIGHTED_CROSSOVERS), help="default: subtree")
    add("--json", action="store_true", help="print the result as one JSON object")
    add("--plot", type=Path, metavar="FILE", help="save a picture of the result")
    swarm = parser.add_argument_group("options of the swarm")
    for name, details in _SWARM_OPTIONS.items():
        swarm.add_argument(_flag(name), **details)


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that the user set."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def swarm_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords for `eaGPSO` that the user set."""
    return given(args, *_SWARM_OPTIONS) | {"progress": True}


def refuse_unused(args: argparse.Namespace, *used: str, others: tuple[str, ...] = ()) -> None:
    """Refuse an option of the swarm, or of `others`, that a method would silently ignore."""
    for name in given(args, "crossover", *_SWARM_OPTIONS, *others):
        if name not in used:
            raise ValueError(f"{_flag(name)} does not apply to --method {args.method}. Drop it.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
