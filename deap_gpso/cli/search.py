"""One search from the command line, and its report."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deap_gpso.experiments.meter import Meter
from deap_gpso.experiments.methods import GPSO, Method
from deap_gpso.experiments.run import run_method
from deap_gpso.extras import needs_extra
from deap_gpso.problems.base import Problem
from deap_gpso.randomness import random_state_kept
from deap_gpso.swarm.swarm import Swarm
from deap_gpso.trees.geometry import Individual

INTERRUPTED = 130


@dataclass
class Outcome:
    """What a search found, also when Ctrl-C ended it."""

    best: Individual | None = None
    evaluations: int = 0
    seconds: float = 0.0
    interrupted: bool = False


def search(problem: Problem, method: Method, args: argparse.Namespace) -> Outcome:
    """Run a method for `args.evaluations`. Ctrl-C propagates only if no tree has scored yet."""
    if args.plot:
        _check_picture(args.plot)
    with random_state_kept():
        problem.evaluate(problem.toolbox().individual())  # compiles the kernel off the clock
    outcome = Outcome()
    started = time.perf_counter()
    try:
        if isinstance(method, GPSO):
            _fly(problem, method, args, outcome)
        else:
            _run_metered(problem, method, args, outcome)
    except KeyboardInterrupt:
        if outcome.best is None:
            raise
        outcome.interrupted = True
    outcome.seconds = time.perf_counter() - started
    return outcome


def report(
    outcome: Outcome,
    args: argparse.Namespace,
    draw: Callable[[Any, Any], Any],
    extra: Mapping[str, Any] | None = None,
) -> int:
    """Print the result, save `draw(plot, ax)` if a picture is wanted, and return the status."""
    best: Individual = outcome.best
    result = {
        "best": str(best),
        "fitness": float(best.fitness.values[0]),
        "evaluations": outcome.evaluations,
        "seconds": round(outcome.seconds, 4),
        **(extra or {}),
    }
    if outcome.interrupted:
        print("Interrupted. The best so far:", file=sys.stderr)
    if args.json:
        print(json.dumps(result))
    else:
        for name, value in result.items():
            shown = f"{value:g}" if isinstance(value, float) else value
            print(f"{name.replace('_', ' ')}: {shown}")
    if args.plot:
        from matplotlib.figure import Figure

        import deap_gpso.plot

        figure = Figure(figsize=(7, 6), layout="constrained")
        draw(deap_gpso.plot, figure.subplots())
        figure.savefig(args.plot, dpi=150)
    return INTERRUPTED if outcome.interrupted else 0


def _check_picture(path: Path) -> None:
    with needs_extra("--plot"):
        from matplotlib.backend_bases import FigureCanvasBase

    kinds = FigureCanvasBase.get_supported_filetypes()
    if path.suffix[1:].lower() not in kinds:
        raise ValueError(f"Expected --plot to end in one of .{' .'.join(kinds)}, got {path}.")
    path.parent.mkdir(parents=True, exist_ok=True)


@dataclass
class _SeededProblem:
    """Puts the seed among a checkpoint's settings, so that another seed's file is refused."""

    problem: Problem
    seed: int

    def evaluate(self, individual: Individual) -> tuple[float]:
        return self.problem.evaluate(individual)

    def checkpoint_settings(self) -> dict[str, Any]:
        return self.problem.checkpoint_settings() | {"--seed": self.seed}


def _fly(problem: Problem, method: GPSO, args: argparse.Namespace, outcome: Outcome) -> None:
    flying: set[Swarm] = set()
    evaluate = _SeededProblem(problem, args.seed).evaluate if args.checkpoint else problem.evaluate
    run = {"pset": problem.pset, "callback": lambda swarm, _: flying.add(swarm)}
    try:
        outcome.best, logbook = method.search(problem, evaluate, args.evaluations, **run)
    except KeyboardInterrupt:
        for swarm in flying:  # now back at its last finished generation
            outcome.best, outcome.evaluations = swarm.best, swarm.evaluations
        raise
    outcome.evaluations = sum(logbook.select("nevals"))


def _run_metered(
    problem: Problem, method: Method, args: argparse.Namespace, outcome: Outcome
) -> None:
    meter = Meter(problem, args.evaluations)
    try:
        run_method(method, problem, meter)
    finally:
        outcome.best, outcome.evaluations = meter.best, meter.spent
